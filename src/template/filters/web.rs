//! Filters for HTML and URLs.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::Filter;
use crate::template::Error;
use crate::template::call::Call;
use crate::template::eval::is_undefined;
use crate::template::python::literal::code_point;
use crate::template::python::regex::{Flags, Regex};
use crate::template::python::url::Url;
use crate::template::python::{sequence, text};
use crate::value::{Value, map};

const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'.').remove(b'-').remove(b'~');
const IN_PATH: &AsciiSet = &IN_QUERY.remove(b'/');

pub const FILTERS: &[Filter] = &[
    Filter::new("escape()", "With `&`, `<`, `>` and quotes escaped for HTML.", |call| Ok(escape(&call.text()).into()))
        .aliases(&["e", "forceescape"]),
    Filter::new("safe()", "As text. Nothing is ever escaped unasked.", |call| Ok(call.text().as_str().into())),
    Filter::new("striptags()", "Without HTML tags, comments and runs of white space.", strip_tags),
    Filter::new(
        "xmlattr(autospace=True)",
        "A mapping as XML attributes, without those that are null or undefined.",
        attributes,
    )
    .shallow(),
    Filter::new("urlencode()", "Text escaped for a URL's path, or a mapping as a query.", encode),
    Filter::new("urldecode()", "With `%` escapes and `+` decoded.", |call| {
        Ok(percent_decode_str(&call.input_str()?.replace('+', " ")).decode_utf8_lossy().as_ref().into())
    }),
    Filter::new("urlsplit(query='')", "The parts of a URL, or the one that `query` names.", split),
];

fn escape(text: &str) -> String {
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&#34;"), ('\'', "&#39;")];
    entities.into_iter().fold(text.into(), |text: String, (c, entity)| text.replace(c, entity))
}

fn strip_tags(call: &Call<'_>) -> Result<Value, Error> {
    let (bare, _) = Regex::new("(?s)<!--.*?-->|<[^>]*>", Flags::default())?.replace(&call.text(), "", 0)?;
    let words = text::split(&bare, None, -1)?.join(" ");
    let entity = |name: &str| match name.strip_prefix('#') {
        Some(number) => {
            number.strip_prefix(['x', 'X']).map_or_else(|| code_point(number, 10), |hex| code_point(hex, 16))
        }
        None => ["amp", "lt", "gt", "quot", "apos", "nbsp"]
            .iter()
            .zip("&<>\"'\u{a0}".chars())
            .find(|e| *e.0 == name)
            .map(|e| e.1),
    };
    let mut pieces = words.split('&');
    let mut out = pieces.next().unwrap_or_default().to_owned();
    out.extend(pieces.map(|piece| match piece.split_once(';').and_then(|(name, rest)| Some((entity(name)?, rest))) {
        Some((c, rest)) => format!("{c}{rest}"),
        None => format!("&{piece}"),
    }));
    Ok(out.into())
}

fn attributes(call: &Call<'_>) -> Result<Value, Error> {
    let mut out = String::new();
    for (name, value) in call.input_map()?.iter().filter(|(_, value)| !value.is_null() && !is_undefined(value)) {
        let name = name.as_str().filter(|name| !name.contains(|c: char| c.is_ascii_whitespace() || "/>=".contains(c)));
        let name = name.ok_or_else(|| call.refusal("got a key that cannot be an attribute's name"))?;
        let space = if out.is_empty() && !call.flag("autospace") { "" } else { " " };
        out += &format!("{space}{}=\"{}\"", escape(name), escape(&call.render.plain(value.clone())?.to_string()));
    }
    Ok(out.into())
}

fn encode(call: &Call<'_>) -> Result<Value, Error> {
    let pairs: Vec<Vec<Value>> = match (&call.input, call.input.as_str().is_none().then(|| call.items())) {
        (Value::Map(map), _) => map.iter().map(|(key, value)| vec![key.clone(), value.clone()]).collect(),
        (_, Some(Ok(pairs))) => {
            pairs.iter().map(|pair| sequence::iterate(pair).map(|pair| pair.to_vec())).collect::<Result<_, _>>()?
        }
        _ => return Ok(utf8_percent_encode(&call.text(), IN_PATH).to_string().into()),
    };
    let quoted = |value: &Value| utf8_percent_encode(&value.to_string(), IN_QUERY).to_string().replace("%20", "+");
    let fields = pairs.iter().map(|pair| match &pair[..] {
        [key, value] => Ok(format!("{}={}", quoted(key), quoted(value))),
        _ => Err(call.refusal("needs text, a mapping or pairs")),
    });
    Ok(fields.collect::<Result<Vec<_>, _>>()?.join("&").into())
}

fn split(call: &Call<'_>) -> Result<Value, Error> {
    let url = Url::split(call.input_str()?);
    let ((username, password), (host, port)) = (url.user_and_password(), url.host_and_port());
    let port = (!port.is_empty()).then(|| port.parse::<u16>()).transpose();
    let parts = map! {
        "fragment" => &url.fragment,
        "hostname" => (!host.is_empty()).then(|| host.to_lowercase()),
        "netloc" => &url.netloc,
        "password" => password,
        "path" => &url.path,
        "port" => port.map_err(|_| call.refusal("found a port that is not a number up to 65535"))?,
        "query" => &url.query,
        "scheme" => &url.scheme,
        "username" => username,
    };
    if !call.flag("query") {
        return Ok(parts.into());
    }
    parts
        .get_key(call.arg("query"))
        .cloned()
        .ok_or_else(|| call.refusal(format_args!("knows no part `{}`", call.arg("query"))))
}
