//! `understudy plane`.

use serde_json::json;

use crate::support::{Plane, send};

#[test]
fn objects_survive_a_restart_of_the_api_server() {
    let plane = Plane::private();
    let namespace = plane.namespace();
    let apps = namespace.define("App");
    namespace.create_custom("App", "one", json!({"size": 2}));
    namespace.kubeconfig_for(json!([]));
    assert_eq!(namespace.writes(), []);
    plane.stop_api_server();
    assert!(send(crate::support::http_client([]).get(plane.server())).unwrap_err().is_connect());
    plane.restart_api_server();
    assert_eq!(namespace.get(&apps, "one").unwrap()["spec"]["size"], 2);
    let folder = plane.folder().to_owned();
    drop((plane, namespace));
    assert!(!folder.exists());
}
