//! A folder of files: on a disk, or in S3, Google Cloud Storage or Azure.

mod cloud;
mod download;
mod tls;
mod upload;

use std::path::PathBuf;
use std::sync::Arc;
use std::{fmt, fs, io};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use futures::TryStreamExt;
use object_store::local::LocalFileSystem;
use object_store::multipart::MultipartStore;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};

use super::block_on;
use super::manifest::{MANIFEST, is_backup_file};
use download::Download;
use upload::{ID_SUFFIX, Upload};

/// The most that is read whole.
const SMALL_FILE_BYTES: u64 = 16 << 20;

#[derive(Clone)]
pub struct Store {
    backend: Arc<dyn ObjectStore>,
    /// The same client, if it is a cloud's.
    multipart: Option<Arc<dyn MultipartStore>>,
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
        let (backend, multipart, folder, on_disk): (Arc<dyn ObjectStore>, _, _, _) = match location.split_once("://") {
            Some((scheme, rest)) if scheme != "file" => {
                let (bucket, folder) = rest.split_once('/').unwrap_or((rest, ""));
                let (backend, multipart) = cloud::connect(scheme, bucket)?;
                (backend, Some(multipart), Path::parse(folder)?, None)
            }
            _ => {
                let path = std::path::absolute(location.trim_start_matches("file://"))?;
                // A folder that is yet to be made has no canonical name.
                let path = path.canonicalize().unwrap_or(path);
                (Arc::new(LocalFileSystem::new().with_fsync(true)), None, Path::from_absolute_path(&path)?, Some(path))
            }
        };
        Ok(Store { backend, multipart, folder, location: location.trim_end_matches('/').to_owned(), on_disk })
    }

    /// The folder at a path that [`Store::files`] gave.
    pub fn below(&self, relative: &str) -> Result<Store> {
        Ok(Store {
            backend: self.backend.clone(),
            multipart: self.multipart.clone(),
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
        Upload::start(self, file).with_context(|| format!("cannot store {file}"))
    }

    /// Discards what uploads that were killed have left.
    pub fn abort_uploads(&self) -> Result<()> {
        for file in self.names()? {
            // On a disk it is `NAME#1`, which listings hide.
            let is_partial = file.split_once('#').is_some_and(|(name, _)| is_backup_file(name));
            let uploaded = file.strip_suffix(ID_SUFFIX).filter(|name| is_backup_file(name));
            if let (Some(name), Some(client)) = (uploaded, &self.multipart) {
                let id = String::from_utf8(self.read_small(&file)?.unwrap_or_default().to_vec())?;
                if let Err(error) = block_on(client.abort_multipart(&self.path(name), &id)) {
                    // An upload that was completed or has expired is unknown to the store.
                    let is_gone = matches!(error, object_store::Error::NotFound { .. });
                    ensure!(is_gone, "cannot abort the upload of {name}: {error}");
                }
            }
            if is_partial || uploaded.is_some() {
                self.remove(&file)?;
            }
        }
        Ok(())
    }

    /// Removes a backup's own files and no others. The manifest goes first, so that half a backup never looks whole.
    pub fn remove_backup(&self) -> Result<()> {
        let mut files = self.names()?;
        files.retain(|file| is_backup_file(file));
        files.sort_by_key(|file| file != MANIFEST);
        files.iter().try_for_each(|file| self.remove(file))?;
        self.abort_uploads()?;
        // Fails, rightly, if something else is in the folder.
        let _ = self.on_disk.as_ref().map(fs::remove_dir);
        Ok(())
    }

    fn remove(&self, file: &str) -> Result<()> {
        match &self.on_disk {
            Some(folder) => fs::remove_file(folder.join(file)).map_err(anyhow::Error::from),
            None => block_on(self.backend.delete(&self.path(file))).map_err(anyhow::Error::from),
        }
        .with_context(|| format!("cannot remove {file}"))
    }

    /// What the folder holds, with what [`Store::files`] hides on a disk.
    fn names(&self) -> Result<Vec<String>> {
        match self.on_disk.as_ref().map(fs::read_dir) {
            None => self.files(),
            Some(Err(error)) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            Some(entries) => entries?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect(),
        }
    }
}

impl fmt::Display for Store {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.location)
    }
}
