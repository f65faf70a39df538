//! Child processes, which reach the cluster through the proxy.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::operator::app::{App, WAIT_FOR_GO, rests_after, runs};
use crate::support::{Node, eventually, http_client, send};

/// An App whose role runs `script` in the project's folder, and then `more`.
fn running(script: &str, more: &str) -> App {
    let app = App::new(&format!("\n    - shell: cd \"$HOME\" && sh -e script.sh{more}"), "");
    app.project.write("script.sh", &format!("k() {{ kubectl -n $NAMESPACE \"$@\"; }}\n{}", textwrap::dedent(script)));
    let home = app.project.root().to_owned();
    app.env("HOME", home)
}

#[test]
fn every_way_of_creating_gets_an_owner_and_no_write_wakes_the_run() {
    let script = r#"
        k create configmap protobuf --from-literal=a=b
        k create configmap json --dry-run=client -o json | k create -f -
        k create configmap served --dry-run=client -o yaml | k apply --server-side -f -
        k label configmap json a=b
        for name in x y z; do k create configmap $name; done
        k label configmap y z doomed=yes
        k delete configmap x
        kubectl delete --raw "/api/v1/namespaces/$NAMESPACE/configmaps?labelSelector=doomed"
        "#;
    let app = running(script, "");
    let operator = app.launch(json!({}));
    app.until("Successful", "True");
    rests_after(&operator, 1);
    for name in ["protobuf", "json", "served"] {
        let owners = app.ns.get("configmaps", name).unwrap()["metadata"]["ownerReferences"].clone();
        assert_eq!((owners[0]["name"].as_str(), owners.get(1)), (Some("one"), None), "{name}");
    }
    assert_eq!(app.ns.get("configmaps", "protobuf").unwrap()["data"], json!({"a": "b"}));
    app.ns.delete("configmaps", "json");
    eventually("an outside deletion wakes it", || runs(&operator).len() > 1);
}

#[test]
fn an_object_in_another_namespace_is_annotated() {
    let app = running("kubectl -n $OTHER create configmap far", "");
    let other = app.ns.plane.namespace();
    let app = app.env("OTHER", &other.name);
    let _operator = app.launch(json!({}));
    app.until("Successful", "True");
    let metadata = other.get("configmaps", "far").unwrap()["metadata"].clone();
    assert_eq!(metadata["annotations"]["operator-sdk/primary-resource"], format!("{}/one", app.ns.name));
    assert_eq!(metadata["ownerReferences"], Value::Null);
}

#[test]
fn watches_pages_and_exec_pass_through() {
    let script = "
        k get configmaps --chunk-size=1 -l paged -o name > listed
        echo in | k exec -i p -- cat > echoed
        k get configmap a --watch -o name > watched &
        until [ -s watched ]; do sleep 0.1; done
        k label configmap a seen=yes
        until [ $(wc -l < watched) = 2 ]; do sleep 0.1; done
        kill $!
        ";
    let app = running(script, "");
    let node = Node::start(&app.ns);
    node.run_pod("p", json!([{"name": "main", "image": "none"}]));
    for name in ["a", "b", "c"] {
        app.ns.create("configmaps", json!({"metadata": {"name": name, "labels": {"paged": "yes"}}}));
    }
    let _operator = app.launch(json!({}));
    app.until("Successful", "True");
    assert_eq!(
        ["listed", "echoed"].map(|file| app.project.read(file)),
        ["configmap/a\nconfigmap/b\nconfigmap/c\n", "in\n"]
    );
}

#[test]
fn only_the_token_of_a_run_in_progress_is_let_through() {
    let app = running(r#"echo "$KUBECONFIG" > path; cp "$KUBECONFIG" partial; mv partial kubeconfig"#, WAIT_FOR_GO);
    let _operator = app.launch(json!({}));
    eventually("the script has run", || app.project.path("kubeconfig").exists());
    let config: Value = serde_json::from_str(&app.project.read("kubeconfig")).unwrap();
    let (cluster, token) = (&config["clusters"][0]["cluster"], config["users"][0]["user"]["token"].as_str().unwrap());
    let authority = BASE64_STANDARD.decode(cluster["certificate-authority-data"].as_str().unwrap()).unwrap();
    let client = http_client([reqwest::Certificate::from_pem(&authority).unwrap()]);
    let request = || client.get(format!("{}/version", cluster["server"].as_str().unwrap()));
    let status = |request| send(request).unwrap().0;

    assert_eq!([request(), request().bearer_auth("wrong"), request().bearer_auth(token)].map(status), [401, 401, 200]);
    app.signal_go();
    app.until("Successful", "True");
    assert_eq!(status(request().bearer_auth(token)), 401);
    assert!(!std::path::Path::new(app.project.read("path").trim()).exists());
}

#[test]
fn a_secret_that_a_child_reads_is_masked() {
    let app = running(
        "k get secret login -o jsonpath='{.data.password}' | base64 -d >&2; echo ' was refused' >&2; false",
        "",
    );
    app.ns.create("secrets", json!({"metadata": {"name": "login"}, "stringData": {"password": "correct-horse"}}));
    let operator = app.launch(json!({}));
    app.until("Failure", "True");
    eventually("the task's output is logged", || operator.log().contains("was refused"));
    assert!(!operator.log().contains("correct-horse"), "{}", operator.log());
}
