//! `deploy/`, applied as a user would, with the operator run as its Pod says and under its service account.
//!
//! The plane is shared, so this operator watches one namespace where the real one watches all.

use std::path::Path;

use serde_json::{Value, json};

use super::rig::{BACKUPS, REPOSITORY, RESTORES, SCHEDULES, Site, fill, install_crds, run, snapshot};
use crate::support::{Namespace, Project, eventually, http_client, plane, send};

const NAME: &str = "understudy-backup";

fn kubectl(arguments: &[&str]) -> String {
    let mut command = std::process::Command::new(plane().folder().join("bin/kubectl"));
    command.env_clear().env("HOME", plane().folder()).env("KUBECONFIG", plane().folder().join("kubeconfig"));
    run(command.args(arguments).current_dir(REPOSITORY))
}

/// Returns the operator's namespace, and the container that was admitted there.
fn deploy() -> (Namespace, Value) {
    install_crds();
    let home = Namespace { plane: plane(), name: NAME.to_owned(), group: "monitoring.coreos.com".to_owned() };
    home.define("ServiceMonitor");
    home.define("PrometheusRule");
    for folder in ["deploy", "deploy/monitoring"] {
        kubectl(&["apply", "--server-side", "--warnings-as-errors", "--kustomize", folder]);
    }
    let privileged = json!({"metadata": {"name": "plain"}, "spec": {"containers": [{"name": "a", "image": "a"}]}});
    let (_, refusal) = plane().request("POST", &home.path("pods", ""), Some(&privileged));
    assert!(refusal["message"].as_str().unwrap().contains(r#"violates PodSecurity "restricted"#), "{refusal}");
    let pod = eventually("the operator's Pod is admitted", || home.list("pods").pop());
    assert_eq!(pod["spec"]["serviceAccountName"], NAME);
    (home, pod["spec"]["containers"][0].clone())
}

fn start_operator(home: &Namespace, container: &Value) -> Site {
    let mut flags: Vec<String> = serde_json::from_value(container["args"].clone()).unwrap();
    flags.push(format!("--leader-election-namespace={NAME}"));
    let site = Site::with_flags(flags, |namespace| {
        let project = Site::shipped_project(namespace);
        for file in ["tls.crt", "tls.key"] {
            let content = std::fs::read(plane().folder().join(file)).unwrap();
            project.write_bytes(&format!("tmp/k8s-metrics-server/serving-certs/{file}"), content);
        }
        let scratch = project.path("tmp");
        project.env("TMPDIR", scratch).env("KUBECONFIG", home.kubeconfig_of(NAME).unwrap())
    });
    let labels = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    plane().patch(&format!("/api/v1/namespaces/{}", site.namespace.name), labels);
    site
}

fn assert_it_is_watched_over(site: &Site, home: &Namespace, container: &Value) {
    let (operator, help) = (site.operator.as_ref().unwrap(), Project::new().run(&["run", "--help"]).stdout);
    let assert_port = |name: &Value, flag: &str| {
        let port = container["ports"].as_array().unwrap().iter().find(|port| port["name"] == *name).unwrap();
        let (_, default) = help.split_once(flag).unwrap().1.split_once("[default:").unwrap();
        assert!(default.trim_start().starts_with(&format!(":{}]", port["containerPort"])), "{port} for {flag}");
    };
    for probe in ["livenessProbe", "readinessProbe"].map(|probe| &container[probe]["httpGet"]) {
        assert_port(&probe["port"], "--health-probe-bind-address");
        assert_eq!(operator.probe(probe["path"].as_str().unwrap()), Some(200));
    }

    let endpoint = &home.get(&home.resource("ServiceMonitor"), NAME).unwrap()["spec"]["endpoints"][0];
    let [service] = home.list("services").try_into().unwrap();
    assert_eq!(service["spec"]["ports"][0]["name"], endpoint["port"]);
    assert_port(&service["spec"]["ports"][0]["targetPort"], "--metrics-bind-address");
    let secret = home.get("secrets", endpoint["authorization"]["credentials"]["name"].as_str().unwrap()).unwrap();
    let reader = secret["metadata"]["annotations"]["kubernetes.io/service-account.name"].as_str().unwrap();
    let config: Value = serde_json::from_slice(&std::fs::read(home.kubeconfig_of(reader).unwrap()).unwrap()).unwrap();
    let authority = reqwest::Certificate::from_pem(&std::fs::read(plane().folder().join("ca.crt")).unwrap()).unwrap();
    let url = format!("{}://127.0.0.1:{}/metrics", endpoint["scheme"].as_str().unwrap(), operator.metrics_port);
    let request = http_client([authority]).get(url).bearer_auth(config["users"][0]["user"]["token"].as_str().unwrap());
    let (status, page) = send(request).unwrap();
    assert!(status == 200 && page.contains("controller_runtime_reconcile_total"), "{status} {page}");
}

fn assert_alerts_have_their_metrics(home: &Namespace) {
    let rules = home.get(&home.resource("PrometheusRule"), NAME).unwrap()["spec"].to_string();
    let declared = include_str!("../../../roles/backup_metrics/vars/main.yml");
    let used: Vec<_> = regex::Regex::new(r"understudy_(\w+)")
        .unwrap()
        .captures_iter(&rules)
        .map(|found| found[1].to_owned())
        .collect();
    assert!(!used.is_empty() && used.iter().all(|name| declared.contains(&format!("- name: {name}\n"))), "{used:?}");
}

fn assert_creating_takes_the_right_to_create_pods(site: &Site, template: &Value) {
    let backup =
        json!({"apiVersion": "understudy.dev/v1", "kind": "Backup", "metadata": {"name": "mine"}, "spec": template});
    let file = Project::new();
    file.write("backup.json", &backup.to_string());
    let create_with = |rules: Value| {
        let mut command = std::process::Command::new(plane().folder().join("bin/kubectl"));
        command.env_clear().env("HOME", file.root()).env("KUBECONFIG", site.namespace.kubeconfig_for(rules));
        command.args(["create", "--dry-run=server", "--validate=false", "--filename"]).arg(file.path("backup.json"));
        command
    };
    let rule = |group, resource| json!({"apiGroups": [group], "resources": [resource], "verbs": ["create"]});
    let mut without_pods = create_with(json!([rule("understudy.dev", "backups")]));
    eventually("the policy refuses it", || {
        String::from_utf8_lossy(&without_pods.output().unwrap().stderr).contains("takes the right to create Pods")
    });
    run(&mut create_with(json!([rule("understudy.dev", "backups"), rule("", "pods")])));
}

fn may(verb: &str, resource: &str, name: &str) -> bool {
    let review = json!({"spec": {
        "user": format!("system:serviceaccount:{NAME}:{NAME}"),
        "resourceAttributes": {"namespace": "kube-system", "verb": verb, "resource": resource, "name": name},
    }});
    plane().create("/apis/authorization.k8s.io/v1/subjectaccessreviews", review)["status"]["allowed"] == true
}

#[test]
fn the_deployed_operator_backs_up_restores_and_keeps_a_schedule_with_its_own_rights() {
    let (home, container) = deploy();
    let site = start_operator(&home, &container);
    fill(&site.node.claim_folder("uploads"));
    let template = json!({"source": {"files": {"claim": "uploads"}}, "destination": {"url": "claim://store"}});

    assert_creating_takes_the_right_to_create_pods(&site, &template);
    site.create("BackupSchedule", "often", json!({"schedule": "*/2 * * * * *", "template": template}));
    let name = eventually("a backup falls due", || site.namespace.list(BACKUPS).pop())["metadata"]["name"].clone();
    site.namespace.patch(SCHEDULES, "often", json!({"spec": {"suspend": true}}));
    site.succeeded(BACKUPS, name.as_str().unwrap());
    let spec = json!({"from": {"backup": name}, "target": {"files": {"claim": "copy"}}, "hooks": site.application()});
    site.create("Restore", "back", spec);
    site.succeeded(RESTORES, "back");
    assert_eq!(snapshot(&site.node.claim_folder("copy")), snapshot(&site.node.claim_folder("uploads")));
    assert_eq!(site.replicas(), 2);
    site.delete_and_wait(RESTORES, "back");

    assert_it_is_watched_over(&site, &home, &container);
    assert_alerts_have_their_metrics(&home);
    let records = site.operator.as_ref().unwrap().records();
    assert_eq!(
        records.iter().find(|record| record["level"] != "info" && record.to_string().contains("forbidden")),
        None
    );
    assert!(home.get("coordination.k8s.io/v1/leases", NAME).unwrap()["spec"]["holderIdentity"].is_string());
    assert!(may("get", "configmaps", "understudy-restore"));
    assert!(!may("get", "configmaps", "other") && !may("get", "secrets", "any") && !may("list", "secrets", ""));
}

#[test]
fn the_operator_and_its_jobs_run_this_release_from_wherever_an_overlay_says() {
    let overlay = Project::new();
    std::os::unix::fs::symlink(Path::new(REPOSITORY).join("deploy"), overlay.path("base")).unwrap();
    overlay.write("kustomization.yaml", "{resources: [base], images: [{name: understudy, newName: example/mine}]}");
    let rendered = kubectl(&["kustomize", overlay.root().to_str().unwrap()]);
    for field in ["image", "value"] {
        assert!(rendered.contains(&format!("{field}: example/mine:{}\n", env!("CARGO_PKG_VERSION"))), "{rendered}");
    }
}
