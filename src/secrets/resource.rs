//! The secrets that a Kubernetes object holds: a Secret's data, and what a spec names like a credential.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Secrets, Source, spellings};
use crate::value::{Map, Value};

/// How a credential's key ends, in lower case and without separators.
const CREDENTIAL_ENDINGS: [&str; 18] = [
    "password",
    "passwd",
    "passphrase",
    "pwd",
    "token",
    "apikey",
    "accesskey",
    "accountkey",
    "authkey",
    "encryptionkey",
    "licensekey",
    "licencekey",
    "masterkey",
    "privatekey",
    "secretkey",
    "signingkey",
    "clientsecret",
    "connectionstring",
];
/// Under a credential's key, these say where it is or whose it is.
const REFERENCE_FIELDS: [&str; 5] = ["name", "namespace", "kind", "user", "username"];

impl Secrets {
    /// For a run of `resource`, whose own secrets are known from the start.
    pub fn of_resource(resource: &Value) -> Secrets {
        let secrets = Secrets::default();
        let names = ["namespace", "name"].into_iter().filter_map(|field| resource["metadata"][field].as_str());
        secrets.state.lock().own_names = names.map(Into::into).collect();
        secrets.add_resource(resource);
        secrets
    }

    pub fn add_resource(&self, resource: &Value) {
        if resource["kind"] == "Secret" && resource["apiVersion"] == "v1" {
            Secrets::values_of(resource).for_each(|value| self.add(&value));
        }
        self.add_credentials(&resource["spec"], None);
    }

    /// For a variable, of the role or of the environment, that a template has read. Under `play`, whose output is for
    /// whoever gave the variables, its name alone hides nothing.
    pub fn add_variable(&self, name: &str, value: &Value) {
        if let Value::Str(text) = value
            && classify(name) == Some(Source::Used)
            && !matches!(name, "PWD" | "OLDPWD" | "pwd")
            && value.to_flag().is_none()
            && !self.state.lock().own_names.is_empty()
        {
            self.add(text.as_bytes());
        }
    }

    /// The plain values of a Secret, or of its definition.
    pub fn values_of(secret: &Value) -> impl Iterator<Item = Vec<u8>> {
        let values = |field: &str| secret[field].as_map().into_iter().flat_map(Map::values);
        let plain = values("stringData").filter(|value| !value.is_null()).map(|value| value.to_string().into_bytes());
        // A value that is wrongly left plain is still a secret, and the server's error may quote it.
        let decode = |encoded: &str| BASE64_STANDARD.decode(encoded).unwrap_or_else(|_| encoded.into());
        plain.chain(values("data").filter_map(Value::as_str).map(decode))
    }

    /// `source` is set below a key that is named like a credential.
    fn add_credentials(&self, value: &Value, source: Option<Source>) {
        match (value, source) {
            (Value::Map(pairs), _) => {
                for (key, item) in pairs.iter() {
                    let key = key.as_str().unwrap_or_default();
                    // As in a container's `env`.
                    let name = pairs["name"].as_str().filter(|_| key == "value").unwrap_or(key);
                    let is_reference = REFERENCE_FIELDS.contains(&key)
                        || key == "key" && pairs.len() > 1
                        || key.ends_with("Name")
                        || key.ends_with("Ref");
                    self.add_credentials(item, classify(name).or(source.filter(|_| !is_reference)));
                }
            }
            (Value::List(items), _) => items.iter().for_each(|item| self.add_credentials(item, source)),
            (Value::Str(_) | Value::Int(_), Some(source)) => {
                self.state.lock().add(value.to_string().as_bytes(), source)
            }
            (Value::Str(text), None) => {
                spellings::embedded_passwords(text).for_each(|found| self.add(found.as_bytes()))
            }
            _ => {}
        }
    }
}

/// `None` unless a spec key called `key` may hold a credential.
fn classify(key: &str) -> Option<Source> {
    let ends_in = |key: &str, ending: &str| {
        let mut letters = key.bytes().rev().filter(u8::is_ascii_alphabetic);
        ending.bytes().rev().all(|wanted| letters.next().is_some_and(|found| found.eq_ignore_ascii_case(&wanted)))
    };
    let singular = key.strip_suffix(['s', 'S']).unwrap_or(key);
    let is_pass =
        key.ends_with("Pass") || key.rsplit(['_', '-']).next().is_some_and(|it| it.eq_ignore_ascii_case("pass"));
    if is_pass || CREDENTIAL_ENDINGS.iter().any(|ending| ends_in(singular, ending)) {
        return Some(Source::Used);
    }
    let may_be_name =
        ends_in(singular, "credential") || ends_in(singular, "secret") && !ends_in(singular, "pullsecret");
    may_be_name.then_some(Source::Guessed)
}
