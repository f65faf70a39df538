//! Ansible Vault's format, versions 1.1 and 1.2: AES-256 in counter mode and an HMAC, keyed through PBKDF2.

use std::num::NonZeroU32;

use aws_lc_rs::cipher::{AES_256, DecryptingKey, DecryptionContext, UnboundCipherKey};
use aws_lc_rs::iv::FixedLength;
use aws_lc_rs::{hmac, pbkdf2};

const MAGIC: &str = "$ANSIBLE_VAULT;";
const ROUNDS: NonZeroU32 = NonZeroU32::new(10_000).unwrap();
const BLOCK: usize = 16;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("it is vault-encrypted, and no vault password was given")]
    NoPassword,
    #[error("it is vault-encrypted, and none of the vault passwords decrypts it")]
    WrongPassword,
    #[error("its vault data is damaged, or is not encrypted with AES256")]
    Malformed,
}

pub fn is_encrypted(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC.as_bytes())
}

/// Decrypts with whichever of `passwords` fits.
pub fn decrypt(vault: &[u8], passwords: &[Vec<u8>]) -> Result<Vec<u8>, Error> {
    let [salt, signature, mut data] = open_envelope(vault).ok_or(Error::Malformed)?;
    let keys = passwords
        .iter()
        .map(|password| Keys::derive(password, &salt))
        .find(|keys| hmac::verify(&keys.signing(), &data, &signature).is_ok())
        .ok_or(if passwords.is_empty() { Error::NoPassword } else { Error::WrongPassword })?;
    keys.apply_stream(&mut data);
    let padding = data.last().map(|count| usize::from(*count)).filter(|count| (1..=BLOCK).contains(count));
    data.truncate(padding.and_then(|count| data.len().checked_sub(count)).ok_or(Error::Malformed)?);
    Ok(data)
}

/// What `ansible-vault encrypt` writes. A `label` other than `default` is named in the header.
pub fn encrypt(plain: &[u8], password: &[u8], salt: &[u8], label: &str) -> String {
    let keys = Keys::derive(password, salt);
    let padding = BLOCK - plain.len() % BLOCK;
    let mut data = [plain, &[padding as u8; BLOCK][..padding]].concat();
    keys.apply_stream(&mut data);
    let signature = hmac::sign(&keys.signing(), &data);
    let body = hex::encode([salt, signature.as_ref(), &data].map(hex::encode).join("\n"));
    let header = match label {
        "" | "default" => format!("{MAGIC}1.1;AES256\n"),
        label => format!("{MAGIC}1.2;AES256;{label}\n"),
    };
    body.as_bytes().chunks(80).fold(header, |text, line| text + &*String::from_utf8_lossy(line) + "\n")
}

/// The salt, the signature and the encrypted data.
fn open_envelope(vault: &[u8]) -> Option<[Vec<u8>; 3]> {
    let (header, body) = str::from_utf8(vault).ok()?.trim_start().strip_prefix(MAGIC)?.split_once('\n')?;
    header.split(';').nth(1).filter(|cipher| cipher.trim() == "AES256")?;
    let body = hex::decode(body.split_whitespace().collect::<String>()).ok()?;
    let parts: Vec<_> = body.split(|byte| *byte == b'\n').map(hex::decode).collect::<Result<_, _>>().ok()?;
    parts.try_into().ok()
}

/// The cipher's key, the signing key and the first counter, end to end.
struct Keys([u8; 80]);

impl Keys {
    fn derive(password: &[u8], salt: &[u8]) -> Keys {
        let mut keys = [0; 80];
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ROUNDS, salt, password, &mut keys);
        Keys(keys)
    }

    fn signing(&self) -> hmac::Key {
        hmac::Key::new(hmac::HMAC_SHA256, &self.0[32..64])
    }

    /// In counter mode, encrypting and decrypting are the same.
    fn apply_stream(&self, data: &mut [u8]) {
        let mut apply = || {
            let counter = DecryptionContext::Iv128(FixedLength::try_from(&self.0[64..])?);
            DecryptingKey::ctr(UnboundCipherKey::new(&AES_256, &self.0[..32])?)?.decrypt(data, counter).map(drop)
        };
        apply().expect("the key and the counter have the cipher's lengths");
    }
}
