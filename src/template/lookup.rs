//! Running a lookup: what it is given, and what becomes of its result.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::builtin::Catalogue;
use super::call::Call;
use super::eval::{Context, Conversion};
use super::{Builtin, Engine, Error, ErrorKind, FileOptions, Found, Host, PluginKind, files, lookups, unsealed};
use crate::qualified::without_core_prefix;
use crate::settings::Settings;
use crate::value::{List, Map, Text, Value};

type Run = fn(&LookupCall<'_>) -> Result<Vec<Value>, Error>;

/// A lookup returns its items. The engine joins them, marks them unsafe, and handles `wantlist` and `errors`.
pub type Lookup = Builtin<Run>;

pub(super) static LOOKUPS: LazyLock<Catalogue<Run>> = LazyLock::new(|| Catalogue::new(&[lookups::LOOKUPS]));

pub struct LookupCall<'a> {
    /// The positional arguments, rendered. For `with_NAME`, the items of its list.
    pub terms: &'a [Value],
    /// The keyword arguments, unchecked. One may be undefined: see [`LookupCall::defined`].
    pub options: &'a Map,
    pub host: &'a dyn Host,
    context: &'a Context<'a>,
}

impl LookupCall<'_> {
    pub fn settings(&self) -> &Settings {
        self.context.engine.settings()
    }

    /// The variable, rendered, or `None` if there is none of that name.
    pub fn variable(&self, name: &str) -> Result<Option<Value>, Error> {
        self.context.variable(&name.into())
    }

    /// Renders the templates in `value`.
    pub fn render(&self, value: &Value) -> Result<Value, Error> {
        self.context.expand(value)
    }

    /// Renders a template file. With `convert_data`, text that looks like a list or mapping becomes one.
    pub fn render_file(&self, path: &Path, options: &FileOptions, convert_data: bool) -> Result<Value, Error> {
        let mut folders = Vec::from_iter(path.parent().map(Path::to_owned));
        folders.extend(files::include_folders(self.host.search_path().iter().map(PathBuf::as_path)));
        let native = self.context.engine.settings().jinja2_native;
        let wants_native = native && self.options["jinja2_native"].to_flag() == Some(true);
        let conversion = match (wants_native, convert_data) {
            (true, _) => Conversion::Native,
            (false, true) => Conversion::Collections,
            (false, false) => Conversion::Never,
        };
        let rendered = files::render(self.context, path, options, &folders, conversion)?;
        let stays_text = native != wants_native || !convert_data;
        Ok(if stays_text { Text::from(rendered.to_string()).into_verbatim().into() } else { rendered })
    }

    /// `value`, or an `Undefined` error if it is undefined or holds something that is.
    pub fn defined<'v>(&self, value: &'v Value) -> Result<&'v Value, Error> {
        unsealed(value.clone()).map(|_| value)
    }
}

impl Engine {
    /// Runs a lookup on rendered terms, as `with_NAME` does.
    pub fn lookup(&self, name: &str, terms: &Value, host: &dyn Host) -> Result<Vec<Value>, Error> {
        let terms = match terms {
            Value::Map(map) if !matches!(without_core_prefix(name), "dict" | "first_found" | "subelements") => {
                map.keys().cloned().collect()
            }
            other => as_items(other.clone()),
        };
        let items = self.request(host, |context| run(context, &name.into(), &terms, &Map::new())?)?;
        Ok(items.into_iter().map(Value::into_unsafe).collect())
    }
}

fn as_items(value: Value) -> Vec<Value> {
    value.as_list().map(List::to_vec).unwrap_or_else(|| vec![value])
}

/// The outer error is for a name that is not a lookup's, which `errors='ignore'` does not excuse.
fn run(context: &Context<'_>, name: &Text, terms: &[Value], options: &Map) -> Result<Result<Vec<Value>, Error>, Error> {
    context.budget.note_impurity();
    let items = match context.engine.find(PluginKind::Lookup, &LOOKUPS, name)? {
        Found::Plugin(plugin) => {
            unsealed(options.clone().into())?;
            plugin(context.host, terms, options).map(as_items)
        }
        Found::Builtin(entry) => (entry.builtin.run)(&LookupCall { terms, options, host: context.host, context }),
    };
    Ok(items.map_err(|error| error.blame(name)))
}

/// The functions `lookup` and `query`.
pub(super) fn from_template(call: &Call<'_>, is_query: bool) -> Result<Value, Error> {
    let (render, name) = (call.render, Text::from(call.str("name")?));
    let terms = call.rest.iter().map(|term| render.context.expand(&render.outgoing(render.data(term.clone())?)));
    let terms: Vec<Value> = terms.collect::<Result<_, _>>()?;
    let options =
        call.options.iter().map(|(name, value)| Ok((name.clone(), render.outgoing(render.with_edits(value.clone())?))));
    let mut options: Map = options.collect::<Result<_, Error>>()?;
    let wants_list = options.remove("wantlist").is_some_and(|flag| flag.is_truthy()) || is_query;
    let on_error = options.remove("errors").unwrap_or_default();
    options.remove("allow_unsafe");

    let items = match run(render.context, &name, &terms, &options)? {
        Err(error)
            if matches!(error.kind, ErrorKind::Failed | ErrorKind::Syntax)
                && (on_error == "ignore" || on_error == "warn") =>
        {
            render.context.host.caveats().note_incomplete();
            if on_error == "warn" {
                tracing::warn!(
                    "the lookup `{name}` failed: {}",
                    render.context.host.secrets().mask(&error.to_string())
                );
            }
            return Ok(if wants_list { Vec::<Value>::new().into() } else { Value::Null });
        }
        items => items?,
    };
    if !items.is_empty() {
        render.taint();
    }
    Ok(render.admit(if wants_list { items.into() } else { joined(items) }.into_unsafe()))
}

/// One item is itself, several strings are joined with commas, and anything else is a list.
fn joined(mut items: Vec<Value>) -> Value {
    if items.len() == 1 {
        return items.remove(0);
    }
    match (items.first(), items.iter().map(Value::as_str).collect::<Option<Vec<_>>>()) {
        (Some(Value::Str(first)), Some(all)) if first.is_verbatim() => Text::from(all.join(",")).into_verbatim().into(),
        (Some(_), Some(all)) => all.join(",").into(),
        _ => items.into(),
    }
}
