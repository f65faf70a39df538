//! How a module describes itself. Validation, the graph, the reference and the schema all come from this.

use futures::future::BoxFuture;

use super::{Call, Failure, Outcome};
use crate::graph::Footprint;
use crate::qualified::short_name;
use crate::template;
use crate::value::{Map, Value};

pub type Run = for<'a> fn(&'a Call<'a>) -> BoxFuture<'a, Result<Outcome, Failure>>;

pub struct Module {
    /// The qualified name. Its last part is accepted too.
    pub name: &'static str,
    /// Old spellings, short or qualified.
    pub aliases: &'static [&'static str],
    pub summary: &'static str,
    /// In groups, so that modules can share one.
    pub params: &'static [&'static [Param]],
    pub free_form: FreeForm,
    /// If false, the task is skipped in check mode.
    pub supports_check_mode: bool,
    /// Asked at load, and again once the arguments are rendered. It must cover whatever an unknown argument allows.
    pub footprint: fn(&Known<'_>) -> Footprint,
    /// `|call| Box::pin(run(call))`. The future may be dropped at any await.
    pub run: Run,
}

/// What becomes of arguments that are not `key=value` pairs of declared parameters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FreeForm {
    Refused,
    /// A command line: the text, less the `key=value` pairs of other declared parameters, goes to this parameter.
    Into(&'static str),
    /// What is left after all `key=value` pairs goes to this parameter.
    Positional(&'static str),
    /// Any key is an argument, as for `set_fact`.
    AnyKey,
}

/// What an argument is converted to, by Ansible's rules.
#[derive(Clone, Copy)]
pub enum Type {
    Str,
    /// A string with `~` and `$VARIABLES` expanded.
    Path,
    Bool,
    Int,
    Float,
    Dict,
    /// A mapping with declared keys.
    Options(&'static [Param]),
    List(&'static Type),
    /// Passed on as it is.
    Raw,
    /// Passed on unrendered: the module evaluates it.
    Expression,
}

#[derive(Clone, Copy)]
pub struct Param {
    pub name: &'static str,
    pub kind: Type,
    pub doc: &'static str,
    pub aliases: &'static [&'static str],
    pub required: bool,
    /// Converted as a user's text would be.
    pub default: Option<&'static str>,
    pub choices: &'static [&'static str],
    /// Its value is masked in all output.
    pub secret: bool,
}

impl Param {
    pub const fn new(name: &'static str, kind: Type, doc: &'static str) -> Param {
        Param { name, kind, doc, aliases: &[], required: false, default: None, choices: &[], secret: false }
    }

    pub const fn aliases(self, aliases: &'static [&'static str]) -> Param {
        Param { aliases, ..self }
    }

    pub const fn required(self) -> Param {
        Param { required: true, ..self }
    }

    pub const fn default(self, default: &'static str) -> Param {
        Param { default: Some(default), ..self }
    }

    pub const fn choices(self, choices: &'static [&'static str]) -> Param {
        Param { choices, ..self }
    }

    pub const fn secret(self) -> Param {
        Param { secret: true, ..self }
    }

    pub fn is_called(&self, name: &str) -> bool {
        self.name == name || self.aliases.contains(&name)
    }
}

impl Module {
    /// What a call with these arguments touches. Until they are `rendered`, any of them may be a template.
    pub fn footprint_of(&self, args: &Map, rendered: bool) -> Footprint {
        (self.footprint)(&Known { module: self, args, rendered })
    }

    pub fn short_name(&self) -> &'static str {
        short_name(self.name)
    }

    pub fn all_params(&self) -> impl Iterator<Item = &'static Param> + Clone + use<> {
        self.params.iter().copied().flatten()
    }

    pub fn param(&self, name: &str) -> Option<&'static Param> {
        self.all_params().find(|param| param.is_called(name))
    }
}

/// A task's arguments as far as they are known: at load, some are still templates.
pub struct Known<'a> {
    module: &'a Module,
    args: &'a Map,
    rendered: bool,
}

impl Known<'_> {
    /// The argument under its name or an alias, unconverted. Pass its parts through [`Known::literal`].
    pub fn given(&self, name: &str) -> Option<&Value> {
        let aliases = self.module.param(name).map_or(&[][..], |param| param.aliases);
        std::iter::once(&name).chain(aliases).find_map(|name| self.args.get(name)).filter(|value| !value.is_null())
    }

    /// `value`, unless it has yet to be rendered.
    pub fn literal<'v>(&self, value: &'v Value) -> Option<&'v Value> {
        (self.rendered || !template::is_template(value)).then_some(value)
    }

    /// Whether a boolean argument is true, or could turn out so.
    pub fn may_be_true(&self, name: &str) -> bool {
        self.given(name).is_some_and(|value| value.to_flag() != Some(false))
    }
}
