//! What the tests share: a real control plane, scratch projects, a running operator, and patient assertions.

mod namespace;
mod node;
mod operator;
mod plane;
mod process;
pub mod programs;
mod project;
mod waiting;

use std::sync::LazyLock;

pub use namespace::{Namespace, condition};
pub use node::Node;
pub use operator::Operator;
pub use plane::{Plane, plane};
pub use process::{Process, free_port};
pub use project::{Outcome, Project};
pub use waiting::{eventually, throughout};

/// For the servers and clients that tests need. The tests themselves are synchronous.
pub fn runtime() -> &'static tokio::runtime::Runtime {
    static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| {
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        tokio::runtime::Runtime::new().unwrap()
    });
    &RUNTIME
}

/// Sends `request`, and returns the reply's status and text.
pub fn send(request: reqwest::RequestBuilder) -> reqwest::Result<(u16, String)> {
    let exchange = runtime().spawn(async {
        let reply = request.timeout(waiting::PATIENCE).send().await?;
        Ok((reply.status().as_u16(), reply.text().await?))
    });
    futures::executor::block_on(exchange).unwrap()
}

/// An HTTP client that goes through no proxy and trusts only `authorities`.
pub fn http_client(authorities: impl IntoIterator<Item = reqwest::Certificate>) -> reqwest::Client {
    let _context = runtime().enter();
    reqwest::Client::builder()
        .http1_only()
        .no_proxy()
        .pool_max_idle_per_host(0)
        .tls_certs_only(authorities)
        .build()
        .unwrap()
}
