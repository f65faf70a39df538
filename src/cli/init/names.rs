//! The names of a new kind and of its project: checked, and completed with defaults. Pure.

use regex::Regex;

use crate::diagnostic::Diagnostic;
use crate::wording::plural_of;
use crate::yaml;

/// The sample's name is the kind's and "-sample", and goes into a label, which has 63 characters at most.
const LONGEST_KIND: usize = 56;
const LONGEST_LABEL: usize = 63;
const LONGEST_NAME: usize = 253;
/// Leaves room for the endings of the names that are made from it.
const LONGEST_PROJECT: usize = 40;
const LABEL: &str = "[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?";
const RESERVED_GROUPS: [&str; 2] = ["k8s.io", "kubernetes.io"];

pub struct Names {
    pub kind: String,
    pub group: String,
    pub version: String,
    pub plural: String,
}

impl Names {
    pub fn new(kind: &str, group: &str, version: &str, plural: Option<&str>) -> Result<Names, Diagnostic> {
        let plural = plural.map_or_else(|| plural_of(&kind.to_lowercase()), str::to_owned);
        let names = Names { kind: kind.to_owned(), group: group.to_owned(), version: version.to_owned(), plural };
        names.check_kind().and(names.check_group()).and(names.check_version()).and(names.check_plural())?;
        Ok(names)
    }

    /// As the Operator SDK names it.
    pub fn role(&self) -> String {
        self.kind.to_lowercase()
    }

    pub fn crd_file(&self) -> String {
        format!("{}_{}.yaml", self.group, self.plural)
    }

    pub fn sample_file(&self) -> String {
        format!("{}_{}_{}.yaml", self.group.split('.').next().unwrap_or_default(), self.version, self.role())
    }

    fn check_kind(&self) -> Result<(), Diagnostic> {
        let kind = &self.kind;
        let refuse = |rule: &str| refusal(kind, "kind", rule);
        if !is_like(kind, "[A-Z][A-Za-z0-9]*") {
            let help = Some(camel_case(kind)).filter(|better| is_like(better, "[A-Z][A-Za-z0-9]*"));
            let refusal = refuse("it must be a capital letter followed by letters and digits");
            return Err(refusal.with_help(help.map(|better| format!("did you mean `{better}`?"))));
        }
        require(kind.len() <= LONGEST_KIND, || refuse(&format!("it may have {LONGEST_KIND} characters at most")))?;
        require(!kind.ends_with("List"), || refuse("Kubernetes takes a kind that ends in `List` for a list"))?;
        require(is_text_in_yaml(&self.role()), || refuse(NOT_TEXT))
    }

    fn check_group(&self) -> Result<(), Diagnostic> {
        let group = &self.group;
        let refuse = |rule: &str| refusal(group, "group", rule);
        require(is_like(group, &format!(r"{LABEL}(\.{LABEL})+")), || {
            refuse("it must be a domain name in lower case, with a dot, such as cache.example.com")
        })?;
        let is_reserved = |domain: &&str| format!(".{group}").ends_with(&format!(".{domain}"));
        require(!RESERVED_GROUPS.iter().any(is_reserved), || refuse("that domain is kept for Kubernetes itself"))?;
        require(self.crd_file().len() <= LONGEST_NAME, || refuse("it is too long for the name of a CRD"))?;
        require(is_text_in_yaml(group), || refuse(NOT_TEXT))
    }

    fn check_version(&self) -> Result<(), Diagnostic> {
        require(is_like(&self.version, "v[0-9]{1,9}((alpha|beta)[0-9]{1,9})?"), || {
            refusal(&self.version, "version", "it must be like v1, v2beta1 or v1alpha1")
        })
    }

    fn check_plural(&self) -> Result<(), Diagnostic> {
        let refuse = |rule: &str| refusal(&self.plural, "plural", rule);
        require(is_like(&self.plural, "[a-z]([a-z0-9-]*[a-z0-9])?") && self.plural.len() <= LONGEST_LABEL, || {
            refuse("it must be up to 63 small letters, digits and dashes, and start with a letter")
        })?;
        require(is_text_in_yaml(&self.plural), || refuse(NOT_TEXT).with_help("give another with --plural".to_owned()))
    }
}

const NOT_TEXT: &str = "YAML would not read it as text";

/// The folder's name, made fit for a namespace and an image.
pub fn project_name(folder: &str) -> String {
    let lower = folder.to_ascii_lowercase();
    let name = words(&lower).collect::<Vec<_>>().join("-");
    let name = name[..name.len().min(LONGEST_PROJECT)].trim_end_matches('-');
    if is_like(name, "[a-z].*") && is_text_in_yaml(name) { name } else { "operator" }.to_owned()
}

fn camel_case(text: &str) -> String {
    words(text).flat_map(|word| [word[..1].to_uppercase(), word[1..].to_owned()]).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty())
}

fn is_like(text: &str, pattern: &str) -> bool {
    Regex::new(&format!("^(?:{pattern})$")).is_ok_and(|whole| whole.is_match(text))
}

/// kubectl also reads `y` and `n` as booleans.
fn is_text_in_yaml(word: &str) -> bool {
    !matches!(word, "y" | "n") && yaml::parse(word).is_ok_and(|value| value == word)
}

fn require(holds: bool, refusal: impl FnOnce() -> Diagnostic) -> Result<(), Diagnostic> {
    if holds { Ok(()) } else { Err(refusal()) }
}

fn refusal(name: &str, what: &str, rule: &str) -> Diagnostic {
    Diagnostic::new(format!("`{}` cannot be a {what}: {rule}", name.escape_debug()))
}
