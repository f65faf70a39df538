//! Private keys, signing requests and certificates, as `community.crypto` makes them.
//!
//! A file is current if the part of it that is signed is byte for byte what would be written now.

mod certificate;
mod der;
mod extensions;
mod key;
mod private_key;
mod request;

pub use certificate::CERTIFICATE;
use pem::{EncodeConfig, LineEnding, Pem};
pub use private_key::PRIVATE_KEY;
pub use request::REQUEST;

use super::file::remove;
use super::files::{Attempt, Attributes, BACKUP, Content, Job};
use crate::disk;
use crate::modules::{Failure, Param, Type};
use crate::value::{Map, map};

const OUTPUT: &[Param] = &[
    Param::new("path", Type::Path, "The PEM file to keep.").required(),
    Param::new("state", Type::Str, "Whether it is to exist.").default("present").choices(&["absent", "present"]),
    Param::new("force", Type::Bool, "Make a new one even if the old one fits."),
    Param::new("return_content", Type::Bool, "Return the file's text too."),
    Param::new("select_crypto_backend", Type::Str, "Has no effect."),
    BACKUP,
];

const SIGNING_KEY: &[Param] = &[
    Param::new("privatekey_path", Type::Path, "The subject's private key."),
    Param::new("privatekey_content", Type::Str, "That key's text, in place of its path.").secret(),
];

const DIGESTS: &[&str] = &["sha256", "sha384", "sha512"];

/// The PEM block with such a label, from `NAME_content` or from the file `NAME_path`.
fn input(job: &Job, name: &str, label: &str) -> Result<Option<Pem>, Failure> {
    let (content, path) = (format!("{name}_content"), format!("{name}_path"));
    job.args.at_most_one_of(&[&content, &path])?;
    let (text, given) = match (job.args.str(&content), job.args.str(&path)) {
        (Some(text), _) => (text.as_bytes().to_vec(), content),
        (None, Some(file)) => (disk::read(&job.resolve(file)).attempt("read", file.as_ref())?, path),
        (None, None) => return Ok(None),
    };
    block(&text, label).map(Some).ok_or_else(|| Failure::new(format!("{given} holds no {label} in PEM form")))
}

fn required(job: &Job, name: &str, label: &str) -> Result<Pem, Failure> {
    input(job, name, label)?.ok_or_else(|| Failure::new(format!("one of {name}_path and {name}_content is required")))
}

fn block(text: &[u8], label: &str) -> Option<Pem> {
    pem::parse_many(text).ok()?.into_iter().find(|block| block.tag().ends_with(label))
}

/// A kind of file that a module keeps.
struct Product {
    /// How its PEM label ends.
    label: &'static str,
    /// The result's key for its text.
    key: &'static str,
    default_mode: Option<u32>,
}

impl Product {
    /// `make` is given what the file holds, and returns a new block unless that one is to stay.
    fn keep(&self, job: &Job, make: impl FnOnce(Option<Pem>) -> Result<Option<Pem>, Failure>) -> Result<Map, Failure> {
        let path = job.path("path")?;
        let mut result = map! { "filename" => job.args.text("path") };
        if job.args.text("state") == "absent" {
            result.insert("changed", remove(job, &path)?);
            return Ok(result);
        }
        let mut text = if path.exists() { disk::read(&path).attempt("read", &path)? } else { Vec::new() };
        let attributes = Attributes::of(&job.args)?;
        match make(block(&text, self.label).filter(|_| !job.args.flag("force")))? {
            Some(new) => {
                text = pem::encode_config(&new, EncodeConfig::new().set_line_ending(LineEnding::LF)).into_bytes();
                result.update(&job.replace(&path, Content::Bytes(&text), &attributes.or_mode(self.default_mode))?);
                // It would show a private key, and of the others only base64.
                result.remove("diff");
            }
            None => drop(result.insert("changed", attributes.or_mode(self.default_mode).apply(job, &path)?)),
        }
        if job.args.flag("return_content") {
            result.insert(self.key, &*String::from_utf8_lossy(&text));
        }
        Ok(result)
    }
}
