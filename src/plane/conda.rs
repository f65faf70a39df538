//! Installing from conda-forge. The tests compile this file too, for their own servers.

use std::path::Path;
use std::process::{Command, Stdio};

/// The quickest first.
pub const MANAGERS: [&str; 3] = ["micromamba", "mamba", "conda"];

/// The command that puts the programs of `packages` in `prefix/bin`.
pub fn create(manager: &Path, prefix: &Path, packages: &[&str]) -> Command {
    let mut command = Command::new(manager);
    command.args(["create", "--yes", "--override-channels", "--channel=conda-forge", "--prefix"]);
    command.arg(prefix).args(packages).stdin(Stdio::null());
    command
}
