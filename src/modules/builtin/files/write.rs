//! Replacing a file's content. A reader sees the old file or the whole new one, already with its final mode.

use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;
use std::process::Command;

use tempfile::{NamedTempFile, TempPath};

use super::mode::UMASK;
use super::{Algorithm, Attempt, Attributes, Job};
use crate::modules::builtin::command::output_keys;
use crate::modules::{Failure, Param, Type};
use crate::process;
use crate::value::{Map, map};

pub const BACKUP: Param = Param::new("backup", Type::Bool, "Keep the old content in a file named for the time.");
pub const VALIDATE: Param =
    Param::new("validate", Type::Str, "A command that must accept the new content first; `%s` is its file.");

/// Larger contents are left out of diffs.
const MAX_DIFF: u64 = 100 << 10;

#[derive(Clone, Copy)]
pub enum Content<'a> {
    Bytes(&'a [u8]),
    File(&'a Path),
}

impl<'a> Content<'a> {
    fn open(self) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match self {
            Content::Bytes(bytes) => Box::new(bytes),
            Content::File(path) => Box::new(File::open(path)?),
        })
    }

    pub fn digest(self, algorithm: Algorithm) -> io::Result<String> {
        algorithm.digest(self.open()?)
    }

    /// A missing file shows as empty.
    fn for_diff(self) -> String {
        let mut bytes = Vec::new();
        match self.open().and_then(|content| content.take(MAX_DIFF + 1).read_to_end(&mut bytes)) {
            Ok(length) if length as u64 > MAX_DIFF => format!("(more than {} KiB)\n", MAX_DIFF >> 10),
            _ => String::from_utf8(bytes).unwrap_or_else(|_| "(binary)\n".to_owned()),
        }
    }
}

impl Job {
    /// Gives `path` this content and these attributes. The result has `changed`, and perhaps `diff` and `backup_file`.
    pub fn ensure(&self, path: &Path, content: Content<'_>, attributes: &Attributes) -> Result<Map, Failure> {
        let is_current = path.symlink_metadata().is_ok_and(|metadata| metadata.is_file())
            && Algorithm::SHA1.digest_file(path).ok() == Some(content.digest(Algorithm::SHA1).attempt("fill", path)?);
        if is_current {
            Ok(map! { "changed" => attributes.apply(self, path)? })
        } else {
            self.replace(path, content, attributes)
        }
    }

    /// As [`Job::ensure`], where the content is known to differ.
    pub fn replace(&self, path: &Path, content: Content<'_>, attributes: &Attributes) -> Result<Map, Failure> {
        let mut result = map! { "changed" => true };
        if self.diff_mode {
            let (before, after) = (Content::File(path).for_diff(), content.for_diff());
            let shown = path.strip_prefix(&self.work_dir).unwrap_or(path);
            let diff = map! { "before" => before, "after" => after, "before_header" => shown, "after_header" => shown };
            result.insert("diff", diff);
        }
        if self.check_mode {
            return Ok(result);
        }
        let staged = self.stage(path, |file| io::copy(&mut content.open()?, file).map(drop))?;
        self.commit(staged, path, attributes).map(|backup| result.update(&backup))?;
        Ok(result)
    }

    /// A private file that `fill` has written, where it can be renamed to `path`.
    pub fn stage(&self, path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Result<TempPath, Failure> {
        let folder = path.parent().filter(|folder| folder.is_dir()).ok_or_else(|| {
            Failure::new(format!("Destination directory {} does not exist", path.parent().unwrap_or(path).display()))
        })?;
        let mut staged = match NamedTempFile::new_in(folder) {
            Err(_) if self.args.flag("unsafe_writes") => NamedTempFile::new(),
            staged => staged,
        }
        .attempt("write in", folder)?;
        fill(staged.as_file_mut()).attempt("write", path)?;
        if let Ok(old) = path.metadata() {
            // Only root may give a file away; for anyone else it becomes theirs, as under Ansible.
            let _ = fchown(staged.as_file(), Some(old.uid()), Some(old.gid()));
        }
        Ok(staged.into_temp_path())
    }

    /// Puts `staged` in the place of `path`. The result names the backup, if one was made.
    pub fn commit(&self, staged: TempPath, path: &Path, attributes: &Attributes) -> Result<Map, Failure> {
        let old = path.symlink_metadata().ok().filter(fs::Metadata::is_file);
        let mode = attributes.mode_from(old.as_ref().map_or(0o666 & !*UMASK, MetadataExt::mode), false);
        fs::set_permissions(&staged, Permissions::from_mode(mode)).attempt("change the mode of", path)?;
        attributes.apply(self, &staged)?;
        self.validate(&staged)?;
        let backup = if old.is_some() && self.args.flag("backup") { back_up(path)? } else { Map::new() };
        self.proceed()?;
        // Renaming over `/dev/null` or a pipe would destroy it.
        let is_special = path.symlink_metadata().is_ok_and(|old| !(old.is_file() || old.is_symlink() || old.is_dir()));
        let in_place = |staged: &Path| io::copy(&mut File::open(staged)?, &mut File::create(path)?).map(drop);
        let written = if is_special {
            in_place(&staged)
        } else {
            staged.persist(path).or_else(|refused| {
                if self.args.flag("unsafe_writes") { in_place(&refused.path) } else { Err(refused.error) }
            })
        };
        written.attempt("write", path).map(|()| backup)
    }

    fn validate(&self, staged: &Path) -> Result<(), Failure> {
        let Some(line) = self.args.str("validate").filter(|line| !line.is_empty()) else { return Ok(()) };
        let words = process::split_words(line).map_err(Failure::new)?;
        let Some((program, arguments)) = words.split_first().filter(|_| line.contains("%s")) else {
            return Err(Failure::new(format!("validate must contain %s: {line}")));
        };
        let mut command = Command::new(program);
        command.args(arguments.iter().map(|word| word.replace("%s", &staged.to_string_lossy())));
        command.current_dir(&self.work_dir).envs(self.environment.iter().cloned());
        let ran = crate::isolation::block_on(self.dropped.run_until_cancelled(process::run(command, None)))?;
        let Some(output) = ran.transpose().attempt("run", Path::new(program))? else { return self.proceed() };
        if output.status.success() {
            return Ok(());
        }
        let mut result = output_keys(&output, false);
        let exit_status = result.remove("rc");
        result.insert("exit_status", exit_status);
        Err(Failure::new("failed to validate").with_result(result))
    }
}

fn back_up(path: &Path) -> Result<Map, Failure> {
    let now = jiff::ZonedDateTime::now().strftime("%Y-%m-%d@%H:%M:%S").to_string();
    // Ansible's number is that of a process made for the task; ours has to tell tasks apart as well.
    let mut names = (std::process::id()..).map(|number| format!("{}.{number}.{now}~", path.display()));
    let backup = names.find(|name| !Path::new(name).exists()).unwrap_or_default();
    fs::copy(path, &backup).attempt("back up", path)?;
    Ok(map! { "backup_file" => backup })
}
