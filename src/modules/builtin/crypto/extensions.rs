//! Subjects and extensions, from OpenSSL's spelling to DER.

use std::net::IpAddr;

use super::der::{self, sequence, tagged};
use crate::modules::Failure;

/// Their places under `2.5.29`.
pub const SUBJECT_KEY_IDENTIFIER: u64 = 14;
pub const KEY_USAGE: u64 = 15;
pub const SUBJECT_ALT_NAME: u64 = 17;
pub const BASIC_CONSTRAINTS: u64 = 19;
pub const AUTHORITY_KEY_IDENTIFIER: u64 = 35;
pub const EXTENDED_KEY_USAGE: u64 = 37;

const ATTRIBUTES: &[(&str, &str, &str, u8)] = &[
    ("CN", "commonName", "2.5.4.3", der::UTF8_STRING),
    ("SN", "surname", "2.5.4.4", der::UTF8_STRING),
    ("serialNumber", "serialNumber", "2.5.4.5", der::PRINTABLE_STRING),
    ("C", "countryName", "2.5.4.6", der::PRINTABLE_STRING),
    ("L", "localityName", "2.5.4.7", der::UTF8_STRING),
    ("ST", "stateOrProvinceName", "2.5.4.8", der::UTF8_STRING),
    ("street", "streetAddress", "2.5.4.9", der::UTF8_STRING),
    ("O", "organizationName", "2.5.4.10", der::UTF8_STRING),
    ("OU", "organizationalUnitName", "2.5.4.11", der::UTF8_STRING),
    ("title", "title", "2.5.4.12", der::UTF8_STRING),
    ("postalCode", "postalCode", "2.5.4.17", der::UTF8_STRING),
    ("GN", "givenName", "2.5.4.42", der::UTF8_STRING),
    ("UID", "userId", "0.9.2342.19200300.100.1.1", der::UTF8_STRING),
    ("DC", "domainComponent", "0.9.2342.19200300.100.1.25", der::IA5_STRING),
    ("E", "emailAddress", "1.2.840.113549.1.9.1", der::IA5_STRING),
];

/// From the first bit.
const KEY_USAGES: [[&str; 2]; 9] = [
    ["digitalSignature", "Digital Signature"],
    ["nonRepudiation", "Non Repudiation"],
    ["keyEncipherment", "Key Encipherment"],
    ["dataEncipherment", "Data Encipherment"],
    ["keyAgreement", "Key Agreement"],
    ["keyCertSign", "Certificate Sign"],
    ["cRLSign", "CRL Sign"],
    ["encipherOnly", "Encipher Only"],
    ["decipherOnly", "Decipher Only"],
];

const PURPOSES: &[(&str, &str, &str)] = &[
    ("serverAuth", "TLS Web Server Authentication", "1.3.6.1.5.5.7.3.1"),
    ("clientAuth", "TLS Web Client Authentication", "1.3.6.1.5.5.7.3.2"),
    ("codeSigning", "Code Signing", "1.3.6.1.5.5.7.3.3"),
    ("emailProtection", "E-mail Protection", "1.3.6.1.5.5.7.3.4"),
    ("timeStamping", "Time Stamping", "1.3.6.1.5.5.7.3.8"),
    ("OCSPSigning", "OCSP Signing", "1.3.6.1.5.5.7.3.9"),
    ("anyExtendedKeyUsage", "Any Extended Key Usage", "2.5.29.37.0"),
];

fn unknown(what: &str, text: &str) -> Failure {
    Failure::new(format!("`{text}` is not a known {what}"))
}

pub fn extension(number: u64, critical: bool, value: &[u8]) -> Vec<u8> {
    extension_of(&der::oid(&[2, 5, 29, number]), critical, value)
}

pub fn extension_of(oid: &[u8], critical: bool, value: &[u8]) -> Vec<u8> {
    sequence(&[oid, &flag(critical), &tagged(der::OCTET_STRING, value)])
}

/// DER leaves out a field that has its default.
fn flag(set: bool) -> Vec<u8> {
    if set { tagged(der::BOOLEAN, &[0xff]) } else { Vec::new() }
}

pub fn is_common_name(attribute: &str) -> bool {
    matches!(attribute, "CN" | "commonName")
}

pub fn name(attributes: &[(String, String)]) -> Result<Vec<u8>, Failure> {
    let encode = |(attribute, value): &(String, String)| {
        let known = ATTRIBUTES.iter().find(|(short, long, ..)| attribute == short || attribute == long);
        let (oid, tag) = known.map_or((attribute.as_str(), der::UTF8_STRING), |(.., oid, tag)| (*oid, *tag));
        let oid = der::dotted_oid(oid).ok_or_else(|| unknown("part of a subject", attribute))?;
        Ok(tagged(der::SET, &sequence(&[oid, tagged(tag, value.as_bytes())])))
    };
    Ok(sequence(&attributes.iter().map(encode).collect::<Result<Vec<_>, Failure>>()?))
}

pub fn alternative_names(names: &[&str]) -> Result<Vec<u8>, Failure> {
    let encode = |name: &str| {
        let (field, bytes) = match name.split_once(':').filter(|_| name.is_ascii())? {
            ("email", address) => (1, address.into()),
            ("DNS", host) => (2, host.into()),
            ("URI", address) => (6, address.into()),
            ("IP", address) => match address.parse().ok()? {
                IpAddr::V4(address) => (7, address.octets().to_vec()),
                IpAddr::V6(address) => (7, address.octets().to_vec()),
            },
            _ => return None,
        };
        Some(tagged(der::IMPLICIT + field, &bytes))
    };
    let encoded =
        names.iter().map(|name| encode(name).ok_or_else(|| unknown("`DNS:`, `IP:`, `URI:` or `email:` name", name)));
    Ok(sequence(&encoded.collect::<Result<Vec<_>, _>>()?))
}

pub fn key_usage(usages: &[&str]) -> Result<Vec<u8>, Failure> {
    let mut bits = 0_u16;
    for usage in usages {
        bits |= 0x8000
            >> KEY_USAGES.iter().position(|names| names.contains(usage)).ok_or_else(|| unknown("key usage", usage))?;
    }
    let (unused, length) = (bits.trailing_zeros() % 8, 2 - bits.trailing_zeros() as usize / 8);
    Ok(tagged(der::BIT_STRING, &[&[unused as u8], &bits.to_be_bytes()[..length]].concat()))
}

pub fn extended_key_usage(purposes: &[&str]) -> Result<Vec<u8>, Failure> {
    let encode = |purpose: &&str| {
        let known = PURPOSES.iter().find(|(short, long, _)| purpose == short || purpose == long);
        der::dotted_oid(known.map_or(purpose, |(.., oid)| oid)).ok_or_else(|| unknown("extended key usage", purpose))
    };
    Ok(sequence(&purposes.iter().map(encode).collect::<Result<Vec<_>, _>>()?))
}

pub fn basic_constraints(constraints: &[&str]) -> Result<Vec<u8>, Failure> {
    let (mut is_authority, mut path_length) = (false, Vec::new());
    for constraint in constraints {
        match (*constraint, constraint.strip_prefix("pathlen:").and_then(|length| length.parse::<u32>().ok())) {
            ("CA:TRUE" | "CA:FALSE", _) => is_authority = *constraint == "CA:TRUE",
            (_, Some(length)) => path_length = der::unsigned(&length.to_be_bytes()),
            _ => return Err(unknown("basic constraint", constraint)),
        }
    }
    Ok(sequence(&[flag(is_authority), path_length]))
}
