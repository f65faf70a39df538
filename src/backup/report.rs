//! How a step of a Job tells its outcome: in its log, and in a termination message that ends up in a status.

use std::path::Path;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde_json::Value;

use crate::secrets::MASK;

/// The kubelet shares 12 KiB among a Pod's messages, and few Jobs have more than ten containers.
const MESSAGE_BYTES: usize = 1200;
/// A variable with one of these in its name holds a credential.
const SECRET_WORDS: [&str; 6] = ["PASSWORD", "PWD", "SECRET", "TOKEN", "KEY", "IDENTITY"];
/// Warnings may take this much of a message, which must stay whole to be read as JSON.
const WARNING_BYTES: usize = 600;

static WARNINGS: Mutex<Vec<String>> = Mutex::new(Vec::new());
/// The variables that hold credentials and lack the [`SECRET_WORDS`].
static SECRET_VARIABLES: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Notes something that the step left undone. If the step succeeds, the resource's message says so.
pub fn warn(text: String) {
    let text = redact(&text);
    tracing::warn!("{text}");
    WARNINGS.lock().push(text);
}

/// For tidying up that fails after the work itself has succeeded.
pub fn warn_of(outcome: Result<()>) {
    if let Err(error) = outcome {
        warn(describe(&error));
    }
}

/// `error` followed by the warnings, for a step whose warnings hold even if it fails.
pub fn with_warnings(error: anyhow::Error) -> anyhow::Error {
    WARNINGS.lock().iter().fold(error, |error, warning| anyhow::anyhow!("{}; {warning}", describe(&error)))
}

pub fn mask_variable(name: &str) {
    SECRET_VARIABLES.lock().push(name.to_owned());
}

/// Returns whether `outcome` is a success.
pub fn deliver(mut outcome: Result<Value>, file: Option<&Path>) -> Result<bool> {
    let message = match &mut outcome {
        Ok(fields) => {
            let warnings = WARNINGS.lock().join("; ");
            if !warnings.is_empty() {
                fields["warnings"] = serde_json::json!([shorten(&warnings, WARNING_BYTES)]);
            }
            anstream::println!("{fields}");
            fields.to_string()
        }
        Err(error) => {
            let text = redact(&describe(error));
            anstream::eprintln!("{text}");
            shorten(&text, MESSAGE_BYTES)
        }
    };
    file.map(|file| std::fs::write(file, message)).transpose().context("cannot write the termination message")?;
    Ok(outcome.is_ok())
}

/// The error and its causes, without those that an outer one quotes already.
fn describe(error: &anyhow::Error) -> String {
    let mut text = error.to_string();
    for cause in error.chain().skip(1).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

/// `text` without the credentials in our environment, should a tool or a server have repeated one.
pub fn redact(text: &str) -> String {
    let is_secret = |name: &str| {
        let has_word = !["PWD", "OLDPWD"].contains(&name) && SECRET_WORDS.iter().any(|word| name.contains(word));
        has_word || SECRET_VARIABLES.lock().iter().any(|secret| secret == name)
    };
    std::env::vars_os()
        .filter(|(name, value)| is_secret(&name.to_string_lossy()) && !value.is_empty())
        .fold(text.to_owned(), |text, (_, value)| text.replace(&*value.to_string_lossy(), MASK))
}

/// Keeps the start, which says what failed, and the end, which says why.
fn shorten(text: &str, limit: usize) -> String {
    const GAP: &str = " [...] ";
    if text.len() <= limit {
        return text.to_owned();
    }
    let start = &text[..text.floor_char_boundary(limit / 4)];
    let end = &text[text.ceil_char_boundary(text.len() - (limit - start.len() - GAP.len()))..];
    format!("{start}{GAP}{end}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_message_keeps_both_ends() {
        let short = shorten(&format!("pg_dump failed: {} disk full", "é".repeat(5000)), MESSAGE_BYTES);
        assert!(short.len() <= MESSAGE_BYTES && short.starts_with("pg_dump failed") && short.ends_with("disk full"));
    }
}
