//! The client that carries the current credentials. Those of an exec plugin are renewed, as client-go renews them:
//! when they expire, and when the server answers 401.
//!
//! kube runs a plugin itself, but keeps its first client certificate for ever.

use std::io::IsTerminal;
use std::process::Stdio;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use kube::config::{ExecConfig, ExecInteractiveMode};
use serde_json::json;
use tokio::io::AsyncReadExt;
use tokio::sync::Mutex;

use super::Error;
use super::pool::ClientFactory;
use super::transport::within_deadline;
use crate::value::Value;

pub(super) enum Credentials {
    /// They never change, or kube reloads them, as it does a token file.
    Static(Arc<kube::Client>),
    Plugin(Arc<Plugin>),
}

pub(super) struct Plugin {
    exec: ExecConfig,
    /// Without the plugin.
    config: kube::Config,
    factory: ClientFactory,
    /// Locked while the plugin runs, so that it runs once however many requests wait.
    issued: Mutex<Option<Issued>>,
}

/// A new credential gets a new client, since a connection keeps the certificate that it was opened with.
struct Issued {
    client: Arc<kube::Client>,
    expires: Option<Timestamp>,
}

impl Credentials {
    /// Runs no plugin yet.
    pub fn new(mut config: kube::Config, factory: &ClientFactory) -> Result<Credentials, Error> {
        let user = &mut config.auth_info;
        let has_others = user.token.is_some()
            || user.token_file.is_some()
            || user.auth_provider.is_some()
            || (user.username.is_some() && user.password.is_some());
        Ok(match user.exec.take().filter(|_| !has_others) {
            Some(exec) => {
                let (factory, issued) = (factory.clone(), Mutex::default());
                Credentials::Plugin(Arc::new(Plugin { exec, config, factory, issued }))
            }
            None => Credentials::Static(Arc::new(factory.build(&config)?)),
        })
    }

    pub fn can_renew(&self) -> bool {
        matches!(self, Credentials::Plugin(_))
    }

    /// The client to send with. It is another than `refused`, which got a 401, if credentials can be renewed.
    pub async fn client(&self, refused: Option<&Arc<kube::Client>>) -> Result<Arc<kube::Client>, Error> {
        match self {
            Credentials::Static(client) => Ok(client.clone()),
            // In a task of its own, so that a caller that is busy or gives up does not hold up the others.
            Credentials::Plugin(plugin) => {
                let client = within_deadline(plugin.clone().client(refused.cloned()));
                tokio::spawn(client).await.map_err(Error::config)?
            }
        }
    }
}

impl Plugin {
    async fn client(self: Arc<Self>, refused: Option<Arc<kube::Client>>) -> Result<Arc<kube::Client>, Error> {
        let mut issued = self.issued.lock().await;
        issued.take_if(|issued| {
            refused.is_some_and(|refused| Arc::ptr_eq(&refused, &issued.client))
                || issued.expires.is_some_and(|expires| expires <= Timestamp::now())
        });
        match &*issued {
            Some(issued) => Ok(issued.client.clone()),
            None => Ok(issued.insert(self.issue().await?).client.clone()),
        }
    }

    async fn issue(&self) -> Result<Issued, Error> {
        let program = self.exec.command.as_deref().unwrap_or_default();
        let failed = |reason: &str| Error::Config(format!("the exec plugin {program:?} {reason}"));
        let output = self.run(program).await.map_err(|error| failed(&format!("failed: {error}")))?;
        // A parser's message could quote the credential.
        let credential: Option<Value> = serde_json::from_str(&output).ok().or_else(|| crate::yaml::parse(&output).ok());
        let status = &credential.ok_or_else(|| failed("printed no ExecCredential"))?["status"];
        let field = |name: &str| status[name].as_str().filter(|text| !text.is_empty());

        let mut config = self.config.clone();
        let user = &mut config.auth_info;
        let certificate = field("clientCertificateData").zip(field("clientKeyData"));
        user.token = field("token").map(|token| token.to_owned().into());
        if let Some((certificate, key)) = certificate {
            user.client_certificate_data = Some(BASE64_STANDARD.encode(certificate));
            user.client_key_data = Some(BASE64_STANDARD.encode(key).into());
        } else if user.token.is_none() {
            return Err(failed("gave neither a token nor a certificate with its key"));
        }
        let stated = field("expirationTimestamp").map(str::parse::<Timestamp>).transpose();
        let stated = stated.map_err(|_| failed("gave an expirationTimestamp that is no time"))?;
        let expires = stated.into_iter().chain(certificate.and_then(|(certificate, _)| not_after(certificate))).min();
        Ok(Issued { client: Arc::new(self.factory.build(&config)?), expires })
    }

    /// What the plugin prints. It is not started by [`crate::process`]: it may need the terminal to log its user in,
    /// and `plan`, which starts none of a role's programs, needs credentials too.
    async fn run(&self, program: &str) -> std::io::Result<String> {
        let exec = &self.exec;
        let interactive = exec.interactive_mode != Some(ExecInteractiveMode::Never) && std::io::stdin().is_terminal();
        let mut spec = json!({"interactive": interactive});
        if exec.provide_cluster_info {
            spec["cluster"] = json!(exec.cluster);
        }
        let info = json!({"apiVersion": exec.api_version, "kind": "ExecCredential", "spec": spec});
        let mut command = tokio::process::Command::new(program);
        command.args(exec.args.iter().flatten());
        command.envs(exec.env.iter().flatten().filter_map(|variable| variable.get("name").zip(variable.get("value"))));
        command.env("KUBERNETES_EXEC_INFO", info.to_string());
        command.stdin(if interactive { Stdio::inherit() } else { Stdio::null() }).stdout(Stdio::piped());
        let mut child = command.kill_on_drop(true).spawn()?;
        let mut output = String::new();
        child.stdout.take().expect("it was piped").read_to_string(&mut output).await?;
        match child.wait().await {
            Ok(status) if !status.success() => Err(std::io::Error::other(status.to_string())),
            // In a container, the reaper of orphans may have taken the status. The output then has to tell.
            _ => Ok(output),
        }
    }
}

/// When the first certificate in `pem` expires.
fn not_after(pem: &str) -> Option<Timestamp> {
    let (_, pem) = x509_parser::pem::parse_x509_pem(pem.as_bytes()).ok()?;
    Timestamp::from_second(pem.parse_x509().ok()?.validity().not_after.timestamp()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_certificate_tells_its_own_expiry() {
        let mut params = rcgen::CertificateParams::default();
        params.not_after = rcgen::date_time_ymd(2031, 2, 3);
        let certificate = params.self_signed(&rcgen::KeyPair::generate().unwrap()).unwrap();
        assert_eq!(not_after(&certificate.pem()), "2031-02-03T00:00:00Z".parse().ok());
    }
}
