//! Writing a file of unknown length in bounded memory. It appears under its name only once it is whole.

use std::io::{self, Write};

use object_store::MultipartUpload;
use tokio::task::JoinHandle;

use super::TIDYING_TIMEOUT;
use crate::backup::block_on;

const FIRST_CHUNK_BYTES: usize = 16 << 20;
/// S3 takes no more for one object.
const MOST_CHUNKS: usize = 10_000;

/// One chunk fills while the one before it is sent. Dropped unfinished, it asks the store to discard what it has.
pub struct Upload {
    upload: Box<dyn MultipartUpload>,
    filling: Vec<u8>,
    sending: Option<JoinHandle<object_store::Result<()>>>,
    sent: usize,
    finished: bool,
}

impl Upload {
    pub fn new(upload: Box<dyn MultipartUpload>) -> Upload {
        Upload { upload, filling: Vec::new(), sending: None, sent: 0, finished: false }
    }

    pub fn finish(mut self) -> io::Result<()> {
        if !self.filling.is_empty() {
            self.send()?;
        }
        self.flush()?;
        block_on(self.upload.complete()).map_err(refused)?;
        self.finished = true;
        Ok(())
    }

    fn send(&mut self) -> io::Result<()> {
        self.flush()?;
        if self.sent == MOST_CHUNKS {
            return Err(io::Error::other("one part of a backup may have 1 TiB at most, once compressed"));
        }
        self.sending = Some(tokio::spawn(self.upload.put_part(std::mem::take(&mut self.filling).into())));
        self.sent += 1;
        Ok(())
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
        self.sending.take().map_or(Ok(()), |sending| block_on(sending)?.map_err(refused))
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if !self.finished {
            self.sending.take().inspect(JoinHandle::abort);
            // What stays behind is in no listing, and the failure that led here is the one to report.
            let _ = block_on(async { tokio::time::timeout(TIDYING_TIMEOUT, self.upload.abort()).await });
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
        assert!((0..MOST_CHUNKS).map(chunk_bytes).sum::<usize>() > 1 << 40);
    }
}
