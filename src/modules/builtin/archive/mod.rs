//! The modules that pack and unpack archives, with no need for `tar` or `unzip` in the image.

mod entries;
mod extract;
mod pack;

pub use extract::UNARCHIVE;
pub use pack::ARCHIVE;
