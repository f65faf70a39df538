//! The least RBAC rules that the operator needs for a project, from the project's text alone.
//!
//! `tasks` knows what each module asks of the server. The kinds come from `objects`, which has `values` work out what
//! a template can come to, and `kinds` turns them into resources. This file adds what the operator does itself.

mod kinds;
mod lookups;
mod manifests;
mod objects;
mod tasks;
mod values;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use self::kinds::{Catalogue, Resource};
pub use self::manifests::{Account, Naming};
use self::tasks::Inference;
use self::values::{Known, Values};
use crate::diagnostic::{Diagnostic, Place};
use crate::operator::watches::Watch;
use crate::playbook::Stop;
use crate::project::Project;

/// What the cache needs of every kind that a role touches.
const READ: &[&str] = &["get", "list", "watch"];

/// The flags of `run` that need rights.
#[derive(Clone, Copy, clap::Args)]
#[command(next_help_heading = "How the operator is run")]
pub struct Features {
    /// With --leader-elect
    #[arg(long)]
    leader_elect: bool,
    /// With --shards
    #[arg(long)]
    shards: bool,
    /// With --metrics-require-rbac
    #[arg(long)]
    metrics_require_rbac: bool,
}

/// Which of a watch's roles runs.
#[derive(Clone, Copy, PartialEq)]
enum Job {
    Main,
    Finalizer,
    Validation,
}

/// The verbs for each resource.
#[derive(Default)]
struct Rules(BTreeMap<Resource, BTreeSet<&'static str>>);

impl Rules {
    fn allow(&mut self, resource: Resource, verbs: &[&'static str]) {
        self.0.entry(resource).or_default().extend(verbs);
    }
}

#[derive(Default)]
pub struct Needs {
    /// Wherever resources are watched.
    rules: Rules,
    /// In the operator's own namespace.
    at_home: Rules,
    /// By file and line.
    marks: BTreeSet<(PathBuf, u32, String)>,
}

impl Needs {
    pub fn of(project: &Project, features: Features) -> Result<Needs, Diagnostic> {
        let (mut needs, catalogue) = (Needs::default(), Catalogue::of(&project.root));
        for watch in &project.watches.entries {
            needs.of_watch(watch, &catalogue);
            for job in [Job::Main, Job::Finalizer, Job::Validation] {
                needs.of_job(project, watch, job, &catalogue)?;
            }
        }
        needs.of_features(features);
        Ok(needs)
    }

    /// How many places need a person's eye.
    pub fn marks(&self) -> usize {
        self.marks.len()
    }

    fn mark(&mut self, place: &Place, what: impl Into<String>) {
        self.marks.insert((place.short_path().to_owned(), place.line, what.into()));
    }

    fn resource(&mut self, catalogue: &Catalogue, group: &str, kind: &str, place: &Place) -> Resource {
        catalogue.in_group(group, kind).unwrap_or_else(|| {
            let guess = Resource::guessed(group, kind);
            if !self.rules.0.contains_key(&guess) {
                self.mark(place, format!("the project has no CRD of {kind}; assumed `{}`, namespaced", guess.name));
            }
            guess
        })
    }

    fn of_watch(&mut self, watch: &Watch, catalogue: &Catalogue) {
        let own = self.resource(catalogue, &watch.gvk.group, &watch.gvk.kind, &watch.place);
        if watch.manage_status {
            self.rules.allow(own.sub("status"), &["update"]);
        }
        if watch.finalizer.is_some() {
            self.rules.allow(own.clone(), &["update"]);
        }
        if watch.validate.is_some() {
            let webhooks = Resource::built_in("admissionregistration.k8s.io", "ValidatingWebhookConfiguration");
            self.rules.allow(webhooks, &["get", "create", "update"]);
            self.at_home.allow(Resource::built_in("", "Secret"), &["get", "create", "update"]);
        }
        self.rules.allow(own, READ);
        self.rules.allow(Resource::built_in("", "Event"), &["create"]);
    }

    fn of_job(&mut self, project: &Project, watch: &Watch, job: Job, catalogue: &Catalogue) -> Result<(), Diagnostic> {
        let content = match job {
            Job::Main => Some(&watch.content),
            Job::Finalizer => watch.contents().last().filter(|_| watch.finalizer.is_some()),
            Job::Validation => watch.validate.as_ref(),
        };
        let Some(content) = content else { return Ok(()) };
        let playbook = project.playbook(watch, content)?;
        let mut known = Known::new(&playbook, watch, job == Job::Finalizer);
        playbook.tour(&mut |stop| match stop {
            Stop::Task(route) => {
                let values = Values::new(&playbook.loader, &known, route);
                Inference { needs: self, catalogue, watch, job, values: &values }.task();
                known.learn(&playbook.loader, route.task);
            }
            Stop::Unknown(Diagnostic { place, message, .. }) => {
                self.mark(place.as_ref().unwrap_or(&watch.place), format!("not inferred: {message}"));
            }
        })
    }

    fn of_features(&mut self, features: Features) {
        let leases = || Resource::built_in("coordination.k8s.io", "Lease");
        if features.leader_elect {
            self.at_home.allow(leases(), &["get", "create", "update"]);
        }
        if features.shards {
            self.at_home.allow(leases(), &["get", "list", "create", "update", "patch", "delete"]);
        }
        if features.metrics_require_rbac {
            self.rules.allow(Resource::built_in("authentication.k8s.io", "TokenReview"), &["create"]);
            self.rules.allow(Resource::built_in("authorization.k8s.io", "SubjectAccessReview"), &["create"]);
        }
    }
}
