//! Pruning as a property. Two resources of a seeded role go through edits, restarts and a deletion, and every DELETE
//! that the operator sends is checked against a model of the rules.
//!
//! The model also counts how often each rule was all that stood between an object and its deletion. Each must have
//! been at least once, so the test fails if any one rule is switched off.

mod role;

use std::collections::{BTreeMap, BTreeSet};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use role::{MISHAPS, MODES, OPTIONAL_TAG, Origin, Role, SCRIPT};
use serde_json::{Value, json};

use super::app::{A_WHILE, App, runs};
use crate::support::{Namespace, Operator, Plane, eventually, throughout};

const RESOURCES: [&str; 2] = ["one", "two"];
const STEPS: usize = 14;

#[derive(Clone, Debug)]
struct Spec {
    modes: Vec<&'static str>,
    mishap: Option<usize>,
}

struct Object {
    slot: usize,
    name: String,
    /// `None` if the test made it.
    creator: Option<&'static str>,
    /// It has the marks of an object that this resource made.
    copied_from: Option<&'static str>,
    declared_by: BTreeSet<&'static str>,
}

struct Trial {
    role: Role,
    app: App,
    elsewhere: Namespace,
    operator: Option<Operator>,
    skips_tags: bool,
    specs: BTreeMap<&'static str, Spec>,
    /// By uid.
    objects: BTreeMap<String, Object>,
    deletions: usize,
    decisive_rules: BTreeSet<String>,
}

#[test]
fn nothing_is_deleted_against_any_rule_and_all_else_is() {
    let plane = Plane::private();
    let seeds = std::env::var("PRUNING_SEEDS").map_or(4, |count| count.parse().unwrap());
    let decisive: BTreeSet<String> = (0..seeds).flat_map(|seed| Trial::run(&plane, seed)).collect();
    let rules = ["Foreign", "copy", "Handler", "GeneratedName", "shared", "data", "protected", "tags", "orphan"];
    let uses = MODES.into_iter().filter(|mode| *mode != "skip");
    let all = rules.into_iter().chain(uses).chain(MISHAPS.map(|(mishap, ..)| mishap));
    assert_eq!(all.filter(|rule| !decisive.contains(*rule)).collect::<Vec<_>>(), [""; 0], "never put to the test");
}

impl Trial {
    fn run(plane: &Plane, seed: u64) -> BTreeSet<String> {
        let random = &mut StdRng::seed_from_u64(seed);
        let mut trial = Trial::new(plane, Role::generate(random));
        trial.restart(&format!("seed {seed}, first runs"));
        let mut mishaps = (0..MISHAPS.len()).cycle().skip(seed as usize * 3);
        for step in 0..STEPS {
            let resource = *RESOURCES.choose(random).unwrap();
            let mishap = (step % 3 == 1).then(|| mishaps.next().unwrap());
            let mode = |_| match random.random_range(0..10) {
                0..9 if mishap.is_some() => "skip",
                0..4 => "declare",
                4..8 => "skip",
                _ => MODES.choose(random).unwrap(),
            };
            let modes = (0..trial.role.slots.len()).map(mode).collect();
            let spec = Spec { modes, mishap };
            let label = format!("seed {seed}, step {step}: {resource} {spec:?}");
            if step % 6 == 2 {
                trial.operator = None;
                trial.skips_tags = step == 8 && seed.is_multiple_of(2);
                trial.forge_marks(random);
                trial.edit(resource, spec);
                trial.restart(&label);
            } else {
                let generation = trial.edit(resource, spec);
                trial.await_rest(resource, generation);
                trial.check_runs(&[resource], &label);
            }
        }
        trial.delete_first(seed % 2 == 1, &format!("seed {seed}, deletion"));
        trial.decisive_rules
    }

    fn new(plane: &Plane, role: Role) -> Trial {
        let elsewhere = plane.namespace();
        let [tasks, handlers] = role.files(&elsewhere.name);
        let app = App::on(plane, &tasks, "prune: true", |_| {}).env("WATCH_NAMESPACE", "");
        app.project.write("roles/app/handlers/main.yml", &handlers).write("roles/app/library/try_write.rhai", SCRIPT);
        let spec = Spec { modes: vec!["declare"; role.slots.len()], mishap: None };
        let mut trial = Trial {
            role,
            app,
            elsewhere,
            operator: None,
            skips_tags: false,
            specs: RESOURCES.map(|resource| (resource, spec.clone())).into(),
            objects: BTreeMap::new(),
            deletions: 0,
            decisive_rules: BTreeSet::new(),
        };
        for resource in RESOURCES {
            trial.app.ns.create_custom("App", resource, json!({"modes": spec.modes, "mishap": "", "edits": 0}));
            for slot in (0..spec.modes.len())
                .filter(|slot| trial.role.slots[*slot].origin == Origin::Foreign)
                .collect::<Vec<_>>()
            {
                let name = trial.role.name(slot, resource);
                trial.plant(slot, json!({"name": name, "labels": {"slot": name}}), None);
            }
        }
        trial
    }

    fn place(&self, slot: usize) -> (&Namespace, &'static str) {
        let slot = &self.role.slots[slot];
        (
            if slot.is_elsewhere { &self.elsewhere } else { &self.app.ns },
            if slot.is_secret { "secrets" } else { "configmaps" },
        )
    }

    fn plant(&mut self, slot: usize, metadata: Value, copied_from: Option<&'static str>) {
        let (namespace, plural) = self.place(slot);
        let made = &namespace.create(plural, json!({"metadata": metadata}))["metadata"];
        let object =
            Object { slot, name: text(&made["name"]), creator: None, copied_from, declared_by: BTreeSet::new() };
        self.objects.insert(text(&made["uid"]), object);
    }

    /// Copies all the metadata of an object to another, which has a new name or takes its place.
    fn forge_marks(&mut self, random: &mut StdRng) {
        for keeps_name in [false, true] {
            let is_prunable = |object: &Object| {
                let slot = self.role.slots[object.slot];
                object.creator.is_some()
                    && slot.origin == Origin::Task
                    && slot.prune.is_none()
                    && !slot.is_secret
                    && !slot.is_shared
            };
            let mut originals: Vec<_> = self.objects.iter().filter(|(_, object)| is_prunable(object)).collect();
            originals.sort_by_key(|(_, object)| &object.name);
            let Some((uid, Object { slot, name, creator, .. })) = originals.choose(random).copied() else { continue };
            let (uid, slot, name, creator) = (uid.clone(), *slot, name.clone(), *creator);
            let (namespace, plural) = self.place(slot);
            let original = namespace.get(plural, &name).unwrap();
            let mut metadata =
                json!({"name": if keeps_name { name.clone() } else { format!("copy-{:x}", random.random::<u64>()) }});
            for field in ["labels", "annotations", "ownerReferences"] {
                metadata[field] = original["metadata"][field].clone();
            }
            if keeps_name {
                namespace.delete(plural, &name);
                self.objects.remove(&uid);
            }
            self.plant(slot, metadata, creator);
        }
    }

    fn edit(&mut self, resource: &'static str, spec: Spec) -> Value {
        let mishap = spec.mishap.map_or("", |index| MISHAPS[index].0);
        let patch = json!({"spec": {"modes": spec.modes, "mishap": mishap, "edits": rand::random::<u32>()}});
        self.specs.insert(resource, spec);
        self.app.ns.patch(&self.app.resource, resource, patch)["metadata"]["generation"].clone()
    }

    fn restart(&mut self, label: &str) {
        let skip = format!("--ansible-args=--skip-tags={OPTIONAL_TAG}");
        // With one worker, the seed alone decides which resource creates what they share.
        let flags = ["--max-concurrent-reconciles=1"].into_iter().chain(self.skips_tags.then_some(skip.as_str()));
        self.operator = Some(self.app.start(&Vec::from_iter(flags)));
        for resource in RESOURCES {
            self.await_rest(
                resource,
                self.app.ns.get(&self.app.resource, resource).unwrap()["metadata"]["generation"].clone(),
            );
        }
        self.check_runs(&RESOURCES, label);
    }

    fn await_rest(&self, resource: &str, generation: Value) {
        eventually("the runs have settled", || {
            let object = self.app.ns.get(&self.app.resource, resource).unwrap();
            let converged = crate::support::condition(&object, "Converged");
            let last = runs(self.operator.as_ref().unwrap()).into_iter().rfind(|run| run["name"] == resource);
            converged["observedGeneration"] == generation
                && converged["reason"] != "RunMadeChanges"
                && last.is_some_and(|run| run["resting"] == true || run["outcome"] == "failed")
        });
    }

    /// What the run of `resource` does with `object`.
    fn mode(&self, resource: &str, object: &Object) -> &'static str {
        let spec = &self.specs[resource];
        let is_reached = object.slot < self.role.mishaps_at || spec.mishap.is_none_or(|index| MISHAPS[index].2);
        let is_named = object.name == self.role.name(object.slot, resource);
        let is_listed =
            object.name.starts_with(&self.role.name(object.slot, resource)) || object.copied_from == Some(resource);
        match spec.modes[object.slot] {
            mode if is_reached && (is_named || is_listed && mode.ends_with("list")) => mode,
            _ => "skip",
        }
    }

    /// Why the run of `resource` is not complete.
    fn shortfalls(&self, resource: &str) -> Vec<String> {
        let mishap = self.specs[resource].mishap.map(|index| MISHAPS[index].0);
        mishap.into_iter().chain(self.skips_tags.then_some("tags")).map(str::to_owned).collect()
    }

    /// The rules that hold whatever the runs do.
    fn standing_rules(&self, resource: &str, object: &Object) -> Vec<String> {
        let slot = self.role.slots[object.slot];
        let origin = (slot.origin != Origin::Task).then(|| format!("{:?}", slot.origin));
        let others = [
            ("copy", object.copied_from.is_some()),
            ("shared", object.declared_by.iter().any(|other| *other != resource)),
            ("protected", slot.prune == Some(false)),
        ];
        origin
            .into_iter()
            .chain(others.iter().filter(|(_, holds)| *holds).map(|(rule, _)| (*rule).to_owned()))
            .collect()
    }

    fn check_runs(&mut self, resources: &[&'static str], label: &str) {
        let present = self.take_stock();
        let mut withdrawn = BTreeSet::new();
        for uid in self.objects.keys().cloned().collect::<Vec<_>>() {
            for &resource in resources {
                let (mode, is_complete) =
                    (self.mode(resource, &self.objects[&uid]), self.shortfalls(resource).is_empty());
                let declared_by = &mut self.objects.get_mut(&uid).unwrap().declared_by;
                if matches!(mode, "declare" | "get" | "kubectl-get") {
                    declared_by.insert(resource);
                } else if mode == "skip" && is_complete && declared_by.remove(resource) && resources.len() > 1 {
                    withdrawn.insert(uid.clone());
                }
            }
        }
        for resource in resources {
            let rules = |trial: &Trial, object: &Object| {
                let slot = trial.role.slots[object.slot];
                let used = Some(trial.mode(resource, object)).filter(|mode| *mode != "skip");
                let others = used.into_iter().chain((slot.is_secret && slot.prune.is_none()).then_some("data"));
                let others = others.map(str::to_owned).collect();
                [trial.standing_rules(resource, object), trial.shortfalls(resource), others].concat()
            };
            // Of two runs at start-up, either may come first.
            self.check(resource, &present, label, rules, |uid, object| {
                !object.name.starts_with("shared") || !withdrawn.contains(uid)
            });
        }
        self.check_requests(&present, label);
    }

    /// Deletes `one`, as `kubectl delete` does with or without `--cascade=orphan`.
    fn delete_first(&mut self, orphans: bool, label: &str) {
        let generation = self.edit("one", Spec { modes: vec!["declare"; self.role.slots.len()], mishap: None });
        self.await_rest("one", generation);
        self.check_runs(&["one"], label);
        let options = json!({"propagationPolicy": if orphans { "Orphan" } else { "Background" }});
        assert_eq!(
            self.app.ns.plane.request("DELETE", &self.app.ns.path(&self.app.resource, "one"), Some(&options)).0,
            200
        );
        if orphans {
            self.app.patch(json!({"metadata": {"finalizers": null}}));
        }
        let rules = |trial: &Trial, object: &Object| {
            let others =
                [("orphan", orphans), ("the garbage collector's", !trial.role.slots[object.slot].is_elsewhere)];
            let others = others.iter().filter(|(_, holds)| *holds).map(|(rule, _)| (*rule).to_owned()).collect();
            [trial.standing_rules("one", object), others].concat()
        };
        let (doomed, spared): (Vec<_>, Vec<_>) = (self.objects.iter().map(|(uid, object)| (uid.clone(), object)))
            .partition(|(_, object)| object.creator == Some("one") && rules(self, object).is_empty());
        let [doomed, spared] =
            [doomed, spared].map(|objects| objects.into_iter().map(|(uid, _)| uid).collect::<BTreeSet<_>>());
        eventually("its objects elsewhere go", || self.take_stock().is_disjoint(&doomed));
        throughout("the others stay", A_WHILE, || self.take_stock().is_superset(&spared));
        let present = self.take_stock();
        self.check("one", &present, label, rules, |_, _| true);
        self.check_requests(&present, label);
    }

    /// Adds the new objects to the model, and returns the uids of all that exist.
    fn take_stock(&mut self) -> BTreeSet<String> {
        let places = [&self.app.ns, &self.elsewhere].map(|it| ["configmaps", "secrets"].map(|plural| it.list(plural)));
        let mut present = BTreeSet::new();
        for metadata in places.iter().flatten().flatten().map(|object| &object["metadata"]) {
            let Some(slot) = metadata["labels"]["slot"].as_str() else { continue };
            let owner =
                [&metadata["ownerReferences"][0]["name"], &metadata["annotations"]["operator-sdk/primary-resource"]];
            let owner = owner.map(|name| name.as_str().unwrap_or_default()).concat();
            self.objects.entry(text(&metadata["uid"])).or_insert_with(|| Object {
                slot: slot.rsplit('-').next().unwrap().parse().unwrap(),
                name: text(&metadata["name"]),
                creator: RESOURCES.into_iter().find(|resource| owner.ends_with(resource)),
                copied_from: None,
                declared_by: BTreeSet::new(),
            });
            present.insert(text(&metadata["uid"]));
        }
        present
    }

    /// Of the objects that look like `resource`'s, those that no rule protects have gone, and are taken off the model.
    fn check(
        &mut self,
        resource: &str,
        present: &BTreeSet<String>,
        label: &str,
        rules: impl Fn(&Trial, &Object) -> Vec<String>,
        is_certain: impl Fn(&String, &Object) -> bool,
    ) {
        for uid in self.objects.keys().cloned().collect::<Vec<_>>() {
            let object = &self.objects[&uid];
            if !object.creator.or(object.copied_from).map_or(object.name.starts_with(resource), |it| it == resource) {
                continue;
            }
            match &rules(self, object)[..] {
                [] if present.contains(&uid) => {
                    assert!(!is_certain(&uid, object), "{} was not pruned at {label}", object.name)
                }
                [] => (_, self.deletions) = (self.objects.remove(&uid), self.deletions + 1),
                rules => {
                    assert!(present.contains(&uid), "{} was deleted against {rules:?} at {label}", object.name);
                    self.decisive_rules.extend(rules.first().filter(|_| rules.len() == 1).cloned());
                }
            }
        }
    }

    /// Nothing else has gone, and no DELETE was sent but those that the model allows.
    fn check_requests(&self, present: &BTreeSet<String>, label: &str) {
        let lost: Vec<_> =
            self.objects.iter().filter(|(uid, _)| !present.contains(*uid)).map(|(_, it)| &it.name).collect();
        assert!(lost.is_empty(), "{lost:?} were deleted at {label}");
        let requests = [self.app.ns.writes(), self.elsewhere.writes()].concat();
        let deletions = requests.iter().filter(|request| request.verb.starts_with("delete") && request.code != 409);
        assert_eq!(deletions.count(), self.deletions, "at {label}");
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}
