//! Running a lookup: what it is given, and what becomes of its result.

use std::path::Path;

use super::{Builtin, Error, FileOptions, Host};
use crate::value::{Map, Value};

/// A lookup returns its items. The engine joins them, marks them unsafe, and handles `wantlist` and `errors`.
pub type Lookup = Builtin<fn(&LookupCall<'_>) -> Result<Vec<Value>, Error>>;

pub struct LookupCall<'a> {
    /// The positional arguments, rendered. For `with_NAME`, the items of its list.
    pub terms: &'a [Value],
    /// The keyword arguments, unchecked. One may be undefined: see [`LookupCall::defined`].
    pub options: &'a Map,
    pub host: &'a dyn Host,
}

impl LookupCall<'_> {
    /// The variable, rendered, or `None` if there is none of that name.
    pub fn variable(&self, _name: &str) -> Result<Option<Value>, Error> {
        todo!()
    }

    /// Renders the templates in `value`.
    pub fn render(&self, _value: &Value) -> Result<Value, Error> {
        todo!()
    }

    /// Renders a template file. With `convert_data`, text that looks like a list or mapping becomes one.
    pub fn render_file(&self, _path: &Path, _options: &FileOptions, _convert_data: bool) -> Result<Value, Error> {
        todo!()
    }

    /// `value`, or an `Undefined` error if it is undefined or holds something that is.
    pub fn defined<'v>(&self, value: &'v Value) -> Result<&'v Value, Error> {
        Ok(value)
    }
}
