//! The body of a `uri` request, in each `body_format`.

use std::path::Path;

use crate::disk;
use crate::modules::builtin::files::Attempt;
use crate::modules::{Call, Failure};
use crate::value::{JsonOptions, Map, Value};

/// The bytes, if there are any, and the content type that goes with them.
pub fn encode(call: &Call<'_>) -> Result<(Option<Vec<u8>>, Option<String>), Failure> {
    call.args.at_most_one_of(&["body", "src"])?;
    let (format, body) = (call.args.text("body_format"), &call.args.all()["body"]);
    let boundary = uuid::Uuid::new_v4().simple().to_string();
    let bytes = match (format, body) {
        _ if call.args.get("src").is_some() => Some(read(call, call.args.text("src"))?),
        ("form-multipart", Value::Map(fields)) => Some(multipart(call, fields, &boundary)?),
        (_, Value::Null) => None,
        (_, Value::Bytes(bytes)) => Some(bytes.to_vec()),
        ("raw" | "json" | "form-urlencoded", Value::Str(text)) => Some(text.as_bytes().to_vec()),
        ("raw" | "json", _) => Some(body.to_json(&JsonOptions::default()).map_err(|e| Failure::new(e.message))?.into()),
        ("form-urlencoded", Value::Map(_) | Value::List(_)) => Some(url_encoded(body)?.into()),
        _ => return Err(Failure::new(format!("a {} cannot be sent as {format}", body.type_name()))),
    };
    let content_type = match format {
        "json" => Some("application/json".to_owned()),
        "form-multipart" => Some(format!("multipart/form-data; boundary={boundary}")),
        _ => bytes.as_ref().map(|_| "application/x-www-form-urlencoded".to_owned()),
    };
    Ok((bytes, content_type))
}

fn read(call: &Call<'_>, name: &str) -> Result<Vec<u8>, Failure> {
    let path = if call.args.flag("remote_src") { call.path(name) } else { call.find_file("files", name)? };
    disk::read(&path).attempt("read", &path)
}

/// From a mapping or a list of pairs. A list repeats its key, and null is left out.
fn url_encoded(body: &Value) -> Result<String, Failure> {
    let listed = body.items().map(|pair| pair.as_list().and_then(|pair| pair.get(0).zip(pair.get(1))));
    let mut form = form_urlencoded::Serializer::new(String::new());
    for pair in body.as_map().into_iter().flat_map(Map::iter).map(Some).chain(listed) {
        let (key, values) = pair.ok_or_else(|| Failure::new("a form's list must hold pairs of a key and a value"))?;
        for value in values.items().chain(values.as_list().is_none().then_some(values)).filter(|value| !value.is_null())
        {
            form.append_pair(&key.to_string(), &value.to_string());
        }
    }
    Ok(form.finish())
}

/// A field is a string, or a mapping with a `content` or a `filename` and perhaps a `mime_type`.
fn multipart(call: &Call<'_>, fields: &Map, boundary: &str) -> Result<Vec<u8>, Failure> {
    let escaped = |text: &str| text.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A");
    let mut body = Vec::new();
    for (name, field) in fields.iter() {
        let filename = field["filename"].as_str();
        let content = match (field.as_map().map_or(field, |field| &field["content"]), filename) {
            (Value::Null, Some(filename)) => read(call, filename)?,
            (Value::Null, None) => return Err(Failure::new(format!("the field `{name}` needs a filename or content"))),
            (content, _) => content.to_string().into_bytes(),
        };
        let filename = filename.and_then(|name| Path::new(name).file_name()?.to_str());
        let filename = filename.map(|name| format!("; filename=\"{}\"", escaped(name))).unwrap_or_default();
        let usual_type = if field.as_map().is_some() { "application/octet-stream" } else { "text/plain" };
        let (name, kind) = (escaped(&name.to_string()), escaped(field["mime_type"].as_str().unwrap_or(usual_type)));
        let head = format!("Content-Disposition: form-data; name=\"{name}\"{filename}\r\nContent-Type: {kind}\r\n");
        body.extend([format!("--{boundary}\r\n{head}\r\n").as_bytes(), &content, b"\r\n"].concat());
    }
    body.extend(format!("--{boundary}--\r\n").bytes());
    Ok(body)
}
