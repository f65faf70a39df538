//! `archive`. The same files always give the same bytes, which is how a repeat run is known to change nothing.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;
use zip::write::SimpleFileOptions;

use crate::disk;
use crate::graph::Footprint;
use crate::modules::builtin::file::remove;
use crate::modules::builtin::files::{self, ATTRIBUTES, Attempt, Attributes, Content, Job};
use crate::modules::{Failure, FreeForm, Module, Param, Type};
use crate::value::{Map, Value, map};

const PARAMS: &[Param] = &[
    Param::new("path", Type::List(&Type::Path), "The files and folders, or patterns of them.").required(),
    Param::new("dest", Type::Path, "The archive. For a single file, by default its name and the format."),
    Param::new("format", Type::Str, "How to pack.").default("gz").choices(&["bz2", "gz", "tar", "xz", "zip"]),
    Param::new("exclude_path", Type::List(&Type::Path), "What to take out of `path`."),
    Param::new("exclusion_patterns", Type::List(&Type::Path), "Leave out every entry that matches."),
    Param::new("force_archive", Type::Bool, "Make an archive even of a single file, in place of compressing it."),
    Param::new("remove", Type::Bool, "Remove what was packed."),
];

pub static ARCHIVE: Module = Module {
    name: "community.general.archive",
    aliases: &["ansible.builtin.archive"],
    summary: "Packs files into an archive, or compresses one.",
    params: &[PARAMS, ATTRIBUTES],
    free_form: FreeForm::Refused,
    supports_check_mode: true,
    footprint: |_| Footprint::writing_files(),
    run: |call| Box::pin(files::run(call, archive)),
};

/// A path, and its name in the archive.
type Member = (PathBuf, PathBuf);

fn archive(job: &Job) -> Result<Map, Failure> {
    let (expanded, excluded) = (expand(job, "path"), expand(job, "exclude_path"));
    let (paths, missing): (Vec<_>, Vec<_>) = expanded
        .iter()
        .filter(|path| !excluded.contains(path))
        .cloned()
        .partition(|path| path.symlink_metadata().is_ok());
    let is_many = job.args.flag("force_archive")
        || job.args.strings("path").into_iter().any(disk::is_pattern)
        || !matches!(expanded.as_slice(), [only] if !only.is_dir());
    let dest = match job.args.str("dest") {
        Some(dest) => job.resolve(dest),
        None if is_many => return Err(Failure::new("must specify dest when archiving multiple files or trees")),
        None => expanded[0].with_added_extension(job.args.text("format")),
    };
    if job.args.flag("remove") && paths.iter().any(|path| dest.starts_with(path)) {
        return Err(Failure::new("the archive cannot be inside its source when remove is true"));
    }
    let root = common_root(&paths);
    let members = members(job, &paths, &root, &dest)?;
    let mut changed = !paths.is_empty() && write(job, &dest, &members, is_many)?;
    if job.args.flag("remove") {
        changed |= remove_packed(job, &members, &paths)?;
    }
    let state = match () {
        () if paths.is_empty() && !dest.exists() => "absent",
        () if !paths.is_empty() && !missing.is_empty() => "incomplete",
        () if is_many || matches!(job.args.text("format"), "tar" | "zip") => "archive",
        () => "compress",
    };
    let listed = |paths: &[PathBuf]| paths.iter().map(PathBuf::as_path).collect::<Value>();
    let result = map! {
        "changed" => changed, "dest" => dest.as_path(), "dest_state" => state, "arcroot" => root.join("").as_path(),
        "archived" => members.iter().map(|(path, _)| path.as_path()).collect::<Value>(), "missing" => listed(&missing),
        "expanded_paths" => listed(&expanded), "expanded_exclude_paths" => listed(&excluded),
    };
    Ok(files::summary(&dest, result))
}

fn expand(job: &Job, param: &str) -> Vec<PathBuf> {
    let expand =
        |path| if disk::is_pattern(path) { disk::glob(&job.resolve(""), path) } else { vec![job.resolve(path)] };
    job.args.strings(param).into_iter().flat_map(expand).collect()
}

/// The folder that names start from. A path with a final `/` counts as inside itself.
fn common_root(paths: &[PathBuf]) -> PathBuf {
    let folders = paths
        .iter()
        .filter_map(|path| if path.to_string_lossy().ends_with('/') { Some(&**path) } else { path.parent() });
    let common = folders.reduce(|a, b| a.ancestors().find(|shared| b.starts_with(shared)).unwrap_or(a));
    common.map(Path::to_owned).unwrap_or_default()
}

fn members(job: &Job, paths: &[PathBuf], root: &Path, dest: &Path) -> Result<Vec<Member>, Failure> {
    let (mut members, patterns) = (Vec::new(), job.args.strings("exclusion_patterns"));
    for path in paths {
        for entry in WalkDir::new(path).min_depth(path.is_dir().into()).sort_by_file_name() {
            let path = entry.attempt("list", path)?.into_path();
            let name = path.strip_prefix(root).attempt("list", &path)?.to_owned();
            let matches =
                |pattern: &&str| [&path, &name].iter().any(|text| disk::matches(pattern, &text.to_string_lossy()));
            if path != dest && !patterns.iter().any(matches) {
                members.push((path, name));
            }
        }
    }
    Ok(members)
}

/// What was left out stays, and so do the folders that hold it.
fn remove_packed(job: &Job, members: &[Member], paths: &[PathBuf]) -> Result<bool, Failure> {
    let mut packed = members.iter().rev().map(|(path, _)| path).chain(paths.iter().filter(|path| path.is_dir()));
    packed.try_fold(false, |removed, path| {
        let holds_more = !path.is_symlink() && path.read_dir().is_ok_and(|mut entries| entries.next().is_some());
        Ok(removed | (!holds_more && remove(job, path)?))
    })
}

fn write(job: &Job, dest: &Path, members: &[Member], is_many: bool) -> Result<bool, Failure> {
    let mut packed = tempfile::NamedTempFile::new().attempt("write in", &std::env::temp_dir())?;
    let fill = |out: &mut dyn Write| match members {
        [(only, _)] if !is_many => io::copy(&mut File::open(only)?, out).map(drop),
        _ => write_tar(out, members),
    };
    let file = packed.as_file_mut();
    match job.args.text("format") {
        "zip" => write_zip(file, members),
        "tar" => write_tar(file, members),
        "bz2" => compress(bzip2::write::BzEncoder::new(file, bzip2::Compression::best()), fill, |out| out.try_finish()),
        "xz" => compress(liblzma::write::XzEncoder::new(file, 6), fill, |out| out.try_finish()),
        _ => {
            compress(flate2::write::GzEncoder::new(file, flate2::Compression::default()), fill, |out| out.try_finish())
        }
    }
    .attempt("write", dest)?;
    Ok(job.ensure(dest, Content::File(packed.path()), &Attributes::of(&job.args)?)?["changed"].is_truthy())
}

fn compress<W: Write>(
    mut encoder: W,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    finish: fn(&mut W) -> io::Result<()>,
) -> io::Result<()> {
    fill(&mut encoder)?;
    finish(&mut encoder)
}

fn write_tar(out: &mut dyn Write, members: &[Member]) -> io::Result<()> {
    let mut tar = tar::Builder::new(out);
    tar.follow_symlinks(false);
    for (path, name) in members {
        // Joining nothing gives a folder its final `/`.
        tar.append_path_with_name(path, if path.symlink_metadata()?.is_dir() { name.join("") } else { name.clone() })?;
    }
    tar.finish()
}

fn write_zip(out: &mut File, members: &[Member]) -> io::Result<()> {
    let mut zip = zip::ZipWriter::new(out);
    for (path, name) in members {
        let (metadata, name) = (fs::metadata(path)?, name.to_string_lossy());
        let options = SimpleFileOptions::DEFAULT.unix_permissions(metadata.mode());
        if metadata.is_dir() {
            zip.add_directory(name, options)?;
        } else {
            let options = options.compression_method(zip::CompressionMethod::Deflated);
            zip.start_file(name, options.large_file(metadata.len() >= u64::from(u32::MAX)))?;
            io::copy(&mut File::open(path)?, &mut zip)?;
        }
    }
    Ok(zip.finish().map(drop)?)
}
