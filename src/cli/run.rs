//! `understudy run`: the flags and environment of `ansible-operator run`, turned into the operator's settings.

use std::ffi::OsString;
use std::num::NonZero;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use clap::{Arg, ArgAction, Parser};
use tracing::level_filters::LevelFilter;

use crate::diagnostic::Diagnostic;
use crate::executor::Invocation;
use crate::operator::admission::{Service, Webhook};
use crate::operator::logging::{Encoder, Log, TimeEncoding};
use crate::operator::watches::{Search, Watches};
use crate::operator::{self, Config, Detail, Election, Endpoints, period};
use crate::settings::Settings;

const OWN_NAMESPACE_FILE: &str = "/var/run/secrets/kubernetes.io/serviceaccount/namespace";

const EXAMPLES: &str = "\
Examples:
  understudy run                                                 ./watches.yaml, on the cluster of $KUBECONFIG
  WATCH_NAMESPACE=shop understudy run --zap-devel                one namespace, with a log for people
  understudy run --leader-elect --leader-election-id shop        one replica works and the others stand by
  understudy run --shards 12 --leader-election-id shop           all replicas work
  understudy run --webhook-service shop-webhook                  serve the watches' `validate` roles";

#[derive(clap::Args)]
#[command(args_override_self = true, after_help = EXAMPLES)]
pub struct Arguments {
    /// Which role or playbook reconciles which kind
    #[arg(long, default_value = "./watches.yaml", value_name = "FILE")]
    watches_file: PathBuf,
    /// How often an idle resource runs, unless its watch or annotation says otherwise; 0 means never
    #[arg(long, default_value = "10h", value_parser = period::parse, allow_hyphen_values = true, value_name = "DURATION")]
    reconcile_period: Duration,
    /// How many resources of one kind may work at once [default: the number of CPUs]
    #[arg(long, value_name = "COUNT")]
    max_concurrent_reconciles: Option<u32>,
    /// Start no task before the one ahead of it has ended
    #[arg(long, go_flag = false)]
    serial: bool,
    /// Make what a role creates a dependent of its resource
    #[arg(long, go_flag = true)]
    inject_owner_ref: bool,
    /// Leave the Running condition True after a successful run, as ansible-operator does
    #[arg(long, go_flag = false)]
    legacy_running_condition: bool,
    /// The loopback port of the proxy for child processes; a free one is taken if it is in use
    #[arg(long, default_value_t = 8888, value_name = "PORT")]
    proxy_port: u16,
    /// How long runs under way may take to finish after SIGTERM
    #[arg(long, default_value = "30s", value_parser = period::parse, value_name = "DURATION")]
    graceful_shutdown_timeout: Duration,
    #[command(flatten)]
    ansible: AnsibleFlags,
    #[command(flatten)]
    endpoints: EndpointFlags,
    #[command(flatten)]
    election: ElectionFlags,
    #[command(flatten)]
    webhook: WebhookFlags,
    #[command(flatten)]
    log: LogFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Ansible")]
struct AnsibleFlags {
    /// The number of -v that a run gets
    #[arg(long, default_value_t = 2, value_name = "LEVEL")]
    ansible_verbosity: u8,
    /// Takes the place of ANSIBLE_ROLES_PATH
    #[arg(long, value_name = "PATHS")]
    ansible_roles_path: Option<OsString>,
    /// Takes the place of ANSIBLE_COLLECTIONS_PATH
    #[arg(long, value_name = "PATHS")]
    ansible_collections_path: Option<OsString>,
    /// More flags of ansible-playbook, such as --tags or --vault-password-file
    #[arg(long, default_value = "", allow_hyphen_values = true, hide_default_value = true, value_name = "FLAGS")]
    ansible_args: String,
    /// What is logged of tasks: tasks, everything or nothing
    #[arg(long, default_value = "tasks", value_name = "DETAIL")]
    ansible_log_events: String,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Probes and metrics")]
struct EndpointFlags {
    /// Where /healthz and /readyz are served; 0 turns them off
    #[arg(long, default_value = ":6789", value_name = "ADDRESS")]
    health_probe_bind_address: String,
    /// Where /metrics is served; 0 turns it off
    #[arg(long, default_value = ":8443", value_name = "ADDRESS")]
    metrics_bind_address: String,
    #[arg(long, hide = true, conflicts_with = "metrics_bind_address")]
    metrics_addr: Option<String>,
    /// Serve metrics over TLS
    #[arg(long, go_flag = false)]
    metrics_secure: bool,
    /// Serve metrics only to callers whom RBAC allows to get /metrics; needs --metrics-secure
    #[arg(long, go_flag = false)]
    metrics_require_rbac: bool,
    /// Offer HTTP/2 over TLS
    #[arg(long, go_flag = false)]
    enable_http2: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Leader election and shards")]
struct ElectionFlags {
    /// Reconcile only while holding a Lease
    #[arg(long, go_flag = false)]
    leader_elect: bool,
    #[arg(long, go_flag = false, hide = true, conflicts_with = "leader_elect")]
    enable_leader_election: bool,
    /// Split the resources into this many shards, which all replicas share out among themselves by Leases
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..=256), value_name = "COUNT")]
    shards: Option<u16>,
    /// The name of the Lease
    #[arg(long, value_name = "NAME")]
    leader_election_id: Option<String>,
    /// The namespace of the Lease [default: the Pod's]
    #[arg(long, value_name = "NAMESPACE")]
    leader_election_namespace: Option<String>,
    /// How long others wait for a leader that has stopped renewing
    #[arg(long, default_value = "15s", value_parser = period::parse, value_name = "DURATION")]
    leader_elect_lease_duration: Duration,
    /// How long the leader acts without a renewal
    #[arg(long, default_value = "10s", value_parser = period::parse, value_name = "DURATION")]
    leader_elect_renew_deadline: Duration,
    #[arg(long = "leader-elect-resource-lock", hide = true)]
    _resource_lock: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Admission")]
struct WebhookFlags {
    /// The Service through which the API server reaches the replicas [default namespace: the Pod's; port: 443]
    #[arg(long, value_parser = service, value_name = "[NAMESPACE/]NAME[:PORT]")]
    webhook_service: Option<Service>,
    /// Where `validate` roles are served; 0 turns them off [default: :9443, or without a Service a free loopback port]
    #[arg(long, value_name = "ADDRESS")]
    webhook_bind_address: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Log")]
struct LogFlags {
    /// Change the defaults to the console encoder and the debug level
    #[arg(long, go_flag = false)]
    zap_devel: bool,
    /// [default: json]
    #[arg(long, ignore_case = true, value_name = "ENCODER")]
    zap_encoder: Option<Encoder>,
    /// debug, info, error, panic, or a number above 0 for debug [default: info]
    #[arg(long, value_parser = log_level, value_name = "LEVEL")]
    zap_log_level: Option<LevelFilter>,
    #[arg(long = "zap-stacktrace-level", hide = true, ignore_case = true, value_parser = ["info", "error", "panic"])]
    _stacktrace_level: Option<String>,
    /// How times are written
    #[arg(long, default_value = "rfc3339", ignore_case = true, value_name = "ENCODING")]
    zap_time_encoding: TimeEncoding,
}

/// The value of `--ansible-args`.
#[derive(Parser)]
#[command(name = "--ansible-args", no_binary_name = true, disable_help_flag = true)]
struct AnsibleArgs {
    #[command(flatten)]
    invocation: Invocation,
}

trait GoFlag {
    /// A boolean as Go takes one: `--flag`, or `--flag=false`.
    fn go_flag(self, default: bool) -> Arg;
}

impl GoFlag for Arg {
    fn go_flag(self, default: bool) -> Arg {
        let flag =
            self.action(ArgAction::Set).value_parser(go_bool).num_args(0..=1).require_equals(true).required(false);
        flag.value_name("BOOL").default_missing_value("true").default_value(if default { "true" } else { "false" })
    }
}

fn go_bool(text: &str) -> Result<bool, &'static str> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false),
        _ => Err("it must be true or false"),
    }
}

fn log_level(text: &str) -> Result<LevelFilter, &'static str> {
    match text.to_lowercase().as_str() {
        "panic" => Ok(LevelFilter::OFF),
        "error" => Ok(LevelFilter::ERROR),
        "info" => Ok(LevelFilter::INFO),
        level if level == "debug" || level.parse::<NonZero<u32>>().is_ok() => Ok(LevelFilter::DEBUG),
        _ => Err("it must be debug, info, error, panic or a number above 0"),
    }
}

fn service(text: &str) -> Result<Service, &'static str> {
    let (path, port) = text.split_once(':').unwrap_or((text, "443"));
    let port = port.parse::<NonZero<u16>>().map_err(|_| "the port must be a number from 1 to 65535")?.get();
    let (namespace, name) = match path.split_once('/') {
        Some((namespace, name)) => (namespace.to_owned(), name.to_owned()),
        None => (own_namespace().ok_or("outside a cluster, it needs its namespace: NAMESPACE/NAME")?, path.to_owned()),
    };
    let is_label = |text: &str| {
        (1..=63).contains(&text.len()) && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    };
    if !is_label(&namespace) || !is_label(&name) {
        return Err("a namespace and a name have up to 63 lower-case letters, digits and dashes");
    }
    Ok(Service { namespace, name, port })
}

fn own_namespace() -> Option<String> {
    std::fs::read_to_string(OWN_NAMESPACE_FILE).ok().map(|name| name.trim().to_owned())
}

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_default()
}

pub async fn execute(arguments: Arguments) -> anyhow::Result<ExitCode> {
    arguments.log.log().install()?;
    let flags = &arguments.ansible;
    let search = Search::new(
        &std::env::current_dir()?,
        flags.ansible_roles_path.clone(),
        flags.ansible_collections_path.clone(),
    );
    let watches = Watches::load(&arguments.watches_file, &search)?;
    let config = arguments.into_config(&search)?;

    tracing::info!(target: "understudy::cmd", version = operator::VERSION, commit = operator::COMMIT, "Starting");
    for warning in watches.warnings {
        tracing::warn!(target: "understudy::watches", "{warning}");
    }
    if let Err(error) = operator::run(config, watches.entries).await {
        tracing::error!(target: "understudy::cmd", error = format!("{error:#}"), "Exiting.");
        return Ok(ExitCode::FAILURE);
    }
    tracing::info!(target: "understudy::cmd", "Exiting.");
    Ok(ExitCode::SUCCESS)
}

impl Arguments {
    fn into_config(self, search: &Search) -> anyhow::Result<Config> {
        let mut settings = Settings::discover(None)?;
        search.extend(&mut settings);
        let (mut options, extra_vars) = self.ansible.invocation()?.apply(&mut settings)?;
        let more_verbosity = variable("ANSIBLE_VERBOSITY").parse().unwrap_or(0);
        options.verbosity = options.verbosity.saturating_add(more_verbosity);
        options.serial |= self.serial;

        let listed = variable("WATCH_NAMESPACE");
        let namespaces: std::collections::BTreeSet<&str> =
            listed.split(',').map(str::trim).filter(|name| !name.is_empty()).collect();
        let cpus = || std::thread::available_parallelism().map_or(1, NonZero::get);
        Ok(Config {
            settings,
            options,
            extra_vars,
            namespaces: namespaces.into_iter().map(str::to_owned).collect(),
            reconcile_period: self.reconcile_period,
            workers: self.max_concurrent_reconciles.map_or_else(cpus, |count| count.max(1) as usize),
            verbosity: self.ansible.ansible_verbosity,
            task_detail: self.ansible.task_detail(more_verbosity > 0),
            inject_owner: self.inject_owner_ref,
            legacy_running_condition: self.legacy_running_condition,
            proxy_port: self.proxy_port,
            endpoints: self.endpoints.into_endpoints()?,
            webhook: Webhook { address: self.webhook.webhook_bind_address, service: self.webhook.webhook_service },
            election: self.election.into_election()?,
            shutdown_timeout: self.graceful_shutdown_timeout,
        })
    }
}

impl AnsibleFlags {
    fn invocation(&self) -> anyhow::Result<Invocation> {
        let given = &self.ansible_args;
        let unquoted = given.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')).unwrap_or(given);
        let words = shlex::split(unquoted).context("--ansible-args has a quote that is not closed")?;
        let parsed = AnsibleArgs::try_parse_from(words).map_err(|error| {
            let text = error.to_string();
            Diagnostic::new(format!(
                "--ansible-args: {}",
                text.lines().next().unwrap_or_default().trim_start_matches("error: ")
            ))
        });
        Ok(parsed?.invocation)
    }

    fn task_detail(&self, is_verbose: bool) -> Detail {
        let chosen = match self.ansible_log_events.to_lowercase().as_str() {
            "nothing" => Detail::Nothing,
            "everything" => Detail::Everything,
            "tasks" => Detail::Tasks,
            value => {
                tracing::error!(target: "understudy::cmd", value, "--ansible-log-events is not valid; using `tasks`");
                Detail::Tasks
            }
        };
        let wants_results =
            go_bool(&variable("ANSIBLE_DEBUG_LOGS")) == Ok(true) || (is_verbose && chosen == Detail::Tasks);
        if wants_results { Detail::Everything } else { chosen }
    }
}

impl EndpointFlags {
    fn into_endpoints(self) -> anyhow::Result<Endpoints> {
        ensure!(self.metrics_secure || !self.metrics_require_rbac, "--metrics-require-rbac needs --metrics-secure");
        let unless_off = |address: String| Some(address).filter(|address| !matches!(address.as_str(), "" | "0"));
        Ok(Endpoints {
            probes: unless_off(self.health_probe_bind_address),
            metrics: unless_off(self.metrics_addr.unwrap_or(self.metrics_bind_address)),
            secure_metrics: self.metrics_secure,
            require_rbac: self.metrics_require_rbac,
            http2: self.enable_http2,
        })
    }
}

impl ElectionFlags {
    fn into_election(self) -> anyhow::Result<Option<Election>> {
        if !self.leader_elect && !self.enable_leader_election && self.shards.is_none() {
            return Ok(None);
        }
        let flag = if self.shards.is_some() { "--shards" } else { "--leader-elect" };
        let (lease_duration, renew_deadline) = (self.leader_elect_lease_duration, self.leader_elect_renew_deadline);
        if renew_deadline.is_zero() || lease_duration <= renew_deadline {
            bail!("--leader-elect-renew-deadline must be above zero and shorter than --leader-elect-lease-duration");
        }
        let first_given = |choices: [Option<String>; 2]| choices.into_iter().flatten().find(|name| !name.is_empty());
        let name = first_given([self.leader_election_id, Some(variable("OPERATOR_NAME"))])
            .with_context(|| format!("{flag} needs --leader-election-id"))?;
        // It becomes the value of a label.
        ensure!(self.shards.is_none() || name.len() <= 63, "--shards needs a --leader-election-id of at most 63 bytes");
        Ok(Some(Election {
            name,
            namespace: first_given([self.leader_election_namespace, own_namespace()])
                .with_context(|| format!("outside a cluster, {flag} needs --leader-election-namespace"))?,
            shards: self.shards.map(usize::from),
            lease_duration,
            renew_deadline,
        }))
    }
}

impl LogFlags {
    fn log(&self) -> Log {
        let (encoder, level) =
            if self.zap_devel { (Encoder::Console, LevelFilter::DEBUG) } else { (Encoder::Json, LevelFilter::INFO) };
        Log {
            encoder: self.zap_encoder.unwrap_or(encoder),
            time: self.zap_time_encoding,
            level: self.zap_log_level.unwrap_or(level),
        }
    }
}
