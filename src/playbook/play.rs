//! Playbooks and their plays.

use std::path::Path;
use std::sync::Arc;

use super::builder::{Builder, Surroundings};
use super::context::{Context, Placed, PlayContext};
use super::files::{Memo, Vars, Version};
use super::keywords::{BELOW_PLAY, COMMON, Keywords, list_of, one_or_many, written_vars};
use super::list::TaskList;
use super::loader::Loader;
use super::role_request::RoleRequest;
use super::role_search::{Found, collection_of, normalised};
use crate::diagnostic::{Diagnostic, Place, Source, did_you_mean};
use crate::graph::Strategy;
use crate::template::{self, Compiled};
use crate::value::Value;
use crate::yaml::Node;

pub struct Playbook {
    pub loader: Arc<Loader>,
    pub entries: Vec<Entry>,
}

pub enum Entry {
    Play(Box<Play>),
    /// An `import_playbook` whose name is a template, and so may come from a resource.
    Import(Box<Import>),
}

pub struct Import {
    pub file: Placed<Compiled>,
    pub context: Context,
    loaded: Memo<Version, Arc<Vec<Entry>>>,
}

pub struct Play {
    pub name: Option<Compiled>,
    pub place: Place,
    pub hosts: Placed<Compiled>,
    pub context: Context,
    /// Each a file, or a list of files of which the first that exists is read.
    pub vars_files: Vec<Placed<Compiled>>,
    pub gather_facts: Option<Placed<Compiled>>,
    pub force_handlers: Option<Placed<Compiled>>,
    pub strategy: Option<Strategy>,
    /// `pre_tasks`; `roles` and `tasks`; `post_tasks`. Handlers run after each.
    pub sections: Vec<TaskList>,
    pub surroundings: Surroundings,
}

/// Those after `strategy` change nothing on a single local host.
pub const PLAY_ONLY: &[&str] = &[
    "hosts",
    "vars_files",
    "pre_tasks",
    "roles",
    "tasks",
    "post_tasks",
    "handlers",
    "gather_facts",
    "force_handlers",
    "strategy",
    "gather_subset",
    "gather_timeout",
    "fact_path",
    "max_fail_percentage",
    "order",
    "serial",
];

pub const IMPORT_PLAYBOOK: &[&str] =
    &["import_playbook", "ansible.builtin.import_playbook", "ansible.legacy.import_playbook", "include"];

impl Loader {
    /// `outer` is what an `import_playbook` passes on.
    pub(super) fn entries(&self, path: &Path, outer: &Context) -> Result<Vec<Entry>, Diagnostic> {
        if !path.is_file() {
            return Err(Diagnostic::not_found(format!("there is no playbook {}", path.display())));
        }
        let path = normalised(path);
        let folder = path.parent().unwrap_or(&path);
        self.registry.plugins.add_folder(folder)?;
        let shared = PlayContext {
            folder: folder.to_owned(),
            vars: Vars::default(),
            inventory: Arc::new(self.inventory(folder)?),
        };
        let context = Context { play: Arc::new(shared), ..outer.clone() }.in_file(&path);
        let node = self.node(&path)?;
        if node.is_null() {
            return Err(Diagnostic::at(&node.place, "the playbook is empty"));
        }
        let mut entries = Vec::new();
        for item in list_of(Some(&node), "plays")? {
            entries.extend(
                self.tolerate(self.entry(item, &context).map_err(|error| context.trace(error.or_at(&item.place))))?,
            );
        }
        Ok(entries)
    }

    fn entry(&self, item: &Node, context: &Context) -> Result<Vec<Entry>, Diagnostic> {
        let keywords = Keywords::of(item, "a play")?;
        let Some(file) = IMPORT_PLAYBOOK.iter().find_map(|key| keywords.get(key)) else {
            return Ok(vec![Entry::Play(Box::new(self.play(keywords, context)?))]);
        };
        keywords.only(&[IMPORT_PLAYBOOK, COMMON, BELOW_PLAY], "`import_playbook`")?;
        let context = self.inherit(context, keywords, |_| true)?.included_at(&item.place)?;
        let name = file.to_value();
        if template::is_template(&name) {
            return Ok(vec![Entry::Import(Box::new(Import {
                file: self.compile(file),
                context,
                loaded: Memo::default(),
            }))]);
        }
        self.entries(&context.play.folder.join(name.to_string()), &context)
    }

    /// The plays of `import`, given its rendered file name.
    pub fn import(&self, import: &Import, file: &Value) -> Result<Arc<Vec<Entry>>, Diagnostic> {
        let path = import.context.play.folder.join(file.to_string());
        let loaded = import.loaded.get(Version::of(&path), || self.entries(&path, &import.context).map(Arc::new));
        loaded.map_err(|error| error.or_at(&import.file.place))
    }

    fn play(&self, play: Keywords<'_>, outer: &Context) -> Result<Play, Diagnostic> {
        play.only(&[COMMON, PLAY_ONLY], "a play")?;
        let hosts = play.get("hosts").ok_or_else(|| {
            Diagnostic::new("this play has no `hosts`").with_help("add `hosts: localhost`".to_owned())
        })?;
        let mut vars = play.get("vars").map(written_vars).transpose()?.unwrap_or_default();
        vars.overlay(&outer.vars, self.settings());
        let shared = PlayContext { folder: outer.play.folder.clone(), vars, inventory: outer.play.inventory.clone() };
        let outer = Context { play: Arc::new(shared), vars: Vars::default(), ..outer.clone() };
        let context = self.inherit(&outer, play, |keyword| keyword != "vars")?;

        let mut builder = Builder::for_play(self);
        let mut middle = Vec::new();
        for entry in list_of(play.get("roles"), "roles")? {
            middle.extend(self.tolerate(builder.listed_role(entry, &context))?);
        }
        let handlers = builder.steps(play.get("handlers"), &context)?;
        builder.add_handlers(handlers)?;
        let first = builder.steps(play.get("pre_tasks"), &context)?;
        middle.extend(builder.steps(play.get("tasks"), &context)?);
        let last = builder.steps(play.get("post_tasks"), &context)?;
        let compiled = |keyword| play.get(keyword).map(|node| self.compile(node));
        Ok(Play {
            name: compiled("name").map(|name| name.value),
            place: play.node.place.clone(),
            hosts: self.compile(hosts),
            vars_files: one_or_many(play.get("vars_files")).map(|file| self.compile(file)).collect(),
            gather_facts: compiled("gather_facts"),
            force_handlers: compiled("force_handlers"),
            strategy: play.get("strategy").map(strategy).transpose()?,
            sections: [first, middle, last].into_iter().map(TaskList::outermost).collect::<Result<_, _>>()?,
            surroundings: builder.surroundings,
            context,
        })
    }

    pub(super) fn play_around(&self, role: &Path, work_dir: &Path) -> Result<Play, Diagnostic> {
        let folder = normalised(role);
        let place = Place { source: Source::new(&folder, ""), line: 1, column: 1 };
        let shared = PlayContext {
            folder: work_dir.to_owned(),
            vars: Vars::default(),
            inventory: Arc::new(self.inventory(work_dir)?),
        };
        let context = Context { play: Arc::new(shared), ..Context::default() };
        let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let request = RoleRequest::listed(name.as_str().into(), Vars::default(), &place);
        let found = Found { collection: collection_of(&folder), name: name.into(), folder };
        let mut builder = Builder::for_play(self);
        let steps = builder.role_in(found, &request, &context)?;
        Ok(Play {
            name: None,
            hosts: Placed { value: self.engine.compile(&"localhost".into()), place: place.clone(), last_line: 1 },
            place,
            context,
            vars_files: Vec::new(),
            gather_facts: None,
            force_handlers: None,
            strategy: None,
            sections: vec![TaskList::outermost(steps)?],
            surroundings: builder.surroundings,
        })
    }
}

fn strategy(node: &Node) -> Result<Strategy, Diagnostic> {
    let name = node.to_value().to_string();
    match name.trim_start_matches("ansible.builtin.") {
        "graph" => Ok(Strategy::Graph),
        // These differ only in how they interleave hosts.
        "linear" | "free" | "host_pinned" => Ok(Strategy::Linear),
        _ => Err(Diagnostic::at(&node.place, format!("there is no strategy called `{name}`"))
            .with_help(did_you_mean(&name, ["graph", "linear"]))),
    }
}
