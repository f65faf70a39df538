//! A connection that can change nothing, whatever its users ask of it.

use std::sync::atomic::Ordering;

use http::Method;

use super::transport::Transport;
use super::{Cluster, Error, Write, Written};

impl Cluster {
    /// From now on, any request but a read or a dry run fails without being sent.
    pub fn allow_only_dry_runs(&self) {
        self.transport.dry_runs_only.store(true, Ordering::Relaxed);
    }

    /// Has the server try `write`.
    pub async fn dry_run(&self, write: &Write) -> Result<Written, Error> {
        self.write_for(None, &write.clone().dry_run(true)).await
    }
}

impl Transport {
    /// Must be asked before each request.
    pub(super) fn permit<B>(&self, request: &http::Request<B>) -> Result<(), Error> {
        if self.dry_runs_only.load(Ordering::Relaxed) && !is_harmless(request) {
            return Err(Error::Invalid(format!("{} {} is no dry run", request.method(), request.uri().path())));
        }
        Ok(())
    }
}

/// Some subresources connect to a Pod, a Service or a Node. They take any method, and know no dry run.
fn is_harmless<B>(request: &http::Request<B>) -> bool {
    let below = |steps| request.uri().path().split('/').nth(steps);
    let subresource = match (below(1), below(3)) {
        (Some("api"), Some("namespaces")) => below(7),
        (Some("api"), _) => below(5),
        _ => None,
    };
    let is_dry_run = request.uri().query().is_some_and(|query| query.split('&').any(|pair| pair == "dryRun=All"));
    !matches!(subresource, Some("exec" | "attach" | "portforward" | "proxy"))
        && (request.method() == Method::GET || is_dry_run)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_reads_and_dry_runs_are_harmless() {
        let cases = [
            ("GET", "/api/v1/namespaces/a/pods/exec", true),
            ("GET", "/api/v1/namespaces/a/pods/b/log", true),
            ("PATCH", "/apis/apps/v1/namespaces/a/deployments/b/status?dryRun=All&force=true", true),
            ("PATCH", "/apis/apps/v1/namespaces/a/deployments/b/status?fieldManager=dryRun=All", false),
            ("DELETE", "/api/v1/namespaces/a", false),
            ("GET", "/api/v1/namespaces/a/pods/b/exec?command=true", false),
            ("POST", "/api/v1/nodes/a/proxy/run?dryRun=All", false),
        ];
        for (method, uri, expected) in cases {
            let request = http::Request::builder().method(method).uri(uri).body(()).unwrap();
            assert_eq!(is_harmless(&request), expected, "{method} {uri}");
        }
    }
}
