//! Writing DER. `rcgen`'s builders cannot repeat a name's attribute or choose which extensions are critical.

pub const BOOLEAN: u8 = 0x01;
pub const BIT_STRING: u8 = 0x03;
pub const OCTET_STRING: u8 = 0x04;
pub const NULL: u8 = 0x05;
pub const OBJECT_IDENTIFIER: u8 = 0x06;
pub const UTF8_STRING: u8 = 0x0c;
pub const PRINTABLE_STRING: u8 = 0x13;
pub const IA5_STRING: u8 = 0x16;
pub const SET: u8 = 0x31;
/// Plus the field's number.
pub const IMPLICIT: u8 = 0x80;
pub const EXPLICIT: u8 = 0xa0;

const INTEGER: u8 = 0x02;
const UTC_TIME: u8 = 0x17;
const GENERALIZED_TIME: u8 = 0x18;
const SEQUENCE: u8 = 0x30;

pub const TIME_FORMAT: &str = "%Y%m%d%H%M%SZ";

pub fn tagged(tag: u8, content: &[u8]) -> Vec<u8> {
    let digits: Vec<_> = content.len().to_be_bytes().into_iter().skip_while(|byte| *byte == 0).collect();
    match u8::try_from(content.len()) {
        Ok(short @ ..0x80) => [&[tag, short], content].concat(),
        _ => [&[tag, 0x80 | digits.len() as u8], &*digits, content].concat(),
    }
}

pub fn sequence(parts: &[impl AsRef<[u8]>]) -> Vec<u8> {
    tagged(SEQUENCE, &parts.iter().flat_map(|part| part.as_ref()).copied().collect::<Vec<_>>())
}

/// From big-endian bytes.
pub fn unsigned(bytes: &[u8]) -> Vec<u8> {
    let digits = &bytes[bytes.iter().take_while(|byte| **byte == 0).count()..];
    let sign: &[u8] = if digits.first().is_none_or(|first| *first >= 0x80) { &[0] } else { &[] };
    tagged(INTEGER, &[sign, digits].concat())
}

pub fn oid(arcs: &[u64]) -> Vec<u8> {
    let (first, rest) = arcs.split_at(arcs.len().min(2));
    let base_128 = |arc: u64| {
        let groups = (0..10).rev().filter(move |group| *group == 0 || arc >> (7 * group) != 0);
        groups.map(move |group| (arc >> (7 * group)) as u8 & 0x7f | u8::from(group > 0) << 7)
    };
    let joined = first.iter().fold(0_u64, |joined, arc| joined.saturating_mul(40).saturating_add(*arc));
    tagged(OBJECT_IDENTIFIER, &[joined].iter().chain(rest).copied().flat_map(base_128).collect::<Vec<_>>())
}

/// `1.2.3`.
pub fn dotted_oid(text: &str) -> Option<Vec<u8>> {
    let arcs: Vec<_> = text.split('.').map(str::parse).collect::<Result<_, _>>().ok()?;
    (arcs.len() >= 2).then(|| oid(&arcs))
}

/// RFC 5280 wants two-digit years for as long as they last.
pub fn time(at: jiff::Timestamp) -> Vec<u8> {
    let text = at.strftime(TIME_FORMAT).to_string();
    if ("1950".."2050").contains(&text.as_str()) {
        tagged(UTC_TIME, &text.as_bytes()[2..])
    } else {
        tagged(GENERALIZED_TIME, text.as_bytes())
    }
}
