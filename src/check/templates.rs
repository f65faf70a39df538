//! Checks that templates compile, and that the files, filters, tests and lookups that they name exist.

use super::Level;
use super::walk::Walk;
use crate::diagnostic::{Diagnostic, Place, did_you_mean};
use crate::modules::Registry;
use crate::playbook::{Reached, Task, Written};
use crate::qualified::short_name;
use crate::template::{self, Mentions, PluginKind};

impl Walk<'_> {
    pub(super) fn templates(&mut self, task: &Task) {
        for reached in self.loader.reach_all(task) {
            self.template(reached, task);
        }
    }

    fn template(&mut self, reached: Reached, task: &Task) {
        let mentions = match reached.mentions {
            Ok(mentions) => mentions,
            Err(error) => return self.would_fail("template", error),
        };
        self.plugins(&mentions, &reached.written);
        for (lookup, term) in &mentions.lookups {
            match (lookup.as_deref().map(short_name), term) {
                (Some("template"), Some(name)) => self.template_file(name, &reached.written, task),
                (Some("template"), None) => self.any_template_file(task),
                (Some("pipe" | "lines"), Some(line)) => {
                    self.command_line(line, true, &locate(&reached.written, "pipe"))
                }
                (Some("kustomize"), _) => {
                    self.needs_program("kustomize` or `kubectl", &locate(&reached.written, "kustomize"))
                }
                _ => {}
            }
        }
    }

    fn plugins(&mut self, mentions: &Mentions, written: &Written) {
        let lookups: Vec<_> = mentions.lookups.iter().filter_map(|(name, _)| name.clone()).collect();
        let kinds = [
            (PluginKind::Filter, "filter", &mentions.filters),
            (PluginKind::Test, "test", &mentions.tests),
            (PluginKind::Lookup, "lookup", &lookups),
        ];
        for (kind, noun, names) in kinds.into_iter().filter(|(.., names)| !names.is_empty()) {
            let (known, ours) = (self.loader.engine.names(kind), Registry::reference(kind));
            let spellings = || ours.iter().flat_map(|entry| entry.aliases.iter().copied().chain([entry.name]));
            let is_ours = |name: &str| spellings().any(|ours| short_name(ours) == short_name(name));
            for name in names.iter().filter(|name| !(known.contains(name) && is_ours(name))) {
                if let Some(needs) = self.loader.registry.plugins.needs(kind, name) {
                    self.needs_for_plugin(noun, name, needs, &locate(written, name));
                } else {
                    let error = Diagnostic::at(&locate(written, name), format!("there is no {noun} named `{name}`"));
                    self.would_fail("template", error.with_help(did_you_mean(name, &known)));
                }
            }
        }
    }

    /// Only a warning, since an earlier task may write the file.
    fn template_file(&mut self, name: &str, written: &Written, task: &Task) {
        let is_beside = matches!(written, Written::File(file) if file.with_file_name(name).is_file());
        if !is_beside
            && !name.starts_with('/')
            && template::find_file(&task.context.search_path, "templates", name).is_none()
        {
            let missing = Diagnostic::at(&locate(written, name), format!("there is no template `{name}`"));
            self.findings.add(Level::Warning, "template", missing);
        }
    }

    /// A template names the file, so it may be any of the role's.
    fn any_template_file(&mut self, task: &Task) {
        let outer = std::mem::replace(&mut self.is_guess, true);
        let folder = task.context.search_path.first().map(|base| base.join("templates"));
        if let Some(folder) = folder.filter(|folder| self.is_first_visit(&folder.to_string_lossy())) {
            let files = walkdir::WalkDir::new(folder)
                .sort_by_file_name()
                .into_iter()
                .flatten()
                .filter(|entry| entry.file_type().is_file());
            files.for_each(|file| self.template(self.loader.template_file(file.into_path()), task));
        }
        self.is_guess = outer;
    }
}

/// Where `word` stands in a template, else where the template starts.
pub(super) fn locate(written: &Written, word: &str) -> Place {
    let (start, last_line) = written.span();
    start.find(word, last_line).unwrap_or(start)
}
