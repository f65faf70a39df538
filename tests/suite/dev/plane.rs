//! `understudy plane`.

use std::os::unix::fs::PermissionsExt;

use nix::sys::signal::Signal;
use serde_json::json;

use super::{processes_in, project_with_programs, scratch_is_empty};
use crate::support::{Plane, Process, Project, eventually, http_client, send};

#[test]
fn objects_survive_a_restart_of_the_api_server() {
    let plane = Plane::private();
    let namespace = plane.namespace();
    let apps = namespace.define("App");
    namespace.create_custom("App", "one", json!({"size": 2}));
    plane.stop_api_server();
    assert!(send(http_client([]).get(plane.server())).unwrap_err().is_connect());
    plane.restart_api_server();
    assert_eq!(namespace.get(&apps, "one").unwrap()["spec"]["size"], 2);
    let folder = plane.folder().to_owned();
    assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    drop((plane, namespace));
    assert!(!folder.exists());
}

/// Returns while the API server is still starting.
fn starting_plane(project: &Project) -> Process {
    let plane = Process::spawn(&mut project.command(&["plane"]));
    eventually("the API server runs", || processes_in(project.root()).iter().any(|name| name == "kube-apiserver"));
    plane
}

#[test]
fn sigterm_during_the_start_leaves_nothing() {
    let project = project_with_programs();
    let mut plane = starting_plane(&project);
    plane.signal(Signal::SIGTERM);
    assert!(plane.wait().success());
    assert_eq!(processes_in(project.root()), [""; 0]);
    assert!(scratch_is_empty(&project));
}

#[test]
fn kill_9_leaves_nothing() {
    let project = project_with_programs();
    let plane = starting_plane(&project);
    plane.signal(Signal::SIGKILL);
    eventually("every process has ended", || processes_in(project.root()).is_empty());
    eventually("the folder is gone", || scratch_is_empty(&project));
}

#[test]
fn a_server_that_fails_is_quoted() {
    let project = project_with_programs();
    project
        .run(&["plane", "--", "--no-such-flag"])
        .failure("kube-apiserver ended")
        .says("unknown flag: --no-such-flag");
    assert!(scratch_is_empty(&project));
}
