//! The modules that look at one file: `stat` and `slurp`.

use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;

use base64::prelude::{BASE64_STANDARD, Engine};
use nix::unistd::{AccessFlags, access};

use super::files::{self, Algorithm, Attempt, Job};
use crate::disk;
use crate::graph::Footprint;
use crate::modules::{Failure, FreeForm, Module, Param, Type};
use crate::value::{List, Map, Value, map};

pub static STAT: Module = Module {
    name: "ansible.builtin.stat",
    aliases: &[],
    summary: "Tells whether a path exists, and its type, size, permissions and checksum.",
    params: &[&[
        Param::new("path", Type::Path, "What to look at.").required().aliases(&["dest", "name"]),
        Param::new("follow", Type::Bool, "Look at what a link leads to."),
        Param::new("get_checksum", Type::Bool, "Compute a file's checksum.").default("true"),
        Param::new("checksum_algorithm", Type::Str, "Which checksum.")
            .default("sha1")
            .choices(Algorithm::NAMES)
            .aliases(&["checksum", "checksum_algo"]),
        Param::new("get_mime", Type::Bool, "Report `mimetype` and `charset`, which are always `unknown`.")
            .default("true")
            .aliases(&["mime", "mime_type", "mime-type"]),
        Param::new("get_attributes", Type::Bool, "Report `attributes`, which are always empty.")
            .default("true")
            .aliases(&["attr", "attributes"]),
    ]],
    free_form: FreeForm::Refused,
    supports_check_mode: true,
    footprint: |_| Footprint::reading_files(),
    run: |call| Box::pin(files::run(call, |job| Ok(map! { "changed" => false, "stat" => stat(job)? }))),
};

pub static SLURP: Module = Module {
    name: "ansible.builtin.slurp",
    summary: "Reads a file, as base64.",
    params: &[&[Param::new("src", Type::Path, "The file.").required().aliases(&["path"])]],
    run: |call| Box::pin(files::run(call, slurp)),
    ..STAT
};

fn stat(job: &Job) -> Result<Map, Failure> {
    let shown = job.args.text("path");
    let path = job.resolve(shown);
    let metadata = match if job.args.flag("follow") { path.metadata() } else { path.symlink_metadata() } {
        Ok(metadata) if !shown.is_empty() => metadata,
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error).attempt("read", &path),
        _ => return Ok(map! { "exists" => false }),
    };
    let may = |right| access(&path, right).is_ok();
    let mut stat = map! { "exists" => true };
    stat.update(&files::status(shown, &metadata));
    stat.update(&map! {
        "blocks" => metadata.blocks(), "block_size" => metadata.blksize(), "device_type" => metadata.rdev(),
        "readable" => may(AccessFlags::R_OK), "writeable" => may(AccessFlags::W_OK), "executable" => may(AccessFlags::X_OK),
    });
    if metadata.is_symlink() {
        let target = path.read_link().attempt("read", &path)?;
        let reached = path.canonicalize().unwrap_or_else(|_| path.with_file_name(&target));
        stat.update(&map! { "lnk_source" => reached.as_path(), "lnk_target" => target.as_path() });
    }
    if let Some(algorithm) = Algorithm::named(job.args.text("checksum_algorithm"))
        && job.args.flag("get_checksum")
        && metadata.is_file()
        && may(AccessFlags::R_OK)
    {
        stat.insert("checksum", algorithm.digest_file(&path).attempt("read", &path)?);
    }
    // What Ansible reports where `file` and `lsattr` are not installed.
    if job.args.flag("get_mime") {
        stat.update(&map! { "mimetype" => "unknown", "charset" => "unknown" });
    }
    if job.args.flag("get_attributes") {
        stat.update(&map! { "version" => Value::Null, "attributes" => List::new(), "attr_flags" => "" });
    }
    Ok(stat)
}

fn slurp(job: &Job) -> Result<Map, Failure> {
    let (path, shown) = (job.path("src")?, job.args.text("src"));
    let content = match disk::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return Err(Failure::new(format!("file not found: {shown}")));
        }
        read => BASE64_STANDARD.encode(read.attempt("read", &path)?),
    };
    Ok(map! { "changed" => false, "content" => content, "source" => shown, "encoding" => "base64" })
}
