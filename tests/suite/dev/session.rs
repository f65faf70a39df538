//! `understudy dev`.

use nix::sys::signal::Signal;

use super::{processes_in, project_with_programs, scratch_is_empty};
use crate::support::{Process, Project, eventually};

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/samples/webapp");

#[test]
fn the_sample_becomes_ready_and_ctrl_c_leaves_nothing() {
    let project = project_with_programs();
    let mut dev = Process::spawn(&mut project.command(&["dev", SAMPLE]));
    dev.wait_for("Ready=True");
    dev.wait_for("kubectl get webapps");
    for expected in [
        "changed Generate the password, once",
        "created Secret default/hello-login",
        "created ConfigMap default/hello",
        "created Deployment default/hello",
        "created Service default/hello",
        "simulated Pod default/hello-",
    ] {
        assert!(dev.stdout().contains(expected), "{expected}");
    }

    // The commands that it prints work as they stand.
    let screen = dev.stdout();
    let commands = screen.lines().filter(|line| line.starts_with("  export ") || line.starts_with("  kubectl "));
    let script = commands.collect::<Vec<_>>().join("\n");
    let listing = std::process::Command::new("sh").args(["-c", &script]).env("HOME", project.root()).output().unwrap();
    assert!(String::from_utf8_lossy(&listing.stdout).contains("http://hello.default.svc"), "{listing:?}");

    dev.signal(Signal::SIGINT);
    assert!(dev.wait().success());
    assert_eq!(processes_in(project.root()), [""; 0]);
    assert!(scratch_is_empty(&project));
}

#[test]
fn an_operator_sdk_project_runs_and_ctrl_c_ends_its_commands() {
    let project = project_with_programs();
    let sample = "apiVersion: demo.understudy.dev/v1\nkind: WebApp\nmetadata: {name: one, namespace: shop}\n";
    project
        .write("watches.yaml", include_str!("../../../samples/webapp/watches.yaml"))
        .write("config/crd/bases/crd.yaml", include_str!("../../../samples/webapp/samples/crd.yaml"))
        .write("config/samples/kustomization.yaml", "resources: [good.yaml]")
        .write("config/samples/bad.yaml", &format!("{sample}spec: {{replicas: -1}}"))
        .write("config/samples/good.yaml", sample)
        .write(
            "roles/webapp/tasks/main.yml",
            "- {name: Break, fail: {msg: on purpose}, ignore_errors: true}\n- command: sleep 600",
        );
    let mut dev = Process::spawn(&mut project.command(&["dev"]));
    dev.wait_for("cannot apply ./config/samples/bad.yaml");
    dev.wait_for("Applied WebApp shop/one");
    eventually("the command runs", || processes_in(project.root()).iter().any(|name| name == "sleep"));
    dev.wait_for("on purpose");
    dev.signal(Signal::SIGINT);
    assert!(dev.wait().success());
    eventually("every process has ended", || processes_in(project.root()).is_empty());
    assert!(scratch_is_empty(&project));
}

#[test]
fn mistakes_are_reported_before_anything_starts() {
    let project = Project::new();
    project.run(&["dev"]).failure("there is no ./watches.yaml");
    project.write("watches.yaml", "[]").write("samples/one.yaml", "kind: App");
    project.run(&["dev"]).failure("samples/one.yaml: each document needs an apiVersion");
}
