//! Back up, drop, restore: every source to every destination, by applying resources only.

use serde_json::{Value, json};

use super::rig::{BACKUPS, Database, Key, RESTORES, S3_SECRET, Site, fill, s3_port, snapshot, with};

/// One of each source.
struct Shop {
    postgres: Database,
    mysql: Database,
}

impl Shop {
    fn open(site: &Site) -> Shop {
        fill(&site.node.claim_folder("uploads"));
        site.secret("login", json!({"password": "swordfish"}));
        let settings = json!({"metadata": {"name": "settings", "labels": {"app": "shop"}}, "data": {"a": "{{ b }}"}});
        site.namespace.create("configmaps", settings);
        Shop { postgres: Database::filled("postgres"), mysql: Database::filled("mysql") }
    }

    fn parts(&self) -> Value {
        json!({"postgres": self.postgres.spec(), "mysql": self.mysql.spec(), "files": {"claim": "uploads"}, "objects": {}})
    }

    fn source(&self) -> Value {
        let include = json!([
            {"apiVersion": "v1", "kind": "ConfigMap", "selector": "app=shop"},
            {"apiVersion": "v1", "kind": "Secret", "name": "login"},
        ]);
        with(self.parts(), json!({"objects": {"include": include}}))
    }

    fn contents(&self, site: &Site) -> Value {
        let object = |resource, name| {
            let found = site.namespace.get(resource, name).unwrap();
            json!([found["data"], found["metadata"]["labels"]])
        };
        json!({
            "postgres": self.postgres.contents(),
            "mysql": self.mysql.contents(),
            "files": snapshot(&site.node.claim_folder("uploads")),
            "objects": [object("secrets", "login"), object("configmaps", "settings")],
        })
    }

    fn destroy(&self, site: &Site) {
        self.postgres.destroy();
        self.mysql.destroy();
        std::fs::remove_dir_all(site.node.claim_folder("uploads")).unwrap();
        site.namespace.delete("secrets", "login");
        site.namespace.delete("configmaps", "settings");
    }
}

/// `spec.job` with an account that may read and write the shop's objects.
fn job_with_rights(site: &Site) -> Value {
    let verbs = ["get", "list", "create", "update"];
    site.namespace.kubeconfig_for(json!([{"apiGroups": [""], "resources": ["secrets", "configmaps"], "verbs": verbs}]));
    let bindings = site.namespace.list("rbac.authorization.k8s.io/v1/roles");
    let role = bindings.iter().find(|role| role["rules"][0]["resources"][0] == "secrets").unwrap();
    json!({"serviceAccountName": role["metadata"]["name"]})
}

#[test]
fn everything_comes_back_from_a_claim() {
    let site = Site::new();
    let (shop, job) = (Shop::open(&site), job_with_rights(&site));
    let before = shop.contents(&site);
    let source = with(shop.source(), json!({"objects": {"allowUnencryptedSecrets": true}}));
    let status = site.back_up("nightly", json!({"source": source, "job": job}));

    let manifest: Value =
        serde_json::from_slice(&std::fs::read(site.stored(&status).join("manifest.json")).unwrap()).unwrap();
    let sizes = manifest["parts"].as_array().unwrap().iter().map(|part| part["size"].as_u64().unwrap());
    assert_eq!(status["size"], sizes.sum::<u64>());
    let sums = std::fs::read_to_string(site.stored(&status).join("SHA256SUMS")).unwrap();
    assert!(sums.ends_with(&format!("{}  manifest.json\n", &status["checksum"].as_str().unwrap()["sha256:".len()..])));
    assert!(status["startTime"].as_str().unwrap() <= status["completionTime"].as_str().unwrap());

    shop.destroy(&site);
    site.create("Restore", "back", json!({"from": {"backup": "nightly"}, "target": shop.parts(), "job": job}));
    assert_eq!(site.succeeded(RESTORES, "back")["checksum"], status["checksum"]);
    assert_eq!(shop.contents(&site), before);
    site.assert_tidy();
}

#[test]
fn everything_comes_back_from_s3_by_its_location_alone_after_the_cluster_is_lost() {
    let (old, key) = (Site::new(), Key::new());
    let shop = Shop::open(&old);
    let before = shop.contents(&old);
    let spec = json!({
        "source": shop.source(),
        "destination": old.s3(s3_port()),
        "encryption": {"recipients": [Key::new().recipient, key.recipient]},
        "verify": "restore",
        "job": job_with_rights(&old),
    });
    let status = old.back_up("nightly", spec);
    shop.destroy(&old);
    old.delete_and_wait(BACKUPS, "nightly");
    drop(old);

    let new = Site::new();
    new.secret("key", json!({"identity": key.identity}));
    let spec = json!({
        "from": {"location": with(new.s3(s3_port()), json!({"url": status["location"]}))},
        "identitySecret": {"name": "key", "key": "identity"},
        "target": shop.parts(),
        "job": job_with_rights(&new),
    });
    new.create("Restore", "back", spec);
    new.succeeded(RESTORES, "back");
    assert_eq!(shop.contents(&new), before);
}

#[test]
fn the_work_is_a_held_job_that_shows_no_credential_and_outlives_the_operator() {
    let (mut site, database) = (Site::new(), Database::filled("postgres"));
    let hooks = site.application();
    let link = site.stalled_backup("nightly", &database, json!({"destination": site.s3(s3_port()), "hooks": hooks}));
    let job = site.job();
    assert_eq!(job["metadata"]["finalizers"], json!(["understudy.dev/hold"]));
    assert_eq!(job["spec"]["template"]["spec"]["initContainers"][1]["image"], "postgres:latest");
    assert_eq!(site.replicas(), 0);
    assert!(site.namespace.list("pods").iter().all(|pod| pod["metadata"]["labels"]["app"].is_null()));
    let command_lines = glob::glob("/proc/[0-9]*/cmdline").unwrap().flatten().flat_map(std::fs::read);
    let ours = command_lines.map(|line| String::from_utf8_lossy(&line).into_owned());
    let ours: Vec<String> = ours.filter(|line| line.contains("pg_dump") || line.contains("backup\0job")).collect();
    assert!(!ours.is_empty());
    let mut shown = format!("{job}{}{}", ours.concat(), site.operator.as_ref().unwrap().log());

    // It ends and is deleted while nobody is watching, and its result is still there to be read.
    site.kill_operator();
    link.resume();
    crate::support::eventually("the Job completes", || site.job()["status"]["succeeded"] == 1);
    site.namespace.delete("batch/v1/jobs", job["metadata"]["name"].as_str().unwrap());
    site.start_operator();
    shown += &site.succeeded(BACKUPS, "nightly").to_string();
    assert_eq!((site.replicas(), site.jobs_made()), (2, 1));
    assert!(!shown.contains(Database::PASSWORD) && !shown.contains(S3_SECRET));
}

#[test]
fn a_job_is_admitted_where_pods_must_be_restricted() {
    let site = Site::new();
    let labels = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    site.namespace.plane.patch(&format!("/api/v1/namespaces/{}", site.namespace.name), labels);
    site.back_up("nightly", json!({"source": {"postgres": Database::empty("postgres").spec()}}));
}
