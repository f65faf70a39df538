//! `understudy init`. The tutorial runs the new project's own cases.

use serde_json::{Value, json};

use crate::support::{Operator, Project, condition, eventually, plane};

/// Every file's path and text.
fn contents(project: &Project) -> Vec<(String, String)> {
    let files = walkdir::WalkDir::new(project.root()).sort_by_file_name().into_iter().flatten();
    let files = files.filter(|entry| entry.file_type().is_file());
    files.map(|file| (file.path().display().to_string(), std::fs::read_to_string(file.path()).unwrap())).collect()
}

#[test]
fn the_manifests_apply_and_give_the_operator_the_rights_that_it_needs() {
    let namespace = plane().namespace();
    let project = Project::in_namespace(&namespace);
    project.run(&["init", &namespace.name, "--group", &namespace.group, "--kind", "Proxy"]).success();
    let home = project.path(&namespace.name);
    let mut kubectl = plane().kubectl();
    kubectl.env("HOME", &home);
    let applied =
        kubectl.args(["apply", "--warnings-as-errors", "-k"]).arg(home.join("config/default")).output().unwrap();
    assert!(applied.status.success(), "{applied:?}");

    // The operator as its Deployment would run it.
    let (system, name) = (format!("{}-system", namespace.name), format!("{}-manager", namespace.name));
    let deployment = plane().get(&format!("/apis/apps/v1/namespaces/{system}/deployments/{name}")).unwrap();
    let pod = &deployment["spec"]["template"]["spec"];
    let account =
        format!("/api/v1/namespaces/{system}/serviceaccounts/{}", pod["serviceAccountName"].as_str().unwrap());
    let token = plane().create(&format!("{account}/token"), json!({"spec": {}}))["status"]["token"].clone();
    let project = project.env("KUBECONFIG", plane().kubeconfig_with(|it| it["users"][0]["user"]["token"] = token));
    let (watches, roles) = (home.join("watches.yaml"), home.join("roles"));
    let mut flags: Vec<&str> =
        pod["containers"][0]["args"].as_array().unwrap().iter().filter_map(Value::as_str).collect();
    flags.extend(["--leader-election-namespace", &system, "--watches-file", watches.to_str().unwrap()]);
    flags.extend(["--ansible-roles-path", roles.to_str().unwrap()]);
    let proxies = format!("{}/v1alpha1/proxies", namespace.group);
    eventually("the kind is served", || plane().get(&namespace.path(&proxies, "")));
    let _operator = Operator::start(&project, &flags);

    let api_version = format!("{}/v1alpha1", namespace.group);
    let resource = json!({"apiVersion": api_version, "kind": "Proxy", "metadata": {"name": "one"}, "spec": {}});
    namespace.create(&proxies, resource);
    let shows = |reason: &str| condition(&namespace.get(&proxies, "one").unwrap(), "Ready")["reason"] == reason;
    eventually("the role has run, and waits for its Pod", || shows("ObjectProgressing"));
    namespace.patch(&proxies, "one", json!({"spec": {"replicas": 0, "message": "Closed"}}));
    eventually("the edit is applied", || shows("SucceededAndHealthy"));
    assert_eq!(namespace.get("configmaps", "one").unwrap()["data"]["index.html"], "<h1>Closed</h1>");
    eventually("an Event tells of it", || {
        namespace.list("events").iter().any(|event| event["reason"] == "SucceededAndHealthy")
    });
}

#[test]
fn a_kind_is_added_to_an_operator_sdk_project_by_adding_lines() {
    let project = Project::new();
    let watch =
        "---\r\n# Ours.\r\n- version: v1 # old\r\n  group: shop.example.org\r\n  kind: Cart\r\n  role: cart\r\n";
    let marker = "# +kubebuilder:scaffold:watch\r\n";
    project
        .write_bytes("watches.yaml", format!("{watch}{marker}"))
        .write("PROJECT", "domain: example.org")
        .write("roles/cart/tasks/main.yml", "[]")
        .write("config/crd/kustomization.yaml", "resources:\n- bases/old.yaml\n# marker\n\npatches: []\n")
        .write("config/samples/kustomization.yaml", "resources: [old.yaml]\n")
        .write("config/rbac/role.yaml", "kind: ClusterRole\nrules:\n  ## Base\n  - {verbs: [get]}\n# marker\n");
    project
        .run(&["init", "--kind", "Box"])
        .success()
        .says("cannot add to `resources` in config/samples/")
        .says("- shop_v1alpha1_box.yaml");

    let added = "- group: shop.example.org\r\n  version: v1alpha1\r\n  kind: Box\r\n  role: box\r\n";
    assert_eq!(project.read("watches.yaml"), format!("{watch}{added}{marker}"));
    let listed = "resources:\n- bases/old.yaml\n- bases/shop.example.org_boxes.yaml\n# marker\n\npatches: []\n";
    assert_eq!(project.read("config/crd/kustomization.yaml"), listed);
    assert!(!project.path("Dockerfile").exists());

    project.run(&["init", "--kind", "Mouse", "--plural", "mice", "--group", "toys", "--version", "v2"]).success();
    assert!(project.path("config/crd/bases/toys.example.org_mice.yaml").exists());
    let rules = project.read("config/rbac/role.yaml");
    assert!(
        rules.contains("## Base") && rules.contains("[mice/status]") && rules.ends_with("]\n# marker\n"),
        "{rules}"
    );
    assert_eq!(rules.matches("configmaps").count(), 1);
    project.run(&["check"]).success().says("3 watches").says("0 warnings");
}

#[test]
fn nothing_of_the_users_is_overwritten_and_a_refusal_writes_nothing() {
    let project = Project::new();
    project.write("README.md", "mine").write("roles/taken/notes", "mine").write("tests/tried.yaml", "mine");
    project.run(&["init"]).success().says("Kept README.md");
    assert_eq!(project.read("README.md"), "mine");
    let before = contents(&project);
    for (flags, refusal) in [
        (&[][..], "name one with --kind"),
        (&["--kind", "APP"], "has the kind APP of demo.example.com already"),
        (&["--kind", "Taken"], "roles/taken exists already"),
        (&["--kind", "Tried"], "tests/tried.yaml exists already"),
        (&["--kind", "my-app"], "did you mean `MyApp`?"),
        (&["--kind", "../Up"], "cannot be a kind"),
        (&["--kind", "Line\n"], "cannot be a kind"),
        (&["--kind", "No"], "YAML would not read it as text"),
        (&["--kind", "WishList"], "ends in `List`"),
        (&["--kind", "Good", "--group", "nodot"], "cannot be a group"),
        (&["--kind", "Good", "--group", "apps.k8s.io"], "kept for Kubernetes"),
        (&["--kind", "Good", "--version", "1.0"], "cannot be a version"),
        (&["--kind", "Good", "--plural", "Goods"], "cannot be a plural"),
        (&["--kind", "Good", "--plural", "apps"], "demo.example.com_apps.yaml exists already"),
        (&["README.md"], "README.md is no folder"),
    ] {
        project.run(&[&["init"], flags].concat()).failure(refusal);
    }
    assert_eq!(contents(&project), before);
}
