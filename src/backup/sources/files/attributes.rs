//! What a file has beside its content: mode, owner, time, and extended attributes, which include its ACLs.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;
use serde::{Deserialize, Serialize};

use crate::backup::sources::Ownership;

/// Attributes that the node sets by its own policy, and that mean nothing on another.
const NODE_LABELS: [&[u8]; 4] = [b"security.selinux", b"security.SMACK64", b"security.ima", b"security.evm"];
/// Every file on NFS 4 has one, and no other file system takes it.
const NFS_ACL: &[u8] = b"system.nfs4_acl";
const POSIX_ACLS: [&str; 2] = ["system.posix_acl_access", "system.posix_acl_default"];

#[derive(Clone, Serialize, Deserialize)]
pub struct Attributes {
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    /// Seconds since 1970.
    pub modified: i64,
    /// Names and values.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extended: Vec<(Vec<u8>, Vec<u8>)>,
}

impl Attributes {
    /// `found` is the metadata of `path`. A link is not followed.
    pub fn read(path: &Path, found: &Metadata) -> Result<Attributes> {
        let names = match xattr::list(path) {
            Err(error) if error.kind() == io::ErrorKind::Unsupported => Vec::new(),
            names => names.context("cannot list its extended attributes")?.collect(),
        };
        let mut extended = BTreeMap::new();
        for name in names.into_iter().filter(|name| !NODE_LABELS.contains(&name.as_bytes())) {
            let value =
                xattr::get(path, &name).with_context(|| format!("cannot read its attribute {}", name.display()))?;
            extended.extend(value.map(|value| (name.into_vec(), value)));
        }
        let (mode, extended) = (found.mode() & 0o7777, extended.into_iter().collect());
        Ok(Attributes { mode, uid: found.uid(), gid: found.gid(), modified: found.mtime(), extended })
    }

    pub fn set_owner(&self, path: &Path, ownership: Ownership) -> Result<()> {
        let (found, Attributes { uid, gid, .. }) = (path.symlink_metadata()?, self);
        if ownership == Ownership::Drop || (found.uid(), found.gid()) == (*uid, *gid) {
            return Ok(());
        }
        std::os::unix::fs::lchown(path, Some(*uid), Some(*gid)).with_context(|| {
            format!(
                "cannot give it its owner {uid}:{gid}: set `job.securityContext.runAsUser` and `runAsGroup` to those or to 0, \
                 or set `target.files.ownership: Drop`"
            )
        })
    }

    /// Sets all that differs. The owner goes first, as changing it clears set-id bits and capabilities.
    pub fn apply(&self, path: &Path, ownership: Ownership) -> Result<()> {
        self.set_owner(path, ownership)?;
        let found = path.symlink_metadata()?;
        let present = Attributes::read(path, &found)?;
        if !found.is_symlink() && present.extended != self.extended {
            self.set_extended(path, &present)?;
        }
        if !found.is_symlink() && path.metadata()?.mode() & 0o7777 != self.mode {
            set_mode(path, self.mode)?;
            // The kernel drops the set-group-id bit without an error for a user who is not in the group.
            ensure!(path.metadata()?.mode() & 0o2000 == self.mode & 0o2000, "cannot give it its mode {:o}", self.mode);
        }
        let time = TimeSpec::new(self.modified, 0);
        Ok(utimensat(nix::fcntl::AT_FDCWD, path, &time, &time, UtimensatFlags::NoFollowSymlink)?)
    }

    fn set_extended(&self, path: &Path, present: &Attributes) -> Result<()> {
        // Setting an attribute takes the right to write, which an ACL may take away. So ACLs, `system.*`, go last.
        set_mode(path, present.mode | 0o200)?;
        let is_surplus = |name: &&Vec<u8>| *name != NFS_ACL && self.extended.iter().all(|(wanted, _)| wanted != *name);
        for name in present.extended.iter().map(|(name, _)| name).filter(is_surplus) {
            xattr::remove(path, OsStr::from_bytes(name))?;
        }
        let (acls, others): (Vec<_>, Vec<_>) = self.extended.iter().partition(|(name, _)| name.starts_with(b"system."));
        for (name, value) in others.into_iter().chain(acls) {
            match xattr::set(path, OsStr::from_bytes(name), value) {
                Err(error) if name == NFS_ACL && error.kind() == io::ErrorKind::Unsupported => {}
                set => set.with_context(|| format!("cannot set its attribute {}", name.escape_ascii()))?,
            }
        }
        Ok(())
    }
}

/// Keeps what is created in `folder` from inheriting an ACL.
pub fn remove_acls(folder: &Path) {
    for name in POSIX_ACLS {
        // This fails only where there is none.
        let _ = xattr::remove(folder, name);
    }
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, fs::Permissions::from_mode(mode))
}
