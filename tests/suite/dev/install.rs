//! Finding and installing the control plane's programs. The "programs" here are scripts that say who they are and fail.

use std::collections::HashMap;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use axum::http::{StatusCode, Uri};
use parking_lot::Mutex;
use sha2::{Digest, Sha512};

use crate::support::{Process, Project, runtime};

const PROGRAMS: [&str; 4] = ["etcd", "kube-apiserver", "kube-controller-manager", "kubectl"];

/// Only etcd fails, so that it is the one quoted.
fn script(program: &str, origin: &str) -> String {
    let body = if program == "etcd" { format!("echo etcd from {origin}; exit 1") } else { "exec sleep 600".into() };
    format!("#!/bin/sh\n{body}\n")
}

fn write_program(project: &Project, file: &str, text: &str) {
    project.write(file, text);
    std::fs::set_permissions(project.path(file), PermissionsExt::from_mode(0o755)).unwrap();
}

fn write_programs(project: &Project, folder: &str) {
    for program in PROGRAMS {
        write_program(project, &format!("{folder}/{program}"), &script(program, folder));
    }
}

/// Serves files by the end of their path, and counts requests.
#[derive(Clone, Default)]
struct Mirror {
    files: Arc<Mutex<HashMap<String, Vec<u8>>>>,
    requests: Arc<Mutex<usize>>,
}

impl Mirror {
    fn with_releases() -> Mirror {
        let mut bundle = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
        for program in ["etcd", "kube-apiserver", "kubectl"] {
            let (text, mut header) = (script(program, "the mirror"), tar::Header::new_gnu());
            header.set_size(text.len() as u64);
            bundle.append_data(&mut header, format!("controller-tools/envtest/{program}"), text.as_bytes()).unwrap();
        }
        let mirror = Mirror::default();
        mirror.publish(".tar.gz", bundle.into_inner().unwrap().finish().unwrap());
        mirror.publish("/kube-controller-manager", script("kube-controller-manager", "the mirror").into());
        mirror
    }

    fn publish(&self, ending: &str, content: Vec<u8>) {
        let checksum = format!("{}  some-file\n", hex::encode(Sha512::digest(&content)));
        self.files.lock().extend([(format!("{ending}.sha512"), checksum.into()), (ending.to_owned(), content)]);
    }

    /// A project with nothing on its `PATH` but its own `bin`, which downloads from this mirror alone.
    fn project(&self) -> Project {
        let mirror = self.clone();
        let app = axum::Router::new().fallback(async move |uri: Uri| {
            *mirror.requests.lock() += 1;
            let files = mirror.files.lock();
            let found = files.iter().find(|(ending, _)| uri.path().ends_with(*ending));
            found.map(|(_, content)| content.clone()).ok_or(StatusCode::NOT_FOUND)
        });
        let listener = runtime().block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        runtime().spawn(axum::serve(listener, app).into_future());
        let project = Project::new();
        let bin = project.path("bin");
        project.env("PATH", bin).env("UNDERSTUDY_DOWNLOAD_MIRROR", url)
    }
}

#[test]
fn kubebuilder_assets_come_before_the_path() {
    let project = Mirror::default().project();
    write_programs(&project, "bin");
    write_programs(&project, "assets");
    project.run(&["plane"]).failure("etcd from bin");
    project.env("KUBEBUILDER_ASSETS", "assets").run(&["plane"]).failure("etcd from assets");
}

#[test]
fn a_stray_program_on_the_path_is_not_mixed_with_a_whole_set() {
    let project = Mirror::with_releases().project();
    write_program(&project, "bin/etcd", &script("etcd", "a stray"));
    project.run(&["plane"]).failure("etcd from the mirror");

    write_programs(&project, "set");
    let path = std::env::join_paths([project.path("bin"), project.path("set")]).unwrap();
    project.env("PATH", path).run(&["plane"]).failure("etcd from set");
}

#[test]
fn releases_are_downloaded_once_however_many_ask() {
    let mirror = Mirror::with_releases();
    let project = mirror.project();
    let racers: Vec<Process> = (0..3).map(|_| Process::spawn(&mut project.command(&["plane"]))).collect();
    for mut racer in racers {
        racer.wait_for("etcd from the mirror");
    }
    project.run(&["plane"]).failure("etcd from the mirror");
    assert_eq!(*mirror.requests.lock(), 4);
}

#[test]
fn a_damaged_download_is_refused_and_fetched_again_next_time() {
    let mirror = Mirror::with_releases();
    let project = mirror.project();
    mirror.files.lock().get_mut("/kube-controller-manager").unwrap().push(b'#');
    project.run(&["plane"]).failure("kube-controller-manager does not match its published checksum");
    mirror.files.lock().get_mut("/kube-controller-manager").unwrap().pop();
    project.run(&["plane"]).failure("etcd from the mirror");
}

#[test]
fn a_package_manager_is_preferred_and_downloads_stand_in_if_it_fails() {
    let mirror = Mirror::with_releases();
    let project = mirror.project();
    write_programs(&project, "packages");
    let manager = r#"
        #!/bin/sh
        echo "solving $*"
        while [ "$1" != --prefix ]; do shift; done
        /bin/mkdir "$2" && /bin/cp -R packages "$2/bin"
    "#;
    write_program(&project, "bin/mamba", manager);
    project.run(&["plane"]).failure("etcd from packages").says("kubernetes-server=1.34");
    assert_eq!(*mirror.requests.lock(), 0);

    std::fs::remove_dir_all(project.path(".cache")).unwrap();
    std::fs::remove_dir_all(project.path("packages")).unwrap();
    project.run(&["plane"]).failure("etcd from the mirror").says("mamba failed");
}

#[test]
fn with_no_way_to_install_the_error_says_what_to_do() {
    let project = Mirror::default().project();
    project.run(&["plane"]).failure("404 Not Found").says("install micromamba").says("KUBEBUILDER_ASSETS");
}

#[test]
fn a_start_that_loses_its_port_is_tried_again() {
    let project = Mirror::default().project();
    write_programs(&project, "bin");
    let once = project.path("once").display().to_string();
    let etcd =
        format!("#!/bin/sh\n[ -e {once} ] && echo second try || echo bind: address already in use\n: > {once}\n");
    write_program(&project, "bin/etcd", &etcd);
    project.run(&["plane"]).failure("second try");
}
