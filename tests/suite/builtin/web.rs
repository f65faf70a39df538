//! `uri`, `get_url` and the `url` lookup.

use serde_json::{Value, json};

use super::{changes_once, crypto, server};
use crate::support::{Project, free_port};

/// The result of a `uri` task, failed or not.
#[track_caller]
fn uri(project: &Project, url: &str, arguments: &str) -> Value {
    project.eval(&format!("- {{uri: {{url: '{url}', {arguments}}}, register: r, ignore_errors: true}}"), "r")
}

#[test]
fn bodies_are_encoded_in_their_format() {
    let (project, url) = (Project::new(), server::plain());
    for (arguments, kind, body) in [
        ("body_format: json, body: {a: [1]}", "application/json", r#"{"a": [1]}"#),
        (
            "body_format: form-urlencoded, body: {a: [1, 2], b: 'x&y z'}",
            "application/x-www-form-urlencoded",
            "a=1&a=2&b=x%26y+z",
        ),
        ("body: text, headers: {Content-Type: text/plain}", "text/plain", "text"),
        (
            "body_format: form-multipart, body: {f: {content: x, filename: a/b}}",
            "multipart/form-data",
            "filename=\"b\"",
        ),
    ] {
        let echo = &uri(&project, &url, &format!("method: put, {arguments}"))["json"];
        assert!(
            echo["type"].as_str().unwrap().starts_with(kind) && echo["body"].as_str().unwrap().contains(body),
            "{echo}"
        );
    }
}

#[test]
fn the_result_has_the_status_headers_and_body() {
    let (project, url) = (Project::new(), server::plain());
    let ok = uri(&project, &url, "");
    assert_eq!(
        json!([ok["status"], ok["content_type"], ok["cookies"], ok["changed"]]),
        json!([200, "application/json", {"id": "7"}, false])
    );
    let missing = uri(&project, &format!("{url}/missing"), "");
    assert_eq!(missing["msg"], "Status code was 404 and not [200]: HTTP Error 404: Not Found");
    assert_eq!(missing["json"]["why"], "{{ gone }}");
    assert_eq!(uri(&project, &format!("{url}/missing"), "status_code: '200,404'")["failed"], false);
    assert_eq!(project.eval("", &format!("query('url', '{url}/sums')[0]")), "0000  other");
}

#[test]
fn a_login_is_sent_when_asked_for_and_never_to_another_origin() {
    let (project, url, other) = (Project::new(), server::plain(), server::plain());
    let login = |path: &str, forced: bool| {
        uri(&project, &format!("{url}{path}"), &format!("user: a, password: swordfish, force_basic_auth: {forced}"))["json"]["login"].clone()
    };
    assert_eq!(login("/", false), Value::Null);
    assert_eq!(login("/private", false), "Basic YTpzd29yZGZpc2g=");
    assert_eq!(login("/moved?to=/", true), "Basic YTpzd29yZGZpc2g=");
    assert_eq!(login(&format!("/moved?to={other}"), true), Value::Null);
}

#[test]
fn only_safe_requests_are_redirected_by_default() {
    let (project, url) = (Project::new(), format!("{}/moved?to=/there", server::plain()));
    assert_eq!(uri(&project, &url, "")["redirected"], true);
    assert_eq!(uri(&project, &url, "follow_redirects: no")["status"], 302);
    assert_eq!(uri(&project, &url, "method: POST")["status"], 302);
    assert_eq!(uri(&project, &url, "method: POST, follow_redirects: all")["json"]["method"], "GET");
}

#[test]
fn the_proxy_variables_of_the_task_are_heeded() {
    let (project, url, proxy) = (Project::new(), server::plain(), server::plain());
    let asked_for = |environment: &str| {
        let task = format!(
            "- {{uri: {{url: '{url}/x'}}, register: r, environment: {{http_proxy: '{proxy}', {environment}}}}}"
        );
        project.eval(&task, "r.json.uri")
    };
    assert_eq!(asked_for(""), format!("{url}/x"));
    assert_eq!(asked_for("NO_PROXY: 127.0.0.1"), "/x");
}

#[test]
fn a_manifests_source_is_fetched_as_any_other_address_is() {
    let (project, url, proxy) = (Project::new(), server::plain(), server::plain());
    project.tasks(&format!("- k8s: {{src: '{url}/huge'}}")).failure("larger than the limit of 64 MiB");
    let closed = format!("http://127.0.0.1:{}/missing", free_port());
    let task = format!("- {{k8s: {{src: '{closed}'}}, environment: {{http_proxy: '{proxy}'}}}}");
    project.tasks(&task).failure("HTTP Error 404");
}

#[test]
fn both_sides_of_tls_are_checked() {
    let project = Project::new();
    project.tasks(crypto::AUTHORITY).success();
    let (url, identity) = (server::mutual_tls(&project), "client_cert: client.crt, client_key: client.key");
    assert_eq!(uri(&project, &url, &format!("{identity}, ca_path: ca.crt"))["status"], 200);
    assert_eq!(uri(&project, &url, &format!("{identity}, validate_certs: false"))["status"], 200);
    assert_eq!(uri(&project, &url, identity)["status"], -1);
    assert_eq!(uri(&project, &url, "ca_path: ca.crt")["status"], -1);
}

#[test]
fn a_server_cannot_hold_or_flood_a_task() {
    let (project, url) = (Project::new(), server::plain());
    for (path, arguments, cause) in [
        ("silent", "timeout: 1", "timed out"),
        ("loop", "", "more than 10 redirects"),
        ("huge", "return_content: true", "limit of 64 MiB"),
        ("", r#"headers: {a: "b\r\nc: d"}"#, "the header `a` is not valid"),
    ] {
        let result = uri(&project, &format!("{url}/{path}"), arguments);
        assert!(result["msg"].as_str().unwrap().contains(cause), "{result}");
    }
}

#[test]
fn get_url_saves_only_what_is_whole_and_right() {
    let (project, url) = (Project::new(), server::plain());
    project.tasks(&format!("- get_url: {{url: {url}/file.txt, dest: f, checksum: 'md5:00'}}")).failure("did not match");
    project.tasks(&format!("- get_url: {{url: {url}/missing, dest: f}}")).failure("HTTP Error 404");
    assert!(!project.path("f").exists());
    changes_once(&project, &format!("get_url: {{url: {url}/file.txt, dest: f, checksum: 'md5:{url}/sums'}}"));
    project.write("folder/keep", "");
    changes_once(&project, &format!("get_url: {{url: {url}/named, dest: folder}}"));
    assert_eq!([project.read("f"), project.read("folder/up.txt")], ["abc"; 2]);
}
