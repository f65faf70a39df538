//! The built-in filters. To add one, add its declaration to the list in the file of its subject.

mod encoding;
mod layout;
mod lists;
mod logic;
mod mappings;
mod network;
mod numbers;
mod passwords;
mod paths;
mod regex;
mod selection;
mod serialise;
mod text;
mod units;
mod web;

use std::sync::LazyLock;

pub use paths::on_disk;
pub use regex::compiled;
pub use selection::sorted;

use super::builtin::{Builtin, Catalogue};
use super::call::Function;

type Filter = Builtin<Function>;

pub static FILTERS: LazyLock<Catalogue<Function>> = LazyLock::new(|| {
    Catalogue::new(&[
        encoding::FILTERS,
        layout::FILTERS,
        lists::FILTERS,
        logic::FILTERS,
        mappings::FILTERS,
        network::FILTERS,
        numbers::FILTERS,
        passwords::FILTERS,
        paths::FILTERS,
        regex::FILTERS,
        selection::FILTERS,
        serialise::FILTERS,
        text::FILTERS,
        units::FILTERS,
        web::FILTERS,
    ])
});
