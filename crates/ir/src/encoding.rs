//! Modules as bytes, for object files.
//!
//! A record is a magic word, a version, a length and JSON. JSON names its fields and variants, so adding to the IR
//! leaves older objects readable. Records may follow one another with zero bytes between, as `ld -r` leaves them.

use std::fmt;

use crate::Module;

const MAGIC: &[u8; 8] = b"cufc-ir\n";

/// Changes only when older records would be misread.
const VERSION: u32 = 1;

#[derive(Debug, PartialEq, Eq)]
pub enum DecodeError {
    Version(u32),
    Damaged(String),
}

impl fmt::Display for DecodeError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            DecodeError::Version(found) => {
                write!(f, "its device code has format {found}, but this cufc reads format {VERSION}; compile it again")
            }
            DecodeError::Damaged(why) => {
                write!(f, "its device code is damaged or from a newer cufc ({why}); compile it again")
            }
        }
    }
}

impl std::error::Error for DecodeError {}

/// # Panics
/// If the module holds an [`crate::Op::Internal`].
pub fn encode(module: &Module) -> Vec<u8> {
    let json = serde_json::to_vec(module).expect("lowering makes no internal operations");
    [MAGIC.as_slice(), &VERSION.to_le_bytes(), &(json.len() as u64).to_le_bytes(), &json].concat()
}

/// Reads all the records in a section, and verifies them.
pub fn decode(mut bytes: &[u8]) -> Result<Vec<Module>, DecodeError> {
    let mut modules = Vec::new();
    while let Some(start) = bytes.iter().position(|&byte| byte != 0) {
        let (json, rest) = split_record(&bytes[start..])?;
        let module = serde_json::from_slice(json).map_err(|error| DecodeError::Damaged(error.to_string()))?;
        crate::verify(&module).map_err(|error| DecodeError::Damaged(error.to_string()))?;
        modules.push(module);
        bytes = rest;
    }
    Ok(modules)
}

fn split_record(bytes: &[u8]) -> Result<(&[u8], &[u8]), DecodeError> {
    let cut_short = || DecodeError::Damaged("it is cut short".to_owned());
    let bytes = bytes.strip_prefix(MAGIC).ok_or_else(|| DecodeError::Damaged("it has no header".to_owned()))?;
    let (version, bytes) = bytes.split_first_chunk().ok_or_else(cut_short)?;
    let version = u32::from_le_bytes(*version);
    if version != VERSION {
        return Err(DecodeError::Version(version));
    }
    let (length, bytes) = bytes.split_first_chunk().ok_or_else(cut_short)?;
    bytes.split_at_checked(u64::from_le_bytes(*length) as usize).ok_or_else(cut_short)
}
