//! A shared string that remembers whether it may be evaluated.

use std::fmt;
use std::hash::{Hash, Hasher};

use ecow::EcoString;

#[derive(Clone, Default)]
pub struct Text {
    /// Most keys and names are short enough to be held in place, with no allocation.
    characters: EcoString,
    is_unsafe: bool,
    is_verbatim: bool,
}

impl Text {
    pub fn as_str(&self) -> &str {
        &self.characters
    }

    /// Whether this came from outside the project (Ansible's "unsafe"): it is data, never a template.
    pub fn is_unsafe(&self) -> bool {
        self.is_unsafe
    }

    pub fn into_unsafe(self) -> Text {
        Text { is_unsafe: true, ..self }
    }

    /// Whether this stays text when it is a template's whole output, however much it looks like a list.
    pub fn is_verbatim(&self) -> bool {
        self.is_verbatim
    }

    pub fn into_verbatim(self) -> Text {
        Text { is_verbatim: true, ..self }
    }

    /// Whether rendering could change this text.
    pub fn is_template(&self) -> bool {
        let opens_tag = |(at, _): (usize, &str)| matches!(self.as_bytes().get(at + 1), Some(b'{' | b'%' | b'#'));
        !self.is_unsafe && (self.match_indices('{').any(opens_tag) || self.starts_with("#jinja2:"))
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Text {
        Text { characters: text.into(), is_unsafe: false, is_verbatim: false }
    }
}

impl From<String> for Text {
    fn from(text: String) -> Text {
        text.as_str().into()
    }
}

impl std::ops::Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl AsRef<str> for Text {
    fn as_ref(&self) -> &str {
        self
    }
}

impl std::borrow::Borrow<str> for Text {
    fn borrow(&self) -> &str {
        self
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Text) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Text {}

impl PartialOrd for Text {
    fn partial_cmp(&self, other: &Text) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Text {
    fn cmp(&self, other: &Text) -> std::cmp::Ordering {
        self.as_str().cmp(other)
    }
}

impl Hash for Text {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}
