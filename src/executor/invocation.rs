//! The flags of `ansible-playbook`, for `play` and for the operator's `--ansible-args`.

use std::path::{Path, PathBuf};

use super::Options;
use crate::diagnostic::{Diagnostic, Source};
use crate::settings::Settings;
use crate::value::{Map, Value};
use crate::{key_value, variables, yaml};

#[derive(clap::Args, Clone, Default)]
pub struct Invocation {
    /// Set variables: key=value pairs, YAML or JSON, or @FILE
    #[arg(short, long, value_name = "VARS")]
    extra_vars: Vec<String>,
    /// An inventory file or folder, for localhost's variables; or a list of hosts with a comma
    #[arg(short, long, alias = "inventory-file", value_name = "INVENTORY")]
    inventory: Vec<String>,
    /// Accepted for compatibility: tasks always run on this machine
    #[arg(short, long, value_parser = ["local", "smart"])]
    connection: Option<String>,
    /// Run only tasks with these tags
    #[arg(short, long, value_delimiter = ',')]
    tags: Vec<String>,
    /// Leave out tasks with these tags
    #[arg(long, value_delimiter = ',', value_name = "TAGS")]
    skip_tags: Vec<String>,
    /// Change nothing; say what would change
    #[arg(short = 'C', long)]
    check: bool,
    /// Show how files and objects change
    #[arg(short = 'D', long)]
    diff: bool,
    /// Print each task's result
    #[arg(short, long, action = clap::ArgAction::Count)]
    verbose: u8,
    /// Run notified handlers even after a failure
    #[arg(long)]
    force_handlers: bool,
    /// Look for modules in these folders first
    #[arg(short = 'M', long, value_delimiter = ':', value_name = "FOLDERS")]
    module_path: Vec<PathBuf>,
    /// A file that holds a vault password, or a program that prints one
    #[arg(long, alias = "vault-pass-file", value_name = "FILE")]
    vault_password_file: Vec<PathBuf>,
    /// As --vault-password-file, with an optional LABEL@ before it
    #[arg(long, value_name = "[LABEL@]FILE")]
    vault_id: Vec<String>,
    /// Accepted for compatibility: there is one host
    #[arg(short, long, hide = true)]
    forks: Option<u32>,
}

impl Invocation {
    /// Adds to `settings`, and gives the run's options and extra variables.
    pub fn apply(&self, settings: &mut Settings) -> Result<(Options, Map), Diagnostic> {
        let labelled =
            self.vault_id.iter().map(|id| Path::new(id.split_once('@').map_or(id.as_str(), |(_, file)| file)));
        for file in self.vault_password_file.iter().map(PathBuf::as_path).chain(labelled) {
            settings.add_vault_password_file(file)?;
        }
        if !self.inventory.is_empty() {
            settings.inventory =
                self.inventory.iter().filter(|source| !source.contains(',')).map(PathBuf::from).collect();
        }
        settings.library.splice(..0, self.module_path.iter().cloned());
        let mut extra_vars = Map::new();
        for text in &self.extra_vars {
            variables::overlay(&mut extra_vars, &read_extra_vars(text, settings)?, settings);
        }
        let trimmed = |tags: &[String]| tags.iter().map(|tag| tag.trim().to_owned()).collect();
        let options = Options {
            check: self.check,
            diff: self.diff,
            verbosity: self.verbose,
            force_handlers: self.force_handlers,
            tags: trimmed(&self.tags),
            skip_tags: trimmed(&self.skip_tags),
            ..Options::default()
        };
        Ok((options, extra_vars))
    }
}

fn read_extra_vars(text: &str, settings: &Settings) -> Result<Map, Diagnostic> {
    let node = match text.strip_prefix('@') {
        Some(file) => yaml::load_file(Path::new(file), settings)?,
        None if text.starts_with(['{', '[']) => yaml::load_source(Source::new("--extra-vars", text), settings)?,
        None => {
            let parsed = key_value::parse(text).map_err(|cause| Diagnostic::new(format!("--extra-vars: {cause}")))?;
            return match parsed.rest.trim() {
                "" => Ok(parsed.pairs),
                rest => Err(Diagnostic::new(format!("--extra-vars: `{rest}` is not key=value"))
                    .with_help("a file is given as @FILE".to_owned())),
            };
        }
    };
    match node.to_value() {
        Value::Map(variables) => Ok(variables),
        Value::Null => Ok(Map::new()),
        _ => Err(Diagnostic::at(&node.place, "extra variables must be a mapping of names to values")),
    }
}
