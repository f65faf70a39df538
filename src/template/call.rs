//! What a built-in filter, test, function or method is given: its input, and its arguments bound by name.

use smallvec::SmallVec;

use super::Error;
use super::eval::{Render, require};
use super::python::{literal, sequence};
use crate::diagnostic::did_you_mean;
use crate::value::{List, Map, Text, Value};

pub type Function<T = Value> = fn(&Call<'_>) -> Result<T, Error>;

/// The arguments as the template wrote them.
#[derive(Clone, Default)]
pub struct Arguments {
    pub positional: Vec<Value>,
    pub named: Vec<(Text, Value)>,
}

impl Arguments {
    pub fn try_map(mut self, change: impl Fn(Value) -> Result<Value, Error>) -> Result<Arguments, Error> {
        for value in self.positional.iter_mut().chain(self.named.iter_mut().map(|(_, value)| value)) {
            *value = change(std::mem::take(value))?;
        }
        Ok(self)
    }

    /// Adds the entries of a `**mapping`.
    pub fn spread_named(&mut self, mapping: &Value) -> Result<(), Error> {
        for (name, value) in expect(mapping, "what follows `**`", "a mapping", Value::as_map)?.iter() {
            self.named.push((expect(name, "a name after `**`", "text", Value::as_str)?.into(), value.clone()));
        }
        Ok(())
    }
}

/// A declared signature, parsed.
#[derive(Default)]
pub struct Signature {
    name: &'static str,
    /// Each name, with its default unless it is required.
    parameters: Vec<(&'static str, Option<Value>)>,
    /// How many parameters cannot be given by name.
    unnamed: usize,
    /// How many parameters can be given by position, if not all.
    by_position: Option<usize>,
    takes_rest: bool,
    takes_options: bool,
}

impl Signature {
    pub fn parse(declared: &'static str) -> Signature {
        let (name, list) = declared.split_once('(').unwrap_or((declared, ")"));
        let mut signature = Signature { name, ..Signature::default() };
        let mut quoted = false;
        let separates = |c| {
            quoted ^= c == '\'';
            c == ',' && !quoted
        };
        for parameter in list[..list.len() - 1].split(separates).map(str::trim).filter(|text| !text.is_empty()) {
            let count = signature.parameters.len();
            match parameter.split_once('=') {
                _ if parameter == "/" => signature.unnamed = count,
                _ if parameter.starts_with("**") => signature.takes_options = true,
                _ if parameter.starts_with('*') => {
                    (signature.by_position, signature.takes_rest) = (Some(count), parameter != "*")
                }
                Some((name, default)) => {
                    signature.parameters.push((name, Some(literal::parse(default).expect("a default is a literal"))));
                }
                None => signature.parameters.push((parameter, None)),
            }
        }
        signature
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.parameters.iter().position(|(known, _)| *known == name)
    }

    fn refusal(&self, what: impl std::fmt::Display) -> Error {
        Error::failed(format!("`{}` {what}", self.name))
    }
}

pub struct Call<'a> {
    pub render: &'a Render<'a>,
    /// What is filtered or tested, or the owner of a method.
    pub input: Value,
    /// What `*name` in the signature took.
    pub rest: Vec<Value>,
    /// What `**name` in the signature took.
    pub options: Vec<(Text, Value)>,
    signature: &'a Signature,
    given: SmallVec<[Option<Value>; 4]>,
}

impl<'a> Call<'a> {
    pub fn bind(
        render: &'a Render<'a>,
        signature: &'a Signature,
        input: Value,
        arguments: Arguments,
    ) -> Result<Call<'a>, Error> {
        let by_position = signature.by_position.unwrap_or(signature.parameters.len());
        let mut positional = arguments.positional.into_iter();
        let mut given: SmallVec<_> = positional.by_ref().take(by_position).map(Some).collect();
        given.resize(signature.parameters.len(), None);
        let mut call = Call { render, input, rest: positional.collect(), options: Vec::new(), signature, given };
        if !call.rest.is_empty() && !signature.takes_rest {
            return Err(signature.refusal(format_args!("takes at most {by_position} arguments")));
        }
        for (name, value) in arguments.named {
            match signature.position(&name).filter(|index| *index >= signature.unnamed) {
                Some(index) if call.given[index].is_some() => {
                    return Err(signature.refusal(format_args!("got `{name}` twice")));
                }
                Some(index) => call.given[index] = Some(value),
                None if signature.takes_options => call.options.push((name, value)),
                None => {
                    let mut error = signature.refusal(format_args!("has no argument `{name}`"));
                    error.diagnostic.help = did_you_mean(&name, signature.parameters.iter().map(|(name, _)| name));
                    return Err(error);
                }
            }
        }
        match signature
            .parameters
            .iter()
            .zip(&call.given)
            .find(|((_, default), given)| default.is_none() && given.is_none())
        {
            Some(((name, _), _)) => Err(signature.refusal(format_args!("needs the argument `{name}`"))),
            None => Ok(call),
        }
    }

    /// The argument, unless it was left to its default.
    pub fn given(&self, name: &str) -> Option<&Value> {
        self.given[self.signature.position(name)?].as_ref()
    }

    pub fn arg(&self, name: &str) -> &Value {
        let index = self.signature.position(name).expect("a built-in asks only for what it declares");
        self.given[index].as_ref().or(self.signature.parameters[index].1.as_ref()).expect("it was bound")
    }

    /// One of the arguments that `**name` took.
    pub fn option(&self, name: &str) -> Option<&Value> {
        self.options.iter().find(|(known, _)| known.as_str() == name).map(|(_, value)| value)
    }

    /// The argument, unless it is null.
    pub fn optional(&self, name: &str) -> Option<&Value> {
        Some(self.arg(name)).filter(|value| !value.is_null())
    }

    pub fn flag(&self, name: &str) -> bool {
        self.arg(name).is_truthy()
    }

    pub fn int(&self, name: &str) -> Result<i64, Error> {
        self.typed(name, "an integer", |value| sequence::index(value).ok())
    }

    /// An integer argument, with zero for anything less.
    pub fn count(&self, name: &str) -> Result<usize, Error> {
        self.int(name).map(|count| count.try_into().unwrap_or(0))
    }

    pub fn number(&self, name: &str) -> Result<f64, Error> {
        self.typed(name, "a number", Value::as_number)
    }

    pub fn str(&self, name: &str) -> Result<&str, Error> {
        self.typed(name, "text", Value::as_str)
    }

    pub fn optional_str(&self, name: &str) -> Result<Option<&str>, Error> {
        self.optional(name).map(|_| self.str(name)).transpose()
    }

    fn typed<'v, T>(&'v self, name: &str, wanted: &str, read: impl Fn(&'v Value) -> Option<T>) -> Result<T, Error> {
        expect(self.arg(name), format_args!("`{name}` of `{}`", self.signature.name), wanted, read)
    }

    fn typed_input<'v, T>(&'v self, wanted: &str, read: impl Fn(&'v Value) -> Option<T>) -> Result<T, Error> {
        expect(&self.input, format_args!("the input of `{}`", self.signature.name), wanted, read)
    }

    /// The input, which must be text.
    pub fn input_str(&self) -> Result<&str, Error> {
        self.typed_input("text", Value::as_str)
    }

    pub fn input_number(&self) -> Result<f64, Error> {
        self.typed_input("a number", Value::as_number)
    }

    pub fn input_map(&self) -> Result<&Map, Error> {
        self.typed_input("a mapping", Value::as_map)
    }

    pub fn input_list(&self) -> Result<&List, Error> {
        self.typed_input("a list", Value::as_list)
    }

    /// The input as text, whatever it is.
    pub fn text(&self) -> Text {
        if let Value::Str(text) = &self.input { text.clone() } else { self.input.to_string().into() }
    }

    /// What a loop over the input would visit.
    pub fn items(&self) -> Result<List, Error> {
        sequence::iterate(&self.input)
    }

    /// An error that names the built-in: `call.refusal("needs a list")`.
    pub fn refusal(&self, what: impl std::fmt::Display) -> Error {
        self.signature.refusal(what)
    }
}

/// What `read` finds in `value`, or an error saying that `subject` must be `wanted`.
pub fn expect<'v, T>(
    value: &'v Value,
    subject: impl std::fmt::Display,
    wanted: &str,
    read: impl Fn(&'v Value) -> Option<T>,
) -> Result<T, Error> {
    read(require(value)?)
        .ok_or_else(|| Error::failed(format!("{subject} must be {wanted}, not '{}'", value.type_name())))
}
