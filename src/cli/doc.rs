//! `understudy doc`: the reference, in Markdown, from the declarations. `docs/reference/` is its output.

use std::process::ExitCode;

use super::common::print;
use crate::diagnostic::{Diagnostic, did_you_mean};
use crate::modules::{FreeForm, Module, Param, Registry, Type};
use crate::qualified::short_name;
use crate::template::{PluginKind, Reference};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  understudy doc k8s_info      a module's arguments
  understudy doc filters       every filter")]
pub struct Arguments {
    /// A name such as k8s or combine; or modules, filters, tests or lookups for all of them
    name: String,
}

const KINDS: [(PluginKind, &str); 3] =
    [(PluginKind::Filter, "Filters"), (PluginKind::Test, "Tests"), (PluginKind::Lookup, "Lookups")];

pub fn execute(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let name = arguments.name.as_str();
    let text = match KINDS.iter().find(|(_, title)| title.eq_ignore_ascii_case(name)) {
        Some((kind, title)) => page(title, &table(Registry::reference(*kind))),
        None if name == "modules" => page("Modules", &modules().map(module).collect::<Vec<_>>().join("\n")),
        None => entries_called(name)?,
    };
    print(&text)?;
    Ok(ExitCode::SUCCESS)
}

fn modules() -> impl Iterator<Item = &'static Module> {
    let mut all: Vec<_> = Registry::native().collect();
    all.sort_by_key(|module| module.short_name());
    all.into_iter()
}

fn page(title: &str, body: &str) -> String {
    let command = format!("understudy doc {}", title.to_lowercase());
    format!("# {title}\n\nThis page is the output of `{command}`. Short and qualified names both work.\n\n{body}")
}

fn entries_called(name: &str) -> Result<String, Diagnostic> {
    let answers =
        |own: &str, aliases: &[&str]| aliases.iter().chain([&own]).any(|known| short_name(known) == short_name(name));
    let mut entries: Vec<String> = modules().filter(|known| answers(known.name, known.aliases)).map(module).collect();
    for (kind, title) in KINDS {
        let found: Vec<_> =
            Registry::reference(kind).into_iter().filter(|known| answers(known.name, known.aliases)).collect();
        entries.extend((!found.is_empty()).then(|| format!("## {title}\n\n{}", table(found))));
    }
    if entries.is_empty() {
        let plugins = KINDS.iter().flat_map(|(kind, _)| Registry::reference(*kind)).map(|known| short_name(known.name));
        let help = did_you_mean(name, plugins.chain(Registry::native_names()));
        return Err(Diagnostic::new(format!("nothing is called `{name}`")).with_help(help));
    }
    Ok(entries.join("\n"))
}

fn quoted<'a>(names: impl IntoIterator<Item = &'a &'a str>) -> String {
    names.into_iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}

fn row(cells: &[&str]) -> String {
    format!("| {} |\n", cells.iter().map(|cell| cell.replace('|', "\\|")).collect::<Vec<_>>().join(" | "))
}

fn table(mut entries: Vec<Reference>) -> String {
    entries.sort_by_key(|entry| short_name(entry.name));
    let rows =
        entries.iter().map(|entry| row(&[&format!("`{}`", entry.signature), &quoted(entry.aliases), entry.summary]));
    row(&["name", "also", "what it does"]) + "|---|---|---|\n" + rows.collect::<String>().as_str()
}

fn module(module: &Module) -> String {
    let mut text = format!(
        "## {}\n\n{}\n\nNames: {}.",
        module.short_name(),
        module.summary,
        quoted([&module.name].into_iter().chain(module.aliases))
    );
    if let FreeForm::Into(param) | FreeForm::Positional(param) = module.free_form {
        text += &format!(" Free text is its `{param}`.");
    }
    text += if module.supports_check_mode { "\n" } else { " It is skipped in check mode.\n" };
    let rows: String = module.all_params().map(|param| param_rows("", param)).collect();
    if !rows.is_empty() {
        text += &format!("\n{}|---|---|---|---|\n{rows}", row(&["argument", "type", "default", "meaning"]));
    }
    text
}

fn param_rows(parent: &str, param: &Param) -> String {
    let name = format!("{parent}{}", param.name);
    let default = if param.required { "required".into() } else { quoted(&param.default) };
    let kind = if param.choices.is_empty() { param.kind.name().into() } else { quoted(param.choices) };
    let own = row(&[&quoted([&name.as_str()].into_iter().chain(param.aliases)), &kind, &default, param.doc]);
    match param.kind {
        Type::Options(inner) | Type::List(&Type::Options(inner)) => {
            inner.iter().fold(own, |rows, inner| rows + param_rows(&format!("{name}."), inner).as_str())
        }
        _ => own,
    }
}
