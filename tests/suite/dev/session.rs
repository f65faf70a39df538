//! `understudy dev`.

use nix::sys::signal::Signal;

use super::{SAMPLE, processes_in, project_with_programs, scratch_is_empty};
use crate::support::{Process, Project, eventually, plane};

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
    let mut shell = std::process::Command::new("/bin/sh");
    shell.env_clear().env("HOME", project.root()).env("PATH", project.path("no-programs"));
    let listing = shell.args(["-c", &script]).output().unwrap();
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
    dev.wait_for("cannot apply config/samples/bad.yaml");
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
    project.run(&["dev", "-f", "samples/one.yaml"]).failure("samples/one.yaml: an object needs an apiVersion");
    project.run(&["dev", "-f", "nothing.yaml"]).failure("cannot read nothing.yaml");
    project.run(&["dev", "--kubeconfig", "watches.yaml"]).failure("cannot use ");
}

#[test]
fn saves_are_taken_up_and_broken_ones_survived_on_a_given_cluster() {
    let namespace = plane().namespace();
    let project = Project::in_namespace(&namespace);
    project.run(&["init", "--group", &namespace.group]).success();
    let kubeconfig =
        plane().kubeconfig_with(|it| it["contexts"][0]["context"]["namespace"] = namespace.name.clone().into());
    let arguments = ["dev", "--kubeconfig", kubeconfig.to_str().unwrap(), "-f", "config/samples"];
    let mut dev = Process::spawn(&mut project.command(&arguments));
    dev.wait_for(&format!("created Deployment {}/app-sample", namespace.name));

    let (tasks, watches) = (project.read("roles/app/tasks/main.yml"), project.read("watches.yaml"));
    let save_by_rename = |file: &str, text: &str| {
        project.write_bytes(".new", text);
        std::fs::rename(project.path(".new"), project.path(file)).unwrap();
    };
    for tag in ["h2", "h3"] {
        save_by_rename("roles/app/tasks/main.yml", &tasks.replace("h1", tag));
        dev.wait_for(&format!("+ data.index.html: \"<{tag}>Hello</{tag}>\""));
    }
    assert!(dev.stdout().contains("- data.index.html: \"<h2>Hello</h2>\""));

    project.write_bytes("roles/app/tasks/main.yml", tasks.replace("template:", "templat:"));
    dev.wait_for("did you mean `template`?");
    dev.wait_for("failed again, in the same way");
    project.write_bytes("roles/app/tasks/main.yml", tasks.replace("name: Run", "name Run"));
    dev.wait_for("--> roles/app/tasks/main.yml:15");
    dev.wait_for("Stalled=True");
    project.write("watches.yaml", "- [");
    dev.wait_for("for a save: the operator has ended");
    project.write_bytes("roles/app/tasks/main.yml", tasks.replace("h1", "h4")).write_bytes("watches.yaml", watches);
    dev.wait_for("+ data.index.html: \"<h4>Hello</h4>\"");

    // A file in a new folder, and a sample.
    project.write("roles/app/tasks/more/main.yml", "- debug: {msg: first}");
    project.write_bytes("roles/app/tasks/main.yml", format!("{tasks}- import_tasks: more/main.yml\n"));
    dev.wait_for("first");
    project.write("roles/app/tasks/more/main.yml", "- debug: {msg: 'second {{ message }}'}");
    dev.wait_for("second Hello");
    let sample = "config/samples/".to_owned() + namespace.group.split('.').next().unwrap() + "_v1alpha1_app.yaml";
    project.write_bytes(&sample, project.read(&sample).replace("Hello", "Goodbye"));
    dev.wait_for("second Goodbye");

    dev.signal(Signal::SIGINT);
    assert!(dev.wait().success());
    assert!(!dev.stdout().contains("simulated Pod"));
    assert!(namespace.get("configmaps", "app-sample").is_some());
    assert_eq!(processes_in(project.root()), [""; 0]);
}
