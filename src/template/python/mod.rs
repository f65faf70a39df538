//! The parts of Python that show through templates and modules.

pub mod literal;
pub mod path;
pub mod regex;
