//! Noticing that a project's files were saved.
//!
//! An event only says when to look. What changed is found by comparing two scans, so it makes no difference whether an
//! editor writes in place or renames, or whether a whole folder is swapped.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use walkdir::{DirEntry, WalkDir};

use crate::cli::workbench::{has_extension, is_hidden};
use crate::plane::Warden;

/// A save is several events, and is over when none has come for this long.
const PAUSE: Duration = Duration::from_millis(30);
/// Something that is written all the time, such as a log, must not put a save off for longer.
const LONGEST_BURST: Duration = Duration::from_millis(200);
/// For file systems that send no events, and when the system's watches are used up.
const POLL: Duration = Duration::from_millis(500);

/// The files directly in the project's folder that count. Others there are logs, notes and build files.
const TOP_EXTENSIONS: [&str; 6] = ["yaml", "yml", "json", "cfg", "ini", "j2"];
const UNREAD_TOP_FOLDERS: [&str; 3] = ["tests", "molecule", "docs"];
const TOOL_FOLDERS: [&str; 2] = ["__pycache__", "node_modules"];
/// Files that mark a folder as a build cache or a Python environment.
const TOOL_MARKERS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];
const SCRATCH_ENDINGS: [&str; 8] = ["~", "#", ".swp", ".tmp", ".bak", ".log", "___jb_tmp___", "___jb_old___"];

pub struct Save {
    pub file: PathBuf,
    /// `None` if it was removed.
    modified: Option<SystemTime>,
}

pub struct Saves(UnboundedReceiver<Vec<Save>>);

impl Saves {
    /// Watches the working directory, and `others` wherever they are.
    pub fn watch(others: Vec<PathBuf>) -> Result<Saves> {
        let (notices, events) = channel();
        let config = notify::Config::default().with_event_kinds(EventKindMask::CORE);
        let watcher = RecommendedWatcher::new(move |_| _ = notices.send(()), config).ok();
        let mut scanner = Scanner { project: std::env::current_dir()?, others, watcher, watched: BTreeSet::new() };
        let (first, (saves, receiver)) = (scanner.scan(), unbounded_channel());
        std::thread::Builder::new().spawn(move || scanner.report(first, &events, &saves))?;
        Ok(Saves(receiver))
    }

    /// All that was saved since the last call.
    pub async fn next(&mut self) -> Result<Vec<Save>> {
        let mut saved = self.0.recv().await.context("the project's files are no longer watched")?;
        while let Ok(more) = self.0.try_recv() {
            saved.retain(|earlier| more.iter().all(|later| later.file != earlier.file));
            saved.extend(more);
        }
        Ok(saved)
    }
}

/// Each file's time, size and inode.
type Scan = BTreeMap<PathBuf, (Option<SystemTime>, u64, u64)>;

struct Scanner {
    project: PathBuf,
    others: Vec<PathBuf>,
    watcher: Option<RecommendedWatcher>,
    /// Folders, with the inode that is watched.
    watched: BTreeSet<(PathBuf, u64)>,
}

impl Scanner {
    fn report(mut self, mut last: Scan, events: &Receiver<()>, saves: &UnboundedSender<Vec<Save>>) {
        while !saves.is_closed() {
            if self.watcher.is_none() {
                std::thread::sleep(POLL);
            } else if events.recv_timeout(POLL).is_ok() {
                let began = Instant::now();
                while began.elapsed() < LONGEST_BURST && events.recv_timeout(PAUSE).is_ok() {}
            }
            let now = self.scan();
            let written = now.iter().filter(|(file, stamp)| last.get(*file) != Some(stamp));
            let written = written.map(|(file, (modified, ..))| Save { file: file.clone(), modified: *modified });
            let removed = last.keys().filter(|file| !now.contains_key(*file));
            let saved: Vec<_> =
                written.chain(removed.map(|file| Save { file: file.clone(), modified: None })).collect();
            if !saved.is_empty() {
                let _ = saves.send(saved);
            }
            last = now;
        }
    }

    /// Also watches each folder that it finds. A recursive watch would cover `.git` and build caches too.
    fn scan(&mut self) -> Scan {
        let (mut files, mut folders) = (Scan::new(), BTreeSet::new());
        let project = WalkDir::new(&self.project).follow_links(true).into_iter().filter_entry(counts);
        let others = self.others.iter().flat_map(|path| WalkDir::new(path).follow_links(true).max_depth(1));
        for entry in project.chain(others.filter(|entry| entry.as_ref().is_ok_and(counts))).flatten() {
            let Ok(metadata) = entry.metadata() else { continue };
            if metadata.is_dir() {
                folders.insert((entry.into_path(), metadata.ino()));
            } else {
                files.insert(entry.into_path(), (metadata.modified().ok(), metadata.len(), metadata.ino()));
            }
        }
        if let Some(watcher) = &mut self.watcher {
            // Polling covers a folder that cannot be watched.
            folders.difference(&self.watched).for_each(|(new, _)| _ = watcher.watch(new, RecursiveMode::NonRecursive));
        }
        self.watched = folders;
        files
    }
}

fn counts(entry: &DirEntry) -> bool {
    let (path, name) = (entry.path(), entry.file_name().to_string_lossy());
    let is_top = entry.depth() == 1;
    match entry.file_type().is_dir() {
        _ if entry.depth() == 0 => true,
        _ if is_hidden(path) => false,
        // `TMPDIR` may lie in the project, and the servers never stop writing.
        true if name.starts_with(Warden::FOLDER_PREFIX) => false,
        true if is_top && UNREAD_TOP_FOLDERS.contains(&&*name) => false,
        true => !TOOL_FOLDERS.contains(&&*name) && !TOOL_MARKERS.iter().any(|marker| path.join(marker).exists()),
        false if is_top => has_extension(path, &TOP_EXTENSIONS),
        false => !SCRATCH_ENDINGS.iter().any(|ending| name.ends_with(ending)),
    }
}

/// Tells a person's saves from the writes of a role that keeps files in its project, which would reload for ever.
#[derive(Default)]
pub struct Echoes {
    last_task: Option<SystemTime>,
    last_save: Option<SystemTime>,
    in_a_row: u32,
}

impl Echoes {
    /// Nobody saves this often, this fast, and each time in the middle of a run.
    const IN_A_ROW: u32 = 3;
    const WITHIN: Duration = Duration::from_secs(2);

    pub fn task_ended(&mut self, now: SystemTime) {
        self.last_task = Some(now);
    }

    pub fn is_echo(&mut self, saved: &[Save], now: SystemTime) -> bool {
        let is_soon = self.last_save.replace(now).is_some_and(|last| now < last + Echoes::WITHIN);
        let in_a_run = saved.iter().all(|save| save.modified.is_some() && save.modified <= self.last_task);
        self.in_a_row = if is_soon && in_a_run { self.in_a_row + 1 } else { 0 };
        self.in_a_row >= Echoes::IN_A_ROW
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether the last of six saves, a second apart, is an echo, if a task ends `offset` ms after each.
    fn ends_as_an_echo(offset: i64) -> bool {
        let (mut echoes, at) = (Echoes::default(), |ms: i64| SystemTime::UNIX_EPOCH + Duration::from_millis(ms as u64));
        (1..=6).map(|second| second * 1000).fold(false, |_, written| {
            echoes.task_ended(at(written + offset));
            echoes.is_echo(&[Save { file: "out".into(), modified: Some(at(written)) }], at(written + 30))
        })
    }

    #[test]
    fn only_writes_in_the_middle_of_runs_are_echoes() {
        assert!(ends_as_an_echo(5));
        assert!(!ends_as_an_echo(-500));
    }
}
