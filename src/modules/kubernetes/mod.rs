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
use crate::template::{Engine, Error, Host, Plugin, PluginKind};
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

/// Adds this collection's lookups and filters.
pub fn register_plugins(engine: &Engine) {
    let plugins: [(PluginKind, &str, Plugin); 3] = [
        (PluginKind::Lookup, "k8s", Arc::new(lookup::k8s)),
        (PluginKind::Lookup, "kustomize", Arc::new(kustomize::lookup)),
        (PluginKind::Filter, "k8s_config_resource_name", Arc::new(config_resource_name)),
    ];
    for (kind, name, plugin) in plugins {
        for collection in ["", "kubernetes.core.", "community.kubernetes."] {
            engine.register(kind, &format!("{collection}{name}"), plugin.clone());
        }
    }
}

fn config_resource_name(_host: &dyn Host, args: &[Value], _options: &Map) -> Result<Value, Error> {
    hash::hashed_name(args.first().unwrap_or(&Value::Null)).map(Value::from).map_err(Error::failed)
}
