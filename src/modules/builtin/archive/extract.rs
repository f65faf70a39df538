//! `unarchive`. Nothing is written outside `dest`: a name with `..` is refused, and so is one that leads out by a link.

use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use super::entries::{self, Entry, Kind};
use crate::disk;
use crate::graph::Footprint;
use crate::modules::builtin::file::{ensure_hard_link, ensure_link};
use crate::modules::builtin::files::{self, ATTRIBUTES, Algorithm, Attempt, Attributes, Job, UMASK};
use crate::modules::builtin::{copy, web};
use crate::modules::{Args, Call, Failure, FreeForm, Module, Outcome, Param, Type};
use crate::value::{Map, map};

const MAX_ENTRIES: usize = 1_000_000;

const PARAMS: &[Param] = &[
    Param::new("src", Type::Path, "A tar file (plain, gz, bz2, xz, zstd) or a zip file; or its URL.").required(),
    Param::new("dest", Type::Path, "The folder to unpack in, which must exist.").required(),
    Param::new("remote_src", Type::Bool, "Take `src` as it stands, without searching the project."),
    Param::new("copy", Type::Bool, "The opposite of `remote_src`."),
    Param::new("creates", Type::Path, "Do nothing if this exists."),
    Param::new("list_files", Type::Bool, "Return the entries' names as `files`."),
    Param::new("include", Type::List(&Type::Str), "Unpack only what matches."),
    Param::new("exclude", Type::List(&Type::Str), "Leave out what matches."),
    Param::new("keep_newer", Type::Bool, "Keep files that are newer than those of a tar file."),
    Param::new("extra_opts", Type::List(&Type::Str), "Of `tar`'s options, `--strip-components` and `--no-same-owner`."),
    Param::new("validate_certs", Type::Bool, "Check the certificate of a URL's server.").default("true"),
    Param::new("decrypt", Type::Bool, "Decrypt a vault.").default("true"),
];

pub static UNARCHIVE: Module = Module {
    name: "ansible.builtin.unarchive",
    aliases: &[],
    summary: "Unpacks an archive.",
    params: &[PARAMS, ATTRIBUTES],
    free_form: FreeForm::Refused,
    supports_check_mode: true,
    footprint: |known| {
        let source = known.given("src").and_then(|source| known.literal(source)?.as_str());
        Footprint { unknown: source.is_none_or(is_url), ..Footprint::writing_files() }
    },
    run: |call| Box::pin(unarchive(call)),
};

fn is_url(source: &str) -> bool {
    source.contains("://")
}

async fn unarchive(call: &Call<'_>) -> Result<Outcome, Failure> {
    call.args.at_most_one_of(&["include", "exclude"])?;
    if let Some(path) = call.args.str("creates").filter(|path| !path.is_empty() && call.path(path).exists()) {
        return Ok(
            map! { "changed" => false, "skipped" => true, "msg" => format!("skipped, since {path} exists") }.into()
        );
    }
    if is_url(call.args.text("src")) {
        let download = web::download(call, call.args.text("src")).await?;
        return files::run(call, move |job| extract(job, &download)).await;
    }
    let source = copy::locate_source(call)?;
    files::run(call, move |job| {
        let Some(plain) = copy::decrypted(job, &source)? else { return extract(job, &source) };
        let file = tempfile::NamedTempFile::new().and_then(|mut file| file.write_all(&plain).map(|()| file));
        extract(job, file.attempt("decrypt", &source)?.path())
    })
    .await
}

fn extract(job: &Job, archive: &Path) -> Result<Map, Failure> {
    let root = job.path("dest")?.canonicalize().ok().filter(|root| root.is_dir());
    let root = root.ok_or_else(|| Failure::new(format!("dest '{}' must be an existing dir", job.args.text("dest"))))?;
    let mut extraction = Extraction {
        job,
        root: &root,
        attributes: Attributes::of(&job.args)?,
        stripped: stripped_components(&job.args)?,
        names: Vec::new(),
        folders: Vec::new(),
        size: 0,
        changed: false,
    };
    let handler = entries::for_each(archive, &mut |entry| extraction.take(entry))?;
    // Last and innermost first, since a folder's own mode may forbid writing in it.
    for (folder, attributes) in extraction.folders.iter().rev() {
        extraction.changed |= attributes.apply(job, folder)?;
    }
    let mut result = map! {
        "changed" => extraction.changed, "dest" => job.args.text("dest"), "src" => job.args.text("src"), "handler" => handler,
    };
    if job.args.flag("list_files") {
        result.insert("files", extraction.names);
    }
    Ok(files::summary(&root, result))
}

fn stripped_components(args: &Args) -> Result<usize, Failure> {
    let options = args.strings("extra_opts").join(" ");
    let (mut words, mut count) = (options.split([' ', '=']).filter(|word| !word.is_empty()), 0);
    while let Some(word) = words.next() {
        let refusal = || Failure::new(format!("in extra_opts, `{word}` is not supported or lacks its number"));
        match word {
            "--strip" | "--strip-components" => {
                count = words.next().and_then(|n| n.parse().ok()).ok_or_else(refusal)?
            }
            "--no-same-owner" => {}
            _ => return Err(refusal()),
        }
    }
    Ok(count)
}

struct Extraction<'a> {
    job: &'a Job,
    root: &'a Path,
    attributes: Attributes,
    stripped: usize,
    names: Vec<String>,
    folders: Vec<(PathBuf, Attributes)>,
    size: u64,
    changed: bool,
}

impl Extraction<'_> {
    fn take(&mut self, mut entry: Entry<'_>) -> Result<(), Failure> {
        self.job.proceed()?;
        self.size = self.size.saturating_add(entry.size);
        if self.size > disk::MAX_ON_DISK || self.names.len() == MAX_ENTRIES {
            let limit = disk::MAX_ON_DISK >> 30;
            return Err(Failure::new(format!("the archive is past the limit of {limit} GiB or {MAX_ENTRIES} entries")));
        }
        let path = self.place_of(&entry.name)?;
        if path == self.root || !self.is_wanted(&entry.name) {
            return Ok(());
        }
        self.names.push(entry.name.to_string_lossy().into_owned());
        self.changed |= Attributes::default().make_folders(self.job, path.parent().unwrap_or(self.root))?;
        // As `tar` has it, only root is exempt from the umask. Set-id bits are never taken from an archive.
        let mask = if nix::unistd::geteuid().is_root() { 0o777 } else { 0o777 & !*UMASK };
        let attributes = self.attributes.clone().or_mode(entry.mode.map(|mode| mode & mask));
        self.changed |= match &entry.kind {
            Kind::File => self.file(&path, &mut entry, &attributes)?,
            Kind::Symlink(target) => ensure_link(self.job, target, &path)?,
            Kind::HardLink(earlier) => ensure_hard_link(self.job, &self.place_of(earlier)?, &path)?,
            Kind::Folder => {
                let made = Attributes::default().make_folders(self.job, &path)?;
                self.folders.push((path, attributes));
                made
            }
        };
        Ok(())
    }

    /// A pattern that matches a folder takes in all below it. As for `tar`, an exclusion may start at any level.
    fn is_wanted(&self, name: &Path) -> bool {
        let matches = |pattern: &str| {
            name.ancestors()
                .any(|part| disk::matches(pattern.trim_end_matches('/'), part.to_string_lossy().trim_end_matches('/')))
        };
        let (included, excluded) = (self.job.args.strings("include"), self.job.args.strings("exclude"));
        (included.is_empty() || included.into_iter().any(matches))
            && !excluded.into_iter().any(|pattern| matches(pattern) || matches(&format!("*/{pattern}")))
    }

    /// Where an entry goes. The links on the way are resolved, as a later entry could point them elsewhere.
    fn place_of(&self, name: &Path) -> Result<PathBuf, Failure> {
        let parts = name.components().filter(|part| *part != Component::RootDir).skip(self.stripped);
        let path: PathBuf = self.root.components().chain(parts).collect();
        let resolve = |folder: &Path| Some(folder.canonicalize().ok()?.join(path.strip_prefix(folder).ok()?));
        let climbs = name.components().any(|part| part == Component::ParentDir);
        let place = path.ancestors().skip(1).find_map(resolve).filter(|place| !climbs && place.starts_with(self.root));
        place.ok_or_else(|| Failure::new(format!("the archive's entry {} leads out of dest", name.display())))
    }

    fn file(&self, path: &Path, entry: &mut Entry<'_>, attributes: &Attributes) -> Result<bool, Failure> {
        let old = path.symlink_metadata().ok().filter(fs::Metadata::is_file);
        let is_newer = old.as_ref().zip(entry.modified).is_some_and(|(old, time)| old.mtime().cast_unsigned() > time);
        if is_newer && self.job.args.flag("keep_newer") {
            return Ok(false);
        }
        let old_digest = old.filter(|old| old.len() == entry.size).and_then(|_| Algorithm::SHA1.digest_file(path).ok());
        // The stated size has been counted against the limit, so no more than that is believed.
        let mut content = (&mut entry.content).take(entry.size);
        if self.job.check_mode {
            let differs = old_digest != Some(Algorithm::SHA1.digest(content).attempt("unpack", path)?);
            return Ok(differs || attributes.apply(self.job, path)?);
        }
        let modified = entry.modified.and_then(|seconds| UNIX_EPOCH.checked_add(Duration::from_secs(seconds)));
        let staged = self.job.stage(path, |file| {
            // Reading on to the end is what makes a zip entry check its CRC.
            if io::copy(&mut content, file)? != entry.size || content.get_mut().read(&mut [0])? != 0 {
                return Err(io::Error::other("the archive is cut short or damaged"));
            }
            modified.map_or(Ok(()), |time| file.set_modified(time))
        })?;
        if old_digest.is_some() && old_digest == Algorithm::SHA1.digest_file(&staged).ok() {
            return attributes.apply(self.job, path);
        }
        self.job.commit(staged, path, attributes).map(|_| true)
    }
}
