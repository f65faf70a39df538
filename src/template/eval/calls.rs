//! Calling filters, tests, functions and macros.

use std::sync::atomic::Ordering;

use super::objects::{Joiner, Loop, Macro, Native, Super};
use super::output::Output;
use super::scope::Scope;
use super::{Render, Undefined, View, require};
use crate::template::builtin::{Entry, Takes};
use crate::template::call::{Arguments, Call, Function};
use crate::template::{Error, Found, Plugin, PluginKind, filters, tests};
use crate::value::{List, Map, Text, Value};

impl Render<'_> {
    pub fn filter(&self, name: &Text, input: Value, arguments: Arguments) -> Result<Value, Error> {
        let before = input.address().map(|_| input.summary());
        let result = match self.context.engine.find(PluginKind::Filter, &filters::FILTERS, name)? {
            Found::Plugin(plugin) => self.run_plugin(&plugin, input, arguments),
            Found::Builtin(entry) => self.run_function(entry, input, arguments),
        };
        let result = View::unrolled(result.map_err(|error| error.blame(name))?);
        // A variable may be past the limits already, and can still be taken apart.
        let after = before.map(|before| (before, result.summary()));
        if after.is_some_and(|(before, after)| after.size <= before.size && after.depth <= before.depth) {
            return self.spend_on(&result).map(|()| result);
        }
        self.built(result)
    }

    pub fn test(&self, name: &Text, input: Value, arguments: Arguments) -> Result<bool, Error> {
        let result = match self.context.engine.find(PluginKind::Test, &tests::TESTS, name)? {
            Found::Plugin(plugin) => self.run_plugin(&plugin, input, arguments).map(|verdict| verdict.is_truthy()),
            Found::Builtin(entry) => self.run_builtin(entry, input, arguments),
        };
        result.map_err(|error| error.blame(name))
    }

    fn run_plugin(&self, plugin: &Plugin, input: Value, mut arguments: Arguments) -> Result<Value, Error> {
        arguments.positional.insert(0, input);
        let arguments = arguments.try_map(|value| self.data(value).map(|value| self.outgoing(value)))?;
        self.context.budget.note_impurity();
        let result = plugin(self.context.host, &arguments.positional, &arguments.named.into_iter().collect())?;
        if let input @ Value::Str(_) = &arguments.positional[0] {
            // A plugin may have effects, so it is not tried a second time.
            self.context.host.secrets().add_derived(&[input], &result, |_| None);
        }
        Ok(self.admit(result))
    }

    /// `value` as it is printed, or handed to code outside the engine.
    pub fn data(&self, value: Value) -> Result<Value, Error> {
        self.plain(View::unrolled(value))
    }

    /// Runs a filter, function or method. What it makes of a secret is a secret too.
    fn run_function(
        &self,
        entry: &'static Entry<Function>,
        input: Value,
        arguments: Arguments,
    ) -> Result<Value, Error> {
        let secrets = self.context.host.secrets();
        // The methods of lists and mappings only move their items about, and may edit them.
        let is_container_method = entry.builtin.summary.is_empty() && input.address().is_some();
        let looks_inside = matches!(entry.builtin.takes, Takes::Data) || matches!(input, Value::Str(_));
        if !looks_inside || is_container_method || secrets.is_empty() {
            return self.run_builtin(entry, input, arguments);
        }
        let result = self.run_builtin(entry, input.clone(), arguments.clone())?;
        if entry.builtin.name() != "password_hash" {
            let named = arguments.named.iter().map(|(_, value)| value);
            let operands: Vec<&Value> = [&input].into_iter().chain(&arguments.positional).chain(named).collect();
            secrets.add_derived(&operands, &result, |redact| {
                let arguments = arguments.clone().try_map(|value| Ok(redact(&value))).ok()?;
                self.run_builtin(entry, redact(&input), arguments).ok()
            });
        }
        Ok(result)
    }

    fn run_builtin<T>(
        &self,
        entry: &'static Entry<Function<T>>,
        input: Value,
        arguments: Arguments,
    ) -> Result<T, Error> {
        let (input, arguments) = match entry.builtin.takes {
            Takes::Data => {
                self.spend_on(&input)?;
                (self.plain(input)?, arguments.try_map(|value| self.plain(value))?)
            }
            Takes::AnyItems => (self.opened(input)?, arguments),
            Takes::Anything => (input, arguments),
        };
        (entry.builtin.run)(&Call::bind(self, entry.signature(), input, arguments)?)
    }

    pub(super) fn call(&self, callee: &Value, arguments: Arguments) -> Result<Value, Error> {
        let result = if let Some(native) = require(callee)?.as_object::<Native>() {
            let receiver = native.receiver.get(0).map(|receiver| self.latest(receiver.clone()));
            self.run_function(native.entry, receiver.unwrap_or_default(), arguments)?
        } else if let Some(definition) = callee.as_object::<Macro>() {
            Scope::of(self, definition)?.nested(|scope| call_macro(scope, definition, arguments))?
        } else if let Some(joiner) = callee.as_object::<Joiner>() {
            if joiner.calls.fetch_add(1, Ordering::Relaxed) == 0 { "".into() } else { joiner.separator.as_str().into() }
        } else {
            self.call_body(callee, &arguments)?
        };
        self.built(result)
    }

    /// `super()`, or `loop(items)` in a recursive loop.
    fn call_body(&self, callee: &Value, arguments: &Arguments) -> Result<Value, Error> {
        let mut output = Output::default();
        match (callee.as_object::<Super>(), callee.as_object::<Loop>(), &arguments.positional[..]) {
            (Some(parents), _, []) => Scope::of(self, parents)?.run_block(&parents.code, &mut output)?,
            (_, Some(Loop { recursion: Some(each), depth, .. }), [items]) => {
                Scope::of(self, each)?.for_loop(&each.code, items.clone(), depth + 1, &mut output)?;
            }
            (_, Some(_), _) => return Err(Error::failed("`loop(items)` needs a loop that is marked `recursive`")),
            _ => return Err(Error::failed(format!("'{}' object is not callable", callee.type_name()))),
        }
        Ok(output.finish(self.conversion))
    }
}

fn call_macro(scope: Scope<'_>, definition: &Macro, arguments: Arguments) -> Result<Value, Error> {
    let definition = &definition.code;
    let mut positional = arguments.positional.into_iter();
    let mut named: Map = arguments.named.into_iter().collect();
    scope.set(&"caller".into(), named.remove("caller").unwrap_or_else(|| Undefined::because("no caller is defined")));
    for (name, default) in &definition.parameters {
        let value = match (positional.next().or_else(|| named.remove(name)), default) {
            (Some(given), _) => given,
            (None, Some(default)) => scope.eval(default)?,
            (None, None) => Undefined::because(format!("parameter '{name}' was not provided")),
        };
        scope.set(name, value);
    }
    let refuse = |what: String| Err(Error::failed(format!("macro `{}` takes {what}", definition.name)));
    let extra: List = positional.collect();
    match (definition.takes_varargs, extra.is_empty()) {
        (true, _) => scope.set(&"varargs".into(), Value::Tuple(extra)),
        (false, false) => return refuse(format!("no more than {} arguments", definition.parameters.len())),
        (false, true) => {}
    }
    match (definition.takes_kwargs, named.keys().next()) {
        (true, _) => scope.set(&"kwargs".into(), named.clone().into()),
        (false, Some(name)) => return refuse(format!("no argument `{name}`")),
        (false, None) => {}
    }
    scope.capture(&definition.body)
}
