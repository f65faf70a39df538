//! The command line of each server. Paths are relative to the plane's folder, where they run.

use std::path::Path;

use serde_json::json;

use super::credentials::{ADMIN_KUBECONFIG, OPERATOR, SERVER_CERTIFICATE, SERVER_KEY, TOKENS};

const AUDIT_POLICY: &str = "audit-policy.json";
/// Those that act on what operators make. The others need nodes or a cloud.
const CONTROLLERS: &str = "garbagecollector,namespace,serviceaccount,job,cronjob,ttl-after-finished,deployment,\
    replicaset,statefulset,daemonset,pvc-protection,resourcequota";

pub struct Ports {
    pub etcd: u16,
    pub etcd_peer: u16,
    pub api: u16,
}

impl Ports {
    pub fn api_url(&self) -> String {
        format!("https://127.0.0.1:{}", self.api)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Server {
    Etcd,
    Api,
    Controllers,
}

impl Server {
    pub const fn program(self) -> &'static str {
        match self {
            Server::Etcd => "etcd",
            Server::Api => "kube-apiserver",
            Server::Controllers => "kube-controller-manager",
        }
    }

    pub fn flags(self, ports: &Ports) -> Vec<String> {
        let etcd = format!("http://127.0.0.1:{}", ports.etcd);
        let peer = format!("http://127.0.0.1:{}", ports.etcd_peer);
        let flags: &[(&str, &str)] = match self {
            Server::Etcd => &[
                ("data-dir", "etcd"),
                ("listen-client-urls", &etcd),
                ("advertise-client-urls", &etcd),
                ("listen-peer-urls", &peer),
                ("initial-advertise-peer-urls", &peer),
                ("initial-cluster", &format!("default={peer}")),
                // The data is thrown away, and a lone member has no one to wait for.
                ("unsafe-no-fsync", "true"),
                ("heartbeat-interval", "50"),
                ("election-timeout", "250"),
                ("log-level", "error"),
            ],
            Server::Api => &[
                ("etcd-servers", &etcd),
                // Should another plane's etcd have taken our port, its data stays untouched until we notice.
                ("etcd-prefix", &format!("/plane-{}", ports.api)),
                ("bind-address", "127.0.0.1"),
                ("advertise-address", "127.0.0.1"),
                ("secure-port", &ports.api.to_string()),
                ("endpoint-reconciler-type", "none"),
                ("service-cluster-ip-range", "10.96.0.0/16"),
                ("tls-cert-file", SERVER_CERTIFICATE),
                ("tls-private-key-file", SERVER_KEY),
                ("token-auth-file", TOKENS),
                ("service-account-key-file", SERVER_CERTIFICATE),
                ("service-account-signing-key-file", SERVER_KEY),
                ("service-account-issuer", "https://kubernetes.default.svc"),
                ("authorization-mode", "RBAC"),
                ("disable-admission-plugins", "ServiceAccount"),
                ("allow-privileged", "true"),
                ("audit-policy-file", AUDIT_POLICY),
                ("audit-log-path", "audit.log"),
                ("audit-log-maxsize", "1000"),
            ],
            Server::Controllers => &[
                ("kubeconfig", ADMIN_KUBECONFIG),
                ("leader-elect", "false"),
                ("secure-port", "0"),
                ("controllers", CONTROLLERS),
                ("kube-api-qps", "200"),
                ("kube-api-burst", "400"),
            ],
        };
        flags.iter().map(|(name, value)| format!("--{name}={value}")).collect()
    }
}

/// Records the requests of the operator and of service accounts, without their bodies.
pub fn write_audit_policy(folder: &Path) -> std::io::Result<()> {
    let policy = json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived"],
        "rules": [
            {"level": "Metadata", "users": [OPERATOR]},
            {"level": "Metadata", "userGroups": ["system:serviceaccounts"]},
            {"level": "None"},
        ],
    });
    std::fs::write(folder.join(AUDIT_POLICY), policy.to_string())
}
