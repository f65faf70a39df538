//! The secret values that a run has seen, so that whatever it prints can be masked.

use std::borrow::Cow;
use std::collections::BTreeSet;

use parking_lot::Mutex;

#[derive(Default)]
pub struct Secrets {
    values: Mutex<BTreeSet<String>>,
}

impl Secrets {
    /// Remembers a plain (not base64-encoded) value.
    pub fn add(&self, value: &[u8]) {
        self.values.lock().insert(String::from_utf8_lossy(value).into_owned());
    }

    /// `text` with every remembered value hidden.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let values = self.values.lock();
        let present = values.iter().filter(|value| !value.is_empty() && text.contains(*value));
        present.fold(Cow::Borrowed(text), |text, value| text.replace(value, "********").into())
    }
}
