//! Our part of a module file: text in the comment field of gfortran's gzip header.
//!
//! gfortran ignores the comment, so builds that copy only `*.mod` work.

use super::STAMP;

const MAGIC: &[u8] = b"\x1f\x8b\x08";
const FIXED_HEADER: usize = 10;
const FLAGS: usize = 3;
const HAS_COMMENT: u8 = 0x10;
/// A comment ends at a zero byte, so a zero in the text is stored as a byte that UTF-8 never uses.
const ESCAPED_ZERO: u8 = 0xff;

/// The comment, if there is one, and the compressed data. gfortran writes no other optional field.
fn split(file: &[u8]) -> Option<(Option<&[u8]>, &[u8])> {
    let rest = file.get(FIXED_HEADER..).filter(|_| file.starts_with(MAGIC))?;
    match file[FLAGS] {
        0 => Some((None, rest)),
        HAS_COMMENT => rest.iter().position(|&byte| byte == 0).map(|end| (Some(&rest[..end]), &rest[end + 1..])),
        _ => None,
    }
}

#[derive(Debug, PartialEq)]
pub enum Payload {
    /// The file is gfortran's alone, or no module file at all.
    None,
    Stale,
    Current(String),
}

fn first_line() -> String {
    format!("cufc {STAMP:016x}\n")
}

pub fn payload(file: &[u8]) -> Payload {
    let Some((Some(comment), _)) = split(file) else { return Payload::None };
    let Some(text) = comment.strip_prefix(first_line().as_bytes()) else { return Payload::Stale };
    let text = text.iter().map(|&byte| if byte == ESCAPED_ZERO { 0 } else { byte }).collect();
    String::from_utf8(text).map_or(Payload::Stale, Payload::Current)
}

/// The file with this payload in place of any that it had. `None` if it is not gfortran's.
pub fn with_payload(file: &[u8], payload: &str) -> Option<Vec<u8>> {
    let (_, data) = split(file)?;
    let mut result = file[..FIXED_HEADER].to_vec();
    result[FLAGS] = HAS_COMMENT;
    result.extend(first_line().bytes());
    result.extend(payload.bytes().map(|byte| if byte == 0 { ESCAPED_ZERO } else { byte }));
    result.push(0);
    result.extend_from_slice(data);
    Some(result)
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAIN: &[u8] = b"\x1f\x8b\x08\0\0\0\0\0\0\x03data";

    #[test]
    fn a_payload_survives_and_is_replaced() {
        assert_eq!(payload(PLAIN), Payload::None);
        let first = with_payload(PLAIN, "caf\u{e9}\0!").unwrap();
        assert_eq!(payload(&first), Payload::Current("caf\u{e9}\0!".into()));
        assert_eq!(with_payload(&first, "second"), with_payload(PLAIN, "second"));
    }

    #[test]
    fn truncated_files_have_no_payload() {
        let file = with_payload(PLAIN, "text").unwrap();
        assert!((0..FIXED_HEADER + 5).all(|length| payload(&file[..length]) == Payload::None));
    }
}
