//! Every task that a run could reach, in the order that they retire, through blocks, roles and includes.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::edges::Why;
use crate::diagnostic::{Diagnostic, short_path};
use crate::graph::{Effects, Reason, Strategy};
use crate::playbook::{
    Entry, Expansion, Guarded, Handler, Include, Loader, Play, Playbook, Step, StepKind, Task, TaskAction, TaskList,
};
use crate::qualified::short_name;
use crate::template::is_template;
use crate::value::{Map, Text};

/// Each pair of tasks is compared, and includes multiply.
const MOST_TASKS: usize = 10_000;

#[derive(Default)]
pub struct Outline {
    pub tasks: Vec<Item>,
    pub groups: Vec<Group>,
}

/// A task, with all that decides its edges.
pub struct Item {
    pub label: Text,
    pub detail: String,
    pub effects: Arc<Effects>,
    pub strategy: Strategy,
    /// The groups around it, outermost first.
    pub groups: Vec<usize>,
    /// Earlier tasks that it follows whatever their effects are.
    pub gates: Vec<(Range<usize>, Why)>,
    pub is_include: bool,
    pub is_loop: bool,
    pub objects: Naming,
}

/// When the executor learns which objects a task is about.
#[derive(Clone, Copy, PartialEq)]
pub enum Naming {
    AtLoad,
    WhenRendered,
    /// They are in a file that the module reads.
    Never,
}

pub struct Group {
    pub label: String,
    pub kind: GroupKind,
    pub tasks: Range<usize>,
    /// An earlier group of the same file or role.
    pub same_as: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum GroupKind {
    /// A play, a section of one, or a plain block.
    Plain,
    /// A block with `rescue` or `always`.
    Guarded,
    Role,
    /// One of the things that the task `by` may include.
    Included {
        by: usize,
    },
}

impl Outline {
    pub fn of(playbook: &Playbook, strategy: Strategy) -> Result<Outline, Diagnostic> {
        let mut layout = Layout {
            loader: &playbook.loader,
            outline: Outline::default(),
            strategy,
            open: Vec::new(),
            gates: Vec::new(),
            first_drawn: HashMap::new(),
            handlers: Vec::new(),
        };
        for entry in &playbook.entries {
            match entry {
                Entry::Play(play) => {
                    layout.strategy = play.strategy.unwrap_or(strategy);
                    layout.after_all(Why::Section, |layout| layout.play(play, playbook.entries.len() > 1))?;
                }
                Entry::Import(import) => {
                    tracing::warn!("{}: this playbook is not drawn, since a template names it", import.file.place)
                }
            }
        }
        Ok(layout.outline)
    }
}

type Laid = Result<(), Diagnostic>;

struct Layout<'a> {
    loader: &'a Loader,
    outline: Outline,
    strategy: Strategy,
    open: Vec<usize>,
    gates: Vec<(Range<usize>, Why)>,
    /// The group of each included file or role, by its label.
    first_drawn: HashMap<String, usize>,
    handlers: Vec<Arc<Handler>>,
}

impl Layout<'_> {
    fn next(&self) -> usize {
        self.outline.tasks.len()
    }

    fn begin(&mut self, label: String, kind: GroupKind) {
        self.open.push(self.outline.groups.len());
        self.outline.groups.push(Group { label, kind, tasks: self.next()..usize::MAX, same_as: None });
    }

    /// Ends all groups but the outermost `kept`.
    fn end(&mut self, kept: usize) {
        let end = self.next();
        self.open.drain(kept..).for_each(|group| self.outline.groups[group].tasks.end = end);
    }

    fn group(&mut self, label: String, kind: GroupKind, content: impl FnOnce(&mut Self) -> Laid) -> Laid {
        let outer = self.open.len();
        self.begin(label, kind);
        content(self)?;
        self.end(outer);
        Ok(())
    }

    fn after(&mut self, gates: Vec<(Range<usize>, Why)>, content: impl FnOnce(&mut Self) -> Laid) -> Laid {
        let outer = self.gates.len();
        self.gates.extend(gates);
        content(self)?;
        self.gates.truncate(outer);
        Ok(())
    }

    fn after_all(&mut self, why: Why, content: impl FnOnce(&mut Self) -> Laid) -> Laid {
        self.after(vec![(0..self.next(), why)], content)
    }

    fn play(&mut self, play: &Play, is_one_of_several: bool) -> Laid {
        if is_one_of_several {
            let name = play.name.as_ref().map_or_else(|| play.place.to_string(), |name| name.raw().to_string());
            self.begin(format!("play {name}"), GroupKind::Plain);
        }
        self.handlers = play.surroundings.handlers.clone();
        for (section, name) in play.sections.iter().zip([Some("pre_tasks"), None, Some("post_tasks")]) {
            self.after_all(Why::Section, |layout| match name.filter(|_| play.sections.len() > 1) {
                Some(name) => layout.group(name.to_owned(), GroupKind::Plain, |layout| layout.list(section)),
                None => layout.list(section),
            })?;
        }
        self.group("handlers, if notified".to_owned(), GroupKind::Plain, |layout| {
            let handlers = std::mem::take(&mut layout.handlers);
            handlers.iter().try_for_each(|handler| layout.after_all(Why::Section, |layout| layout.list(&handler.0)))
        })?;
        self.end(0);
        Ok(())
    }

    fn list(&mut self, list: &TaskList) -> Laid {
        let (outer, mut blocks) = (self.open.len(), Vec::new());
        let mut spans: Vec<Range<usize>> = Vec::new();
        for (index, step) in list.steps.iter().enumerate() {
            self.enter_blocks(step, outer, &mut blocks);
            let needed = list.dag.before(index).filter(|(_, reason)| **reason == Reason::Needs);
            let start = self.next();
            self.after(needed.map(|(step, _)| (spans[step].clone(), Why::Needs)).collect(), |layout| {
                layout.step(step)
            })?;
            spans.push(start..self.next());
        }
        self.end(outer);
        Ok(())
    }

    /// Loading flattens plain blocks and imports, so they are drawn from the names that they leave on their tasks.
    fn enter_blocks(&mut self, step: &Step, outer: usize, blocks: &mut Vec<Text>) {
        let own = if let StepKind::Task(task) = &step.kind { Some(&task.context.group_names) } else { None };
        let shared = blocks.iter().zip(own.unwrap_or(&step.names)).take_while(|(open, name)| open == name).count();
        blocks.truncate(shared);
        self.end(outer + shared);
        for name in own.into_iter().flatten().skip(shared) {
            self.begin(name.to_string(), GroupKind::Plain);
            blocks.push(name.clone());
        }
    }

    fn step(&mut self, step: &Step) -> Laid {
        match &step.kind {
            StepKind::Task(task) => self.task(task, &step.effects),
            StepKind::Guarded(block) => {
                self.group(step.label.to_string(), GroupKind::Guarded, |layout| layout.guarded(block))
            }
            StepKind::Role(role) => {
                let label = format!("role {}", role.role.name);
                let around = self.open.last().map(|group| self.outline.groups[*group].label.as_str());
                match around.and_then(|around| around.split(", from ").next()) {
                    Some(included) if included == label => self.list(&role.tasks),
                    _ if role.unless_run => {
                        self.group(format!("{label}, unless it has run"), GroupKind::Role, |layout| {
                            layout.after_all(Why::Role, |layout| layout.list(&role.tasks))
                        })
                    }
                    _ => self.group(label, GroupKind::Role, |layout| layout.list(&role.tasks)),
                }
            }
        }
    }

    fn guarded(&mut self, block: &Guarded) -> Laid {
        let start = self.next();
        self.list(&block.body)?;
        [("rescue", &block.rescue), ("always", &block.always)].into_iter().try_for_each(|(name, list)| {
            self.after(vec![(start..self.next(), Why::Section)], |layout| {
                layout.group(name.to_owned(), GroupKind::Plain, |layout| layout.list(list))
            })
        })
    }

    fn task(&mut self, task: &Task, effects: &Arc<Effects>) -> Laid {
        if self.next() == MOST_TASKS {
            let message =
                format!("with its includes, this comes to more than the {MOST_TASKS} tasks that can be drawn");
            return Err(Diagnostic::at(&task.place, message));
        }
        let include = if let TaskAction::Include(include) = &task.action { Some(include) } else { None };
        self.outline.tasks.push(Item {
            label: task.label.clone(),
            detail: detail(task),
            effects: effects.clone(),
            strategy: self.strategy,
            groups: self.open.clone(),
            gates: self.gates.clone(),
            is_include: include.is_some(),
            is_loop: task.repeat.is_some(),
            objects: naming(task),
        });
        include.map_or(Ok(()), |include| self.include(include))
    }

    fn include(&mut self, include: &Include) -> Laid {
        let (by, candidates) = (self.next() - 1, self.loader.candidates(include));
        let is_computed = is_template(include.arguments.value.raw());
        if candidates.is_empty() {
            self.outline.tasks[by].detail += ", no file fits";
        }
        for arguments in &candidates {
            match self.loader.expand(include, arguments) {
                Ok(expansion) => self.after(vec![(by..by + 1, Why::Include)], |layout| {
                    layout.included(&expansion, label_of(&expansion, arguments), by)
                })?,
                Err(error) if is_computed => tracing::warn!("{error}; what holds it is not drawn"),
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn included(&mut self, expansion: &Expansion, label: String, by: usize) -> Laid {
        let own = self.outline.groups.len();
        let first = *self.first_drawn.entry(label.clone()).or_insert(own);
        if self.open.iter().any(|group| self.outline.groups[*group].label == label) {
            self.outline.tasks[by].detail += &format!(", back to {label}");
            return Ok(());
        }
        let Expansion { tasks, surroundings, .. } = expansion;
        self.handlers.extend(surroundings.handlers.iter().filter(|_| first == own).cloned());
        self.group(label, GroupKind::Included { by }, |layout| {
            layout.outline.groups[own].same_as = Some(first).filter(|first| *first != own);
            match surroundings.exposed.is_empty() && surroundings.handlers.is_empty() {
                true => layout.list(tasks),
                false => layout.after_all(Why::Role, |layout| layout.list(tasks)),
            }
        })
    }
}

fn label_of(expansion: &Expansion, arguments: &Map) -> String {
    let name = short_path(Path::new(&expansion.name)).display();
    match arguments["tasks_from"].as_str() {
        None => name.to_string(),
        Some("main") => format!("role {name}"),
        Some(file) => format!("role {name}, from {file}"),
    }
}

/// `k8s, if, loop, main.yml:12`.
fn detail(task: &Task) -> String {
    let action = short_name(&task.action_name);
    let traits = [
        (action, task.name.is_some()),
        ("if", !task.context.when.is_empty()),
        ("loop", task.repeat.is_some()),
        ("retries", task.may_retry()),
    ];
    let traits: String = traits.iter().filter(|(_, has)| *has).map(|(name, _)| format!("{name}, ")).collect();
    format!("{traits}{}:{}", task.place.source.path.file_name().unwrap_or_default().display(), task.place.line)
}

fn naming(task: &Task) -> Naming {
    let TaskAction::Module(call) = &task.action else { return Naming::AtLoad };
    match call.written() {
        Some(arguments) if ["src", "template"].iter().any(|name| arguments.contains_key(name)) => Naming::Never,
        Some(arguments) if !is_template(&arguments.clone().into()) => Naming::AtLoad,
        _ => Naming::WhenRendered,
    }
}
