//! The suffix that names a ConfigMap or Secret after its content, as `kubectl --append-hash` does.

use sha2::{Digest, Sha256};

use crate::value::{JsonOptions, Map, Value};

/// Compact, sorted and ASCII.
pub fn canonical_json(value: &Value) -> Result<String, String> {
    let options = JsonOptions { sort_keys: true, separators: Some((",".into(), ":".into())), ..JsonOptions::default() };
    value.to_json(&options).map_err(|error| error.message)
}

pub fn hashed_name(definition: &Value) -> Result<String, String> {
    let name = definition["metadata"].get("name").ok_or("the resource must have a metadata.name to be hashed")?;
    let fields: &[&str] = match definition["kind"].as_str() {
        Some("ConfigMap") => &["data", "kind"],
        Some("Secret") => &["data", "kind", "type"],
        _ => return Err("only a ConfigMap or a Secret can be hashed".into()),
    };
    let content = fields.iter().map(|field| (*field, definition.get(field).cloned().unwrap_or_else(|| "".into())));
    let content: Map = content.chain([("name", name.clone())]).collect();
    let digits = hex::encode(&Sha256::digest(canonical_json(&content.into())?)[..5]);
    // Without vowels and their look-alikes, a suffix cannot spell a word.
    let suffix = digits.chars().map(|digit| "013ae".find(digit).map_or(digit, |index| char::from(b"ghkmt"[index])));
    Ok(format!("{name}-{}", suffix.collect::<String>()))
}
