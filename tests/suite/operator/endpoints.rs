//! Metrics over TLS and behind RBAC.

use serde_json::{Value, json};

use super::app::App;
use crate::support::{eventually, http_client, send};

#[test]
fn secure_metrics_need_a_token_with_rights() {
    let app = App::new("[]", "");
    let (plane, scratch) = (app.ns.plane.clone(), app.project.path("scratch"));
    let read = |file: &str| std::fs::read(plane.folder().join(file)).unwrap();
    for file in ["tls.crt", "tls.key"] {
        app.project.write_bytes(&format!("scratch/k8s-metrics-server/serving-certs/{file}"), read(file));
    }
    let app = app.env("TMPDIR", scratch);
    let operator = app.start(&["--metrics-secure", "--metrics-require-rbac"]);

    let client = http_client([reqwest::Certificate::from_pem(&read("ca.crt")).unwrap()]);
    let request = || client.get(format!("https://127.0.0.1:{}/metrics", operator.metrics_port));
    let with_token_of = |kubeconfig| {
        let config: Value = serde_json::from_slice(&std::fs::read(kubeconfig).unwrap()).unwrap();
        send(request().bearer_auth(config["users"][0]["user"]["token"].as_str().unwrap())).unwrap()
    };
    assert_eq!(send(request()).unwrap().0, 401);
    assert_eq!(send(request().bearer_auth("unknown")).unwrap().0, 401);
    assert_eq!(with_token_of(app.ns.kubeconfig_for(json!([]))).0, 403);
    let (status, page) = with_token_of(plane.operator_kubeconfig());
    assert!(status == 200 && page.contains("ansible_operator_build_info"), "{status} {page}");
}

#[test]
fn without_a_mounted_certificate_one_is_made() {
    let app = App::new("[]", "");
    let operator = app.start(&["--metrics-secure"]);
    let refusal =
        send(http_client([]).get(format!("https://127.0.0.1:{}/metrics", operator.metrics_port))).unwrap_err();
    assert!(format!("{refusal:?}").contains("UnknownIssuer"), "{refusal:?}");
}

#[test]
fn runs_are_counted_under_upstreams_names() {
    let app = App::new("- fail:\n  when: fails", "");
    let operator = app.launch(json!({"fails": true}));
    app.until("Failure", "True");
    app.patch(json!({"spec": {"fails": false}}));
    let controller = r#"controller="app-v1-controller""#;
    eventually("a good run", || {
        operator.metric("controller_runtime_reconcile_total", &[controller, r#"result="requeue_after""#]) >= 1.0
    });
    let gvk = format!(r#"GVK="{}/v1, Kind=App""#, app.ns.group);
    let failed = operator.metric("ansible_operator_reconcile_result", &[&gvk, r#"result="failed""#]);
    assert!(failed >= 1.0);
    assert_eq!(operator.metric("controller_runtime_reconcile_errors_total", &[controller]), failed);
}
