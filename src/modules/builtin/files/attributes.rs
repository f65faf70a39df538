//! A file's mode, owner and group.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown};
use std::path::Path;

use nix::unistd::{Group, User};

use super::mode::{ALL_BITS, Mode};
use super::{Attempt, Job};
use crate::modules::{Args, Failure, Param, Type};
use crate::value::Value;

const NO_SELINUX: &str = "Has no effect: SELinux labels are left alone.";

pub const ATTRIBUTES: &[Param] = &[
    Param::new("mode", Type::Raw, "Permissions, octal (`0640`) or symbolic (`u=rw,g=r`)."),
    Param::new("owner", Type::Str, "The owning user's name or number."),
    Param::new("group", Type::Str, "The owning group's name or number."),
    Param::new("unsafe_writes", Type::Bool, "Write in place if the file cannot be replaced, as a mounted one cannot."),
    Param::new("seuser", Type::Str, NO_SELINUX),
    Param::new("serole", Type::Str, NO_SELINUX),
    Param::new("setype", Type::Str, NO_SELINUX),
    Param::new("selevel", Type::Str, NO_SELINUX),
];

/// What is `None` is left as it is.
#[derive(Clone, Default)]
pub struct Attributes {
    mode: Option<Mode>,
    user: Option<u32>,
    group: Option<u32>,
}

impl Attributes {
    pub fn of(args: &Args) -> Result<Attributes, Failure> {
        Attributes::with_mode(args, args.get("mode"))
    }

    /// The task's owner and group, with another mode.
    pub fn with_mode(args: &Args, mode: Option<&Value>) -> Result<Attributes, Failure> {
        let parse = |mode| {
            Mode::parse(mode)
                .ok_or_else(|| Failure::new(format!("mode must be in octal or symbolic form, not '{mode}'")))
        };
        Ok(Attributes {
            mode: mode.map(parse).transpose()?,
            user: id(args, "owner", |name| Some(User::from_name(name).ok()??.uid.as_raw()))?,
            group: id(args, "group", |name| Some(Group::from_name(name).ok()??.gid.as_raw()))?,
        })
    }

    /// The same, with `bits` for a mode if there is none.
    pub fn or_mode(self, bits: Option<u32>) -> Attributes {
        Attributes { mode: self.mode.or(bits.map(Mode::Exact)), ..self }
    }

    /// The permissions that something made with `bits` ends up with.
    pub fn mode_from(&self, bits: u32, is_folder: bool) -> u32 {
        self.mode.as_ref().map_or(bits, |mode| mode.applied_to(bits, is_folder)) & ALL_BITS
    }

    /// Returns whether anything differed. A link is not followed.
    pub fn apply(&self, job: &Job, path: &Path) -> Result<bool, Failure> {
        let metadata = match path.symlink_metadata() {
            Err(_) if job.check_mode => return Ok(true),
            metadata => metadata.attempt("read", path)?,
        };
        let (user, group) =
            (self.user.filter(|id| *id != metadata.uid()), self.group.filter(|id| *id != metadata.gid()));
        let new_owner = user.or(group).is_some();
        if new_owner {
            job.change("change the owner of", path, || lchown(path, user, group))?;
        }
        let mode = self.mode_from(metadata.mode(), metadata.is_dir());
        // A change of owner clears the set-id bits.
        let new_mode =
            self.mode.is_some() && !metadata.is_symlink() && (new_owner || mode != metadata.mode() & ALL_BITS);
        if new_mode {
            job.change("change the mode of", path, || fs::set_permissions(path, Permissions::from_mode(mode)))?;
        }
        Ok(new_owner || new_mode)
    }

    /// Makes `path` and its missing parents, each with these attributes. Returns whether any was missing.
    pub fn make_folders(&self, job: &Job, path: &Path) -> Result<bool, Failure> {
        let missing: Vec<_> = path.ancestors().take_while(|folder| !folder.is_dir()).collect();
        job.change("make the folder", path, || fs::create_dir_all(path))?;
        for folder in &missing {
            self.apply(job, folder)?;
        }
        Ok(!missing.is_empty())
    }
}

pub fn mode_of(path: &Path) -> Result<u32, Failure> {
    Ok(path.metadata().attempt("read", path)?.mode() & ALL_BITS)
}

fn id(args: &Args, param: &str, look_up: impl Fn(&str) -> Option<u32>) -> Result<Option<u32>, Failure> {
    let Some(name) = args.str(param).filter(|name| !name.is_empty()) else { return Ok(None) };
    let id = name.parse().ok().or_else(|| look_up(name));
    id.map(Some).ok_or_else(|| Failure::new(format!("failed to look up {param} {name}")))
}
