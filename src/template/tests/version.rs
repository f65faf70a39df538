//! The `version` test. Each scheme turns a version into a value that sorts as the version does.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::Test;
use crate::template::Error;
use crate::template::call::Call;
use crate::template::syntax::tree::Comparison;
use crate::value::Value;

pub const TESTS: &[Test] = &[Test::new(
    "version(version, operator='eq', strict=None, version_type=None)",
    "Compares versions: `loose`, `strict`, `semver` or `pep440`.",
    version,
)
.aliases(&["version_compare"])];

fn version(call: &Call<'_>) -> Result<bool, Error> {
    let comparison = match call.str("operator")? {
        "==" | "=" | "eq" => Comparison::Equal,
        "!=" | "<>" | "ne" => Comparison::NotEqual,
        "<" | "lt" => Comparison::Less,
        "<=" | "le" => Comparison::LessOrEqual,
        ">" | "gt" => Comparison::Greater,
        ">=" | "ge" => Comparison::GreaterOrEqual,
        other => return Err(call.refusal(format_args!("has no operator `{other}`"))),
    };
    let scheme: fn(&str) -> Option<Value> = match call.optional_str("version_type")? {
        Some(_) if call.optional("strict").is_some() => {
            return Err(call.refusal("takes `strict` or `version_type`, not both"));
        }
        None if call.flag("strict") => strict,
        None | Some("" | "loose") => loose,
        Some("strict") => strict,
        Some("semver" | "semantic") => semantic,
        Some("pep440") => pep440,
        Some(other) => return Err(call.refusal(format_args!("has no `version_type` `{other}`"))),
    };
    let key = |version: &Value| {
        let key = version.is_truthy().then(|| scheme(&version.to_string())).flatten();
        key.ok_or_else(|| call.refusal(format_args!("cannot read the version {}", version.repr())))
    };
    let (left, right) = (key(&call.input)?, key(call.arg("version"))?);
    // Even a test for equality fails where a number meets a word.
    left.compare(&right)
        .ok_or_else(|| call.refusal(format_args!("cannot compare {} with {}", call.input, call.arg("version"))))?;
    call.render.compare(comparison, &left, &right)
}

macro_rules! pattern {
    ($text:expr) => {{
        static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new($text).expect("the pattern is valid"));
        &*PATTERN
    }};
}

fn number_or_word(part: &str) -> Value {
    part.parse::<u64>().ok().filter(|_| !part.starts_with('+')).map_or_else(|| part.into(), Value::from)
}

fn number(found: &Captures<'_>, group: usize) -> Value {
    found.get(group).map_or(0.into(), |digits| number_or_word(digits.as_str()))
}

fn loose(version: &str) -> Option<Value> {
    Some(pattern!("[0-9]+|[a-z]+|[^0-9a-z.]+").find_iter(version).map(|part| number_or_word(part.as_str())).collect())
}

fn strict(version: &str) -> Option<Value> {
    let found = pattern!(r"^([0-9]+)\.([0-9]+)(?:\.([0-9]+))?(?:([ab])([0-9]+))?$").captures(version)?;
    let stage = found.get(4).map_or("final", |stage| stage.as_str());
    Some(vec![number(&found, 1), number(&found, 2), number(&found, 3), stage.into(), number(&found, 5)].into())
}

fn semantic(version: &str) -> Option<Value> {
    let found = pattern!(concat!(
        r"^(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)",
        r"(?:-([0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*))?(?:\+[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*)?$"
    ))
    .captures(version)?;
    let prerelease = found.get(4).map(|parts| tagged(parts.as_str().split('.'), false));
    Some(
        vec![number(&found, 1), number(&found, 2), number(&found, 3), prerelease.is_none().into(), prerelease.into()]
            .into(),
    )
}

/// Parts that sort even where a number meets a word.
fn tagged<'t>(parts: impl Iterator<Item = &'t str>, numbers_last: bool) -> Value {
    parts.map(number_or_word).map(|part| vec![(part.as_str().is_none() == numbers_last).into(), part]).collect()
}

fn pep440(version: &str) -> Option<Value> {
    let version = version.trim().to_ascii_lowercase();
    let found = pattern!(concat!(
        r"^v?(?:([0-9]+)!)?([0-9]+(?:\.[0-9]+)*)(?:[-_.]?(alpha|a|beta|b|preview|pre|c|rc)[-_.]?([0-9]+)?)?",
        r"(-([0-9]+)|[-_.]?(?:post|rev|r)[-_.]?([0-9]+)?)?([-_.]?dev[-_.]?([0-9]+)?)?(?:\+([a-z0-9]+(?:[-_.][a-z0-9]+)*))?$"
    ))
    .captures(&version)?;
    let mut release: Vec<_> = found[2].split('.').map(number_or_word).collect();
    while release.pop_if(|last| !last.is_truthy()).is_some() {}
    let (is_post, is_dev) = (found.get(5).is_some(), found.get(8).is_some());
    let stage = match found.get(3).map(|stage| stage.as_str()) {
        None if is_dev && !is_post => 0,
        Some("a" | "alpha") => 1,
        Some("b" | "beta") => 2,
        Some(_) => 3,
        None => 4,
    };
    let post = number(&found, if found.get(6).is_some() { 6 } else { 7 });
    let local = tagged(found.get(10).into_iter().flat_map(|local| local.as_str().split(['-', '_', '.'])), true);
    let key = [
        number(&found, 1),
        release.into(),
        stage.into(),
        number(&found, 4),
        is_post.into(),
        post,
        (!is_dev).into(),
        number(&found, 9),
        local,
    ];
    Some(key.into_iter().collect())
}
