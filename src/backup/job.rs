//! The steps of a Job. Each runs in a container of its own, since each database's tools are in that database's image.
//!
//! | Job | steps |
//! |---|---|
//! | backup | `install`, `store` for each part, `commit` |
//! | restore | `install`, `verify`, `inspect` for each part, `restore` for each part |
//! | deletion | `delete` |
//!
//! All read the same [`Plan`] and share a work folder. Each leaves its result or its error as the container's
//! termination message, from where the roles take it.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use nix::sys::stat::{Mode, umask};
use serde::Deserialize;
use serde_json::{Value, json};

use super::codec::{self, Identities, Recipients};
use super::manifest::{self, FORMAT, Identity, Kind, Manifest, Part};
use super::sources::{Content, Source, Sources};
use super::store::Store;
use super::stored::{Checked, Stored};
use super::{draft, report};

const PLAN_VARIABLE: &str = "UNDERSTUDY_PLAN";
const IDENTITY_VARIABLE: &str = "UNDERSTUDY_AGE_IDENTITY";
/// Where Linux distributions keep their certificate authorities.
const AUTHORITIES: [&str; 2] = ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"];

#[derive(Clone, Copy, clap::Subcommand)]
pub enum Step {
    /// Copy this program and its certificate authorities to the work folder, for the databases' images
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
        let nothing = |()| json!({});
        match step {
            Step::Install => self.install().map(nothing),
            Step::Store { kind } => self.store(kind).map(nothing),
            Step::Commit => self.commit(),
            Step::Verify => self.verify(),
            Step::Inspect { kind } => {
                self.apply(kind, |target, from| target.inspect(from, self.overwrite)).map(nothing)
            }
            Step::Restore { kind } => {
                self.apply(kind, |target, from| target.restore(from, self.overwrite)).map(nothing)
            }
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
            let mut bytes = codec::decode(Checked::open(&store, &part)?, passing_key.as_ref())?;
            source.rehearse(Content { bytes: &mut bytes, origin: &part.origin }).context("the trial restore failed")?;
            part.rehearsed = true;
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
            format: FORMAT,
            written_by: concat!("understudy ", env!("CARGO_PKG_VERSION")).to_owned(),
            backup: self.resource.clone(),
            started_at: parts.iter().map(|part| part.started_at.clone()).min().context("the plan has no parts")?,
            finished_at: manifest::now(),
            recipients: self.recipients.clone(),
            parts,
        };
        let checksum = draft::commit(&Store::open(&self.location)?, &manifest)?;
        Ok(json!({"checksum": checksum, "size": manifest.size(), "format": FORMAT}))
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
    fn apply(&self, kind: Kind, action: impl FnOnce(&dyn Source, Content<'_>) -> Result<()>) -> Result<()> {
        let verified = fs::read_to_string(self.work_folder.join("verified")).context("the backup was not verified")?;
        let backup = Stored::open(Store::open(&self.location)?)?;
        ensure!(backup.checksum == verified, "the backup changed after it was verified");
        let part = backup.part(kind)?;
        action(
            self.parts.get(kind)?,
            Content { bytes: &mut backup.content(part, &identities()?)?, origin: &part.origin },
        )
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
