//! The built-in tests: what may follow `is`, or be named to `select`.

mod files;
mod results;
mod text;
mod values;
mod version;

use std::sync::LazyLock;

use super::builtin::{Builtin, Catalogue};
use super::call::Function;

type Predicate = Function<bool>;
type Test = Builtin<Predicate>;

pub static TESTS: LazyLock<Catalogue<Predicate>> =
    LazyLock::new(|| Catalogue::new(&[files::TESTS, results::TESTS, text::TESTS, values::TESTS, version::TESTS]));
