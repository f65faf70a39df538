//! From a task's `definition`, `src` or `template` to a list of complete objects.

use std::sync::LazyLock;

use super::target::{self, known_text};
use crate::fetch;
use crate::graph::{Footprint, Objects};
use crate::modules::{Args, Call, Failure, Known, Param, Type};
use crate::template::{Cache, FileOptions};
use crate::value::{Map, Text, Value};

pub const PARAMS: &[Param] = &[
    Param::new("resource_definition", Type::Raw, "An object, YAML text of any number of them, or a list of either.")
        .aliases(&["definition", "inline"]),
    Param::new("src", Type::Path, "A file or URL of YAML documents. It is not templated."),
];

const REMEMBERED_BYTES: usize = 512 << 10;

/// The task's objects, each completed from `kind`, `name` and the like. With no definition, there is just one.
pub async fn load(call: &Call<'_>) -> Result<Vec<Value>, Failure> {
    let args = &call.args;
    args.at_most_one_of(&["resource_definition", "src", "template"])?;
    let source = match (args.str("src"), args.get("template")) {
        (Some(src), _) => read_source(call, src).await?.into(),
        (_, Some(templates)) => render(call, templates).await?,
        _ => args.get("resource_definition").filter(|given| given.is_truthy()).cloned().unwrap_or_default(),
    };
    let documents = if source.is_null() { vec![Map::new().into()] } else { documents(&source)? };
    Ok(documents.into_iter().map(|document| complete(document, args)).collect())
}

/// The non-empty objects in `source`, with `List` kinds replaced by their items.
pub fn documents(source: &Value) -> Result<Vec<Value>, Failure> {
    let parts = match source {
        Value::Str(text) => parsed(text)?,
        Value::List(items) | Value::Tuple(items) => {
            return Ok(items.iter().map(documents).collect::<Result<Vec<_>, _>>()?.concat());
        }
        other => vec![other.clone()],
    };
    let parts = parts.iter().flat_map(|part| match part["kind"].as_str().zip(part["items"].as_list()) {
        Some((kind, items)) if kind.ends_with("List") => items.to_vec(),
        _ => vec![part.clone()],
    });
    let checked = parts.filter(Value::is_truthy).map(|part| match part.as_map() {
        Some(_) => Ok(part),
        None => Err(Failure::new(format!(
            "Failed to load resource definition: an object must be a mapping, not a {}",
            part.type_name()
        ))),
    });
    checked.collect()
}

/// A task's text is read for its footprint and again for its objects, and the next run most likely renders the same.
fn parsed(text: &Text) -> Result<Vec<Value>, Failure> {
    static RECENT: LazyLock<Cache<Text, Vec<Value>>> = LazyLock::new(|| Cache::new(REMEMBERED_BYTES));
    if let Some(documents) = RECENT.get(text) {
        return Ok(documents);
    }
    let documents = crate::yaml::parse_all(text)
        .map_err(|error| Failure::new(format!("Failed to load resource definition: {error}")))?;
    let size = documents.iter().map(|document| document.summary().size as usize).sum::<usize>() + text.len();
    if size < REMEMBERED_BYTES {
        RECENT.insert(text.clone(), documents.clone(), size);
    }
    Ok(documents)
}

/// The arguments fill only what the definition lacks.
fn complete(mut definition: Value, args: &Args) -> Value {
    let fill = |part: &mut Value, field: &str, argument: &str| {
        if let Some(value) = args.get(argument).filter(|value| value.is_truthy() && part.get(field).is_none()) {
            part.set(field, value);
        }
    };
    fill(&mut definition, "kind", "kind");
    fill(&mut definition, "apiVersion", "api_version");
    let metadata = definition.map_at("metadata");
    fill(metadata, "namespace", "namespace");
    fill(metadata, "name", "name");
    fill(metadata, "generateName", "generate_name");
    definition
}

async fn read_source(call: &Call<'_>, src: &str) -> Result<String, Failure> {
    let content = if src.starts_with("http://") || src.starts_with("https://") {
        let request = fetch::Request::new(src, &Map::new(), call.scope.work_dir_to_read(), |name| call.env(name));
        async { request?.download().await }.await.map_err(|error| error.to_string())
    } else {
        let settings = call.scope.engine().settings();
        crate::yaml::read_bytes(&call.find_file("files", src)?, settings).map_err(|error| error.message)
    };
    let text = content.and_then(|bytes| String::from_utf8(bytes).map_err(|error| error.to_string()));
    text.map_err(|cause| Failure::new(format!("Failed to load resource definition from {src}: {cause}")))
}

/// The text of each template, which is a path or a mapping of `path` and options.
async fn render(call: &Call<'_>, templates: &Value) -> Result<Value, Failure> {
    let mut texts = Vec::new();
    for template in templates.as_list().map_or_else(|| vec![templates.clone()], |list| list.to_vec()) {
        let name = template.as_str().or(template["path"].as_str());
        let name =
            name.ok_or_else(|| Failure::new("'template' must be a path, a mapping with a 'path', or a list of those"))?;
        let path = call.find_file("templates", name)?;
        let text = |key: &str| template[key].as_str().map(str::to_owned);
        let options = FileOptions {
            variable_start_string: text("variable_start_string"),
            variable_end_string: text("variable_end_string"),
            block_start_string: text("block_start_string"),
            block_end_string: text("block_end_string"),
            newline_sequence: text("newline_sequence"),
            trim_blocks: template["trim_blocks"].to_flag(),
            lstrip_blocks: template["lstrip_blocks"].to_flag(),
            ..FileOptions::default()
        };
        texts.push(call.scope.templating(|engine, host| engine.render_file(&path, &options, host)).await?);
    }
    Ok(texts.into())
}

/// The objects that the task writes, as far as its arguments tell.
pub fn footprint(known: &Known<'_>) -> Footprint {
    let from_files = known.given("src").is_some() || known.given("template").is_some();
    let mut objects = match known.given("resource_definition").filter(|given| given.is_truthy()) {
        _ if from_files => vec![Objects::default()],
        Some(definition) => mentioned(known, definition),
        None => vec![target::named(known)],
    };
    if known.may_be_true("append_hash") {
        objects.iter_mut().for_each(|object| object.name = None);
    }
    let footprint = target::writing(known, objects);
    Footprint { reads_files: footprint.reads_files || from_files, ..footprint }
}

fn mentioned(known: &Known<'_>, source: &Value) -> Vec<Objects> {
    match source {
        Value::List(items) => items.iter().flat_map(|item| mentioned(known, item)).collect(),
        Value::Map(_) if source.get("items").is_none() => vec![identity(known, source)],
        _ => match known.literal(source).map(documents) {
            Some(Ok(documents)) => documents.iter().map(|document| identity(known, document)).collect(),
            _ => vec![Objects::default()],
        },
    }
}

fn identity(known: &Known<'_>, definition: &Value) -> Objects {
    let field = |part: &Value, name: &str| {
        // A key, or the whole part, may be a template that has yet to supply the field.
        let is_open = part.as_map().map_or(!part.is_null(), |map| map.keys().any(|key| known.literal(key).is_none()));
        known_text(known, part.get(name).or_else(|| known.given(name).filter(|_| !is_open)))
    };
    let metadata = &definition["metadata"];
    Objects { kind: field(definition, "kind"), namespace: field(metadata, "namespace"), name: field(metadata, "name") }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each object as `kind/namespace/name`, with `*` for what is not known.
    fn written(args: &str) -> Vec<String> {
        let args = crate::yaml::parse(args).expect("valid YAML");
        let footprint = super::super::k8s::MODULE.footprint_of(args.as_map().expect("a mapping"), false);
        let spell = |Objects { kind, namespace, name }| {
            [kind, namespace, name].map(|part| part.as_deref().unwrap_or("*").to_owned())
        };
        footprint.writes.into_iter().map(|objects| spell(objects).join("/")).collect()
    }

    #[test]
    fn a_footprint_is_as_exact_as_the_arguments_allow() {
        assert_eq!(written("{kind: cm, name: a}"), ["cm/*/a"]);
        assert_eq!(written("{namespace: x, definition: {kind: Pod, metadata: {name: '{{ a }}'}}}"), ["Pod/x/*"]);
        assert_eq!(
            written(r#"{namespace: x, inline: "{kind: A}\n---\n{kind: B, metadata: {namespace: z}}"}"#),
            ["A/x/*", "B/z/*"]
        );
        assert_eq!(written("{append_hash: true, definition: {kind: Secret, metadata: {name: a}}}"), ["Secret/*/*"]);
    }

    #[test]
    fn arguments_say_nothing_of_what_a_template_may_override() {
        assert_eq!(written("{kind: Pod, name: a, definition: '{{ manifest }}'}"), ["*/*/*"]);
        assert_eq!(written("{kind: Pod, name: a, template: pod.j2}"), ["*/*/*"]);
        assert_eq!(written("{name: a, definition: {kind: Pod, metadata: '{{ metadata }}'}}"), ["Pod/*/*"]);
    }
}
