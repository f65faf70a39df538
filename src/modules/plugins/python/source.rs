//! What the text of a Python plugin tells, without running it.

use std::sync::LazyLock;

use regex::Regex;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// The body of the method that lists a file's filters or tests, without its comments.
fn listing(text: &str) -> Option<String> {
    static HEADER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?m)^([ \t]+)def[ \t]+(?:filters|tests)[ \t]*\([^)]*\)[^:]*:"));
    let header = HEADER.captures(text)?;
    let mut lines = text[header.get_match().end()..].lines().map(|line| line.split('#').next().unwrap_or_default());
    let rest_of_header = lines.next();
    let is_inside = |line: &&str| line.trim().is_empty() || line.len() - line.trim_start().len() > header[1].len();
    Some(rest_of_header.into_iter().chain(lines.take_while(is_inside)).collect::<Vec<_>>().join("\n"))
}

/// The filters or tests that are listed by literal name: `{'name': f}`, `table['name'] = f` or `dict(name=f)`.
pub fn declared_names(text: &str) -> Vec<String> {
    static KEY: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?:[{,]\s*u?['"](\w+)['"]\s*:|\[['"](\w+)['"]\]\s*=[^=])"#));
    static DICT: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bdict\(([\w\s.,=]*)\)"));
    let listing = listing(text).unwrap_or_default();
    let keys = KEY.captures_iter(&listing).map(|found| found.extract::<1>().1[0]);
    let keywords = DICT.captures_iter(&listing).flat_map(|found| found.extract::<1>().1[0].split(','));
    keys.chain(keywords.filter_map(|keyword| Some(keyword.split_once('=')?.0.trim()))).map(str::to_owned).collect()
}

/// Whether the file lists filters or tests that [`declared_names`] cannot see.
pub fn computes_names(text: &str) -> bool {
    static COMPUTING: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bfor\b.*\bin\b|\*\*|\.update\("));
    listing(text).is_some_and(|listing| COMPUTING.is_match(&listing) || declared_names(text).is_empty())
}

/// Whether the file lists filters or tests, and `name` is declared or is a quoted key anywhere in it.
pub fn mentions(text: &str, name: &str) -> bool {
    let is_key = || ['\'', '"'].iter().any(|quote| text.contains(&format!("{quote}{name}{quote}:")));
    text.contains(name) && (declared_names(text).iter().any(|known| known == name) || computes_names(text) && is_key())
}

/// The first words of each import of Ansible's library or of a collection.
fn ansible_imports(text: &str) -> impl Iterator<Item = &str> {
    static IMPORT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?m)^[ \t]*(?:from|import)[ \t]+((?:ansible(?:_collections)?\b|\.).*)"));
    IMPORT.captures_iter(text).map(|found| found.extract::<1>().1[0].trim())
}

pub fn uses_module_library(text: &str) -> bool {
    ansible_imports(text).next().is_some()
}

/// Whether it takes nothing from Ansible but error classes, which the helper can stand in for.
pub fn is_pure(text: &str) -> bool {
    ansible_imports(text).all(|import| import.starts_with("ansible.errors") || import == "ansible import errors")
}
