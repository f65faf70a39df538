//! What one task asks of the API server, module by module.

use super::kinds::{Catalogue, Resource};
use super::objects::Reader;
use super::values::{ANY, Values};
use super::{Job, Needs, READ, lookups};
use crate::diagnostic::Place;
use crate::modules::Module;
use crate::operator::watches::{Gvk, Watch};
use crate::playbook::TaskAction;
use crate::value::{Map, Value};

pub struct Inference<'a> {
    pub needs: &'a mut Needs,
    pub catalogue: &'a Catalogue,
    pub watch: &'a Watch,
    pub(super) job: Job,
    pub values: &'a Values<'a>,
}

/// A module's arguments as written, under their proper names.
struct Arguments(Map);

impl Arguments {
    fn of(module: &Module, written: &Map) -> Arguments {
        let named = written.iter().filter_map(|(name, value)| Some((module.param(name.as_str()?)?.name, value)));
        Arguments(named.filter(|(_, value)| !value.is_null()).collect())
    }

    fn may_be(&self, name: &str, flag: bool) -> bool {
        self.0.get(name).map_or(!flag, |value| value.to_flag() != Some(!flag))
    }
}

impl Inference<'_> {
    pub fn task(&mut self) {
        let task = self.values.task;
        self.lookups();
        let TaskAction::Module(call) = &task.action else { return };
        if call.may_use_cluster_unseen() {
            return self.mark(format!("not inferred: what `{}` asks of the cluster", task.action_name));
        }
        let Some(module) = call.action.native().filter(|module| module.short_name().starts_with("k8s")) else { return };
        match call.written() {
            Some(written) => self.module(module.short_name(), &Arguments::of(module, &written)),
            None => self.mark("not inferred: a template gives all its arguments"),
        }
    }

    fn mark(&mut self, what: impl Into<String>) {
        self.needs.mark(&self.values.task.place, what);
    }

    fn lookups(&mut self) {
        let Values { loader, task, .. } = *self.values;
        for reached in loader.reach_all(task) {
            let may_be_k8s =
                |(name, _): &(Option<_>, _)| name.as_deref().is_none_or(|name: &str| name.ends_with("k8s"));
            if reached.mentions.is_ok_and(|mentions| mentions.lookups.iter().any(may_be_k8s)) {
                for (place, keywords) in lookups::calls_in(&reached.written) {
                    self.resources(&Arguments(keywords), &place).into_iter().for_each(|resource| self.read(resource));
                }
            }
        }
    }

    fn module(&mut self, name: &str, arguments: &Arguments) {
        let pods = Resource::built_in("", "Pod");
        let is_for_another_cluster = ["kubeconfig", "host"].iter().any(|name| arguments.0.contains_key(name));
        if is_for_another_cluster {
            self.mark("it may have a connection of its own; assumed ours");
        }
        match name {
            "k8s_cluster_info" => {}
            "k8s_exec" | "k8s_cp" => {
                // Over a WebSocket it is a `get`, and newer servers ask for `create` as well.
                self.needs.rules.allow(pods.sub("exec"), &["get", "create"]);
                self.read(pods);
            }
            "k8s_log" => {
                self.needs.rules.allow(pods.sub("log"), &["get"]);
                self.read(pods);
                if arguments.0.contains_key("kind") {
                    self.on_each(arguments, |_, _| {});
                }
            }
            "k8s_event" => self.event(arguments),
            "k8s_taint" | "k8s_drain" => self.node(name == "k8s_drain", arguments),
            "k8s_service" => {
                self.read(Resource::built_in("", "Service"));
                self.write(&Resource::built_in("", "Service"), arguments);
            }
            "k8s" => self.on_each(arguments, |it, resource| it.write(resource, arguments)),
            _ => self.on_each(arguments, |it, resource| it.edit(name, resource, arguments)),
        }
    }

    /// Each resource that the task names is read, and then given to `more`.
    fn on_each(&mut self, arguments: &Arguments, more: impl Fn(&mut Self, &Resource)) {
        for resource in self.resources(arguments, &self.values.task.place) {
            self.read(resource.clone());
            more(self, &resource);
        }
    }

    fn resources(&mut self, Arguments(arguments): &Arguments, place: &Place) -> Vec<Resource> {
        let mut reader = Reader::new(self.values, arguments.get("api_version"), arguments.get("kind"));
        match ["resource_definition", "template", "src"].map(|name| arguments.get(name)) {
            [Some(definition), ..] => reader.definition(definition),
            [_, Some(templates), _] => reader.files("templates", templates),
            [.., Some(file)] => reader.files("files", file),
            _ => reader.named(),
        }
        let mut kinds = reader.kinds;
        kinds.assumed.retain(|kind| *kind != self.watch.gvk.kind);
        if kinds.is_partial {
            self.needs.mark(place, "not inferred: only a run can tell the kind");
        }
        if !kinds.assumed.is_empty() {
            let assumed = Vec::from_iter(kinds.assumed).join(", ");
            self.needs.mark(place, format!("a resource's variables may choose the kind; assumed {assumed}"));
        }
        kinds.found.iter().filter_map(|(api_version, kind)| self.resource(api_version, kind, place)).collect()
    }

    fn resource(&mut self, api_version: &str, kind: &str, place: &Place) -> Option<Resource> {
        let own = &self.watch.gvk;
        let group = api_version.split_once('/').map(|(group, _)| group).filter(|group| !group.contains(ANY));
        if let Some(group) = group.or((kind == own.kind && api_version.contains(ANY)).then_some(&own.group)) {
            return Some(self.needs.resource(self.catalogue, group, kind, place));
        }
        self.catalogue.in_any_group(kind).or_else(|| {
            self.needs.mark(place, format!("not inferred: the group of {kind}"));
            None
        })
    }

    fn read(&mut self, resource: Resource) {
        let is_excluded = |gvk: &Gvk| Resource::guessed(&gvk.group, &gvk.kind).is(&resource.group, &resource.name);
        let is_never_cached = resource.name == "events" || self.watch.blacklist.iter().any(is_excluded);
        if is_never_cached || self.job == Job::Validation {
            self.needs.rules.allow(resource, &["get", "list"]);
        } else if !is_question(&resource) {
            self.needs.rules.allow(resource, READ);
        }
    }

    fn write(&mut self, resource: &Resource, arguments: &Arguments) {
        if is_question(resource) {
            return self.needs.rules.allow(resource.clone(), &["create"]);
        }
        let states = self.values.of(arguments.0.get("state").unwrap_or(&"present".into())).wary;
        let may_be = |state: &str| states.iter().any(|it| *it == state || it.to_string().contains(ANY));
        let (applies, stays) = (arguments.may_be("apply", true), may_be("present") || may_be("patched"));
        let creates = may_be("present") || stays && applies;
        let is_marked = arguments.0.contains_key("hold") || stays && self.watch.prune;
        let verbs = [
            ("create", creates),
            ("update", stays && arguments.may_be("force", true) && arguments.may_be("apply", false)),
            ("patch", stays && (applies || arguments.may_be("force", false)) || is_marked),
            (
                "delete",
                may_be("absent") || creates && self.watch.prune && arguments.0["owned"].to_flag() != Some(false),
            ),
        ];
        self.needs.rules.allow(
            resource.clone(),
            &verbs.iter().filter(|(_, is_used)| *is_used).map(|(verb, _)| *verb).collect::<Vec<_>>(),
        );
        // A workload's Pods say why it is not ready.
        if stays && self.watch.manage_status && (resource.group == "apps" || resource.is("batch", "jobs")) {
            self.needs.rules.allow(Resource::built_in("", "Pod"), &["list", "watch"]);
        }
        if stays && resource.group == "rbac.authorization.k8s.io" {
            self.mark("not inferred: the operator must itself have the rights that it grants here");
        }
    }

    fn edit(&mut self, module: &str, resource: &Resource, arguments: &Arguments) {
        match module {
            "k8s_status" => {
                let verbs = [("update", true), ("patch", false)]
                    .into_iter()
                    .filter(|(_, flag)| arguments.may_be("replace", *flag));
                verbs.for_each(|(verb, _)| self.needs.rules.allow(resource.sub("status"), &[verb]));
            }
            "k8s_scale" if !resource.is("batch", "jobs") => self.needs.rules.allow(resource.sub("scale"), &["patch"]),
            "k8s_rollback" => {
                let history = if resource.name == "deployments" { "ReplicaSet" } else { "ControllerRevision" };
                self.read(Resource::built_in("apps", history));
                self.needs.rules.allow(resource.clone(), &["patch"]);
            }
            "k8s_info" => {}
            _ => self.needs.rules.allow(resource.clone(), &["patch"]),
        }
    }

    /// It goes without its object's uid if that may not be read, so reading it is no need.
    fn event(&mut self, Arguments(arguments): &Arguments) {
        let (events, state) = (Resource::built_in("", "Event"), &arguments["state"]);
        if *state != "absent" {
            self.needs.rules.allow(events.clone(), &["get", "create", "patch"]);
        }
        if *state != "present" && *state != Value::Null {
            self.needs.rules.allow(events, &["delete"]);
        }
    }

    fn node(&mut self, may_drain: bool, Arguments(arguments): &Arguments) {
        let (nodes, pods) = (Resource::built_in("", "Node"), Resource::built_in("", "Pod"));
        self.read(nodes.clone());
        self.needs.rules.allow(nodes, &["patch"]);
        if may_drain && arguments["state"] != "cordon" && arguments["state"] != "uncordon" {
            let options = Arguments(arguments["delete_options"].as_map().cloned().unwrap_or_default());
            if options.may_be("disable_eviction", false) {
                self.needs.rules.allow(pods.sub("eviction"), &["create"]);
            }
            if options.may_be("disable_eviction", true) {
                self.needs.rules.allow(pods.clone(), &["delete"]);
            }
            self.read(pods);
        }
    }
}

/// An access review or the like, which is created and never stored.
fn is_question(resource: &Resource) -> bool {
    matches!(resource.group.as_str(), "authentication.k8s.io" | "authorization.k8s.io")
}
