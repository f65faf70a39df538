//! A plan, for the terminal.

use std::sync::atomic::Ordering;

use anstyle::{AnsiColor, Style};
use indexmap::IndexSet;

use super::diff::{self, ADDED, REMOVED};
use super::stage::Change;
use super::{Plan, Run};
use crate::cluster::ObjectRef;
use crate::diagnostic::Diagnostic;
use crate::wording::{BOLD, DIM, counted, one_line};

const CHANGED: Style = AnsiColor::Yellow.on_default();

#[derive(Default)]
struct Tally {
    created: usize,
    changed: usize,
    deleted: usize,
    pruned: usize,
}

impl Plan {
    pub fn report(&self) -> String {
        let (mut changes, mut tally) = (self.stage.changes(), Tally::default());
        changes.retain(|_, change| change.is_real());
        let mut parts: Vec<String> =
            changes.iter().map(|(object, change)| self.change(object, change, &mut tally)).collect();
        for (object, is_certain) in self.runs.iter().flat_map(|run| &run.pruned) {
            let doubt = if *is_certain { "" } else { ", unless a task that is not foreseen keeps it" };
            tally.pruned += 1;
            parts.push(format!("{REMOVED}{BOLD}- prune {object}{BOLD:#}{doubt}\n"));
        }
        let left_out = self.doubts.left_out();
        if !left_out.is_empty() {
            let lines = left_out.iter().map(|(task, reason)| {
                format!("  {} {DIM}({}){DIM:#}: {}\n", one_line(&task.label), task.place, one_line(reason))
            });
            parts.push(format!("{BOLD}Not foreseen, and not run:{BOLD:#}\n{}", lines.collect::<String>()));
        }
        parts.extend(self.runs.iter().flat_map(|run| self.remarks(run)));

        let declared: IndexSet<_> = self.runs.iter().flat_map(|run| &run.declared).collect();
        let unchanged = declared.iter().filter(|object| !changes.contains_key(**object)).count();
        let unforeseen = left_out.iter().map(|(task, _)| task).collect::<IndexSet<_>>().len();
        let Tally { created, changed, deleted, pruned } = tally;
        parts.push(format!(
            "{BOLD}{}:{BOLD:#} {created} to create, {changed} to change, {deleted} to delete, {pruned} to prune, \
             {unchanged} unchanged; {} not foreseen. Nothing was written.\n",
            if self.would_fail() { "Would fail" } else { "Plan" },
            counted(unforeseen, "task", "tasks"),
        ));
        self.secrets.mask(&parts.join("\n")).into_owned()
    }

    fn change(&self, object: &ObjectRef, change: &Change, tally: &mut Tally) -> String {
        let (style, verb, count) = match (&change.before, &change.after) {
            (_, None) => (REMOVED, "- delete", &mut tally.deleted),
            (None, _) => (ADDED, "+ create", &mut tally.created),
            _ if change.is_deleted => (CHANGED, "~ delete and create", &mut tally.changed),
            _ => (CHANGED, "~ change", &mut tally.changed),
        };
        *count += 1;
        let tasks: IndexSet<_> = change.authors.iter().map(|author| &author.task).collect();
        let mut notes: Vec<String> =
            tasks.iter().map(|task| format!("by {} ({})", one_line(&task.label), task.place)).collect();
        notes.extend(change.untried.iter().map(|why| format!("not tried by the server: {why}")));
        let before = change.before.as_ref().filter(|_| !change.is_deleted);
        let mut lines = String::new();
        match &change.after {
            Some(_) if change.authors.iter().any(|author| author.is_hidden.load(Ordering::Relaxed)) => {
                notes.push("`no_log` hides the diff".to_owned());
            }
            Some(_) if tasks.is_empty() && before.is_none() => notes.push("as in the file".to_owned()),
            Some(after) => {
                lines = diff::between(before, after, change.sets_status, &self.secrets);
                notes.extend(lines.is_empty().then(|| "only its record of the last apply differs".to_owned()));
            }
            None => {}
        }
        let notes: String = notes.iter().map(|note| format!("  {DIM}{note}{DIM:#}\n")).collect();
        format!("{style}{BOLD}{verb} {}{BOLD:#}\n{notes}{lines}", one_line(&object.to_string()))
    }

    fn remarks(&self, Run { resource, report, .. }: &Run) -> Vec<String> {
        let failures = report.failures.iter().map(|failure| {
            // Masked before it is indented.
            let message = self.secrets.mask(&failure.error.message).into_owned();
            let note = format!("the run of {resource} would fail in `{}`", one_line(&failure.task.name));
            format!("{}\n", Diagnostic { message, ..failure.error.clone() }.with_note(note).render())
        });
        let again = report.requeue_after.map(|_| format!("{resource} asks for another run, which may do more.\n"));
        failures.chain(again).collect()
    }
}
