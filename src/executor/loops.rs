//! `loop` and `with_*`.

use super::Status;
use super::fault::Fault;
use super::task::{Done, TaskRun};
use crate::playbook::Loop;
use crate::value::{List, Map, Value, map};

impl TaskRun<'_, '_> {
    pub(super) async fn repeat(&self, repeat: &Loop) -> Done {
        let items = match self.items(repeat).await {
            Ok(items) => items,
            // A loop that cannot be rendered is forgiven if the task would be skipped anyway.
            Err(fault) => return self.skipped().await.ok().flatten().unwrap_or_else(|| self.hidden(fault)),
        };
        if items.is_empty() {
            let result = map! { "changed" => false, "skipped" => true, "skipped_reason" => "No items in the list", "results" => List::new() };
            return Done { result, ..Done::default() };
        }
        let mut all = Done::default();
        if let Err(fault) = self.each(repeat, &items, &mut all).await {
            all.fail(fault);
        }
        if all.ends_loop { all } else { summarise(all) }
    }

    fn hidden(&self, fault: Fault) -> Done {
        let no_log = self.task.context.keywords.no_log.as_ref();
        Done { is_hidden: no_log.is_some_and(|keyword| keyword.value.raw().to_flag() != Some(false)), ..fault.into() }
    }

    async fn items(&self, repeat: &Loop) -> Result<List, Fault> {
        let Some(lookup) = &repeat.lookup else {
            return match self.scope.render(&repeat.items).await? {
                Value::List(items) | Value::Tuple(items) => Ok(items),
                other => Err(Fault::in_keyword(
                    &repeat.items.place,
                    format!("`loop` needs a list, not {}", other.type_name()),
                )),
            };
        };
        let terms = if lookup.ends_with("first_found") {
            self.candidates(repeat)
        } else {
            self.scope.render(&repeat.items).await?
        };
        let found = self.scope.templating(|engine, host| engine.lookup(lookup, &terms, host)).await;
        let found = found.map_err(|error| self.scope.template_fault(error, (&repeat.items).into()))?;
        Ok(found.into_iter().map(Value::into_unsafe).collect())
    }

    /// The terms of `with_first_found`, which renders them itself and looks where the task's module would.
    fn candidates(&self, repeat: &Loop) -> Value {
        let written = repeat.items.value.raw();
        let folders = [("template", "templates"), ("var", "vars")];
        let subfolder =
            folders.iter().find(|(word, _)| self.task.action_name.contains(word)).map_or("files", |(_, folder)| folder);
        let mut terms = written.as_list().cloned().unwrap_or_else(|| std::iter::once(written).collect());
        terms.push(map! { "subfolder" => subfolder });
        terms.into()
    }

    async fn each(&self, repeat: &Loop, items: &List, all: &mut Done) -> Result<(), Fault> {
        let scope = &self.scope;
        let pause = scope.seconds(&repeat.pause).await?;
        let is_extended = scope.flag(&repeat.extended).await? == Some(true);
        let with_all_items = scope.flag(&repeat.extended_allitems).await? != Some(false);
        for (index, item) in items.iter().enumerate() {
            let mut variables = map! { repeat.variable.clone() => item, "ansible_loop_var" => repeat.variable.clone() };
            if let Some(name) = &repeat.index_variable {
                variables.update(&map! { name.clone() => index, "ansible_index_var" => name.clone() });
            }
            if is_extended {
                variables.insert("ansible_loop", progress(items, index, with_all_items));
            }
            scope.locals.lock().update(&variables);
            if let Some(pause) = pause.filter(|_| index > 0) {
                scope.run.services.worker.idle(tokio::time::sleep(pause)).await;
            }
            let done = self.item().await;
            let label = match &repeat.label {
                Some(label) => scope.render(label).await,
                None => Ok(item.clone()),
            };
            absorb(all, done, variables, label.as_ref().unwrap_or(item));
            label?;
            let must_end = all.ends_loop || scope.is_abandoned();
            if must_end || !repeat.break_when.is_empty() && scope.all_hold(&repeat.break_when).await? {
                break;
            }
        }
        Ok(())
    }
}

/// `ansible_loop`.
fn progress(items: &List, index: usize, with_all_items: bool) -> Map {
    let length = items.len();
    let mut progress = map! {
        "index" => index + 1,
        "index0" => index,
        "first" => index == 0,
        "last" => index + 1 == length,
        "length" => length,
        "revindex" => length - index,
        "revindex0" => length - index - 1,
    };
    let optional = [
        ("allitems", with_all_items.then(|| items.clone().into())),
        ("nextitem", items.get(index + 1).cloned()),
        ("previtem", index.checked_sub(1).and_then(|previous| items.get(previous)).cloned()),
    ];
    progress.update(&optional.into_iter().filter_map(|(name, value)| Some((name, value?))).collect());
    progress
}

fn absorb(all: &mut Done, mut item: Done, variables: Map, label: &Value) {
    let status = item.status();
    if item.ends_loop {
        (all.ends_loop, all.result, all.error) = (true, item.result.clone(), None);
    }
    item.result.update(&variables);
    all.items.push((label.clone(), status, item.result));
    if all.error.is_none() {
        all.error = item
            .error
            .map(|(error, kind)| (Box::new(error.with_note(format!("for the item {}", abridged(label)))), kind));
    }
    all.written.update(&item.written);
    all.changes.extend(item.changes);
    all.declared_changed |= item.declared_changed;
    all.requeue_after = all.requeue_after.or(item.requeue_after);
    all.is_hidden |= item.is_hidden;
    all.inclusions.extend(item.inclusions.into_iter().map(|(arguments, _)| (arguments, variables.clone())));
}

/// A long label is not cut, since half a secret would escape masking.
fn abridged(label: &Value) -> String {
    Some(label.to_string())
        .filter(|text| text.len() <= 200)
        .unwrap_or_else(|| format!("(a long {})", label.type_name()))
}

fn summarise(mut all: Done) -> Done {
    let is_skipped = all.error.is_none() && all.items.iter().all(|(_, status, _)| *status == Status::Skipped);
    let results = || all.items.iter().map(|(.., result)| result);
    let mut result = map! { "results" => results().cloned().collect::<Value>(), "skipped" => is_skipped };
    if results().any(|result| result["changed"].is_truthy()) {
        result.insert("changed", true);
    }
    let msg = match all.error {
        Some(_) => "One or more items failed",
        None if is_skipped => "All items skipped",
        None => "All items completed",
    };
    if all.error.is_some() {
        result.insert("failed", true);
    }
    result.insert("msg", msg);
    if !result.contains_key("changed") {
        result.insert("changed", false);
    }
    all.result = result;
    all
}
