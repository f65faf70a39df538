//! Reading a file in bounded memory. Each chunk is a request of its own, so a slow reader holds no connection open.

use std::io::{self, Read};
use std::sync::Arc;

use bytes::{Buf, Bytes};
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use tokio::sync::mpsc;

const CHUNK_BYTES: u64 = 8 << 20;

pub struct Download {
    chunks: mpsc::Receiver<object_store::Result<Bytes>>,
    current: Bytes,
}

impl Download {
    /// Fetches one chunk ahead of the reader.
    pub fn start(backend: Arc<dyn ObjectStore>, path: Path, size: u64) -> Download {
        let (sender, chunks) = mpsc::channel(1);
        tokio::spawn(async move {
            for start in (0..size.div_ceil(CHUNK_BYTES)).map(|index| index * CHUNK_BYTES) {
                let Ok(room) = sender.reserve().await else { break };
                room.send(backend.get_range(&path, start..size.min(start + CHUNK_BYTES)).await);
            }
        });
        Download { chunks, current: Bytes::new() }
    }
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.is_empty() {
            // An empty handle would still keep the last chunk's memory.
            self.current = Bytes::new();
            let next = self.chunks.blocking_recv().transpose();
            self.current = next
                .map_err(|error| io::Error::other(format!("cannot read from the store: {error}")))?
                .unwrap_or_default();
        }
        (&mut self.current).reader().read(buffer)
    }
}
