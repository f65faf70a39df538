//! The secret values that a run has seen, so that whatever it prints can be masked.
//!
//! Remembering a value is cheap: its `spellings` go into the `finder` only when there is text to search. `derived`
//! follows values through templates, and `resource` finds those that a resource itself holds.

mod derived;
mod finder;
mod resource;
mod spellings;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

pub use derived::Redact;
use finder::Finder;
use parking_lot::Mutex;

use crate::value::Text;

pub const MASK: &str = "********";
/// Hiding every `1` or `app` would make messages unreadable, and their positions would give the value away.
const SHORTEST: usize = 4;
/// A shorter value is hidden only where it stands as a word of its own.
const SHORTEST_INSIDE_A_WORD: usize = 8;
/// The longest value that is kept between runs. No status message quotes a longer one whole.
const MAX_RETAINED_BYTES: usize = 1024;

#[derive(Default)]
pub struct Secrets {
    state: Mutex<State>,
}

/// How sure we are that a value matters. Later is surer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    /// A spec key such as `tlsSecret`, which holds a secret or else a Secret's name.
    Guessed,
    /// A list of Secrets, most of which the role may never look at.
    Listed,
    Used,
}

#[derive(Default)]
struct State {
    values: HashMap<Arc<[u8]>, Source>,
    /// The values that `finder` lacks.
    pending: Vec<Arc<[u8]>>,
    finder: Finder,
    /// Guessed values that proved to be names.
    secret_names: HashSet<Box<[u8]>>,
    /// The resource's namespace and name, which stand in every record anyway.
    own_names: Vec<Text>,
}

impl Secrets {
    /// Remembers a plain (not base64-encoded) value.
    pub fn add(&self, value: &[u8]) {
        self.state.lock().add(value, Source::Used);
    }

    /// As [`Secrets::add`], for a value that [`Secrets::retained`] need not keep unless a template uses it.
    pub fn add_listed(&self, value: &[u8]) {
        self.state.lock().add(value, Source::Listed);
    }

    /// The run has named a Secret `name`. A spec key that was taken for a secret with that value is not one.
    pub fn note_secret_name(&self, name: &str) {
        let mut state = self.state.lock();
        if state.values.get(name.as_bytes()) == Some(&Source::Guessed) {
            state.secret_names.insert(name.as_bytes().into());
        }
    }

    pub fn is_empty(&self) -> bool {
        self.state.lock().values.is_empty()
    }

    /// `text` with every remembered value hidden.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.replace(text, MASK)
    }

    fn replace<'a>(&self, text: &'a str, replacement: &str) -> Cow<'a, str> {
        let mut found = self.state.lock().find(text);
        if found.is_empty() {
            return text.into();
        }
        found.sort_by_key(|range| range.start);
        let (mut masked, mut copied) = (String::new(), 0);
        for range in found {
            if range.start > copied || masked.is_empty() {
                masked.extend([&text[copied..range.start], replacement]);
            }
            copied = copied.max(range.end);
        }
        (masked + &text[copied..]).into()
    }

    /// What is worth keeping for the status messages that come between runs.
    pub fn retained(&self) -> Secrets {
        let state = self.state.lock();
        let mut kept = State { own_names: state.own_names.clone(), ..State::default() };
        for (value, source) in &state.values {
            if *source != Source::Listed && value.len() <= MAX_RETAINED_BYTES && !state.secret_names.contains(&**value)
            {
                kept.add(value, *source);
            }
        }
        Secrets { state: Mutex::new(kept) }
    }

    /// Frees all but the values, for a long wait.
    pub fn shrink(&self) {
        let state = &mut *self.state.lock();
        (state.finder, state.pending) = (Finder::default(), state.values.keys().cloned().collect());
    }
}

impl State {
    fn add(&mut self, value: &[u8], source: Source) {
        if let Some(known) = self.values.get_mut(value) {
            *known = source.max(*known);
        } else if !value.is_empty() {
            self.pending.push(value.into());
            self.values.extend(self.pending.last().map(|value| (value.clone(), source)));
        }
        if source != Source::Guessed {
            self.secret_names.remove(value);
        }
    }

    fn find(&mut self, text: &str) -> Vec<Range<usize>> {
        if self.values.is_empty() || text.len() < SHORTEST {
            return Vec::new();
        }
        if !self.pending.is_empty() {
            self.finder.extend(std::mem::take(&mut self.pending).iter().map(|value| &**value));
        }
        let mut found = self.finder.find(text);
        found.retain(|range| !self.is_public(text, range));
        found
    }

    /// Whether a match is really one of our own names: a user called `shop` must not blank `roles/shop/tasks`.
    fn is_public(&self, text: &str, range: &Range<usize>) -> bool {
        let found = &text[range.clone()];
        let is_in_name = |c: char| c.is_alphanumeric() || matches!(c, '_' | '.' | '-');
        let start = text[..range.start].trim_end_matches(|c| is_in_name(c) || c == '/').len();
        let end = text.len() - text[range.end..].trim_start_matches(is_in_name).len();
        let (path, is_folder) = (&text[start..end], text[end..].starts_with('/'));
        let is_own_name = || self.own_names.iter().any(|name| name.as_str() == found) && !path.starts_with('/');
        self.secret_names.contains(found.as_bytes())
            || (is_folder || path.contains('/'))
                && (is_own_name() || is_in_project(Path::new(path.trim_end_matches('.'))))
    }
}

/// Whether `path` is a file or folder of the project, or a folder above it.
fn is_in_project(path: &Path) -> bool {
    let is_near = |project: std::path::PathBuf| path.starts_with(&project) || project.starts_with(path);
    (path.is_relative() || std::env::current_dir().is_ok_and(is_near)) && path.exists()
}
