//! The parts of Python that show through templates and modules.

pub(super) mod arithmetic;
pub mod crypt;
pub mod dates;
pub mod format;
pub mod literal;
pub mod numbers;
pub mod path;
pub mod random;
pub mod regex;
pub(super) mod sequence;
pub mod text;
pub(super) mod url;
