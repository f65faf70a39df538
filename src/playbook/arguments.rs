//! Which key of a task is its action, and the many ways to write that action's arguments.

use super::context::{Context, Placed};
use super::keywords::{BELOW_PLAY, COMMON, Keywords, is_among};
use super::loader::Loader;
use super::task::{TASK_ONLY, own_action};
use crate::diagnostic::{Diagnostic, did_you_mean};
use crate::key_value;
use crate::modules::{Action, FreeForm, Module, Registry, Type};
use crate::qualified::short_name;
use crate::template::{self, Compiled};
use crate::value::{Map, Value};
use crate::yaml::Node;

/// A module and its arguments.
pub struct ModuleCall {
    pub action: Action,
    /// Each renders to a mapping, and a later one wins: `module_defaults`, `args`, the action's own.
    pub layers: Vec<Placed<Compiled>>,
    /// The arguments that the module evaluates itself.
    pub expressions: Map,
}

impl ModuleCall {
    /// The arguments as written, unless a template hides even their names.
    pub fn written(&self) -> Option<Map> {
        self.layers.iter().try_fold(self.expressions.clone(), |mut all, layer| {
            all.update(layer.value.raw().as_map()?);
            Some(all)
        })
    }
}

/// A task's action before its name is looked up.
pub(super) struct WrittenAction<'a> {
    pub name: String,
    /// Where the name is written.
    pub key: &'a Node,
    /// Where the arguments are written.
    pub node: &'a Node,
    arguments: Value,
    /// The `args` keyword.
    pub extra: Option<&'a Node>,
}

impl<'a> WrittenAction<'a> {
    /// `is_action` helps to tell a misspelt keyword from a second action.
    pub fn find(task: Keywords<'a>, is_action: impl Fn(&str) -> bool) -> Result<WrittenAction<'a>, Diagnostic> {
        let is_keyword = |name: &str| is_among(name, &[COMMON, BELOW_PLAY, TASK_ONLY]) || name.starts_with("with_");
        let mut others: Vec<_> = task.iter().filter(|(name, ..)| !is_keyword(name)).collect();
        others.sort_by_key(|(name, ..)| !(matches!(*name, "action" | "local_action") || is_action(name)));
        match others[..] {
            [] => Err(Diagnostic::at(&task.node.place, "this task names no module")),
            [("action" | "local_action", _, node)] => WrittenAction::spelt_out(node, task),
            [(name, key, node)] => {
                Ok(WrittenAction { name: name.into(), key, node, arguments: node.to_value(), extra: task.get("args") })
            }
            [(first, ..), (second, key, _), ..] if is_action(second) => {
                Err(Diagnostic::at(&key.place, format!("this task has two actions, `{first}` and `{second}`")))
            }
            [(first, ..), (second, key, _), ..] => {
                let help = did_you_mean(second, [COMMON, BELOW_PLAY, TASK_ONLY].concat())
                    .unwrap_or_else(|| format!("if it is an argument of `{first}`, indent it further"));
                Err(Diagnostic::at(&key.place, format!("`{second}` is not a keyword of a task")).with_help(help))
            }
        }
    }

    /// `action: debug msg=hello`, or `action: {module: debug, msg: hello}`.
    fn spelt_out(node: &'a Node, task: Keywords<'a>) -> Result<WrittenAction<'a>, Diagnostic> {
        let (line, mut more) = match node.to_value() {
            Value::Map(mut more) => (more.remove("module").unwrap_or_default(), more),
            line => (line, Map::new()),
        };
        let line = line.as_str().ok_or_else(|| Diagnostic::at(&node.place, "this action names no module"))?.trim();
        let (name, text) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        if let Some(Value::Map(nested)) = more.remove("args") {
            more.update(&nested);
        }
        let arguments = if more.is_empty() {
            text.into()
        } else {
            more.update(&key_value::parse(text).map_err(|cause| Diagnostic::at(&node.place, cause.to_string()))?.pairs);
            more.into()
        };
        Ok(WrittenAction { name: name.into(), key: node, node, arguments, extra: task.get("args") })
    }

    /// The action's own arguments: perhaps a template that gives a mapping, then a mapping.
    pub fn parse(
        &self,
        free_form: FreeForm,
        is_option: impl Fn(&str) -> bool,
    ) -> Result<(Option<Value>, Map), Diagnostic> {
        let text = match &self.arguments {
            Value::Null => return Ok((None, Map::new())),
            Value::Map(arguments) => return Ok((None, arguments.clone())),
            Value::Str(text) => text,
            other => {
                let error =
                    format!("the arguments of `{}` must be a mapping or text, not {}", self.name, other.type_name());
                return Err(Diagnostic::at(&self.node.place, error));
            }
        };
        let parsed = match free_form {
            FreeForm::Into(_) => key_value::parse_keys(text, is_option),
            _ => key_value::parse(text),
        };
        let key_value::Parsed { mut pairs, rest } =
            parsed.map_err(|cause| Diagnostic::at(&self.node.place, cause.to_string()))?;
        let mut rest = Value::from(rest);
        if text.is_unsafe() {
            pairs = pairs.iter().map(|(key, value)| (key, value.clone().into_unsafe())).collect();
            rest = rest.into_unsafe();
        }
        match free_form {
            _ if rest.to_string().trim().is_empty() => Ok((None, pairs)),
            FreeForm::Into(param) | FreeForm::Positional(param) => {
                pairs.insert(param, rest);
                Ok((None, pairs))
            }
            _ if template::is_template(&rest) => Ok((Some(rest), pairs)),
            _ => Err(Diagnostic::at(
                &self.node.place,
                format!("`{}` takes only `key=value` arguments, not `{rest}`", self.name),
            )),
        }
    }
}

impl Loader {
    pub(super) fn is_action(&self, name: &str, context: &Context) -> bool {
        own_action(name).is_some() || self.registry.resolve(name, &context.collections).is_some()
    }

    pub(super) fn module_call(&self, written: &WrittenAction<'_>, context: &Context) -> Result<ModuleCall, Diagnostic> {
        let action =
            self.registry.resolve(&written.name, &context.collections).ok_or_else(|| unknown_module(written))?;
        let is_option = |key: &str| {
            let param = action.native().and_then(|module| module.param(key));
            param.is_some_and(|param| !["cmd", "argv", "expand_argument_vars"].contains(&param.name))
        };
        let (template, own) = written.parse(action.free_form(), is_option)?;
        let defaults = self.defaults_for(&action, &written.name, context).map(|value| (value, written.node));
        let extra = written.extra.map(|node| (node.to_value(), node));
        let own = template.into_iter().chain([own.into()]).map(|value| (value, written.node));
        let mut call = ModuleCall { action: action.clone(), layers: Vec::new(), expressions: Map::new() };
        for (mut layer, node) in defaults.chain(extra).chain(own) {
            if let (Some(module), Some(arguments)) = (action.native(), layer.as_map_mut()) {
                for param in module.all_params().filter(|param| matches!(param.kind, Type::Expression)) {
                    call.expressions
                        .update(&arguments.remove(param.name).map(|value| (param.name, value)).into_iter().collect());
                }
            }
            call.layers.push(self.compile_at(&layer, node));
        }
        Ok(call)
    }

    /// Those of the module's group, then its own.
    fn defaults_for<'a>(
        &'a self,
        action: &'a Action,
        name: &'a str,
        context: &'a Context,
    ) -> impl Iterator<Item = Value> {
        let entries = || context.module_defaults.iter().filter_map(|(key, value)| Some((key.as_str()?, value)));
        let module = action.native();
        let of_group = entries().filter_map(move |(key, value)| {
            let module = module.filter(|module| is_in_group(module, key))?;
            let Some(arguments) = value.as_map() else { return Some(value.clone()) };
            Some(arguments.iter().filter(|(key, _)| module.param(&key.to_string()).is_some()).collect::<Map>().into())
        });
        let names_it = move |key: &str| {
            let named = || self.registry.resolve(key, &context.collections);
            key == name || module.is_some_and(|module| named().is_some_and(|named| named.is(module)))
        };
        of_group.chain(entries().filter(move |(key, _)| names_it(key)).map(|(_, value)| value.clone()))
    }
}

fn is_in_group(module: &Module, key: &str) -> bool {
    let Some(group) = key.strip_prefix("group/").map(short_name) else { return false };
    matches!(group, "k8s" | "helm")
        && module.name.starts_with("kubernetes.core.")
        && module.short_name().starts_with(group)
}

fn unknown_module(written: &WrittenAction<'_>) -> Diagnostic {
    let name = &written.name;
    let known = Registry::native_names().chain(super::task::OWN_ACTIONS.iter().copied());
    let help = did_you_mean(name, known).or_else(|| {
        let (collection, _) = name.rsplit_once('.')?;
        Some(format!("it is not built in, and no installed collection `{collection}` has it"))
    });
    Diagnostic::at(&written.key.place, format!("there is no module called `{name}`")).with_help(help)
}
