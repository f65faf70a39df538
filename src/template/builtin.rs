//! How a filter, test, lookup or method describes itself. Argument binding and the reference come from this.

use std::sync::OnceLock;

use foldhash::HashMap;

use super::call::Signature;
use crate::qualified::{short_name, without_core_prefix};

/// `F` is the function that does the work.
pub struct Builtin<F> {
    /// The name and parameters, as Python would declare them: `indent(width=4, first=False)`. A filter's or test's
    /// input is left out. The name is qualified unless it is `ansible.builtin`'s; its last part is accepted too.
    pub signature: &'static str,
    pub aliases: &'static [&'static str],
    /// One line for the reference.
    pub summary: &'static str,
    pub takes: Takes,
    pub run: F,
}

/// What a built-in can be given without failing.
#[derive(Clone, Copy)]
pub enum Takes {
    /// Nothing undefined, at any depth.
    Data,
    /// A defined input, whose items it only moves about.
    AnyItems,
    Anything,
}

/// One entry of the generated reference.
#[derive(Clone, Copy, Debug)]
pub struct Reference {
    pub name: &'static str,
    pub signature: &'static str,
    pub aliases: &'static [&'static str],
    pub summary: &'static str,
}

impl<F: Copy> Builtin<F> {
    pub const fn new(signature: &'static str, summary: &'static str, run: F) -> Builtin<F> {
        Builtin { signature, aliases: &[], summary, takes: Takes::Data, run }
    }

    /// For what is Python's own, and so not in the reference.
    pub const fn bare(signature: &'static str, run: F) -> Builtin<F> {
        Builtin::new(signature, "", run)
    }

    pub const fn shallow(self) -> Builtin<F> {
        Builtin { takes: Takes::AnyItems, ..self }
    }

    pub const fn lenient(self) -> Builtin<F> {
        Builtin { takes: Takes::Anything, ..self }
    }

    pub const fn aliases(self, aliases: &'static [&'static str]) -> Builtin<F> {
        Builtin { aliases, ..self }
    }

    pub fn name(&self) -> &'static str {
        self.signature.split('(').next().unwrap_or(self.signature)
    }

    pub fn reference(&self) -> Reference {
        Reference { name: self.name(), signature: self.signature, aliases: self.aliases, summary: self.summary }
    }
}

pub struct Entry<F: 'static> {
    pub builtin: &'static Builtin<F>,
    signature: OnceLock<Signature>,
}

impl<F> Entry<F> {
    pub fn signature(&self) -> &Signature {
        self.signature.get_or_init(|| Signature::parse(self.builtin.signature))
    }
}

/// Built-ins of one kind, found by any of their names.
pub struct Catalogue<F: 'static> {
    entries: Vec<Entry<F>>,
    positions: HashMap<&'static str, usize>,
}

impl<F: Copy> Catalogue<F> {
    pub fn new(groups: &[&'static [Builtin<F>]]) -> Catalogue<F> {
        let mut catalogue = Catalogue { entries: Vec::new(), positions: HashMap::default() };
        for (position, builtin) in groups.iter().copied().flatten().enumerate() {
            let names = [builtin.name()].into_iter().chain(builtin.aliases.iter().copied());
            let spellings = names.flat_map(|name| [name, short_name(name)]);
            catalogue.positions.extend(spellings.map(|name| (name, position)));
            catalogue.entries.push(Entry { builtin, signature: OnceLock::new() });
        }
        catalogue
    }

    pub fn find(&self, name: &str) -> Option<&Entry<F>> {
        self.positions.get(without_core_prefix(name)).map(|position| &self.entries[*position])
    }

    pub fn names(&self) -> Vec<&'static str> {
        self.positions.keys().copied().collect()
    }

    pub fn reference(&self) -> Vec<Reference> {
        let mut entries: Vec<_> = self.entries.iter().map(|entry| entry.builtin.reference()).collect();
        entries.sort_by_key(|entry| entry.name);
        entries
    }
}
