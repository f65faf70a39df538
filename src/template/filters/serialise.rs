//! Filters to and from JSON and YAML.

use super::Filter;
use crate::template::Error;
use crate::template::call::{Call, expect};
use crate::template::python::{sequence, text};
use crate::value::{JsonOptions, Text, Value};
use crate::yaml::{self, DumpOptions};

pub const FILTERS: &[Filter] = &[
    Filter::new("to_json(**options)", "As JSON, with the options of Python's `json.dumps`.", |call| {
        json(call, JsonOptions::default()).map(verbatim)
    }),
    Filter::new("to_nice_json(indent=4, sort_keys=True, **options)", "As indented JSON with sorted keys.", |call| {
        json(call, JsonOptions { sort_keys: call.flag("sort_keys"), ..indented(call.arg("indent"))? }).map(verbatim)
    }),
    Filter::new("tojson(indent=None)", "As JSON with sorted keys, safe inside HTML.", |call| {
        let json = call.input.to_json(&JsonOptions { sort_keys: true, ..indented(call.arg("indent"))? })?;
        Ok("<>&'".chars().fold(json, |json, c| json.replace(c, &format!("\\u{:04x}", c as u32))).into())
    }),
    Filter::new("from_json(**ignored)", "The value of JSON text.", |call| {
        Value::from_trusted_json(call.input_str()?).map_err(|cause| Error::failed(format!("invalid JSON: {cause}")))
    }),
    Filter::new("to_yaml(**options)", "As YAML, with the options of PyYAML's `dump`.", |call| {
        dump(call, DumpOptions::default())
    }),
    Filter::new("to_nice_yaml(indent=4, **options)", "As YAML in block style.", |call| {
        dump(
            call,
            DumpOptions {
                indent: small(call.arg("indent"))?,
                default_flow_style: Some(false),
                ..DumpOptions::default()
            },
        )
    }),
    Filter::new("from_yaml()", "The value of YAML text. Anything but text passes through.", |call| match &call.input {
        Value::Str(text) => Ok(yaml::parse(text)?),
        other => Ok(other.clone()),
    })
    .lenient(),
    Filter::new("from_yaml_all()", "The value of each document of YAML text.", |call| match &call.input {
        Value::Str(text) => Ok(yaml::parse_all(text)?.into()),
        other => Ok(other.clone()),
    })
    .lenient(),
];

fn verbatim(text: String) -> Value {
    Text::from(text).into_verbatim().into()
}

fn indented(indent: &Value) -> Result<JsonOptions, Error> {
    let indent = match indent {
        Value::Null => None,
        Value::Str(margin) => Some(margin.to_string()),
        width => Some(text::pad("", sequence::index(width)?.try_into().unwrap_or(0), ' ', |_| 0)?),
    };
    Ok(JsonOptions { indent, ..JsonOptions::default() })
}

fn json(call: &Call<'_>, mut options: JsonOptions) -> Result<String, Error> {
    for (name, value) in &call.options {
        match name.as_str() {
            "indent" => options.indent = indented(value)?.indent,
            "sort_keys" => options.sort_keys = value.is_truthy(),
            "ensure_ascii" => options.ensure_ascii = value.is_truthy(),
            "separators" if value.is_null() => {}
            "separators" => match &sequence::iterate(value)?.to_vec()[..] {
                [comma, colon] => options.separators = Some((comma.to_string(), colon.to_string())),
                _ => return Err(call.refusal("needs two `separators`")),
            },
            "vault_to_text" | "preprocess_unsafe" | "allow_nan" | "check_circular" | "skipkeys" => {}
            other => return Err(call.refusal(format_args!("has no argument `{other}`"))),
        }
    }
    Ok(call.input.to_json(&options)?)
}

fn small(number: &Value) -> Result<Option<i32>, Error> {
    let read = || expect(number, "an indent or width", "a number", Value::as_number).map(|number| number as i32);
    (!number.is_null()).then(read).transpose()
}

fn dump(call: &Call<'_>, mut options: DumpOptions) -> Result<Value, Error> {
    for (name, value) in &call.options {
        match name.as_str() {
            "indent" => options.indent = small(value)?,
            "width" => options.width = small(value)?,
            "default_flow_style" => options.default_flow_style = (!value.is_null()).then(|| value.is_truthy()),
            "default_style" => options.default_style = value.as_str().and_then(|style| style.parse().ok()),
            "sort_keys" => options.sort_keys = value.is_truthy(),
            "allow_unicode" => options.allow_unicode = value.is_truthy(),
            "explicit_start" => options.explicit_start = value.is_truthy(),
            "explicit_end" => options.explicit_end = value.is_truthy(),
            "canonical" => options.canonical = value.is_truthy(),
            other => return Err(call.refusal(format_args!("has no argument `{other}`"))),
        }
    }
    Ok(verbatim(yaml::dump(&call.input, &options)?))
}
