//! What a template reads, for ordering tasks and for checking a project.

use crate::value::Text;

/// What a template mentions, as far as its text tells.
#[derive(Clone, Debug, Default)]
pub struct Mentions {
    pub variables: Vec<Text>,
    /// Through `vars`, `hostvars`, a computed `lookup('vars', ...)` or a computed file name.
    pub any_variable: bool,
    pub filters: Vec<Text>,
    pub tests: Vec<Text>,
    /// Each lookup's name and first term, where they are literals.
    pub lookups: Vec<(Option<Text>, Option<Text>)>,
    /// The literal names of `{% include %}`, `{% import %}` and `{% extends %}`.
    pub includes: Vec<Text>,
}

impl Mentions {
    pub(super) fn merged(mut self, other: &Mentions) -> Mentions {
        self.variables.extend_from_slice(&other.variables);
        self.any_variable |= other.any_variable;
        self.filters.extend_from_slice(&other.filters);
        self.tests.extend_from_slice(&other.tests);
        self.lookups.extend_from_slice(&other.lookups);
        self.includes.extend_from_slice(&other.includes);
        self
    }

    pub(super) fn without_repeats(mut self) -> Mentions {
        for names in [&mut self.variables, &mut self.filters, &mut self.tests, &mut self.includes] {
            names.sort();
            names.dedup();
        }
        self.lookups.sort();
        self.lookups.dedup();
        self
    }
}
