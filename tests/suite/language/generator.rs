//! Random roles over a few shared variables, files and objects, so that their tasks often conflict.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

pub const VARIABLES: [&str; 5] = ["a", "b", "c", "d", "e"];
pub const FILES: [&str; 2] = ["one", "two"];
const OBJECTS: [&str; 3] = ["x", "y", "z"];

/// What a template may read: facts, and routes to them that the task's own text does not show.
const READS: [&str; 12] = [
    "a",
    "b",
    "c",
    "d",
    "e",
    "lazy",
    "hidden",
    "lookup('vars', pointer)",
    "hostvars.localhost.b | default('-')",
    "lookup('template', 'page.j2')",
    "lookup('file', playbook_dir ~ '/one', errors='ignore') or '-'",
    "last.changed | default('-')",
];

pub struct Role {
    /// By path within the role.
    pub files: Vec<(String, String)>,
}

struct Generator {
    random: StdRng,
    tasks_made: usize,
    files: Vec<(String, String)>,
}

impl Role {
    pub fn generate(seed: u64) -> Role {
        let mut generator = Generator { random: StdRng::seed_from_u64(seed), tasks_made: 0, files: Vec::new() };
        let tasks = generator.list(14, 0);
        let defaults = json!({"a": "a", "b": "b", "c": "c", "d": "d", "e": "e", "lazy": "{{ c }}{{ d }}", "pointer": "e", "hidden": "-"});
        let handlers = json!([{"name": "note", "shell": "echo handler {{ a | quote }} >> trace"}]);
        let fixed = [
            ("tasks/main.yml", format!("{tasks:#}")),
            ("defaults/main.yml", defaults.to_string()),
            ("handlers/main.yml", handlers.to_string()),
            ("vars/more.yml", json!({"hidden": "{{ a }}{{ e }}", "d": "included"}).to_string()),
            ("templates/page.j2", "{{ b }}{% if a > 'b' %}{{ e }}{% endif %}".into()),
        ];
        generator.files.extend(fixed.map(|(path, text)| (path.to_owned(), text)));
        Role { files: generator.files }
    }
}

impl Generator {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices.choose(&mut self.random).unwrap()
    }

    /// A short digest, so that a value shows everything that went into it without growing.
    fn value(&mut self) -> String {
        format!(
            "v{{{{ ([{}, {}, {}] | join | hash('sha1'))[:4] }}}}",
            self.pick(&READS),
            self.pick(&READS),
            self.tasks_made
        )
    }

    fn condition(&mut self, one_in: u32) -> String {
        format!(
            "(([{}, {}] | join | hash('sha1'))[:4] | int(base=16)) % {one_in} == 0",
            self.pick(&READS),
            self.tasks_made
        )
    }

    fn list(&mut self, most: usize, depth: usize) -> Value {
        (0..self.random.random_range(most / 2..=most)).map(|_| self.step(depth)).collect()
    }

    fn step(&mut self, depth: usize) -> Value {
        self.tasks_made += 1;
        let name = format!("task {}", self.tasks_made);
        let mut step = if depth < 2 && self.random.random_ratio(1, 6) { self.group(depth + 1) } else { self.task() };
        step["name"] = name.into();
        if self.random.random_ratio(1, 6) && step["when"].is_null() {
            step["when"] = self.condition(2).into();
        }
        step
    }

    fn group(&mut self, depth: usize) -> Value {
        let body = self.list(5, depth);
        let file = format!("part{}.yml", self.files.len());
        let choice = self.random.random_range(0..6);
        if choice > 2 {
            self.files.push((format!("tasks/{file}"), format!("{body:#}")));
        }
        match choice {
            0 => json!({"block": body}),
            1 => json!({"block": body, "rescue": self.list(3, depth)}),
            2 => json!({"block": body, "rescue": self.list(2, depth), "always": self.list(2, depth)}),
            3 => json!({"import_tasks": file}),
            4 => json!({"include_tasks": file}),
            _ => json!({"include_tasks": file, "loop": [1, 2], "loop_control": {"loop_var": format!("pass{depth}")}}),
        }
    }

    fn task(&mut self) -> Value {
        let (variable, file, object, value) =
            (self.pick(&VARIABLES), self.pick(&FILES), self.pick(&OBJECTS), self.value());
        let nap = f64::from(self.random.random_range(1..20)) / 1000.0;
        let place = json!({"name": object, "namespace": "$NAMESPACE"});
        match self.random.random_range(0..28) {
            0..=4 => json!({"set_fact": {variable: value}}),
            5 => json!({"set_fact": {"{{ item }}": value}, "loop": [variable, self.pick(&VARIABLES)]}),
            6..=8 => json!({"debug": {"msg": value}}),
            // Slow, but with no side effect, so that others pass it.
            9..=12 => {
                json!({"set_fact": {variable: value}, "register": "slow", "until": "slow.attempts > 1", "delay": nap})
            }
            13 | 14 => {
                json!({"shell": format!("sleep {nap}; echo {value} | tee -a trace > {file}"), "register": "last", "notify": "note"})
            }
            15 => json!({"copy": {"dest": file, "content": value}, "register": "last"}),
            16 => json!({"stat": {"path": file}, "register": "seen", "changed_when": "seen.stat.exists"}),
            17 => {
                json!({"set_fact": {variable: format!("{{{{ lookup('pipe', 'echo {} | tee -a trace') }}}}", self.tasks_made)}})
            }
            18..=20 => {
                json!({"k8s": {"definition": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": place, "data": {"value": value}}}, "register": "last"})
            }
            21 | 22 => json!({"block": [
                {"k8s_info": {"kind": "ConfigMap", "name": object, "namespace": "$NAMESPACE"}, "register": "found"},
                {"set_fact": {variable: "{{ found.resources[0].data.value | default('none') }}"}},
            ]}),
            23 => json!({"include_vars": "more.yml"}),
            24 => json!({"meta": self.pick(&["flush_handlers", "end_role"]), "when": self.condition(3)}),
            25 => json!({"fail": {"msg": value}, "ignore_errors": true, "register": "last"}),
            _ => json!({"fail": {"msg": value}, "when": self.condition(3)}),
        }
    }
}
