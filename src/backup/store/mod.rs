//! A folder of files: on a disk, or in S3, Google Cloud Storage or Azure.

mod download;
mod upload;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, fs, io};

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use futures::TryStreamExt;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{BackoffConfig, ClientConfigKey, ObjectStore, ObjectStoreExt, RetryConfig};

use super::block_on;
use super::manifest::{MANIFEST, is_backup_file};
use download::Download;
use upload::Upload;

/// The most that is read whole.
const SMALL_FILE_BYTES: u64 = 1 << 20;
/// One request carries at most one chunk, so this is enough for a slow link.
const REQUEST_TIMEOUT: &str = "5m";
/// How long a failed upload may spend on tidying up, since the store may be gone.
const TIDYING_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Store {
    backend: Arc<dyn ObjectStore>,
    folder: Path,
    location: String,
    on_disk: Option<PathBuf>,
}

impl Store {
    /// `location` is a path or a URL. A cloud's endpoint and credentials come from its usual environment variables.
    pub fn open(location: &str) -> Result<Store> {
        Store::connect(location).with_context(|| format!("cannot open {location}"))
    }

    fn connect(location: &str) -> Result<Store> {
        let (backend, folder, on_disk): (Arc<dyn ObjectStore>, _, _) = match location.split_once("://") {
            Some((scheme, rest)) if scheme != "file" => {
                let (bucket, folder) = rest.split_once('/').unwrap_or((rest, ""));
                (cloud(scheme, bucket)?, Path::parse(folder)?, None)
            }
            _ => {
                let path = std::path::absolute(location.trim_start_matches("file://"))?;
                // A folder that is yet to be made has no canonical name.
                let path = path.canonicalize().unwrap_or(path);
                (Arc::new(LocalFileSystem::new().with_fsync(true)), Path::from_absolute_path(&path)?, Some(path))
            }
        };
        Ok(Store { backend, folder, location: location.trim_end_matches('/').to_owned(), on_disk })
    }

    /// The folder at a path that [`Store::files`] gave.
    pub fn below(&self, relative: &str) -> Result<Store> {
        Ok(Store {
            backend: self.backend.clone(),
            folder: Path::parse(format!("{}/{relative}", self.folder))?,
            location: format!("{}/{relative}", self.location).trim_end_matches('/').to_owned(),
            on_disk: self.on_disk.as_ref().map(|path| path.join(relative)),
        })
    }

    fn path(&self, file: &str) -> Path {
        self.folder.clone().join(file)
    }

    /// The relative paths of all files, at any depth.
    pub fn files(&self) -> Result<Vec<String>> {
        let relative = |path: &Path| path.as_ref()[self.folder.as_ref().len()..].trim_start_matches('/').to_owned();
        let listing = self.backend.list(Some(&self.folder)).map_ok(|file| relative(&file.location));
        block_on(listing.try_collect()).with_context(|| format!("cannot list {self}"))
    }

    /// `None` if there is no such file.
    pub fn size(&self, file: &str) -> Result<Option<u64>> {
        match block_on(self.backend.head(&self.path(file))) {
            Ok(found) => Ok(Some(found.size)),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(error).with_context(|| format!("cannot read {file}")),
        }
    }

    pub fn read_small(&self, file: &str) -> Result<Option<Bytes>> {
        let Some(size) = self.size(file)? else { return Ok(None) };
        ensure!(size <= SMALL_FILE_BYTES, "{file} has {size} bytes, and may have {SMALL_FILE_BYTES} at most");
        let bytes = block_on(async { self.backend.get(&self.path(file)).await?.bytes().await });
        bytes.map(Some).with_context(|| format!("cannot read {file}"))
    }

    /// Writes the file whole or not at all, and reads it back.
    pub fn write_small(&self, file: &str, bytes: &[u8]) -> Result<()> {
        let path = self.path(file);
        block_on(self.backend.put(&path, bytes.to_vec().into())).with_context(|| format!("cannot store {file}"))?;
        ensure!(self.read_small(file)?.as_deref() == Some(bytes), "{file} does not read back as it was written");
        Ok(())
    }

    pub fn download(&self, file: &str, size: u64) -> Download {
        Download::start(self.backend.clone(), self.path(file), size)
    }

    pub fn upload(&self, file: &str) -> Result<Upload> {
        let upload = block_on(self.backend.put_multipart(&self.path(file)));
        Ok(Upload::new(upload.with_context(|| format!("cannot store {file}"))?))
    }

    /// Removes a backup's own files and no others. The manifest goes first, so that half a backup never looks whole.
    pub fn remove_backup(&self) -> Result<()> {
        let mut files = self.own_files()?;
        files.sort_by_key(|file| file != MANIFEST);
        for file in files {
            match &self.on_disk {
                Some(folder) => fs::remove_file(folder.join(&file)).map_err(anyhow::Error::from),
                None => block_on(self.backend.delete(&self.path(&file))).map_err(anyhow::Error::from),
            }
            .with_context(|| format!("cannot remove {file}"))?;
        }
        // Fails, rightly, if something else is in the folder.
        let _ = self.on_disk.as_ref().map(fs::remove_dir);
        Ok(())
    }

    /// On a disk, this includes the `NAME#1` that a killed upload leaves and that listings hide.
    fn own_files(&self) -> Result<Vec<String>> {
        let mut files = match self.on_disk.as_ref().map(fs::read_dir) {
            None => self.files()?,
            Some(Err(error)) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            Some(entries) => entries?
                .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
                .collect::<io::Result<_>>()?,
        };
        files.retain(|file| file.split('#').next().is_some_and(is_backup_file));
        Ok(files)
    }
}

impl fmt::Display for Store {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.location)
    }
}

fn cloud(scheme: &str, bucket: &str) -> Result<Arc<dyn ObjectStore>> {
    let backoff =
        BackoffConfig { init_backoff: Duration::from_millis(250), max_backoff: Duration::from_secs(10), base: 3.0 };
    let retry = RetryConfig { backoff, max_retries: 8, ..RetryConfig::default() };
    // Plain HTTP is used only if the user's own endpoint asks for it.
    Ok(match scheme {
        "s3" => Arc::new(
            AmazonS3Builder::from_env()
                .with_bucket_name(bucket)
                .with_allow_http(true)
                .with_config(AmazonS3ConfigKey::Client(ClientConfigKey::Timeout), REQUEST_TIMEOUT)
                .with_retry(retry)
                .build()?,
        ),
        "gs" => Arc::new(
            GoogleCloudStorageBuilder::from_env()
                .with_bucket_name(bucket)
                .with_config(GoogleConfigKey::Client(ClientConfigKey::Timeout), REQUEST_TIMEOUT)
                .with_retry(retry)
                .build()?,
        ),
        "az" => Arc::new(
            MicrosoftAzureBuilder::from_env()
                .with_container_name(bucket)
                .with_config(AzureConfigKey::Client(ClientConfigKey::Timeout), REQUEST_TIMEOUT)
                .with_retry(retry)
                .build()?,
        ),
        "claim" => bail!("a claim is reachable only from a Pod: mount or copy it, and give the folder's path"),
        _ => bail!("a location is a path, or starts with s3://, gs:// or az://"),
    })
}
