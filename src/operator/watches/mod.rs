//! `watches.yaml`: which role or playbook reconciles which kind. Loading it needs no cluster.

mod content;
mod fields;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

pub use content::{Content, Search};
pub use fields::Fields;
use regex::{Captures, Regex};

use crate::cluster::Selector;
use crate::diagnostic::{Diagnostic, Place, Source};
use crate::graph::Strategy;
use crate::settings::Settings;
use crate::value::{Map, map};
use crate::yaml::{self, Node};

pub struct Watches {
    pub entries: Vec<Watch>,
    /// What was accepted but is probably a mistake.
    pub warnings: Vec<Diagnostic>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Gvk {
    pub group: String,
    pub version: String,
    pub kind: String,
}

pub struct Watch {
    pub place: Place,
    pub gvk: Gvk,
    pub content: Content,
    pub vars: Map,
    pub finalizer: Option<Finalizer>,
    /// `None` leaves it to `--reconcile-period`.
    pub reconcile_period: Option<Duration>,
    pub manage_status: bool,
    pub watch_dependent_resources: bool,
    pub watch_cluster_scoped_resources: bool,
    pub watch_annotations_changes: bool,
    pub snake_case_parameters: bool,
    /// `markUnsafe: false` is written out, so text in the resource is evaluated.
    pub spec_is_template: bool,
    pub selector: Selector,
    pub blacklist: Vec<Gvk>,
    /// `None` unless it is written out.
    pub requeue_on_change: Option<bool>,
    pub strategy: Strategy,
    pub follow_reads: bool,
    pub prune: bool,
    pub timeout: Option<Duration>,
    /// The role that admission runs.
    pub validate: Option<Content>,
}

pub struct Finalizer {
    pub name: String,
    /// `None` runs the watch's own. One that is not found fails only deletions if there are `vars`, as upstream.
    pub content: Option<Result<Content, Diagnostic>>,
    pub vars: Map,
}

impl Gvk {
    pub fn api_version(&self) -> String {
        if self.group.is_empty() { self.version.clone() } else { format!("{}/{}", self.group, self.version) }
    }
}

/// As Go prints one, which is how metrics and logs have always spelt it.
impl fmt::Display for Gvk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}, Kind={}", self.group, self.version, self.kind)
    }
}

impl Watch {
    /// Its own role or playbook, and its finalizer's.
    pub fn contents(&self) -> impl Iterator<Item = &Content> {
        std::iter::once(&self.content).chain(self.finalizer.iter().flat_map(|finalizer| &finalizer.content).flatten())
    }
}

impl Watches {
    pub fn load(file: &Path, search: &Search) -> Result<Watches, Diagnostic> {
        let text = std::fs::read_to_string(file)
            .map_err(|cause| Diagnostic::new(format!("cannot read {}: {cause}", file.display())))?;
        let source = Source::new(
            file.components().skip_while(|part| part.as_os_str() == ".").collect::<PathBuf>(),
            expand(&text),
        );
        let root = yaml::load_source(source, &Settings::default())?;

        let mut watches = Watches { entries: Vec::new(), warnings: Vec::new() };
        for node in fields::list(&root, "the watches file")? {
            let watch = read_watch(node, search, &mut watches.warnings)?;
            if let Some(first) = watches.entries.iter().find(|earlier| earlier.gvk == watch.gvk) {
                let message = format!("{} of {} is watched twice", watch.gvk.kind, watch.gvk.api_version());
                return Err(Diagnostic::at(&watch.place, message).with_note(format!("first at {}", first.place)));
            }
            watches.entries.push(watch);
        }
        if watches.entries.is_empty() {
            watches.warnings.push(Diagnostic::new(format!("{} has no watches, so nothing will run", file.display())));
        }
        Ok(watches)
    }
}

/// Replaces `$NAME` and `${NAME}` where the environment has them, and leaves the rest as written.
fn expand(text: &str) -> String {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\$\{([^{}=\s\x00]+)\}|\$([A-Za-z_][A-Za-z0-9_]*)").expect("the pattern is valid")
    });
    let replacement = |found: &Captures<'_>| {
        let (written, [name]) = found.extract();
        std::env::var(name).unwrap_or_else(|_| written.to_owned())
    };
    REFERENCE.replace_all(text, replacement).into_owned()
}

fn read_watch(node: &Node, search: &Search, warnings: &mut Vec<Diagnostic>) -> Result<Watch, Diagnostic> {
    let mut fields = Fields::of(node, "a watch")?;
    let gvk = read_gvk(&mut fields)?;
    let content = read_content(&mut fields, search)?
        .ok_or_else(|| fields.missing("role", "a watch needs a `role` or a `playbook`"))??;
    // Runs leave no artifacts, so there are none to limit.
    fields.integer("maxRunnerArtifacts")?;
    let watch = Watch {
        place: node.place.clone(),
        gvk,
        content,
        vars: fields.variables("vars")?,
        finalizer: fields.get("finalizer").map(|node| read_finalizer(node, search, warnings)).transpose()?,
        reconcile_period: fields.duration("reconcilePeriod")?,
        manage_status: fields.flag("manageStatus", true)?,
        watch_dependent_resources: fields.flag("watchDependentResources", true)?,
        watch_cluster_scoped_resources: fields.flag("watchClusterScopedResources", false)?,
        watch_annotations_changes: fields.flag("watchAnnotationsChanges", false)?,
        snake_case_parameters: fields.flag("snakeCaseParameters", true)?,
        spec_is_template: !fields.flag("markUnsafe", true)?,
        selector: fields.get("selector").map(|node| read_selector(node, warnings)).transpose()?.unwrap_or_default(),
        blacklist: fields
            .list("blacklist")?
            .iter()
            .map(|node| read_excluded(node, warnings))
            .collect::<Result<_, _>>()?,
        requeue_on_change: fields.optional_flag("requeueOnChange")?,
        strategy: fields
            .choice("strategy", &[("linear", Strategy::Linear), ("graph", Strategy::Graph)])?
            .unwrap_or_default(),
        follow_reads: fields.flag("followReads", false)?,
        prune: fields.flag("prune", false)?,
        timeout: fields.duration("timeout")?,
        validate: read_validate(&mut fields, search)?,
    };
    fields.warn_of_unknown(warnings);
    Ok(watch)
}

fn read_gvk(fields: &mut Fields<'_>) -> Result<Gvk, Diagnostic> {
    let group = fields.text("group")?.unwrap_or_default();
    let gvk = Gvk { group, version: fields.required_text("version")?, kind: fields.required_text("kind")? };
    for (field, text) in [("group", &gvk.group), ("version", &gvk.version), ("kind", &gvk.kind)] {
        if let Some(stray) = text.chars().find(|c| !c.is_ascii_alphanumeric() && !matches!(c, '.' | '-')) {
            let help = (stray == '$').then(|| "the environment variable is not set".to_owned());
            return Err(fields
                .wrong(field, format!("`{text}` cannot be a {field}: it contains `{stray}`"))
                .with_help(help));
        }
    }
    Ok(gvk)
}

/// An entry of `blacklist`. Upstream requires none of its fields.
fn read_excluded(node: &Node, warnings: &mut Vec<Diagnostic>) -> Result<Gvk, Diagnostic> {
    let mut fields = Fields::of(node, "an entry of `blacklist`")?;
    let mut text = |name| fields.text(name).map(Option::unwrap_or_default);
    let gvk = Gvk { group: text("group")?, version: text("version")?, kind: text("kind")? };
    fields.warn_of_unknown(warnings);
    Ok(gvk)
}

/// The outer error is a field of the wrong type; the inner, a file that is not there.
fn read_content(fields: &mut Fields<'_>, search: &Search) -> Result<Option<Result<Content, Diagnostic>>, Diagnostic> {
    let (field, found) = match (fields.text("playbook")?, fields.text("role")?) {
        (Some(playbook), _) => ("playbook", search.playbook(&playbook)),
        (None, Some(role)) => ("role", search.role(&role)),
        (None, None) => return Ok(None),
    };
    Ok(Some(found.map_err(|error| error.or_at(fields.place_of(field)))))
}

fn read_validate(fields: &mut Fields<'_>, search: &Search) -> Result<Option<Content>, Diagnostic> {
    let found = fields.text("validate")?.map(|role| search.role(&role));
    found.transpose().map_err(|error| error.or_at(fields.place_of("validate")))
}

fn read_finalizer(node: &Node, search: &Search, warnings: &mut Vec<Diagnostic>) -> Result<Finalizer, Diagnostic> {
    let mut fields = Fields::of(node, "`finalizer`")?;
    let name = fields.required_text("name")?;
    let (content, vars) = (read_content(&mut fields, search)?, fields.variables("vars")?);
    if vars.is_empty() {
        content
            .clone()
            .ok_or_else(|| fields.missing("role", "a finalizer needs a `role`, a `playbook` or `vars`"))??;
    }
    fields.warn_of_unknown(warnings);
    Ok(Finalizer { name, content, vars })
}

fn read_selector(node: &Node, warnings: &mut Vec<Diagnostic>) -> Result<Selector, Diagnostic> {
    let mut fields = Fields::of(node, "`selector`")?;
    let label =
        |(key, value): &(Node, Node)| Ok((fields::text(key, "a label")?, fields::text(value, "a label's value")?));
    let labels: Map = fields.mapping("matchLabels")?.iter().map(label).collect::<Result<_, Diagnostic>>()?;
    let expressions = fields.list("matchExpressions")?.iter().map(|node| read_expression(node, warnings));
    let spec = map! { "matchLabels" => labels, "matchExpressions" => expressions.collect::<Result<Vec<_>, _>>()? };
    fields.warn_of_unknown(warnings);
    Selector::from_spec(&spec.into()).map_err(|cause| Diagnostic::at(&node.place, format!("`selector`: {cause}")))
}

fn read_expression(node: &Node, warnings: &mut Vec<Diagnostic>) -> Result<Map, Diagnostic> {
    let mut fields = Fields::of(node, "an entry of `matchExpressions`")?;
    let (key, operator) = (fields.required_text("key")?, fields.required_text("operator")?);
    let values = fields.list("values")?.iter().map(|value| fields::text(value, "a label's value"));
    let expression = map! { "key" => key, "operator" => operator, "values" => values.collect::<Result<Vec<_>, _>>()? };
    fields.warn_of_unknown(warnings);
    Ok(expression)
}
