//! The `helm*` modules, over the real `helm` program.

use serde_json::json;

use super::scene;
use crate::operator::app::{App, rests_after};
use crate::support::{Project, programs};

fn with_chart(project: Project) -> Project {
    project.write("chart/Chart.yaml", "{apiVersion: v2, name: paint, version: 1.0.0}");
    project.write("chart/values.yaml", "colour: red");
    project.write(
        "chart/templates/config.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: one}, data: {colour: {{ .Values.colour }} }}",
    );
    let project = project.env("PATH", programs::search_path());
    let home = project.path("helm-home");
    ["HELM_CONFIG_HOME", "HELM_CACHE_HOME", "HELM_DATA_HOME"]
        .iter()
        .fold(project, |project, name| project.env(name, &home))
}

#[test]
fn a_release_is_installed_upgraded_described_and_removed() {
    let (ns, project) = scene();
    let project = with_chart(project);
    let tasks = "
        - kubernetes.core.helm: {name: r, namespace: $NAMESPACE, chart_ref: ./chart, values: {colour: '{{ item }}'}}
          loop: [blue, blue, green]
          register: steps
        - kubernetes.core.helm_info: {name: r, namespace: $NAMESPACE}
          register: info
        ";
    let seen = project
        .eval(tasks, "[steps.results | map(attribute='changed'), info.status.revision, info.status.manifest[0].data]");
    assert_eq!(seen, json!([[true, false, true], "2", {"colour": "green"}]));
    assert_eq!(ns.get("configmaps", "one").unwrap()["data"]["colour"], "green");
    let remove = "- kubernetes.core.helm: {name: r, namespace: $NAMESPACE, state: absent}\n";
    assert_eq!(project.tasks(&remove.repeat(2)).success().recap(), "ok=2 changed=1");
    assert_eq!(ns.get("configmaps", "one"), None);
}

#[test]
fn inline_values_outrank_files_and_a_name_is_never_a_flag() {
    let project = with_chart(Project::new());
    project.write("values.yml", "colour: grey");
    let task =
        "- {helm_template: {chart_ref: ./chart, values_files: [values.yml], values: {colour: teal}}, register: out}";
    assert_eq!(project.eval(task, "(out.stdout | from_yaml).data.colour"), "teal");
    project.tasks("- helm_template: {chart_ref: ./chart, name: --help}").failure("Failure when executing Helm command");
}

#[test]
fn a_plugin_is_installed_once_listed_and_removed() {
    let project = with_chart(Project::new());
    project.write("plugin/plugin.yaml", "{name: hello, version: 0.1.0, command: 'true'}");
    let tasks = "
        - {helm_plugin: {plugin_path: ./plugin}, loop: [1, 2], register: added}
        - {helm_plugin_info: {}, register: info}
        - {helm_plugin: {plugin_name: hello, state: absent}, loop: [1, 2], register: removed}
        ";
    let seen = project
        .eval(tasks, "[(added.results + removed.results) | map(attribute='changed'), info.plugin_list[0].version]");
    assert_eq!(seen, json!([[true, false, true, false], "0.1.0"]));
}

#[test]
fn a_chart_is_pulled_from_a_repository() {
    let project = with_chart(Project::new());
    let listener = crate::support::runtime().block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let (url, folder) = (format!("http://{}", listener.local_addr().unwrap()), project.path("served"));
    let file = move |uri: axum::http::Uri| {
        std::future::ready(std::fs::read(folder.join(&uri.path()[1..])).unwrap_or_default())
    };
    crate::support::runtime().spawn(axum::serve(listener, axum::Router::new().fallback(file)).into_future());
    let tasks = format!(
        "
        - shell: helm package chart -d served && helm repo index served && mkdir pulled
        - {{helm_repository: {{name: local, url: '{url}'}}, loop: [1, 2], register: added}}
        - helm_pull: {{chart_ref: local/paint, destination: pulled, untar_chart: true}}
        - {{helm_repository: {{name: local, state: absent}}, loop: [1, 2], register: removed}}
        "
    );
    let changed = project.eval(&tasks, "(added.results + removed.results) | map(attribute='changed')");
    assert_eq!(changed, json!([true, false, true, false]));
    assert!(project.read("pulled/paint/values.yaml").contains("red"));
}

#[test]
fn under_the_operator_a_release_is_owned_and_comes_to_rest() {
    let app = App::new(
        "- kubernetes.core.helm: {name: r, namespace: $NAMESPACE, chart_ref: \"{{ lookup('env', 'CHART') }}\"}",
        "",
    );
    let chart = app.project.path("chart");
    let app = App { project: with_chart(app.project), ..app }.env("CHART", chart);
    rests_after(&app.launch(json!({})), 2);
    app.until("Successful", "True");
    assert_eq!(app.ns.get("configmaps", "one").unwrap()["metadata"]["ownerReferences"][0]["kind"], "App");
}
