//! Tests of text.

use super::Test;
use crate::template::Error;
use crate::template::call::Call;
use crate::template::filters::compiled;
use crate::template::python::regex::Anchor;
use crate::template::python::text;
use crate::template::python::url::Url;
use crate::value::Value;

pub const TESTS: &[Test] = &[
    Test::new("lower()", "It is in lower case.", |call| Ok(text::is_all_in_case(&call.text(), char::is_lowercase))),
    Test::new("upper()", "It is in upper case.", |call| Ok(text::is_all_in_case(&call.text(), char::is_uppercase))),
    Test::new("match(pattern='', ignorecase=False, multiline=False)", "It starts with a match.", |call| {
        matches(call, Anchor::Start)
    }),
    Test::new("search(pattern='', ignorecase=False, multiline=False)", "It has a match.", |call| {
        matches(call, Anchor::Anywhere)
    }),
    Test::new(
        "regex(pattern='', ignorecase=False, multiline=False, match_type='search')",
        "It matches, by `search`, `match` or `fullmatch`.",
        |call| match call.str("match_type")? {
            "search" => matches(call, Anchor::Anywhere),
            "match" => matches(call, Anchor::Start),
            "fullmatch" => matches(call, Anchor::Whole),
            other => Err(call.refusal(format_args!("has no `match_type` `{other}`"))),
        },
    ),
    Test::new("uri(schemes=None)", "It is a URI, of one of `schemes` if they are given.", |call| {
        Ok(uri(call).is_some())
    })
    .lenient(),
    Test::new("url(schemes=None)", "It is a URI that has a host, or a `file:` one.", |call| {
        Ok(uri(call).is_some_and(|url| !url.netloc.is_empty() || url.scheme == "file"))
    })
    .lenient(),
    Test::new("urn()", "It is a URN.", |call| {
        Ok(call.input.as_str().is_some_and(|text| Url::split(text).scheme == "urn"))
    })
    .lenient(),
    Test::new("vault_encrypted()", "It is a vault that has not been decrypted.", |call| {
        Ok(matches!(call.input, Value::Vault(_)))
    })
    .lenient(),
];

fn matches(call: &Call<'_>, anchor: Anchor) -> Result<bool, Error> {
    Ok(compiled(call, "pattern")?.find(&call.text(), anchor)?.is_some())
}

fn uri(call: &Call<'_>) -> Option<Url> {
    let is_allowed =
        |url: &Url| !call.flag("schemes") || call.arg("schemes").items().any(|scheme| *scheme == url.scheme.as_str());
    Some(Url::split(call.input.as_str()?)).filter(is_allowed)
}
