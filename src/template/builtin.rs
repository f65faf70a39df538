//! How a filter, test, lookup or method describes itself. Argument binding and the reference come from this.

/// `F` is the function that does the work.
pub struct Builtin<F> {
    /// The name and parameters, as Python would declare them: `indent(width=4, first=False)`. A filter's or test's
    /// input is left out. The name is qualified unless it is `ansible.builtin`'s; its last part is accepted too.
    pub signature: &'static str,
    pub aliases: &'static [&'static str],
    /// One line for the reference.
    pub summary: &'static str,
    pub run: F,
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
        Builtin { signature, aliases: &[], summary, run }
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
