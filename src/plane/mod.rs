//! A throw-away Kubernetes control plane on loopback: etcd, kube-apiserver and, if asked, kube-controller-manager.
//!
//! There is no node, so Pods never start. Start reading at [`Plane::start`].

mod conda;
mod credentials;
mod download;
mod install;
mod interruption;
mod programs;
mod servers;
mod simulation;
mod warden;

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use kube::config::{KubeConfigOptions, Kubeconfig};

pub use interruption::Interruption;
pub use programs::Programs;
use servers::{Ports, Server};
pub use simulation::simulate_node;
pub use warden::Warden;

const START_TIMEOUT: Duration = Duration::from_secs(180);
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
const PROBE_INTERVAL: Duration = Duration::from_millis(100);
const START_ATTEMPTS: u32 = 5;
const BIN: &str = "bin";

#[derive(Clone, Default)]
pub struct Options {
    /// Without controllers nothing is garbage-collected, and workloads make no Pods.
    pub controllers: bool,
    pub api_server_flags: Vec<String>,
}

/// A running control plane. Its processes and its folder go when it is dropped, or when this process dies.
pub struct Plane {
    // First, so that dropping ends every server before each is waited for.
    warden: Warden,
    servers: Vec<(Server, Reaped)>,
    programs: Programs,
    options: Options,
    ports: Ports,
    config: kube::Config,
    client: kube::Client,
}

/// A child that leaves no zombie.
struct Reaped(Child);

impl Drop for Reaped {
    fn drop(&mut self) {
        // Either fails only if the child has been waited for already.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{server} ended; the last of its log:\n{log}")]
struct ServerEnded {
    server: &'static str,
    log: String,
}

impl Plane {
    /// Returns once the API server is ready.
    pub async fn start(programs: &Programs, options: &Options) -> Result<Plane> {
        let mut attempt = 1;
        loop {
            match Plane::start_once(programs, options).await {
                Err(error) if lost_a_port(&error) && attempt < START_ATTEMPTS => attempt += 1,
                outcome => return outcome.context("cannot start the control plane"),
            }
        }
    }

    async fn start_once(programs: &Programs, options: &Options) -> Result<Plane> {
        let warden = Warden::post()?;
        let ports = Ports { etcd: free_port()?, etcd_peer: free_port()?, api: free_port()? };
        credentials::write(warden.folder(), &ports.api_url())?;
        servers::write_audit_policy(warden.folder())?;
        let bin = warden.folder().join(BIN);
        std::fs::create_dir(&bin)?;
        std::os::unix::fs::symlink(programs.path(programs::KUBECTL)?, bin.join(programs::KUBECTL))?;
        let config = read_config(&warden.folder().join(credentials::ADMIN_KUBECONFIG)).await?;
        let client = config.clone().try_into()?;
        let (programs, options) = (programs.clone(), options.clone());
        let mut plane = Plane { warden, servers: Vec::new(), programs, options, ports, config, client };
        plane.launch(Server::Etcd)?;
        plane.start_api_server().await?;
        if plane.options.controllers {
            plane.launch(Server::Controllers)?;
        }
        Ok(plane)
    }

    /// Holds `kubeconfig`, `operator.kubeconfig`, `audit.log`, the certificates and each server's log.
    pub fn folder(&self) -> &Path {
        self.warden.folder()
    }

    /// Holds `kubectl`, wherever that was found.
    pub fn bin(&self) -> PathBuf {
        self.folder().join(BIN)
    }

    /// An administrator's.
    pub fn kubeconfig(&self) -> PathBuf {
        self.folder().join(credentials::ADMIN_KUBECONFIG)
    }

    /// The same rights under the name `operator`, whose requests go to `audit.log`.
    pub fn operator_kubeconfig(&self) -> PathBuf {
        self.folder().join(credentials::OPERATOR_KUBECONFIG)
    }

    /// An administrator's client.
    pub fn client(&self) -> kube::Client {
        self.client.clone()
    }

    /// An administrator's.
    pub fn config(&self) -> kube::Config {
        self.config.clone()
    }

    /// What it enlists ends with the plane.
    pub fn warden(&self) -> &Warden {
        &self.warden
    }

    /// Adds the controllers to a plane that started without, and waits until they work.
    ///
    /// The garbage collector looks for new kinds only every 30 s, so CRDs are best installed before this.
    pub async fn start_controllers(&mut self) -> Result<()> {
        self.launch(Server::Controllers)?;
        self.options.controllers = true;
        self.wait_for(Server::Controllers, "/api/v1/namespaces/default/serviceaccounts/default").await
    }

    pub fn has_controllers(&self) -> bool {
        self.options.controllers
    }

    /// Kills the API server, as a crash would. etcd keeps its data.
    pub fn stop_api_server(&mut self) {
        self.servers.retain(|(server, _)| *server != Server::Api);
    }

    /// Starts the API server anew at its usual address, and waits until it is ready.
    pub async fn start_api_server(&mut self) -> Result<()> {
        self.stop_api_server();
        self.launch(Server::Api)?;
        self.wait_for(Server::Api, "/readyz").await?;
        // The default namespace is made a moment after the server calls itself ready.
        self.wait_for(Server::Api, "/api/v1/namespaces/default").await
    }

    /// Waits for `server` until there is something at `path`.
    async fn wait_for(&mut self, server: Server, path: &str) -> Result<()> {
        let deadline = Instant::now() + START_TIMEOUT;
        loop {
            let ready = self.answers(path).await;
            self.check_servers()?;
            if ready {
                return Ok(());
            }
            if Instant::now() > deadline {
                bail!("{} is not ready after {START_TIMEOUT:?}:\n{}", server.program(), self.log_tail(server));
            }
            tokio::time::sleep(PROBE_INTERVAL).await;
        }
    }

    /// Fails, quoting its log, if a server has ended by itself.
    pub fn check_servers(&mut self) -> Result<()> {
        let ended = self.servers.iter_mut().find_map(|(server, child)| child.0.try_wait().ok()?.map(|_| *server));
        match ended {
            Some(server) => Err(ServerEnded { server: server.program(), log: self.log_tail(server) }.into()),
            None => Ok(()),
        }
    }

    fn launch(&mut self, server: Server) -> Result<()> {
        let log = std::fs::File::create(self.log_path(server))?;
        let program = self.programs.path(server.program())?;
        let mut command = Command::new(&program);
        command.args(server.flags(&self.ports));
        if server == Server::Api {
            command.args(&self.options.api_server_flags);
        }
        // etcd reads ETCD_* variables as flags, and none of the servers may go through a proxy.
        command.env_clear().current_dir(self.folder());
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        self.warden.enlist(&mut command);
        let child = command.spawn().with_context(|| format!("cannot run {}", program.display()))?;
        self.servers.push((server, Reaped(child)));
        Ok(())
    }

    async fn answers(&self, path: &str) -> bool {
        let Ok(request) = http::Request::get(path).body(Vec::new()) else { return false };
        matches!(tokio::time::timeout(PROBE_TIMEOUT, self.client.request_text(request)).await, Ok(Ok(_)))
    }

    fn log_path(&self, server: Server) -> PathBuf {
        self.folder().join(format!("{}.log", server.program()))
    }

    fn log_tail(&self, server: Server) -> String {
        let log = std::fs::read(self.log_path(server)).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let lines: Vec<&str> = log.lines().collect();
        lines[lines.len().saturating_sub(8)..].join("\n")
    }
}

/// Whether another process bound a port between our choosing it and a server's start.
fn lost_a_port(error: &anyhow::Error) -> bool {
    error.downcast_ref::<ServerEnded>().is_some_and(|ended| ended.log.contains("address already in use"))
}

/// A port that is free now. It lies below those that the system gives to outgoing connections, so that none of them
/// takes it while the API server restarts.
fn free_port() -> Result<u16> {
    std::iter::repeat_with(|| rand::random_range(20_000..32_000))
        .take(1000)
        .find(|&port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok())
        .context("cannot find a free port on 127.0.0.1")
}

async fn read_config(kubeconfig: &Path) -> Result<kube::Config> {
    let kubeconfig = Kubeconfig::read_from(kubeconfig)?;
    let mut config = kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
    // Taken from HTTPS_PROXY, which cannot reach our loopback.
    config.proxy_url = None;
    Ok(config)
}
