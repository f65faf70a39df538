//! `understudy backup`: stored backups, with no cluster.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
use indicatif::HumanBytes;

use crate::backup::{Identities, Kind, Manifest, Step, Store, Stored, folders_with_backups, run_step};

#[derive(clap::Args)]
#[command(after_help = "\
A location is a folder, or a URL that starts with s3://, gs:// or az://. A store's endpoint and credentials come from
its usual variables, such as AWS_ENDPOINT_URL, AWS_REGION, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.

Examples:
  understudy backup list s3://backups/shop
  understudy backup verify s3://backups/shop/nightly-5f2c9a1e --identity key.txt
  understudy backup extract /mnt/backups/shop/nightly-5f2c9a1e --to recovered --part postgres")]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// List the backups at or below a location, oldest first
    List { location: String },
    /// Read all of a backup and check it
    Verify(Chosen),
    /// Write a backup's parts to a folder, decrypted and decompressed
    Extract {
        #[command(flatten)]
        backup: Chosen,
        /// The folder to write to; no file in it is replaced
        #[arg(long, value_name = "DIR", default_value = ".")]
        to: PathBuf,
        /// Only this part; repeatable
        #[arg(long = "part", value_name = "PART")]
        parts: Vec<Kind>,
    },
    /// Run one step of the operator's Jobs
    #[command(hide = true)]
    Job {
        /// Where to leave the result or the error
        #[arg(long, value_name = "FILE")]
        report: Option<PathBuf>,
        #[command(subcommand)]
        step: Step,
    },
}

#[derive(clap::Args)]
struct Chosen {
    /// The backup's folder or URL
    location: String,
    /// A file with an age private key, for an encrypted backup
    #[arg(short, long, value_name = "FILE")]
    identity: Option<PathBuf>,
}

pub async fn execute(arguments: Arguments) -> Result<ExitCode> {
    super::print_warnings();
    let succeeded = tokio::task::spawn_blocking(move || match arguments.action {
        Action::List { location } => list(&location).map(|()| true),
        Action::Verify(backup) => verify(&backup).map(|()| true),
        Action::Extract { backup, to, parts } => extract(&backup, &to, &parts).map(|()| true),
        Action::Job { report, step } => run_step(step, report.as_deref()),
    });
    Ok(if succeeded.await?? { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Chosen {
    fn open(&self) -> Result<(Stored, Identities)> {
        let read = |file: &PathBuf| {
            Identities::parse(&fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?)
        };
        let identities = self.identity.as_ref().map(read).transpose()?.unwrap_or_default();
        Ok((Stored::open(Store::open(&self.location)?)?, identities))
    }
}

fn list(location: &str) -> Result<()> {
    let store = Store::open(location)?;
    let mut rows = Vec::new();
    for folder in folders_with_backups(&store)? {
        let folder = store.below(&folder)?;
        let unusable = |state: &str| ["-", state, "-", "-"].map(str::to_owned);
        let (cells, remark) = match Stored::find(folder.clone()) {
            Ok(Some(backup)) => (summary(&backup.manifest), String::new()),
            Ok(None) => (unusable("unfinished"), String::new()),
            Err(error) => (unusable("unreadable"), format!("  ({error:#})")),
        };
        rows.push((cells, format!("{folder}{remark}")));
    }
    ensure!(!rows.is_empty(), "there is no backup at or below {location}");
    rows.sort();
    rows.insert(0, (["FINISHED", "STATE", "SIZE", "PARTS"].map(str::to_owned), "LOCATION".to_owned()));
    let width = rows.iter().map(|([.., parts], _)| parts.len()).max().unwrap_or_default();
    for ([finished, state, size, parts], location) in rows {
        anstream::println!("{finished:20}  {state:10}  {size:>11}  {parts:width$}  {location}");
    }
    Ok(())
}

fn summary(manifest: &Manifest) -> [String; 4] {
    let parts: Vec<String> = manifest.parts.iter().map(|part| part.kind.to_string()).collect();
    let state = if manifest.is_encrypted() { "encrypted" } else { "plain" };
    [manifest.finished_at.clone(), state.to_owned(), HumanBytes(manifest.size()).to_string(), parts.join(",")]
}

fn verify(chosen: &Chosen) -> Result<()> {
    let (backup, identities) = chosen.open()?;
    let is_locked = backup.manifest.is_encrypted() && identities.is_empty();
    for part in &backup.manifest.parts {
        if is_locked { backup.verify_checksum(part) } else { backup.verify_content(part, &identities) }?;
        anstream::println!("ok  {}  {}", part.file, HumanBytes(part.size));
    }
    anstream::println!("The backup is intact: {}", backup.checksum);
    if is_locked {
        anstream::println!("It was not decrypted. Give --identity to check the key as well.");
    }
    Ok(())
}

fn extract(chosen: &Chosen, folder: &Path, kinds: &[Kind]) -> Result<()> {
    let (backup, identities) = chosen.open()?;
    kinds.iter().try_for_each(|kind| backup.part(*kind).map(drop))?;
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    for part in backup.manifest.parts.iter().filter(|part| kinds.is_empty() || kinds.contains(&part.kind)) {
        let path = folder.join(part.kind.content_file());
        ensure!(!path.exists(), "{} exists already", path.display());
        // It gets its name only once all of it has matched the checksum.
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        let copied = std::io::copy(&mut backup.content(part, &identities)?, &mut file);
        let size = copied.with_context(|| format!("cannot extract {}", part.file))?;
        file.persist_noclobber(&path)?;
        anstream::println!("{}  {}", path.display(), HumanBytes(size));
    }
    Ok(())
}
