//! Just enough of Kubernetes' protobuf encoding to put an owner on an object of any kind.
//!
//! A body is a magic number and an envelope whose field 2 is the object, whose field 1 is its metadata.

use crate::cluster::ownership::Stamp;

const MAGIC: &[u8] = b"k8s\0";
const ENVELOPE_OBJECT: u64 = 2;
const OBJECT_METADATA: u64 = 1;
const METADATA_NAME: u64 = 1;
const METADATA_ANNOTATIONS: u64 = 12;
const METADATA_OWNER_REFERENCES: u64 = 13;
const REFERENCE_UID: u64 = 4;
const LENGTH_DELIMITED: u64 = 2;

pub(super) struct Message<'a> {
    envelope: &'a [u8],
    object: &'a [u8],
    metadata: &'a [u8],
}

impl<'a> Message<'a> {
    pub fn parse(body: &'a [u8]) -> Option<Message<'a>> {
        let envelope = body.strip_prefix(MAGIC)?;
        let object = fields(envelope, ENVELOPE_OBJECT).last()?;
        Some(Message { envelope, object, metadata: fields(object, OBJECT_METADATA).last().unwrap_or_default() })
    }

    pub fn name(&self) -> String {
        String::from_utf8_lossy(fields(self.metadata, METADATA_NAME).last().unwrap_or_default()).into_owned()
    }

    /// A repeated message is merged into the earlier one and a repeated string replaces it, so appending is enough.
    pub fn stamped(&self, stamp: &Stamp<'_>) -> Vec<u8> {
        let additions = match stamp {
            Stamp::Reference(owner) => {
                let references = fields(self.metadata, METADATA_OWNER_REFERENCES);
                let is_there =
                    references.flat_map(|one| fields(one, REFERENCE_UID)).any(|uid| uid == owner.uid.as_bytes());
                let parts = [(1, &owner.kind), (3, &owner.name), (REFERENCE_UID, &owner.uid), (5, &owner.api_version)];
                let reference = parts.map(|(number, text)| field(number, text.as_bytes())).concat();
                if is_there { Vec::new() } else { field(METADATA_OWNER_REFERENCES, &reference) }
            }
            Stamp::Annotations(pairs) => {
                let entry =
                    |(key, value): &(&str, String)| [field(1, key.as_bytes()), field(2, value.as_bytes())].concat();
                pairs.iter().flat_map(|pair| field(METADATA_ANNOTATIONS, &entry(pair))).collect()
            }
        };
        let object = field(ENVELOPE_OBJECT, &[self.object, &field(OBJECT_METADATA, &additions)].concat());
        let others = all_fields(self.envelope).filter(|(number, _)| *number != ENVELOPE_OBJECT);
        MAGIC.iter().copied().chain(others.flat_map(|(number, content)| field(number, content))).chain(object).collect()
    }
}

fn fields(message: &[u8], wanted: u64) -> impl Iterator<Item = &[u8]> {
    all_fields(message).filter_map(move |(number, content)| (number == wanted).then_some(content))
}

/// The length-delimited fields, up to the first fault. Kubernetes' only other wire type is the varint.
fn all_fields(mut message: &[u8]) -> impl Iterator<Item = (u64, &[u8])> {
    std::iter::from_fn(move || {
        loop {
            let (tag, number) = (read_varint(&mut message)?, read_varint(&mut message)?);
            if tag & 7 == LENGTH_DELIMITED {
                return Some((tag >> 3, message.split_off(..usize::try_from(number).ok()?)?));
            }
        }
    })
}

fn read_varint(input: &mut &[u8]) -> Option<u64> {
    let length = input.iter().take(10).position(|byte| byte & 0x80 == 0)? + 1;
    Some(input.split_off(..length)?.iter().rev().fold(0, |number, byte| number << 7 | u64::from(byte & 0x7f)))
}

fn field(number: u64, content: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for mut varint in [number << 3 | LENGTH_DELIMITED, content.len() as u64] {
        while varint >= 0x80 {
            bytes.push(varint as u8 | 0x80);
            varint >>= 7;
        }
        bytes.push(varint as u8);
    }
    bytes.extend(content);
    bytes
}
