//! Password hashes in the form of `crypt(3)`, with the defaults of Python's `passlib`.

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD};
use md5::{Digest, Md5};

use crate::template::Error;

const ALPHABET: &[u8; 64] = b"./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

/// The work grows with the square of the length.
const MAX_PASSWORD: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scheme {
    /// With its identifier: `1`, or Apache's `apr1`.
    Md5(&'static str),
    Sha256,
    Sha512,
    Bcrypt,
}

impl Scheme {
    pub fn named(name: &str) -> Result<Scheme, Error> {
        Ok(match name {
            "md5" | "md5_crypt" => Scheme::Md5("1"),
            "apr_md5_crypt" => Scheme::Md5("apr1"),
            "sha256" | "sha256_crypt" => Scheme::Sha256,
            "sha512" | "sha512_crypt" => Scheme::Sha512,
            "blowfish" | "bcrypt" => Scheme::Bcrypt,
            _ => return Err(Error::failed(format!("`{name}` is not md5, apr_md5_crypt, sha256, sha512 or bcrypt"))),
        })
    }

    /// The longest salt, and for bcrypt the only one.
    fn salt_length(self) -> usize {
        match self {
            Scheme::Md5(_) => 8,
            Scheme::Sha256 | Scheme::Sha512 => 16,
            Scheme::Bcrypt => 22,
        }
    }

    pub fn random_salt(self, length: Option<usize>) -> String {
        // One too many is enough for `hash` to refuse.
        let length = length.unwrap_or(self.salt_length()).min(self.salt_length() + 1);
        (0..length).map(|_| char::from(ALPHABET[rand::random_range(..ALPHABET.len())])).collect()
    }

    pub fn hash(self, password: &str, salt: &str, rounds: Option<usize>, ident: Option<&str>) -> Result<String, Error> {
        if password.len() > MAX_PASSWORD {
            return Err(Error::failed(format!("the password is longer than the limit of {MAX_PASSWORD} bytes")));
        }
        if salt.len() > self.salt_length() || !salt.bytes().all(|byte| ALPHABET.contains(&byte)) {
            return Err(Error::failed(format!("the salt must be at most {} of `./0-9A-Za-z`", self.salt_length())));
        }
        match self {
            Scheme::Md5(id) => Ok(format!("${id}${salt}${}", md5_crypt(password.as_bytes(), salt.as_bytes(), id))),
            Scheme::Sha256 => sha_crypt(5, password, salt, rounds.unwrap_or(535_000)),
            Scheme::Sha512 => sha_crypt(6, password, salt, rounds.unwrap_or(656_000)),
            Scheme::Bcrypt => bcrypt(password, salt, rounds.unwrap_or(12), ident.unwrap_or("2b")),
        }
    }
}

/// The upper bounds are ours: a render cannot be interrupted.
fn checked(rounds: usize, least: u32, most: u32) -> Result<u32, Error> {
    let rounds = u32::try_from(rounds).ok().filter(|rounds| (least..=most).contains(rounds));
    rounds.ok_or_else(|| Error::failed(format!("`rounds` must be from {least} to {most}")))
}

/// Six bits to a character, from the low end of each three bytes that `order` picks.
fn encode(digest: &[u8], order: &[usize]) -> String {
    let characters = order.chunks(3).flat_map(|group| {
        let bits = group.iter().fold(0, |bits, index| bits << 8 | usize::from(digest[*index]));
        (0..=group.len()).map(move |place| char::from(ALPHABET[bits >> (6 * place) & 63]))
    });
    characters.collect()
}

fn sha_crypt(id: u8, password: &str, salt: &str, rounds: usize) -> Result<String, Error> {
    let params =
        sha_crypt::Params::new(checked(rounds, 1_000, 5_000_000)?).map_err(|e| Error::failed(e.to_string()))?;
    let (digest, turn, tail): (Vec<u8>, _, &[usize]) = match id {
        5 => (sha_crypt::sha256_crypt(password.as_bytes(), salt.as_bytes(), params).into(), 2, &[31, 30]),
        _ => (sha_crypt::sha512_crypt(password.as_bytes(), salt.as_bytes(), params).into(), 1, &[63]),
    };
    let third = digest.len() / 3;
    let groups = (0..third).flat_map(|group| (0..3).map(move |place| group + (place + group * turn) % 3 * third));
    let order: Vec<_> = groups.chain(tail.iter().copied()).collect();
    let stated_rounds = if rounds == 5_000 { String::new() } else { format!("rounds={rounds}$") };
    Ok(format!("${id}${stated_rounds}{salt}${}", encode(&digest, &order)))
}

fn md5_crypt(password: &[u8], salt: &[u8], id: &str) -> String {
    let digest_of = |parts: &[&[u8]]| Md5::digest(parts.concat());
    let filler: Vec<u8> = digest_of(&[password, salt, password]).into_iter().cycle().take(password.len()).collect();
    let lengths = std::iter::successors(Some(password.len()), |length| Some(length >> 1)).take_while(|bits| *bits > 0);
    let length_bits: Vec<u8> = lengths.map(|bits| if bits & 1 == 1 { 0 } else { password[0] }).collect();
    let mut digest = digest_of(&[password, b"$", id.as_bytes(), b"$", salt, &filler, &length_bits]);
    for round in 0..1000 {
        let unless_every = |period, part| if round % period == 0 { &[][..] } else { part };
        let (first, last) = if round % 2 == 1 { (password, &digest[..]) } else { (&digest[..], password) };
        digest = digest_of(&[first, unless_every(3, salt), unless_every(7, password), last]);
    }
    encode(&digest, &[0, 6, 12, 1, 7, 13, 2, 8, 14, 3, 9, 15, 4, 10, 5, 11])
}

fn bcrypt(password: &str, salt: &str, cost: usize, ident: &str) -> Result<String, Error> {
    const SALT: GeneralPurpose =
        GeneralPurpose::new(&base64::alphabet::BCRYPT, NO_PAD.with_decode_allow_trailing_bits(true));
    let version = match ident {
        "2a" => bcrypt::Version::TwoA,
        "2b" => bcrypt::Version::TwoB,
        "2y" => bcrypt::Version::TwoY,
        _ => return Err(Error::failed("`ident` must be 2a, 2b or 2y")),
    };
    let salt = SALT.decode(salt).ok().and_then(|bytes| bytes.try_into().ok());
    let salt = salt.ok_or_else(|| Error::failed("bcrypt's salt must have 22 characters"))?;
    let hash = bcrypt::hash_with_salt(password, checked(cost, 4, 16)?, salt);
    Ok(hash.map_err(|error| Error::failed(error.to_string()))?.format_for_version(version))
}
