//! The steps of a Job. Each runs in a container of its own, since each database's tools are in that database's image.
//!
//! | Job | steps |
//! |---|---|
//! | backup | `install`, `store` for each part, `commit` |
//! | restore | `install`, `verify`, `inspect` for each part, `restore` for each part, `release` for each with a journal |
//! | after a killed backup | `abort` |
//! | after a failed restore | `install`, `undo` for each part that was begun |
//! | deletion | `delete` |
//!
//! All read the same [`Plan`] and share a work folder. Each leaves its result or its error as the container's
//! termination message, from where the roles take it.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use nix::sys::stat::{Mode, umask};
use serde::Deserialize;
use serde_json::{Value, json};

use super::codec::{self, Identities, Recipients};
use super::manifest::{self, Identity, Kind, Manifest, Part};
use super::sources::{Atomicity, Restore, Source, Sources};
use super::store::Store;
use super::stored::{Checked, Stored};
use super::{draft, report};

pub const PLAN_VARIABLE: &str = "UNDERSTUDY_PLAN";
pub const IDENTITY_VARIABLE: &str = "UNDERSTUDY_AGE_IDENTITY";
/// Where Linux distributions keep their certificate authorities.
const AUTHORITIES: [&str; 2] = ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"];

#[derive(Clone, Copy, clap::Subcommand)]
pub enum Step {
    /// Copy this program and its certificate authorities to the work folder, for the steps in other images
    Install,
    /// Dump one source, store it and read it back
    Store { kind: Kind },
    /// Write the manifest
    Commit,
    /// Check the whole backup
    Verify,
    /// Check that one target may be restored to
    Inspect { kind: Kind },
    /// Restore one target
    Restore { kind: Kind },
    /// Delete what a restored target held before
    Release { kind: Kind },
    /// Put back what a target held before a restore that failed
    Undo { kind: Kind },
    /// Discard the uploads of a backup that was killed
    Abort,
    /// Remove the backup's files
    Delete,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Plan {
    resource: Identity,
    location: String,
    work_folder: PathBuf,
    #[serde(default)]
    parts: Sources,
    #[serde(default)]
    recipients: Vec<String>,
    #[serde(default)]
    rehearse: bool,
    /// What the Backup's status says, if the restore is from a Backup.
    checksum: Option<String>,
    #[serde(default)]
    overwrite: bool,
    /// For `undo`: whether the Pod was lost at an unknown step, and the restore has targets that cannot be undone.
    #[serde(default)]
    may_have_committed: bool,
}

/// Returns whether the step succeeded, having reported how to standard output or error and in `report_file`.
pub fn run_step(step: Step, report_file: Option<&Path>) -> Result<bool> {
    // What is stored is for the Job's user and group alone.
    umask(Mode::S_IRWXO);
    report::deliver(Plan::from_environment().and_then(|plan| plan.run(step)), report_file)
}

impl Plan {
    fn from_environment() -> Result<Plan> {
        let text = env::var(PLAN_VARIABLE).with_context(|| format!("cannot read {PLAN_VARIABLE}"))?;
        serde_json::from_str(&text).with_context(|| format!("{PLAN_VARIABLE} is not a plan that this release knows"))
    }

    /// Returns fields for the resource's status.
    fn run(&self, step: Step) -> Result<Value> {
        self.parts.secret_variables().for_each(report::mask_variable);
        let nothing = |()| json!({});
        match step {
            Step::Install => self.install().map(nothing),
            Step::Store { kind } => self.store(kind).map(nothing),
            Step::Commit => self.commit(),
            Step::Verify => self.verify(),
            Step::Inspect { kind } => {
                let is_transaction =
                    self.apply(kind, |target, restore| target.inspect(restore))? == Atomicity::Transaction;
                Ok(if is_transaction { json!({"transactional": [kind]}) } else { json!({}) })
            }
            Step::Restore { kind } => self.apply(kind, |target, restore| target.restore(restore)).map(nothing),
            Step::Release { kind } => self.parts.get(kind)?.clean_up(&self.resource.uid).map(nothing),
            Step::Undo { kind } => self.undo(kind).map(nothing),
            Step::Abort => Store::open(&self.location)?.abort_uploads().map(nothing),
            Step::Delete => self.delete().map(nothing),
        }
    }

    fn install(&self) -> Result<()> {
        fs::copy(env::current_exe()?, self.work_folder.join("understudy")).context("cannot copy the program")?;
        // The official PostgreSQL image has no certificate authorities, and a store is mostly reached over TLS.
        let mut bundles =
            env::var_os("SSL_CERT_FILE").map(PathBuf::from).into_iter().chain(AUTHORITIES.map(Into::into));
        if let Some(bundle) = bundles.find(|path| path.is_file()) {
            fs::copy(bundle, self.work_folder.join("authorities.pem")).context("cannot copy the authorities")?;
        }
        Ok(())
    }

    fn store(&self, kind: Kind) -> Result<()> {
        let (store, source) = (Store::open(&self.location)?, self.parts.get(kind)?);
        let mut recipients = Recipients::parse(&self.recipients)?;
        if recipients.is_empty() {
            self.parts.allow_storing_unencrypted()?;
        }
        let passing_key = (self.rehearse && !recipients.is_empty()).then(|| recipients.add_passing_key());
        let mut part = draft::write_part(&store, kind, &recipients, |output| source.dump(output))?;
        if self.rehearse {
            let open = || codec::decode(Checked::open(&store, &part)?, passing_key.as_ref());
            let restore = Restore { overwrite: true, ..self.restore_of(&part, &open) };
            part.rehearsed = source.rehearse(&restore).context("the trial restore failed")?;
        }
        Ok(fs::write(self.record_of(kind), serde_json::to_vec(&part)?)?)
    }

    /// Written only when the part's step has succeeded.
    fn record_of(&self, kind: Kind) -> PathBuf {
        self.work_folder.join(format!("{kind}.json"))
    }

    fn commit(&self) -> Result<Value> {
        let read = |kind| {
            let record = fs::read(self.record_of(kind)).with_context(|| format!("the {kind} part was not stored"))?;
            Ok(serde_json::from_slice(&record)?)
        };
        let parts: Vec<Part> = self.parts.kinds().map(read).collect::<Result<_>>()?;
        let manifest = Manifest {
            format: parts.iter().map(Part::format).max().context("the plan has no parts")?,
            written_by: concat!("understudy ", env!("CARGO_PKG_VERSION")).to_owned(),
            backup: self.resource.clone(),
            started_at: parts.iter().map(|part| part.started_at.clone()).min().context("the plan has no parts")?,
            finished_at: manifest::now(),
            recipients: self.recipients.clone(),
            parts,
        };
        let checksum = draft::commit(&Store::open(&self.location)?, &manifest)?;
        let empty: Vec<Kind> = manifest.parts.iter().filter(|part| part.empty).map(|part| part.kind).collect();
        Ok(json!({"checksum": checksum, "size": manifest.size(), "format": manifest.format, "emptyParts": empty}))
    }

    fn verify(&self) -> Result<Value> {
        let (backup, identities) = (Stored::open(Store::open(&self.location)?)?, identities()?);
        if let Some(recorded) = &self.checksum {
            ensure!(
                *recorded == backup.checksum,
                "the stored backup has the checksum {}, not {recorded}",
                backup.checksum
            );
        }
        self.parts.kinds().try_for_each(|kind| backup.part(kind).map(drop))?;
        backup.manifest.parts.iter().try_for_each(|part| backup.verify_content(part, &identities))?;
        fs::write(self.work_folder.join("verified"), &backup.checksum)?;
        Ok(json!({"checksum": backup.checksum}))
    }

    /// Calls `action` with a target and its part of the backup that `verify` passed.
    fn apply<T>(&self, kind: Kind, action: impl FnOnce(&dyn Source, &Restore<'_>) -> Result<T>) -> Result<T> {
        let verified = fs::read_to_string(self.work_folder.join("verified")).context("the backup was not verified")?;
        let backup = Stored::open(Store::open(&self.location)?)?;
        ensure!(backup.checksum == verified, "the backup changed after it was verified");
        let (part, identities) = (backup.part(kind)?, identities()?);
        action(self.parts.get(kind)?, &self.restore_of(part, &|| backup.content(part, &identities)))
    }

    fn restore_of<'a>(&'a self, part: &'a Part, open: &'a dyn Fn() -> Result<Box<dyn Read>>) -> Restore<'a> {
        let Plan { overwrite, resource, work_folder, .. } = self;
        Restore { open, origin: &part.origin, overwrite: *overwrite, uid: &resource.uid, work_folder }
    }

    /// The steps come in the order of the restore's own. MySQL is restored and released before files, and both are
    /// restored before any target that cannot be undone.
    fn undo(&self, kind: Kind) -> Result<()> {
        let (target, uid) = (self.parts.get(kind)?, &self.resource.uid);
        let (has, undone) = (|kind| self.parts.get(kind).is_ok(), self.work_folder.join("undone"));
        // If the files are swapped and MySQL had nothing to undo, it was released: the restore was complete.
        let was_complete = kind == Kind::Files && has(Kind::Mysql) && !undone.exists();
        if was_complete || !target.can_undo(uid)? {
            return target.clean_up(uid);
        }
        let is_last_with_journal = kind == Kind::Files || !has(Kind::Files);
        ensure!(
            !(self.may_have_committed && is_last_with_journal),
            "whether the later targets were restored is unknown"
        );
        target.undo()?;
        Ok(fs::write(undone, "")?)
    }

    fn delete(&self) -> Result<()> {
        let store = Store::open(&self.location)?;
        // A damaged manifest tells nothing, and is removed like the rest.
        if let Some(Ok(Manifest { backup, .. })) =
            store.read_small(manifest::MANIFEST)?.map(|text| Manifest::parse(&text))
        {
            ensure!(
                backup.uid == self.resource.uid,
                "{store} holds another backup, {}/{}",
                backup.namespace,
                backup.name
            );
        }
        store.remove_backup()
    }
}

fn identities() -> Result<Identities> {
    env::var(IDENTITY_VARIABLE).map_or_else(|_| Ok(Identities::default()), |text| Identities::parse(&text))
}
