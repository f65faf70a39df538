//! The operator as a container runs it: as PID 1, on a read-only root, with one scratch folder.

use std::process::Command;

use serde_json::json;

use crate::support::{Process, Project, eventually, plane};

const ENTER: &str = r#"mount -t tmpfs scratch "$TMPDIR" && mount -o remount,bind,ro / &&
    mount --rbind "$PWD" "$PWD" && mount -o remount,bind,ro "$PWD" && cd "$PWD" &&
    exec "$0" run --health-probe-bind-address=0 --metrics-bind-address=0"#;

#[test]
#[ignore = "needs unshare and unprivileged user namespaces; .ci/run runs it"]
fn in_a_container_orphans_are_reaped_and_only_the_scratch_folder_is_written() {
    let namespace = plane().namespace();
    namespace.define("App");
    let project = Project::in_namespace(&namespace);
    project.write("scratch/.keep", "").write("watches.yaml", "- {group: $GROUP, version: v1, kind: App, role: app}");
    project.write(
        "roles/app/tasks/main.yml",
        r#"
        - {shell: 'sleep 0.1 >/dev/null 2>&1 & echo $!', register: orphan}
        - {stat: {path: '/proc/{{ orphan.stdout }}'}, register: entry, until: not entry.stat.exists, retries: 300, delay: 0.1}
        - {shell: 'touch {{ role_path }}/mark', register: outside, ignore_errors: true}
        - {tempfile: {}, changed_when: false}
        - shell: >-
            kubectl -n $NAMESPACE create configmap seen --from-literal=parent=$PPID
            --from-literal=refused={{ 'Read-only' in outside.stderr }}"#,
    );
    let scratch = project.path("scratch");
    let plain = project.env("TMPDIR", scratch);
    let understudy = plain.command(&[]);
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--pid", "--mount-proc", "--kill-child", "sh", "-c", ENTER]);
    command.arg(understudy.get_program()).current_dir(plain.root()).env_clear();
    command.envs(understudy.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let operator = Process::spawn(&mut command);

    namespace.create_custom("App", "one", json!({}));
    eventually("the run ends", || operator.stderr().contains("Run finished") || operator.stderr().contains("unshare:"));
    let seen = namespace.get("configmaps", "seen").unwrap_or_else(|| panic!("{}", operator.stderr()));
    assert_eq!(seen["data"], json!({"parent": "1", "refused": "True"}));
}
