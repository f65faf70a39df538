//! A private key, and signing with it.

use aws_lc_rs::encoding::{AsDer, EcPrivateKeyRfc5915Der};
use aws_lc_rs::signature::{self, EcdsaKeyPair, UnparsedPublicKey, VerificationAlgorithm};
use pem::Pem;
use rcgen::{KeyPair, PublicKeyData, RsaKeySize, SignatureAlgorithm, SigningKey};
use rustls::pki_types::PrivateKeyDer;
use x509_parser::der_parser::parse_der;
use x509_parser::prelude::{FromDer, SubjectPublicKeyInfo};

use super::der;
use crate::modules::Failure;

pub const LABEL: &str = "PRIVATE KEY";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Rsa { bits: usize },
    P256,
    P384,
    P521,
    Ed25519,
}

pub struct Key {
    pair: KeyPair,
    verification: &'static dyn VerificationAlgorithm,
    pub kind: Kind,
    /// The `AlgorithmIdentifier` of its signatures.
    pub algorithm: Vec<u8>,
}

fn failed(error: impl std::fmt::Display) -> Failure {
    Failure::new(format!("cannot use the private key: {error}"))
}

impl Key {
    /// A new key, in the traditional form of its kind (PKCS #1, SEC 1) unless it has none or `pkcs8` is asked for.
    pub fn generate(kind: Kind, pkcs8: bool) -> Result<Pem, Failure> {
        let rsa = |size| KeyPair::generate_rsa_for(&rcgen::PKCS_RSA_SHA256, size);
        let pair = match kind {
            Kind::Rsa { bits: 2048 } => rsa(RsaKeySize::_2048),
            Kind::Rsa { bits: 3072 } => rsa(RsaKeySize::_3072),
            Kind::Rsa { bits: 4096 } => rsa(RsaKeySize::_4096),
            Kind::Rsa { bits } => return Err(Failure::new(format!("size must be 2048, 3072 or 4096, not {bits}"))),
            Kind::P256 => KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256),
            Kind::P384 => KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384),
            Kind::P521 => KeyPair::generate_for(&rcgen::PKCS_ECDSA_P521_SHA512),
            Kind::Ed25519 => KeyPair::generate_for(&rcgen::PKCS_ED25519),
        };
        Key::in_form(&Pem::new(LABEL, pair.map_err(failed)?.serialize_der()), kind, pkcs8)
    }

    fn in_form(key: &Pem, kind: Kind, pkcs8: bool) -> Result<Pem, Failure> {
        let curve = match kind {
            _ if pkcs8 => return Ok(key.clone()),
            Kind::Ed25519 => return Ok(key.clone()),
            Kind::Rsa { .. } => {
                let (_, wrapper) = parse_der(key.contents()).map_err(failed)?;
                let inner = wrapper.as_sequence().ok().and_then(|fields| fields.get(2)?.as_slice().ok());
                return Ok(Pem::new("RSA PRIVATE KEY", inner.ok_or_else(|| failed("it is not PKCS #8"))?));
            }
            Kind::P256 => &signature::ECDSA_P256_SHA256_ASN1_SIGNING,
            Kind::P384 => &signature::ECDSA_P384_SHA384_ASN1_SIGNING,
            Kind::P521 => &signature::ECDSA_P521_SHA512_ASN1_SIGNING,
        };
        let pair = EcdsaKeyPair::from_pkcs8(curve, key.contents()).map_err(failed)?;
        let traditional: EcPrivateKeyRfc5915Der<'_> = pair.private_key().as_der().map_err(failed)?;
        Ok(Pem::new("EC PRIVATE KEY", traditional.as_ref()))
    }

    pub fn load(block: &Pem, digest: &str) -> Result<Key, Failure> {
        if block.tag().starts_with("ENCRYPTED") || block.headers().get("DEK-Info").is_some() {
            return Err(failed("keys with a passphrase are not supported"));
        }
        let encoded = PrivateKeyDer::try_from(block.contents()).map_err(failed)?;
        let kind = kind_of(&KeyPair::try_from(&encoded).map_err(failed)?)?;
        let (signing, verification, algorithm) = scheme(kind, digest);
        Ok(Key {
            pair: KeyPair::from_der_and_sign_algo(&encoded, signing).map_err(failed)?,
            verification,
            kind,
            algorithm,
        })
    }

    /// Its `SubjectPublicKeyInfo`.
    pub fn public(&self) -> Vec<u8> {
        self.pair.subject_public_key_info()
    }

    pub fn verifies(&self, signed: &[u8], signature: &[u8]) -> bool {
        UnparsedPublicKey::new(self.verification, self.pair.public_key_raw()).verify(signed, signature).is_ok()
    }

    /// A request or a certificate, from the part of it that is signed.
    pub fn sign(&self, label: &str, signed: &[u8]) -> Result<Pem, Failure> {
        let signature = der::tagged(der::BIT_STRING, &[vec![0], self.pair.sign(signed).map_err(failed)?].concat());
        Ok(Pem::new(label, der::sequence(&[signed, &self.algorithm, &signature])))
    }
}

/// How to sign, how to verify, and the `AlgorithmIdentifier`. A curve goes with the digest of its size.
fn scheme(kind: Kind, digest: &str) -> (&'static SignatureAlgorithm, &'static dyn VerificationAlgorithm, Vec<u8>) {
    let rsa = |number| der::sequence(&[der::oid(&[1, 2, 840, 113_549, 1, 1, number]), der::tagged(der::NULL, &[])]);
    let ecdsa = |number| der::sequence(&[der::oid(&[1, 2, 840, 10045, 4, 3, number])]);
    match (kind, digest) {
        (Kind::Rsa { .. }, "sha512") => (&rcgen::PKCS_RSA_SHA512, &signature::RSA_PKCS1_2048_8192_SHA512, rsa(13)),
        (Kind::Rsa { .. }, "sha384") => (&rcgen::PKCS_RSA_SHA384, &signature::RSA_PKCS1_2048_8192_SHA384, rsa(12)),
        (Kind::Rsa { .. }, _) => (&rcgen::PKCS_RSA_SHA256, &signature::RSA_PKCS1_2048_8192_SHA256, rsa(11)),
        (Kind::P256, _) => (&rcgen::PKCS_ECDSA_P256_SHA256, &signature::ECDSA_P256_SHA256_ASN1, ecdsa(2)),
        (Kind::P384, _) => (&rcgen::PKCS_ECDSA_P384_SHA384, &signature::ECDSA_P384_SHA384_ASN1, ecdsa(3)),
        (Kind::P521, _) => (&rcgen::PKCS_ECDSA_P521_SHA512, &signature::ECDSA_P521_SHA512_ASN1, ecdsa(4)),
        (Kind::Ed25519, _) => {
            (&rcgen::PKCS_ED25519, &signature::ED25519, der::sequence(&[der::oid(&[1, 3, 101, 112])]))
        }
    }
}

fn kind_of(pair: &KeyPair) -> Result<Kind, Failure> {
    let public = pair.subject_public_key_info();
    let (_, info) = SubjectPublicKeyInfo::from_der(&public).map_err(failed)?;
    if let Ok(rsa @ x509_parser::public_key::PublicKey::RSA(_)) = info.parsed() {
        return Ok(Kind::Rsa { bits: rsa.key_size() });
    }
    match pair.public_key_raw().len() {
        32 => Ok(Kind::Ed25519),
        65 => Ok(Kind::P256),
        97 => Ok(Kind::P384),
        133 => Ok(Kind::P521),
        _ => Err(failed("its type is not supported")),
    }
}

/// The usual identifier of a `SubjectPublicKeyInfo`: the SHA-1 of its key.
pub fn identifier(public: &[u8]) -> Result<Vec<u8>, Failure> {
    let (_, info) = SubjectPublicKeyInfo::from_der(public).map_err(failed)?;
    Ok(<sha1::Sha1 as sha1::Digest>::digest(&info.subject_public_key.data).to_vec())
}
