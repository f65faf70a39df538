//! Filters that encode, decode and hash.

use base64::engine::DecodePaddingMode;
use base64::engine::general_purpose::{GeneralPurpose, GeneralPurposeConfig};
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::Digest;
use uuid::Uuid;

use super::Filter;
use crate::template::Error;
use crate::template::call::Call;
use crate::template::python::text;
use crate::value::Value;

pub const FILTERS: &[Filter] = &[
    Filter::new("b64encode(encoding='utf-8')", "As base64.", |call| {
        Ok(BASE64_STANDARD.encode(bytes(call, call.str("encoding")?)?).into())
    }),
    Filter::new(
        "b64decode(encoding='utf-8')",
        "The text that base64 stands for, or its bytes if they are not text.",
        decode_base64,
    ),
    Filter::new(
        "hash(hashtype='sha1')",
        "The hex digest: `md5`, `sha1`, `sha224`, `sha256`, `sha384` or `sha512`.",
        |call| digest(call, call.str("hashtype")?),
    ),
    Filter::new("md5()", "The MD5 hex digest.", |call| digest(call, "md5")),
    Filter::new("sha1()", "The SHA-1 hex digest.", |call| digest(call, "sha1")).aliases(&["checksum"]),
    Filter::new("to_uuid(namespace='361E6D51-FAEC-444A-9079-341386DA8E2E')", "A version 5 UUID of the text.", |call| {
        let namespace =
            Uuid::parse_str(call.str("namespace")?).map_err(|_| call.refusal("needs a UUID as its `namespace`"))?;
        Ok(Uuid::new_v5(&namespace, call.text().as_bytes()).to_string().into())
    }),
];

fn bytes(call: &Call<'_>, encoding: &str) -> Result<Vec<u8>, Error> {
    if let Value::Bytes(bytes) = &call.input { Ok(bytes.to_vec()) } else { text::encode(&call.text(), encoding) }
}

/// Python skips whatever is not in the alphabet, and stops at the padding, which must be there.
fn decode_base64(call: &Call<'_>) -> Result<Value, Error> {
    const LENIENT: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        GeneralPurposeConfig::new()
            .with_decode_allow_trailing_bits(true)
            .with_decode_padding_mode(DecodePaddingMode::Indifferent),
    );
    let (mut digits, mut padding) = (Vec::new(), 0);
    let is_padded = |digits: &[u8], padding| digits.len() % 4 >= 2 && digits.len() % 4 + padding >= 4;
    for byte in bytes(call, "utf-8")? {
        match byte {
            _ if is_padded(&digits, padding) => break,
            b'=' => padding += 1,
            b'+' | b'/' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' => {
                digits.push(byte);
                padding = 0;
            }
            _ => {}
        }
    }
    let decoded =
        LENIENT.decode(&digits).ok().filter(|_| digits.len().is_multiple_of(4) || is_padded(&digits, padding));
    let decoded = decoded.ok_or_else(|| call.refusal("found incorrect padding"))?;
    let text = text::decode(&decoded, call.str("encoding")?)?;
    let is_binary = text.contains(char::REPLACEMENT_CHARACTER) && text.as_bytes() != decoded;
    Ok(if is_binary { Value::Bytes(decoded.into()) } else { text.into() })
}

fn digest(call: &Call<'_>, algorithm: &str) -> Result<Value, Error> {
    let data = bytes(call, "utf-8")?;
    let digest = match algorithm.to_ascii_lowercase().replace('-', "").as_str() {
        "md5" => md5::Md5::digest(data).to_vec(),
        "sha1" => sha1::Sha1::digest(data).to_vec(),
        "sha224" => sha2::Sha224::digest(data).to_vec(),
        "sha256" => sha2::Sha256::digest(data).to_vec(),
        "sha384" => sha2::Sha384::digest(data).to_vec(),
        "sha512" => sha2::Sha512::digest(data).to_vec(),
        "sha512_224" => sha2::Sha512_224::digest(data).to_vec(),
        "sha512_256" => sha2::Sha512_256::digest(data).to_vec(),
        "sha3_256" => aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA3_256, &data).as_ref().to_vec(),
        "sha3_384" => aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA3_384, &data).as_ref().to_vec(),
        "sha3_512" => aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA3_512, &data).as_ref().to_vec(),
        _ => return Err(call.refusal(format_args!("does not know the algorithm `{algorithm}`"))),
    };
    Ok(hex::encode(digest).into())
}
