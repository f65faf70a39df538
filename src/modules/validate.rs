//! Checks rendered arguments against a module's declaration.

use super::{Args, Failure, FreeForm, Module, Param, Type};
use crate::diagnostic::did_you_mean;
use crate::secrets::Secrets;
use crate::value::{Map, Value};

impl Module {
    pub fn validate(&self, given: &Map, secrets: &Secrets) -> Result<Args, Failure> {
        Validator { module: self, secrets, is_rendered: true }.all(given).map(Args::new)
    }

    /// As [`Module::validate`], for arguments not yet rendered: a template passes for anything.
    pub fn validate_written(&self, written: &Map) -> Result<(), Failure> {
        Validator { module: self, secrets: &Secrets::default(), is_rendered: false }.all(written).map(drop)
    }

    /// The error for an argument that is none of `params`.
    fn unsupported<'a>(&self, name: &str, params: impl Iterator<Item = &'a Param>) -> Failure {
        let mut names: Vec<_> = params.flat_map(|param| param.aliases.iter().copied().chain([param.name])).collect();
        names.sort_unstable();
        let help = did_you_mean(name, &names).unwrap_or_else(|| format!("it takes {}", names.join(", ")));
        Failure::new(format!("Unsupported parameters for ({}) module: {name}", self.short_name()))
            .in_argument(name, Some(help))
    }
}

struct Validator<'a> {
    module: &'a Module,
    secrets: &'a Secrets,
    is_rendered: bool,
}

impl Validator<'_> {
    fn all(&self, given: &Map) -> Result<Map, Failure> {
        match self.module.free_form {
            FreeForm::AnyKey => Ok(given.clone()),
            _ => self.options(self.module.all_params(), given),
        }
    }

    fn options<'p>(&self, params: impl Iterator<Item = &'p Param> + Clone, given: &Map) -> Result<Map, Failure> {
        let mut checked = Map::new();
        for (key, value) in given.iter() {
            let name = key.as_str().unwrap_or_default();
            let Some(param) = params.clone().find(|param| param.is_called(name)) else {
                return Err(self.module.unsupported(&key.to_string(), params));
            };
            if value.is_null() && matches!(param.kind, Type::Raw) && !param.required && param.default.is_none() {
                checked.insert(param.name, Value::Null);
            } else if !value.is_null() {
                checked.insert(param.name, self.argument(param, value).map_err(|failure| blame(failure, name))?);
            }
        }
        let mut missing = Vec::new();
        for param in params.filter(|param| param.required || param.default.is_some()) {
            match param.default {
                _ if checked.contains_key(param.name) => {}
                Some(default) => drop(checked.insert(param.name, self.argument(param, &default.into())?)),
                None => missing.push(param.name),
            }
        }
        if !missing.is_empty() {
            missing.sort_unstable();
            return Err(Failure::new(format!("missing required arguments: {}", missing.join(", "))));
        }
        Ok(checked)
    }

    fn argument(&self, param: &Param, value: &Value) -> Result<Value, Failure> {
        if param.secret {
            self.secrets.add(value.to_string().as_bytes());
        }
        self.typed(param, &param.kind, value)
    }

    fn choices(&self, param: &Param, list: Value) -> Result<Value, Failure> {
        let is_known = |item: &&Value| self.is_rendered || !crate::template::is_template(item);
        let items = list.items().filter(is_known).map(Value::to_string);
        let strays: Vec<String> = items.filter(|item| !param.choices.contains(&item.as_str())).collect();
        if strays.is_empty() {
            return Ok(list);
        }
        let (name, choices, strays) = (param.name, param.choices.join(", "), strays.join(", "));
        Err(Failure::new(format!("value of {name} must be one or more of: {choices}. Got no match for: {strays}")))
    }

    fn typed(&self, param: &Param, kind: &Type, value: &Value) -> Result<Value, Failure> {
        if !self.is_rendered && value.as_str().is_some() && crate::template::is_template(value) {
            return Ok(value.clone());
        }
        let converted = kind.convert(value).ok_or_else(|| {
            let (name, from, to) = (param.name, value.type_name(), kind.name());
            Failure::new(format!("argument '{name}' is of type {from} and we were unable to convert to {to}"))
        })?;
        match (kind, converted) {
            (Type::List(_), list) if !param.choices.is_empty() => self.choices(param, list),
            (Type::List(item), list) => list.items().map(|value| self.typed(param, item, value)).collect(),
            (Type::Options(params), Value::Map(given)) => self.options(params.iter(), &given).map(Value::Map),
            (_, converted) if param.choices.is_empty() => Ok(converted),
            (_, converted) => choice(param, value, converted),
        }
    }
}

fn choice(param: &Param, given: &Value, converted: Value) -> Result<Value, Failure> {
    let text = converted.to_string();
    if param.choices.contains(&text.as_str()) {
        return Ok(converted);
    }
    // YAML reads the choices `yes` and `no` as booleans.
    let spelling = param
        .choices
        .iter()
        .find(|choice| given.as_bool().is_some_and(|flag| Value::from(**choice).to_flag() == Some(flag)));
    spelling.map(|choice| (*choice).into()).ok_or_else(|| {
        Failure::new(format!("value of {} must be one of: {}, got: {text}", param.name, param.choices.join(", ")))
            .in_argument(param.name, did_you_mean(&text, param.choices))
    })
}

fn blame(failure: Failure, name: &str) -> Failure {
    if failure.argument.is_some() { failure } else { failure.in_argument(name, None) }
}
