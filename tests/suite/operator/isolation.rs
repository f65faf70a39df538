//! No role can hurt the process: what computes or blocks without end is stopped, and holds nothing else up.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

use super::app::{App, assert_mentions};
use crate::support::{Project, eventually, send};

/// Hours of work in one template.
const BUSY: &str = "debug: {msg: \"{% for i in range(1000000) %}{{ 'a' | password_hash('sha512', 'salt', rounds=10000) | length }}{% endfor %}\"}";
const HANGING: &str =
    "debug: {msg: \"{{ lookup('pipe', 'echo $$ > ~/new; mv -n ~/new ~/pid; exec sleep 600', errors='ignore') }}\"}";

fn child_of(project: &Project) -> Pid {
    Pid::from_raw(eventually("the child has run", || {
        std::fs::read_to_string(project.path("pid")).ok()?.trim().parse().ok()
    }))
}

#[test]
fn a_tasks_timeout_ends_a_busy_template_and_a_lookup() {
    let project = Project::new();
    for task in [BUSY, HANGING] {
        project.tasks(&format!("- {{{task}, timeout: 1}}")).failure("timeout");
    }
}

#[test]
fn with_one_thread_a_busy_role_silences_nothing_and_is_ended_at_shutdown() {
    let tasks = format!("- {{{BUSY}, when: busy}}\n- {{{HANGING}, when: not busy}}");
    let app = App::new(&tasks, "").env("TOKIO_WORKER_THREADS", "1");
    app.create(json!({"busy": true}));
    let mut operator = app.start(&["--max-concurrent-reconciles=2", "--graceful-shutdown-timeout=100ms"]);
    operator.wait_for("Run started");
    app.ns.create_custom("App", "two", json!({"busy": false}));
    let child = child_of(&app.project);
    assert_eq!(operator.probe("/healthz"), Some(200));
    operator.signal(Signal::SIGTERM);
    assert_eq!(operator.wait().code(), Some(1));
    eventually("the child is gone", || {
        kill(child, None).is_err()
            || std::fs::read_to_string(format!("/proc/{child}/stat")).is_ok_and(|it| it.contains(") Z "))
    });
}

#[test]
fn a_run_that_was_ended_starts_no_rescue() {
    let tasks =
        format!("- block: [{{{BUSY}}}]\n  rescue: [k8s: {{kind: ConfigMap, name: one, namespace: $NAMESPACE}}]");
    let app = App::new(&tasks, "timeout: 1s");
    let _operator = app.launch(json!({}));
    assert_mentions(&app.until("Failure", "True"), &["timeout of 1s"]);
    assert_eq!(app.ns.get("configmaps", "one"), None);
}

#[test]
#[cfg(target_os = "linux")]
fn explain_wants_a_token_from_a_caller_that_is_not_in_the_pod() {
    let app = App::new("[]", "");
    let operator = app.launch(json!({}));
    app.until("Ready", "True");
    let _context = crate::support::runtime().enter();
    // The address from which a service mesh passes other Pods' connections on.
    let outsider = reqwest::Client::builder()
        .no_proxy()
        .local_address("127.0.0.6".parse().ok())
        .tls_certs_only([])
        .build()
        .unwrap();
    let ask = |path: &str| outsider.get(format!("http://127.0.0.1:{}{path}", operator.metrics_port));
    let kubeconfig: serde_json::Value =
        serde_json::from_slice(&std::fs::read(app.ns.plane.operator_kubeconfig()).unwrap()).unwrap();
    let (explain, token) = ("/explain?kind=App&name=one", kubeconfig["users"][0]["user"]["token"].as_str().unwrap());
    let requests = [ask(explain), ask(explain).bearer_auth(token), ask("/metrics")];
    drop(_context);
    assert_eq!(requests.map(|request| send(request).unwrap().0), [401, 200, 200]);
}
