//! The `kubernetes.core` collection. `k8s` is the heart; the files beside the modules are what they share.

mod cluster_info;
mod compare;
pub(super) mod connection;
mod definitions;
pub(super) mod failure;
mod hash;
mod helm;
mod hidden;
mod info;
mod json_patch;
mod k8s;
mod keyed;
mod kustomize;
mod lookup;
mod node;
mod pod;
mod rollback;
mod scale;
mod service;
pub(super) mod target;
mod wait;

use std::sync::Arc;

use super::Module;
use crate::template::{Builtin, Engine, Error, Host, PluginKind, Reference};
use crate::value::{Map, Value};

pub static MODULES: &[&Module] = &[
    &k8s::MODULE,
    &info::MODULE,
    &cluster_info::MODULE,
    &json_patch::MODULE,
    &rollback::MODULE,
    &scale::MODULE,
    &service::MODULE,
    &node::drain::MODULE,
    &node::taint::MODULE,
    &pod::cp::MODULE,
    &pod::exec::MODULE,
    &pod::log::MODULE,
    &helm::release::MODULE,
    &helm::release::INFO,
    &helm::chart::TEMPLATE,
    &helm::chart::PULL,
    &helm::sources::REPOSITORY,
    &helm::sources::REGISTRY_AUTH,
    &helm::plugin::MODULE,
    &helm::plugin::INFO,
];

type Function = fn(&dyn Host, &[Value], &Map) -> Result<Value, Error>;

static PLUGINS: [(PluginKind, Builtin<Function>); 3] = [
    (
        PluginKind::Lookup,
        Builtin::new(
            "kubernetes.core.k8s(kind, api_version='v1', resource_name, namespace, label_selector, field_selector, resource_definition, src, cluster_info)",
            "The objects that match, or with `cluster_info` the server's `api_groups` or `version`.",
            lookup::k8s,
        ),
    ),
    (
        PluginKind::Lookup,
        Builtin::new(
            "kubernetes.core.kustomize(dir='.', binary_path, enable_helm=False, environment)",
            "What `kustomize build`, else `kubectl kustomize`, prints.",
            kustomize::lookup,
        ),
    ),
    (
        PluginKind::Filter,
        Builtin::new(
            "kubernetes.core.k8s_config_resource_name()",
            "The name that `append_hash` gives a ConfigMap or a Secret.",
            config_resource_name,
        ),
    ),
];

/// Adds this collection's lookups and filters.
pub fn register_plugins(engine: &Engine) {
    for (kind, plugin) in &PLUGINS {
        let name = plugin.name().trim_start_matches("kubernetes.core.");
        for collection in ["", "kubernetes.core.", "community.kubernetes."] {
            engine.register(*kind, &format!("{collection}{name}"), Arc::new(plugin.run));
        }
    }
}

pub fn plugin_reference(kind: PluginKind) -> impl Iterator<Item = Reference> {
    PLUGINS.iter().filter(move |(own, _)| *own == kind).map(|(_, plugin)| plugin.reference())
}

fn config_resource_name(_host: &dyn Host, args: &[Value], _options: &Map) -> Result<Value, Error> {
    hash::hashed_name(args.first().unwrap_or(&Value::Null)).map(Value::from).map_err(Error::failed)
}
