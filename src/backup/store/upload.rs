//! Writing a file of unknown length in bounded memory. It appears under its name only once it is whole.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::FutureExt;
use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path;
use object_store::{MultipartId, MultipartUpload, ObjectStoreExt};
use tokio::task::JoinHandle;

use super::Store;
use crate::backup::block_on;

const FIRST_CHUNK_BYTES: usize = 16 << 20;
/// S3 takes no more for one object.
const MAX_CHUNKS: usize = 10_000;
/// How long a failed upload may spend on tidying up, since the store may be gone.
const TIDYING_TIMEOUT: Duration = Duration::from_secs(5);
/// While `NAME` is uploaded to a cloud, `NAME.upload` holds the upload's id. The chunks of an upload that was killed are
/// in no listing and still cost money, and only that id can abort it.
pub const ID_SUFFIX: &str = ".upload";

/// One chunk fills while the one before it is sent. Dropped unfinished, it asks the store to discard what it has.
pub struct Upload {
    destination: Destination,
    filling: Vec<u8>,
    sending: Option<JoinHandle<object_store::Result<Option<PartId>>>>,
    sent: usize,
    finished: bool,
}

enum Destination {
    Disk(Box<dyn MultipartUpload>),
    Cloud {
        store: Store,
        client: Arc<dyn MultipartStore>,
        path: Path,
        id: MultipartId,
        id_path: Path,
        chunks: Vec<PartId>,
    },
}

impl Upload {
    pub fn start(store: &Store, file: &str) -> Result<Upload> {
        let (path, id_path) = (store.path(file), store.path(&format!("{file}{ID_SUFFIX}")));
        let destination = match store.multipart.clone() {
            None => Destination::Disk(block_on(store.backend.put_multipart(&path))?),
            Some(client) => {
                let id = block_on(client.create_multipart(&path))?;
                block_on(store.backend.put(&id_path, id.clone().into()))?;
                Destination::Cloud { store: store.clone(), client, path, id, id_path, chunks: Vec::new() }
            }
        };
        Ok(Upload { destination, filling: Vec::new(), sending: None, sent: 0, finished: false })
    }

    pub fn finish(mut self) -> io::Result<()> {
        if !self.filling.is_empty() {
            self.send()?;
        }
        self.flush()?;
        match &mut self.destination {
            Destination::Disk(upload) => drop(block_on(upload.complete()).map_err(refused)?),
            Destination::Cloud { store, client, path, id, id_path, chunks } => {
                block_on(client.complete_multipart(path, id, std::mem::take(chunks))).map_err(refused)?;
                // Credentials that may only add to a store leave this file, which does no harm.
                let _ = block_on(store.backend.delete(id_path));
            }
        }
        self.finished = true;
        Ok(())
    }

    fn send(&mut self) -> io::Result<()> {
        self.flush()?;
        if self.sent == MAX_CHUNKS {
            return Err(io::Error::other("one part of a backup may have 1 TiB at most, once compressed"));
        }
        let (chunk, index) = (std::mem::take(&mut self.filling).into(), self.sent);
        self.sending = Some(match &mut self.destination {
            Destination::Disk(upload) => tokio::spawn(upload.put_part(chunk).map(|sent| sent.map(|()| None))),
            Destination::Cloud { client, path, id, .. } => {
                let (client, path, id) = (client.clone(), path.clone(), id.clone());
                tokio::spawn(async move { client.put_part(&path, &id, index, chunk).await.map(Some) })
            }
        });
        self.sent += 1;
        Ok(())
    }

    async fn abort(&mut self) -> object_store::Result<()> {
        match &mut self.destination {
            Destination::Disk(upload) => upload.abort().await,
            Destination::Cloud { store, client, path, id, id_path, .. } => {
                client.abort_multipart(path, id).await?;
                store.backend.delete(id_path).await
            }
        }
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.filling.len() == chunk_bytes(self.sent) {
            self.send()?;
        }
        let room = chunk_bytes(self.sent) - self.filling.len();
        let taken = &bytes[..bytes.len().min(room)];
        self.filling.reserve_exact(room);
        self.filling.extend_from_slice(taken);
        Ok(taken.len())
    }

    /// Waits for the chunk that is under way. A chunk that is not full has to stay, as S3 takes no small ones.
    fn flush(&mut self) -> io::Result<()> {
        let Some(sending) = self.sending.take() else { return Ok(()) };
        let chunk = block_on(sending)?.map_err(refused)?;
        if let Destination::Cloud { chunks, .. } = &mut self.destination {
            chunks.extend(chunk);
        }
        Ok(())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if !self.finished {
            self.sending.take().inspect(JoinHandle::abort);
            // The failure that led here is the one to report.
            let _ = block_on(async { tokio::time::timeout(TIDYING_TIMEOUT, self.abort()).await });
        }
    }
}

/// Never a `BrokenPipe`, which would be taken for a tool's.
fn refused(error: object_store::Error) -> io::Error {
    io::Error::other(format!("cannot write to the store: {error}"))
}

/// Equal for the first 78 GiB, since some stores take only equal chunks; then doubling, so that 1 TiB fits.
fn chunk_bytes(index: usize) -> usize {
    FIRST_CHUNK_BYTES << (index / 1000).saturating_sub(4)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_chunks_of_one_object_hold_a_tebibyte() {
        assert_eq!(chunk_bytes(4999), FIRST_CHUNK_BYTES);
        assert!((0..MAX_CHUNKS).map(chunk_bytes).sum::<usize>() > 1 << 40);
    }
}
