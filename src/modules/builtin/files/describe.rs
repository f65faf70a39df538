//! What results say about a file.

use std::fs::Metadata;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use nix::unistd::{Group, User};
use sha2::Digest;

use super::mode::ALL_BITS;
use crate::value::{Map, map};

/// What is at a path, in the `file` module's terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Absent,
    Link,
    Directory,
    /// A file with more than one name.
    Hard,
    File,
}

impl State {
    pub fn of(path: &Path) -> State {
        match path.symlink_metadata() {
            Err(_) => State::Absent,
            Ok(metadata) if metadata.is_symlink() => State::Link,
            Ok(metadata) if metadata.is_dir() => State::Directory,
            Ok(metadata) if metadata.nlink() > 1 => State::Hard,
            Ok(_) => State::File,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            State::Absent => "absent",
            State::Link => "link",
            State::Directory => "directory",
            State::Hard => "hard",
            State::File => "file",
        }
    }
}

fn owner_names(metadata: &Metadata) -> (Option<String>, Option<String>) {
    let user = User::from_uid(metadata.uid().into()).ok().flatten();
    let group = Group::from_gid(metadata.gid().into()).ok().flatten();
    (user.map(|user| user.name), group.map(|group| group.name))
}

fn octal_mode(metadata: &Metadata) -> String {
    format!("0{:03o}", metadata.mode() & ALL_BITS)
}

/// `result`, with the keys that Ansible adds about the file that a module worked on, if it exists.
pub fn summary(path: &Path, mut result: Map) -> Map {
    if let Ok(metadata) = path.symlink_metadata() {
        let (user, group) = owner_names(&metadata);
        result.update(&map! {
            "uid" => metadata.uid(),
            "gid" => metadata.gid(),
            "owner" => user.unwrap_or_else(|| metadata.uid().to_string()),
            "group" => group.unwrap_or_else(|| metadata.gid().to_string()),
            "mode" => octal_mode(&metadata),
            "state" => State::of(path).name(),
            "size" => metadata.len(),
        });
    }
    result
}

/// What `stat` and `find` both report.
pub fn status(shown_path: &str, metadata: &Metadata) -> Map {
    let kind = metadata.file_type();
    let seconds = |whole: i64, nanoseconds: i64| whole as f64 + nanoseconds as f64 * 1e-9;
    let mut status = map! {
        "path" => shown_path, "mode" => octal_mode(metadata),
        "isdir" => kind.is_dir(), "ischr" => kind.is_char_device(), "isblk" => kind.is_block_device(),
        "isreg" => kind.is_file(), "isfifo" => kind.is_fifo(), "islnk" => kind.is_symlink(), "issock" => kind.is_socket(),
        "uid" => metadata.uid(), "gid" => metadata.gid(), "size" => metadata.len(),
        "inode" => metadata.ino(), "dev" => metadata.dev(), "nlink" => metadata.nlink(),
        "atime" => seconds(metadata.atime(), metadata.atime_nsec()),
        "mtime" => seconds(metadata.mtime(), metadata.mtime_nsec()),
        "ctime" => seconds(metadata.ctime(), metadata.ctime_nsec()),
    };
    let from_the_lowest_bit = ["xoth", "woth", "roth", "xgrp", "wgrp", "rgrp", "xusr", "wusr", "rusr"];
    for (name, bit) in from_the_lowest_bit.into_iter().zip(0..).chain([("isgid", 10), ("isuid", 11)]) {
        status.insert(name, metadata.mode() >> bit & 1 == 1);
    }
    let (user, group) = owner_names(metadata);
    status.update(&[("pw_name", user), ("gr_name", group)].into_iter().filter(|(_, name)| name.is_some()).collect());
    status
}

/// A kind of checksum.
#[derive(Clone, Copy)]
pub struct Algorithm(fn(&mut dyn BufRead) -> io::Result<String>);

impl Algorithm {
    pub const NAMES: &[&str] = &["md5", "sha1", "sha224", "sha256", "sha384", "sha512"];
    pub const MD5: Algorithm = Algorithm(hex_digest::<md5::Md5>);
    pub const SHA1: Algorithm = Algorithm(hex_digest::<sha1::Sha1>);

    pub fn named(name: &str) -> Option<Algorithm> {
        Some(match name {
            "md5" => Algorithm::MD5,
            "sha1" => Algorithm::SHA1,
            "sha224" => Algorithm(hex_digest::<sha2::Sha224>),
            "sha256" => Algorithm(hex_digest::<sha2::Sha256>),
            "sha384" => Algorithm(hex_digest::<sha2::Sha384>),
            "sha512" => Algorithm(hex_digest::<sha2::Sha512>),
            _ => return None,
        })
    }

    pub fn digest(self, content: impl Read) -> io::Result<String> {
        self.0(&mut BufReader::with_capacity(1 << 16, content))
    }

    pub fn digest_file(self, path: &Path) -> io::Result<String> {
        self.digest(std::fs::File::open(path)?)
    }
}

fn hex_digest<D: Digest>(content: &mut dyn BufRead) -> io::Result<String> {
    let mut digest = D::new();
    while let chunk @ [_, ..] = content.fill_buf()? {
        digest.update(chunk);
        let length = chunk.len();
        content.consume(length);
    }
    Ok(hex::encode(digest.finalize()))
}
