//! From a part's content to its stored bytes and back: zstd, then age.

use std::io::{self, BufReader, Read, Write};

use age::{pq, x25519};
use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};
use zstd::stream::raw::CParameter;

const COMPRESSION_LEVEL: i32 = 3;
/// Each worker holds a few jobs in memory, so these two bound what compression uses.
const COMPRESSION_WORKERS: u32 = 2;
const COMPRESSION_JOB_BYTES: u32 = 2 << 20;
pub const BUFFER_BYTES: usize = 128 << 10;
const POST_QUANTUM_PREFIX: &str = "age1pq1";

/// Public keys. With none, nothing is encrypted.
pub struct Recipients {
    keys: Vec<Box<dyn age::Recipient>>,
    is_post_quantum: bool,
}

/// Private keys.
#[derive(Default)]
pub struct Identities(Vec<Box<dyn age::Identity + Send + Sync>>);

#[expect(deprecated, reason = "classic keys are what most users have, and all that age before 1.3 can use")]
impl Recipients {
    pub fn parse(texts: &[String]) -> Result<Recipients> {
        let is_post_quantum = texts.iter().any(|text| text.starts_with(POST_QUANTUM_PREFIX));
        let parse = |text: &String| -> Result<Box<dyn age::Recipient>> {
            ensure!(text.starts_with(POST_QUANTUM_PREFIX) == is_post_quantum, "it is classic, and another is not");
            Ok(match is_post_quantum {
                true => Box::new(text.parse::<pq::Recipient>().map_err(anyhow::Error::msg)?),
                false => Box::new(text.parse::<x25519::Recipient>().map_err(anyhow::Error::msg)?),
            })
        };
        // The text is not shown, in case it is a private key.
        let numbered = |(text, number)| parse(text).with_context(|| format!("cannot encrypt to recipient {number}"));
        Ok(Recipients { keys: texts.iter().zip(1..).map(numbered).collect::<Result<_>>()?, is_post_quantum })
    }

    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    /// Adds a key that lives only in this process, so that it can read what it writes without the user's private key.
    pub fn add_passing_key(&mut self) -> Identities {
        if self.is_post_quantum {
            let identity = pq::Identity::generate();
            self.keys.push(Box::new(identity.to_public()));
            return Identities(vec![Box::new(identity)]);
        }
        let identity = x25519::Identity::generate();
        self.keys.push(Box::new(identity.to_public()));
        Identities(vec![Box::new(identity)])
    }
}

impl Identities {
    /// `text` is a file as `age-keygen` writes it.
    pub fn parse(text: &str) -> Result<Identities> {
        let file = age::IdentityFile::from_buffer(text.trim_start_matches('\u{feff}').as_bytes());
        let keys = file.context("cannot read the age identity")?.into_identities()?;
        ensure!(!keys.is_empty(), "the age identity holds no key");
        Ok(Identities(keys))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Stores in `output` what `produce` writes. Returns its result and the size of what it wrote.
pub fn encode<T>(
    output: &mut dyn Write,
    recipients: &Recipients,
    produce: impl FnOnce(&mut dyn Write) -> Result<T>,
) -> Result<(T, u64)> {
    if recipients.is_empty() {
        return compress(output, produce);
    }
    let encryptor = age::Encryptor::with_recipients(recipients.keys.iter().map(Box::as_ref))?;
    let mut encrypted = encryptor.wrap_output(output)?;
    let produced = compress(&mut encrypted, produce)?;
    encrypted.finish()?;
    Ok(produced)
}

fn compress<T>(output: &mut dyn Write, produce: impl FnOnce(&mut dyn Write) -> Result<T>) -> Result<(T, u64)> {
    let mut encoder = zstd::Encoder::new(output, COMPRESSION_LEVEL)?;
    encoder.include_checksum(true)?;
    encoder.multithread(COMPRESSION_WORKERS)?;
    encoder.set_parameter(CParameter::JobSize(COMPRESSION_JOB_BYTES))?;
    let mut content = Observed::new(encoder, 0);
    let result = produce(&mut content)?;
    content.output.finish()?;
    Ok((result, content.observer))
}

/// The content of `stored`, which is encrypted if there are `identities`.
pub fn decode<'a>(stored: impl Read + 'a, identities: Option<&Identities>) -> Result<Box<dyn Read + 'a>> {
    let Some(Identities(keys)) = identities else { return Ok(Box::new(zstd::Decoder::new(stored)?)) };
    ensure!(!keys.is_empty(), "the backup is encrypted, and no age identity was given");
    let decryptor = age::Decryptor::new_buffered(BufReader::new(stored)).context("cannot read the age header")?;
    match decryptor.decrypt(keys.iter().map(|key| &**key as &dyn age::Identity)) {
        Ok(decrypted) => Ok(Box::new(zstd::Decoder::new(decrypted)?)),
        Err(age::DecryptError::NoMatchingKeys) => bail!("the backup is not encrypted to the given age identity"),
        Err(error) => Err(error).context("cannot decrypt the backup"),
    }
}

/// Reads to the end, which is where damage shows. Returns how much there was.
pub fn drain(content: &mut dyn Read) -> io::Result<u64> {
    io::copy(&mut BufReader::with_capacity(BUFFER_BYTES, content), &mut io::sink())
}

pub trait Observer {
    fn observe(&mut self, bytes: &[u8]);
}

/// A count of bytes.
impl Observer for u64 {
    fn observe(&mut self, bytes: &[u8]) {
        *self += bytes.len() as u64;
    }
}

#[derive(Default)]
pub struct Fingerprint {
    pub size: u64,
    hash: Sha256,
}

impl Fingerprint {
    pub fn sha256(&self) -> String {
        hex::encode(self.hash.clone().finalize())
    }
}

impl Observer for Fingerprint {
    fn observe(&mut self, bytes: &[u8]) {
        self.size.observe(bytes);
        self.hash.update(bytes);
    }
}

/// A writer that shows `observer` all that goes through it.
pub struct Observed<W, O> {
    pub output: W,
    pub observer: O,
}

impl<W, O> Observed<W, O> {
    pub fn new(output: W, observer: O) -> Observed<W, O> {
        Observed { output, observer }
    }
}

impl<W: Write, O: Observer> Write for Observed<W, O> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.output.write(bytes)?;
        self.observer.observe(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}
