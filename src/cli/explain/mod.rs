//! `understudy explain`: asks a live operator about one resource.

mod replicas;
mod view;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, anyhow};
use http::StatusCode;
use reqwest::{Certificate, Client, ClientBuilder};
use url::Url;

use self::replicas::Operator;
use crate::diagnostic::Diagnostic;
use crate::operator::explain::{ASK_ANOTHER, PATH};

const PATIENCE: Duration = Duration::from_secs(20);

const EXAMPLES: &str = "\
Examples:
  understudy explain memcached cache -n shop                    find the operator by its Lease
  understudy explain memcached cache --operator system/POD      ask this Pod
  understudy explain memcached cache --url localhost:8443       ask this metrics server
  understudy explain memcached cache --token \"$(kubectl create token metrics-reader)\"";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// As kubectl takes it: the kind, its plural or a short name, with or without its group
    kind: String,
    /// The resource's name
    name: String,
    /// The resource's namespace [default: the context's; with --url, the only one that has the name]
    #[arg(short, long)]
    namespace: Option<String>,
    /// List every task of every run, not only those of the last
    #[arg(long)]
    all: bool,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// A token that may get /metrics, for an operator with --metrics-require-rbac
    #[arg(long, env = "UNDERSTUDY_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// Where the operator runs [default: wherever its Lease is]
    #[arg(long, value_name = "NAMESPACE[/POD]", help_heading = "Through the cluster")]
    operator: Option<String>,
    /// In place of $KUBECONFIG
    #[arg(long, value_name = "FILE", help_heading = "Through the cluster")]
    kubeconfig: Option<PathBuf>,
    /// In place of the kubeconfig's current context
    #[arg(long, value_name = "NAME", help_heading = "Through the cluster")]
    context: Option<String>,
    /// The operator's metrics server
    #[arg(long, value_parser = server_url, conflicts_with_all = ["operator", "kubeconfig", "context"], help_heading = "By URL")]
    url: Option<Url>,
    /// Trust the certificates in this PEM file
    #[arg(long, requires = "url", value_name = "FILE", help_heading = "By URL")]
    certificate_authority: Option<PathBuf>,
    /// Accept any certificate, such as the one that the operator makes for itself
    #[arg(long, requires = "url", conflicts_with = "certificate_authority", help_heading = "By URL")]
    insecure_skip_tls_verify: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

/// A replica's reply.
struct Answer {
    code: StatusCode,
    body: String,
}

/// The scheme may be left out, and `/metrics` left on.
fn server_url(text: &str) -> Result<Url, String> {
    let text = text.trim_end_matches('/').trim_end_matches("/metrics");
    let scheme = if text.contains("://") { "" } else { "http://" };
    Url::parse(&format!("{scheme}{text}{PATH}")).map_err(|cause| cause.to_string())
}

pub async fn execute(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let answer = match &arguments.url {
        Some(url) => arguments.ask_directly(url).await?,
        None => arguments.ask_through_cluster().await?,
    };
    let body = answer.into_body()?;
    let not_ours = "the answer is no explanation: is that an understudy operator's metrics server?";
    let text = match arguments.format {
        Format::Text => view::render(&serde_json::from_str(&body).context(not_ours)?, arguments.all),
        Format::Json => format!("{:#}\n", serde_json::from_str::<serde_json::Value>(&body).context(not_ours)?),
    };
    super::common::print(&text)?;
    Ok(ExitCode::SUCCESS)
}

impl Arguments {
    async fn ask_directly(&self, url: &Url) -> anyhow::Result<Answer> {
        let mut client = Client::builder().tls_danger_accept_invalid_certs(self.insecure_skip_tls_verify);
        if let Some(file) = &self.certificate_authority {
            let pem = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
            client = client.tls_certs_only(Certificate::from_pem_bundle(&pem)?);
        } else if url.scheme() == "http" {
            // So that a machine without a store of certificates will do.
            client = client.tls_certs_only([]);
        }
        self.ask(client, url.clone(), self.namespace.as_deref()).await.map_err(|error| {
            let cause = format!("{error:#}");
            let help = match url.scheme() {
                "https" if cause.contains("certificate") => {
                    Some("a certificate that the operator made for itself needs --insecure-skip-tls-verify")
                }
                _ if cause.contains("tcp connect") || cause.contains("dns error") => None,
                _ => Some("the URL begins with https:// if the operator has --metrics-secure, and else with http://"),
            };
            Diagnostic::new(format!("cannot ask {url}: {cause}")).with_help(help.map(str::to_owned)).into()
        })
    }

    /// Asks each replica in turn, until one is not the wrong one.
    async fn ask_through_cluster(&self) -> anyhow::Result<Answer> {
        let operator = Operator::find(self).await?;
        let mut outcome = Err(anyhow!("no replica of the operator holds a lease just now"));
        for pod in &operator.pods {
            let asking = async {
                let tunnel = operator.tunnel(pod).await?;
                // The API server vouches for the far end, whose own certificate is for other names.
                let client = Client::builder().no_proxy().tls_danger_accept_invalid_certs(true);
                self.ask(
                    client,
                    server_url(&tunnel.url).map_err(anyhow::Error::msg)?,
                    Some(&operator.resource_namespace),
                )
                .await
            };
            let asked =
                tokio::time::timeout(PATIENCE, asking).await.unwrap_or_else(|_| Err(anyhow!("it does not answer")));
            match asked.with_context(|| format!("cannot ask the Pod {}/{pod}", operator.namespace)) {
                Ok(answer) if answer.code != ASK_ANOTHER => return Ok(answer),
                // The one that cannot be reached is probably the one that knows.
                Ok(answer) if *pod == operator.pods[0] => outcome = Ok(answer),
                Ok(_) => {}
                Err(error) => outcome = Err(error),
            }
        }
        outcome
    }

    async fn ask(&self, client: ClientBuilder, mut url: Url, namespace: Option<&str>) -> anyhow::Result<Answer> {
        let question = [("kind", self.kind.as_str()), ("name", &self.name)];
        url.query_pairs_mut().extend_pairs(question).extend_pairs(namespace.map(|name| ("namespace", name)));
        let mut request = client.timeout(PATIENCE).build()?.get(url);
        if let Some(token) = &self.token {
            request = request.bearer_auth(token.trim());
        }
        let reply = request.send().await.map_err(reqwest::Error::without_url)?;
        Ok(Answer { code: reply.status(), body: reply.text().await? })
    }
}

impl Answer {
    fn into_body(self) -> Result<String, Diagnostic> {
        let said = view::printable(self.body.lines().next().unwrap_or_default());
        let (message, help) = match self.code {
            StatusCode::OK => return Ok(self.body),
            StatusCode::UNAUTHORIZED => (
                "the operator wants a valid token".to_owned(),
                Some("pass --token \"$(kubectl create token ACCOUNT)\" for a service account that may get /metrics"),
            ),
            StatusCode::FORBIDDEN => (
                "the token may not get /metrics".to_owned(),
                Some("bind its account to a ClusterRole with `nonResourceURLs: [/metrics]` and `verbs: [get]`"),
            ),
            code if said.is_empty() => {
                (format!("the server answered {code}: is it the operator's metrics server?"), None)
            }
            _ => (said, None),
        };
        Err(Diagnostic::new(message).with_help(help.map(str::to_owned)))
    }
}
