//! A seeded role, whose spec says what to do with each of its objects and how the run is to go wrong.

use rand::rngs::StdRng;
use rand::seq::SliceRandom;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    Task,
    Handler,
    GeneratedName,
    /// It was there before the role.
    Foreign,
}

/// One object of the role.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub is_secret: bool,
    pub is_elsewhere: bool,
    /// Both resources give it the same name.
    pub is_shared: bool,
    pub prune: Option<bool>,
    pub origin: Origin,
}

/// What a run does with a slot.
pub const MODES: [&str; 7] = ["declare", "skip", "get", "list", "kubectl-get", "kubectl-list", "dry-run"];

/// Each way in which a run can fall short of complete, with its tasks and whether later tasks still run.
pub const MISHAPS: [(&str, &str, bool); 9] = [
    ("fail", "fail: {}", false),
    ("end_play", "meta: end_play", false),
    ("end_role", "meta: end_role", false),
    ("ignore_errors", "fail: {}, ignore_errors: true", true),
    ("rescue", "block: [fail: {}], rescue: [debug: {}]", true),
    ("failed_when", "command: 'false', failed_when: false, changed_when: false", true),
    (
        "continue_on_error",
        "k8s: {kind: ConfigMap, name: Not_Valid, namespace: $NAMESPACE, continue_on_error: true}",
        true,
    ),
    ("lookup", "debug: {msg: \"{{ lookup('file', '/absent', errors='ignore') }}\"}", true),
    ("script", "try_write: {}", true),
];

pub const SCRIPT: &str =
    r#"fn run(args) { try { k8s(#{kind: "ConfigMap", name: "Not_Valid", namespace: "$NAMESPACE"}); } catch {} }"#;
pub const OPTIONAL_TAG: &str = "optional";

pub struct Role {
    pub slots: Vec<Slot>,
    /// The mishaps come before the slot of this index.
    pub mishaps_at: usize,
}

impl Slot {
    pub fn kind(&self) -> &'static str {
        if self.is_secret { "Secret" } else { "ConfigMap" }
    }
}

impl Role {
    pub fn generate(random: &mut StdRng) -> Role {
        let plain = Slot { is_secret: false, is_elsewhere: false, is_shared: false, prune: None, origin: Origin::Task };
        let kinds = [
            plain,
            plain,
            Slot { is_shared: true, ..plain },
            Slot { is_secret: true, ..plain },
            Slot { is_secret: true, prune: Some(true), ..plain },
            Slot { prune: Some(false), ..plain },
            Slot { origin: Origin::Handler, ..plain },
            Slot { origin: Origin::GeneratedName, ..plain },
            Slot { origin: Origin::Foreign, ..plain },
        ];
        let mut slots: Vec<Slot> =
            kinds.into_iter().flat_map(|slot| [slot, Slot { is_elsewhere: true, ..slot }]).collect();
        slots.shuffle(random);
        Role { mishaps_at: rand::RngExt::random_range(random, 0..slots.len()), slots }
    }

    pub fn name(&self, index: usize, resource: &str) -> String {
        format!("{}-{index}", if self.slots[index].is_shared { "shared" } else { resource })
    }

    /// The tasks and the handlers.
    pub fn files(&self, elsewhere: &str) -> [String; 2] {
        let (mut tasks, mut handlers) = (format!("- {{debug: {{}}, tags: {OPTIONAL_TAG}}}\n"), String::new());
        for (index, slot) in self.slots.iter().enumerate() {
            for (mishap, task, _) in MISHAPS.iter().filter(|_| index == self.mishaps_at) {
                tasks += &format!("- {{{task}, when: mishap == '{mishap}'}}\n");
            }
            let (kind, name) = (slot.kind(), self.name(index, "{{ ansible_operator_meta.name }}"));
            let namespace = if slot.is_elsewhere { elsewhere } else { "$NAMESPACE" };
            let prune = slot.prune.map(|prune| format!(", prune: {prune}")).unwrap_or_default();
            let write = |naming: &str| {
                let metadata = format!("{{{naming}: '{name}', labels: {{slot: '{name}'}}}}");
                format!("k8s: {{kind: {kind}, namespace: {namespace}, definition: {{metadata: {metadata}}}{prune}}}")
            };
            let declare = match slot.origin {
                Origin::Task | Origin::Foreign => write("name"),
                Origin::GeneratedName => write("generateName"),
                Origin::Handler => {
                    handlers += &format!("- {{name: make-{index}, {}}}\n", write("name"));
                    format!("command: 'true', notify: make-{index}")
                }
            };
            let kubectl =
                |what: String| format!("command: 'kubectl -n {namespace} get {kind} {what}', changed_when: false");
            let actions = [
                declare,
                "debug: {}".to_owned(),
                format!("k8s_info: {{kind: {kind}, namespace: {namespace}, name: '{name}'}}"),
                format!("k8s_info: {{kind: {kind}, namespace: {namespace}, label_selectors: ['slot={name}']}}"),
                kubectl(format!("{name} --ignore-not-found")),
                kubectl(format!("-l slot={name}")),
                format!("{}, check_mode: true, changed_when: false", write("name")),
            ];
            for (mode, action) in MODES.iter().zip(actions).filter(|(mode, _)| **mode != "skip") {
                tasks += &format!("- {{{action}, when: \"modes[{index}] == '{mode}'\"}}\n");
            }
        }
        [tasks, handlers]
    }
}
