//! `k8s_service`: `k8s`, with a Service's main fields as arguments.

use super::k8s::{self, apply::overlay};
use super::{connection, definitions, target};
use crate::graph::Objects;
use crate::modules::{Call, Failure, FreeForm, Module, Outcome, Param, Type};
use crate::value::{Map, map};

pub static MODULE: Module = Module {
    name: "kubernetes.core.k8s_service",
    aliases: &["community.kubernetes.k8s_service"],
    summary: "Creates, updates or deletes a Service.",
    params: &[PARAMS, k8s::METHOD_PARAMS, definitions::PARAMS, connection::PARAMS],
    free_form: FreeForm::Refused,
    supports_check_mode: true,
    footprint: |known| {
        let mut footprint = definitions::footprint(known);
        let objects = footprint.reads.iter_mut().chain(&mut footprint.writes);
        objects.for_each(|Objects { kind, .. }| *kind = Some("Service".into()));
        footprint
    },
    run: |call| Box::pin(run(call)),
};

const PARAMS: &[Param] = &[
    Param::new("state", Type::Str, "Whether it should exist.").choices(&["present", "absent"]).default("present"),
    target::API_VERSION,
    target::NAME.required(),
    target::NAMESPACE.required(),
    Param::new("type", Type::Str, "How it is exposed.").choices(&[
        "NodePort",
        "ClusterIP",
        "LoadBalancer",
        "ExternalName",
    ]),
    Param::new("ports", Type::List(&Type::Dict), "Its ports."),
    Param::new("selector", Type::Dict, "The labels of its Pods."),
];

async fn run(call: &Call<'_>) -> Result<Outcome, Failure> {
    let session = connection::session(call).await?;
    let spec: Map =
        ["type", "ports", "selector"].into_iter().filter_map(|name| Some((name, call.args.get(name)?))).collect();
    let base = map! { "kind" => "Service", "spec" => spec }.into();
    let services = definitions::load(call).await?.iter().map(|definition| overlay(&base, definition)).collect();
    k8s::converge(call, &session, services).await
}
