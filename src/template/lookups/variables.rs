//! The lookups that read variables, the environment and settings.

use std::path::PathBuf;

use super::options::{Options, text_terms};
use crate::diagnostic::did_you_mean;
use crate::disk;
use crate::settings::Settings;
use crate::template::python::regex::{Anchor, Flags, Regex};
use crate::template::{Error, ErrorKind, LookupCall};
use crate::value::Value;

pub fn env(call: &LookupCall<'_>) -> Result<Vec<Value>, Error> {
    let value = |term: &str| {
        let name = term.split_whitespace().next().ok_or_else(|| Error::failed("the variable's name is empty"))?;
        match (std::env::var_os(name), call.options.get("default")) {
            (Some(value), _) => {
                let value = Value::from(&*value.to_string_lossy());
                call.host.secrets().add_variable(name, &value);
                Ok(value)
            }
            (None, None) => Ok("".into()),
            (None, Some(default)) => call
                .defined(default)
                .cloned()
                .map_err(|_| Error::new(ErrorKind::Undefined, format!("the environment variable `{name}` is not set"))),
        }
    };
    text_terms(call)?.into_iter().map(value).collect()
}

pub fn vars(call: &LookupCall<'_>) -> Result<Vec<Value>, Error> {
    let default = call.options.get("default").filter(|default| !default.is_null());
    let value = |name: &str| match (call.variable(name), default) {
        (Ok(Some(value)), _) => Ok(value),
        (Err(error), _) if error.kind != ErrorKind::Undefined || default.is_none() => Err(error),
        (_, Some(default)) => call.defined(default).cloned(),
        _ => {
            let mut error = Error::new(ErrorKind::Undefined, format!("No variable found with this name: {name}"));
            error.diagnostic.help = did_you_mean(name, call.host.names_for_help());
            Err(error)
        }
    };
    text_terms(call)?.into_iter().map(value).collect()
}

pub fn varnames(call: &LookupCall<'_>) -> Result<Vec<Value>, Error> {
    let (names, mut matching) = (call.host.variable_names()?, Vec::new());
    for pattern in text_terms(call)? {
        let pattern = Regex::new(pattern, Flags::default())?;
        for name in &names {
            matching.extend(pattern.find(name, Anchor::Anywhere)?.map(|_| Value::from(name.clone())));
        }
    }
    Ok(matching)
}

pub fn inventory_hostnames(call: &LookupCall<'_>) -> Result<Vec<Value>, Error> {
    let groups = call.variable("groups")?.and_then(|groups| groups.as_map().cloned()).unwrap_or_default();
    let mut hosts: Vec<Value> = Vec::new();
    for part in text_terms(call)?.into_iter().flat_map(|term| term.split([',', ':'])).map(str::trim) {
        let fits = |name: &Value| disk::matches(part.trim_start_matches(['!', '&']), &name.to_string());
        let members = groups.iter().flat_map(|(group, members)| members.items().map(move |host| (group, host)));
        let named: Vec<_> = members.filter(|(group, host)| fits(group) || fits(host)).map(|(_, host)| host).collect();
        match part.chars().next() {
            Some(operator @ ('!' | '&')) => hosts.retain(|host| named.contains(&host) == (operator == '&')),
            _ => hosts.extend(named.into_iter().cloned()),
        }
    }
    Ok(hosts.into_iter().collect::<indexmap::IndexSet<_>>().into_iter().collect())
}

pub fn config(call: &LookupCall<'_>) -> Result<Vec<Value>, Error> {
    let on_missing = Options::of(call)?.text_or("on_missing", "error");
    let mut values = Vec::new();
    for name in text_terms(call)? {
        match (setting(call.settings(), name), on_missing.as_str()) {
            (Some(value), _) => values.push(value),
            (None, "skip") => {}
            (None, "warn") => tracing::warn!("there is no setting `{name}`"),
            (None, _) => return Err(Error::failed(format!("there is no setting `{name}`"))),
        }
    }
    Ok(values)
}

/// Only the settings that we heed have a value.
fn setting(settings: &Settings, name: &str) -> Option<Value> {
    let paths = |paths: &[PathBuf]| paths.iter().map(PathBuf::as_path).collect();
    Some(match name {
        "COLLECTIONS_PATHS" => paths(&settings.collections_path),
        "DEFAULT_FILTER_PLUGIN_PATH" => paths(&settings.filter_plugins),
        "DEFAULT_FORCE_HANDLERS" => settings.force_handlers.into(),
        "DEFAULT_GATHERING" => if settings.explicit_gathering { "explicit" } else { "implicit" }.into(),
        "DEFAULT_HASH_BEHAVIOUR" => if settings.merge_hashes { "merge" } else { "replace" }.into(),
        "DEFAULT_HOST_LIST" => paths(&settings.inventory),
        "DEFAULT_JINJA2_NATIVE" => settings.jinja2_native.into(),
        "DEFAULT_LOOKUP_PLUGIN_PATH" => paths(&settings.lookup_plugins),
        "DEFAULT_MODULE_PATH" => paths(&settings.library),
        "DEFAULT_MODULE_UTILS_PATH" => paths(&settings.module_utils),
        "DEFAULT_ROLES_PATH" => paths(&settings.roles_path),
        "DEFAULT_TEST_PLUGIN_PATH" => paths(&settings.test_plugins),
        _ => return None,
    })
}
