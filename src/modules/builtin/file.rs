//! The modules that make and remove files, folders and links: `file` and `tempfile`.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;
use walkdir::WalkDir;

use super::files::{self, ATTRIBUTES, Attempt, Attributes, Job, State};
use crate::graph::Footprint;
use crate::modules::{Failure, FreeForm, Module, Param, Type};
use crate::value::{Map, map};

const TIME_FORMAT: &str = "%Y%m%d%H%M.%S";

const PARAMS: &[Param] = &[
    Param::new("path", Type::Path, "What to manage.").required().aliases(&["dest", "name"]),
    Param::new("state", Type::Str, "What it is to be. By default, what it is now.").choices(&[
        "absent",
        "directory",
        "file",
        "hard",
        "link",
        "touch",
    ]),
    Param::new("src", Type::Path, "What a link leads to."),
    Param::new("recurse", Type::Bool, "Set the attributes of everything in a folder."),
    Param::new("force", Type::Bool, "Make a link to something missing, or in the place of a file."),
    Param::new("follow", Type::Bool, "Set the attributes of what a link leads to.").default("true"),
    Param::new("modification_time", Type::Str, "A time, `now` or `preserve`."),
    Param::new("modification_time_format", Type::Str, "How `modification_time` is written.").default(TIME_FORMAT),
    Param::new("access_time", Type::Str, "A time, `now` or `preserve`."),
    Param::new("access_time_format", Type::Str, "How `access_time` is written.").default(TIME_FORMAT),
];

pub static FILE: Module = Module {
    name: "ansible.builtin.file",
    aliases: &[],
    summary: "Makes or removes a file, folder or link, and sets its attributes.",
    params: &[PARAMS, ATTRIBUTES],
    free_form: FreeForm::Refused,
    supports_check_mode: true,
    footprint: |_| Footprint::writing_files(),
    run: |call| Box::pin(files::run(call, file)),
};

pub static TEMPFILE: Module = Module {
    name: "ansible.builtin.tempfile",
    summary: "Makes a private file or folder with a new name.",
    params: &[&[
        Param::new("state", Type::Str, "Which to make.").default("file").choices(&["file", "directory"]),
        Param::new("path", Type::Path, "The folder to make it in; by default the temporary one."),
        Param::new("prefix", Type::Str, "The start of its name.").default("ansible."),
        Param::new("suffix", Type::Str, "The end of its name."),
    ]],
    supports_check_mode: false,
    run: |call| {
        let temporary = call.env("TMPDIR").map_or_else(std::env::temp_dir, PathBuf::from);
        Box::pin(files::run(call, move |job| tempfile(job, &temporary)))
    },
    ..FILE
};

fn tempfile(job: &Job, temporary: &Path) -> Result<Map, Failure> {
    let folder = job.resolve(job.args.str("path").map_or(temporary, Path::new));
    let mut builder = tempfile::Builder::new();
    builder.prefix(job.args.text("prefix")).suffix(job.args.text("suffix")).rand_bytes(8).disable_cleanup(true);
    let made = match job.args.text("state") {
        "directory" => builder.permissions(Permissions::from_mode(0o700)).tempdir_in(&folder).map(|made| made.keep()),
        _ => builder.tempfile_in(&folder).map(|made| made.path().to_owned()),
    };
    let path = made.attempt("write in", &folder)?;
    Ok(files::summary(&path, map! { "changed" => true, "path" => path.as_path() }))
}

fn file(job: &Job) -> Result<Map, Failure> {
    let shown = job.args.text("path");
    // Without a final `/`, which would make the system follow a link.
    let path: PathBuf = job.path("path")?.components().collect();
    let before = State::of(&path);
    let state = job.args.str("state").unwrap_or(match before {
        State::Absent if job.args.flag("recurse") => "directory",
        State::Absent | State::Hard => "file",
        existing => existing.name(),
    });
    let mut result = map! { if matches!(state, "link" | "hard" | "touch") { "dest" } else { "path" } => shown };
    let changed = bring_to(job, &path, state)
        .map_err(|failure| failure.with_result(files::summary(&path, map! { "path" => shown, "state" => "absent" })))?;
    result.insert("changed", changed);
    match state {
        "absent" => drop(result.insert("state", state)),
        "link" | "hard" => drop(
            result.insert("src", job.args.get("src").cloned().or(path.read_link().ok().as_deref().map(Into::into))),
        ),
        _ => {}
    }
    if job.diff_mode && changed && state != before.name() {
        let side = |state| map! { "path" => shown, "state" => state };
        result.insert("diff", map! { "before" => side(before.name()), "after" => side(state) });
    }
    Ok(if state == "absent" { result } else { files::summary(&path, result) })
}

fn bring_to(job: &Job, path: &Path, state: &str) -> Result<bool, Failure> {
    if job.args.flag("recurse") && state != "directory" {
        return Err(Failure::new("recurse option requires state to be 'directory'"));
    }
    if job.args.get("src").is_some() && !matches!(state, "link" | "hard") {
        return Err(Failure::new("src option requires state to be 'link' or 'hard'"));
    }
    if state == "absent" {
        return remove(job, path);
    }
    let (shown, attributes) = (job.args.text("path"), Attributes::of(&job.args)?);
    let target = || if job.args.flag("follow") { files::followed(path.to_owned()) } else { path.to_owned() };
    let made = match (state, State::of(&target())) {
        ("link" | "hard", _) => link(job, path, state == "hard")?,
        ("directory", State::Absent) => attributes.make_folders(job, path)?,
        ("directory", State::Directory) | ("file", State::File | State::Hard) => false,
        ("directory", other) => return Err(Failure::new(format!("{shown} already exists as a {}", other.name()))),
        ("file", other) => return Err(Failure::new(format!("file ({shown}) is {}, cannot continue", other.name()))),
        (_, State::Absent) => job.change("create", path, || File::create(path).map(drop)).map(|()| true)?,
        _ => false,
    };
    let depth = if job.args.flag("recurse") { usize::MAX } else { 0 };
    let mut changed = made;
    if !(made && job.check_mode) {
        for entry in WalkDir::new(target()).follow_root_links(false).max_depth(depth) {
            let entry = entry.attempt("list", path)?;
            changed |= attributes.apply(job, entry.path())? | set_times(job, entry.path(), state == "touch")?;
        }
    }
    Ok(changed)
}

/// Returns whether there was anything to remove.
pub fn remove(job: &Job, path: &Path) -> Result<bool, Failure> {
    match State::of(path) {
        State::Absent => return Ok(false),
        State::Directory => job.change("remove", path, || fs::remove_dir_all(path))?,
        _ => job.change("remove", path, || fs::remove_file(path))?,
    }
    Ok(true)
}

fn link(job: &Job, path: &Path, hard: bool) -> Result<bool, Failure> {
    let (before, force, shown) = (State::of(path), job.args.flag("force"), job.args.text("path"));
    let source = match job.args.str("src") {
        Some(source) => Path::new(source),
        None if before == (if hard { State::Hard } else { State::Link }) => return Ok(false),
        None => return Err(Failure::new("src is required for creating new links")),
    };
    let reached = if hard { job.resolve(source) } else { path.with_file_name(source) };
    if !reached.exists() && (hard || !force) {
        let advice = if hard { "" } else { ", use \"force=yes\" if you really want to create the link" };
        return Err(Failure::new(format!("src file does not exist{advice}: {}", source.display())));
    }
    if hard && is_same_file(path, &reached) {
        return Ok(false);
    }
    if !force && before != State::Absent && (hard || before != State::Link) {
        return Err(Failure::new(format!("refusing to convert from {} to link for {shown}", before.name())));
    }
    if hard { ensure_hard_link(job, &reached, path) } else { ensure_link(job, source, path) }
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    let inode = |path: &Path| path.symlink_metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()));
    inode(a).is_some() && inode(a) == inode(b)
}

/// Makes `path` another name of `original`. Returns whether it was not one already.
pub fn ensure_hard_link(job: &Job, original: &Path, path: &Path) -> Result<bool, Failure> {
    if is_same_file(original, path) {
        return Ok(false);
    }
    swap_in(job, path, |new| fs::hard_link(original, new)).map(|()| true)
}

/// Makes `path` a symbolic link to `target`. Returns whether it was not one already.
pub fn ensure_link(job: &Job, target: &Path, path: &Path) -> Result<bool, Failure> {
    if fs::read_link(path).is_ok_and(|current| current == target) {
        return Ok(false);
    }
    swap_in(job, path, |new| symlink(target, new)).map(|()| true)
}

/// Replaces a file, a link or an empty folder with the link that `make` creates.
fn swap_in(job: &Job, path: &Path, make: impl FnMut(&Path) -> io::Result<()>) -> Result<(), Failure> {
    job.change("make the link", path, || {
        let new = tempfile::Builder::new().make_in(path.parent().unwrap_or(path), make)?;
        if State::of(path) == State::Directory {
            fs::remove_dir(path)?;
        }
        Ok(new.persist(path)?)
    })
}

/// Returns whether either time differed.
fn set_times(job: &Job, path: &Path, touch: bool) -> Result<bool, Failure> {
    let metadata = path.symlink_metadata().attempt("read", path)?;
    let wanted = |name: &str, current: i64| match job.args.str(name).or(touch.then_some("now")) {
        None | Some("preserve") => Ok(None),
        Some("now") => Ok(Some(TimeSpec::UTIME_NOW)),
        Some(text) => jiff::civil::DateTime::strptime(job.args.text(&format!("{name}_format")), text)
            .and_then(|time| time.to_zoned_datetime(jiff::tz::TimeZone::system()))
            .map(|time| Some(time.timestamp().as_second()).filter(|at| *at != current).map(|at| TimeSpec::new(at, 0)))
            .map_err(|error| Failure::new(format!("{name} is not a time in its format: {error}"))),
    };
    let times = [wanted("access_time", metadata.atime())?, wanted("modification_time", metadata.mtime())?];
    if times == [None, None] {
        return Ok(false);
    }
    let [access, modification] = times.map(|time| time.unwrap_or(TimeSpec::UTIME_OMIT));
    let set = || Ok(utimensat(nix::fcntl::AT_FDCWD, path, &access, &modification, UtimensatFlags::NoFollowSymlink)?);
    job.change("set the times of", path, set).map(|()| true)
}
