//! The arguments that send one task to another cluster, or there as another user.

use std::path::Path;
use std::sync::Arc;

use kube::config::{KubeConfigOptions, Kubeconfig};

use crate::cluster::{Error, Session, ambient_config, digest};
use crate::expand::expand_user;
use crate::modules::{Call, Failure, Param, Type};
use crate::value::{Map, Value};

pub const PARAMS: &[Param] = &[
    Param::new("kubeconfig", Type::Raw, "A kubeconfig's path, or its content as a mapping."),
    Param::new("context", Type::Str, "The kubeconfig's context to use."),
    Param::new("host", Type::Str, "The API server's URL."),
    Param::new("api_key", Type::Str, "A bearer token.").secret(),
    Param::new("username", Type::Str, "The user for basic authentication."),
    Param::new("password", Type::Str, "The password for basic authentication.").secret(),
    Param::new("validate_certs", Type::Bool, "Whether to verify the server's certificate.").aliases(&["verify_ssl"]),
    Param::new("ca_cert", Type::Path, "A file of certificate authorities.").aliases(&["ssl_ca_cert"]),
    Param::new("client_cert", Type::Path, "A client certificate's file.").aliases(&["cert_file"]),
    Param::new("client_key", Type::Path, "The file of that certificate's key.").aliases(&["key_file"]),
    Param::new("proxy", Type::Str, "The URL of an HTTP proxy."),
    Param::new("no_proxy", Type::Str, "Comma-separated hosts and domains that are reached without `proxy`."),
    Param::new("proxy_headers", Type::Options(PROXY_HEADERS), "Credentials for `proxy`."),
    Param::new("persist_config", Type::Bool, "Has no effect: a kubeconfig is never written to."),
    Param::new("impersonate_user", Type::Str, "The user to act as."),
    Param::new("impersonate_groups", Type::List(&Type::Str), "The groups to act as."),
];

const PROXY_HEADERS: &[Param] = &[
    Param::new("proxy_basic_auth", Type::Str, "`user:password` for the proxy.").secret(),
    Param::new("basic_auth", Type::Str, "As `proxy_basic_auth`.").secret(),
    Param::new("user_agent", Type::Str, "Has no effect."),
];

/// The session for this task: the run's own, unless its arguments or environment ask for another connection.
pub async fn session(call: &Call<'_>) -> Result<Arc<Session>, Failure> {
    let session = choose(&call.services.cluster, call.args.all(), call.environment, call.scope.work_dir_to_read());
    Ok(session.await?)
}

pub async fn choose(run: &Arc<Session>, args: &Map, environment: &Map, folder: &Path) -> Result<Arc<Session>, Error> {
    let mut settings = settings(args, environment, run.owner().is_none());
    if settings["kubeconfig"].as_str().is_some_and(|path| run.is_own_kubeconfig(path)) {
        settings.remove("kubeconfig");
    }
    // An operator's own credentials hold for its own cluster, whatever else a role says.
    let redirects = ["kubeconfig", "host", "impersonate_user"].iter().any(|name| settings.contains_key(name));
    if settings.is_empty() || (run.owner().is_some() && !redirects) {
        return Ok(run.clone());
    }
    run.elsewhere(digest(Value::from(settings.clone())), config(&settings, folder)).await
}

/// Each argument, else its `K8S_AUTH_*` variable from the task's environment, else (if `inherit`) from ours.
fn settings(args: &Map, environment: &Map, inherit: bool) -> Map {
    let variable = |name: &str| {
        let name = format!("K8S_AUTH_{}", name.to_uppercase());
        environment.get(&name).cloned().or_else(|| std::env::var(&name).ok().filter(|_| inherit).map(Value::from))
    };
    let is_set = |value: &Value| value.is_truthy() || value.as_bool().is_some();
    let setting = |param: &Param| {
        let mut names = std::iter::once(&param.name).chain(param.aliases);
        let given = names.clone().find_map(|name| args.get(name).filter(|value| is_set(value)).cloned());
        let may_be_in_environment = inherit || !environment.is_empty();
        let value = given.or_else(|| names.find_map(|name| may_be_in_environment.then(|| variable(name))?));
        Some((param.name, value.filter(is_set)?))
    };
    let kubeconfig = environment.get("KUBECONFIG").map(|path| ("kubeconfig", path.clone()));
    kubeconfig.into_iter().chain(PARAMS.iter().filter_map(setting)).collect()
}

async fn config(settings: &Map, folder: &Path) -> Result<kube::Config, Error> {
    let text = |name: &str| settings.get(name).map(Value::to_string);
    let path = |name: &str| text(name).map(|path| resolve(folder, &path).to_string_lossy().into_owned());
    let mut config = base_config(settings, folder).await?;
    if let Some(host) = text("host") {
        config.cluster_url = server_url(&host)?;
    }
    if let Some(validate) = settings["validate_certs"].to_flag() {
        config.accept_invalid_certs = !validate;
    }
    if let Some(file) = path("ca_cert") {
        let bundle = std::fs::read(&file).map_err(|error| Error::Config(format!("{file}: {error}")))?;
        let certificates = pem::parse_many(bundle).map_err(Error::config)?;
        config.root_cert = Some(certificates.into_iter().map(pem::Pem::into_contents).collect());
        config.root_cert_file = None;
    }
    if ["api_key", "username", "client_cert"].iter().any(|name| settings.contains_key(name)) {
        config.auth_info = kube::config::AuthInfo {
            token: text("api_key").map(Into::into),
            username: text("username"),
            password: text("password").map(Into::into),
            client_certificate: path("client_cert"),
            client_key: path("client_key"),
            ..Default::default()
        };
    }
    impersonate(&mut config.auth_info, settings);
    if let Some(proxy) = text("proxy") {
        config.proxy_url = proxy_url(&proxy, settings, config.cluster_url.host().unwrap_or_default())?;
    }
    Ok(config)
}

async fn base_config(settings: &Map, folder: &Path) -> Result<kube::Config, Error> {
    let options = KubeConfigOptions { context: settings.get("context").map(Value::to_string), ..Default::default() };
    let kubeconfig = match (&settings["kubeconfig"], settings.get("host")) {
        (Value::Null, _) if options.context.is_some() => Kubeconfig::read().map_err(Error::config)?,
        // Our own credentials are not for a server that a task names.
        (Value::Null, Some(host)) => return Ok(kube::Config::new(server_url(&host.to_string())?)),
        (Value::Null, None) => return ambient_config().await,
        (Value::Str(paths), _) => {
            let mut files = paths.split(':').map(|path| Kubeconfig::read_from(resolve(folder, path)));
            files.try_fold(Kubeconfig::default(), |all, file| all.merge(file?)).map_err(Error::config)?
        }
        (content, _) => Kubeconfig::from_yaml(&content.to_compact_json())
            .map_err(|_| Error::Config("the kubeconfig argument is neither a path nor a valid kubeconfig".into()))?,
    };
    kube::Config::from_custom_kubeconfig(kubeconfig, &options).await.map_err(Error::config)
}

fn resolve(folder: &Path, path: &str) -> std::path::PathBuf {
    folder.join(expand_user(path))
}

fn server_url(host: &str) -> Result<http::Uri, Error> {
    let scheme = if host.contains("://") { "" } else { "https://" };
    format!("{scheme}{host}").parse().map_err(|error| Error::Config(format!("host {host:?}: {error}")))
}

fn impersonate(user: &mut kube::config::AuthInfo, settings: &Map) {
    if let Some(name) = settings.get("impersonate_user") {
        user.impersonate = Some(name.to_string());
    }
    match &settings["impersonate_groups"] {
        Value::Null => {}
        Value::Str(groups) => user.impersonate_groups = Some(groups.split(',').map(str::to_owned).collect()),
        groups => user.impersonate_groups = Some(groups.items().map(Value::to_string).collect()),
    }
}

/// `None` if `no_proxy` exempts `host`.
fn proxy_url(proxy: &str, settings: &Map, host: &str) -> Result<Option<http::Uri>, Error> {
    let exempts = |entry: &str| {
        let domain = entry.trim().trim_start_matches('.');
        let in_network =
            || Some(domain.parse::<ipnet::IpNet>().ok()?.contains(&host.parse::<std::net::IpAddr>().ok()?));
        domain == "*" || host == domain || host.ends_with(&format!(".{domain}")) || in_network() == Some(true)
    };
    if settings["no_proxy"].as_str().is_some_and(|list| list.split(',').any(exempts)) {
        return Ok(None);
    }
    let mut url = url::Url::parse(proxy).map_err(Error::config)?;
    let credentials =
        ["proxy_basic_auth", "basic_auth"].iter().find_map(|name| settings["proxy_headers"][name].as_str());
    if let Some((user, password)) = credentials.and_then(|pair| pair.split_once(':')) {
        let applied = url.set_username(user).and_then(|()| url.set_password(Some(password)));
        applied.map_err(|()| Error::Config("the proxy's URL has no host".into()))?;
    }
    url.as_str().parse().map(Some).map_err(Error::config)
}
