//! Modules as bytes, for object files.
//!
//! A record is a magic word, a length and JSON. Records may follow one another with zero bytes between, as `ld -r` leaves
//! them. Only the compiler that wrote a record reads it: the driver sees to that.

use std::fmt;

use crate::Module;

const MAGIC: &[u8; 8] = b"cufc-ir\n";

/// Why a section is damaged.
#[derive(Debug, PartialEq, Eq)]
pub struct DecodeError(String);

impl fmt::Display for DecodeError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "its device code is damaged ({}); compile it again", self.0)
    }
}

impl std::error::Error for DecodeError {}

/// # Panics
/// If the module holds an [`crate::Op::Internal`].
pub fn encode(module: &Module) -> Vec<u8> {
    let json = serde_json::to_vec(module).expect("lowering makes no internal operations");
    [MAGIC.as_slice(), &(json.len() as u64).to_le_bytes(), &json].concat()
}

/// Reads all the records in a section, and verifies them.
pub fn decode(mut bytes: &[u8]) -> Result<Vec<Module>, DecodeError> {
    let mut modules = Vec::new();
    while let Some(start) = bytes.iter().position(|&byte| byte != 0) {
        let (json, rest) = split_record(&bytes[start..])?;
        let module = serde_json::from_slice(json).map_err(|error| DecodeError(error.to_string()))?;
        crate::verify(&module).map_err(|error| DecodeError(error.to_string()))?;
        modules.push(module);
        bytes = rest;
    }
    Ok(modules)
}

fn split_record(bytes: &[u8]) -> Result<(&[u8], &[u8]), DecodeError> {
    let cut_short = || DecodeError("it is cut short".to_owned());
    let bytes = bytes.strip_prefix(MAGIC).ok_or_else(|| DecodeError("it has no header".to_owned()))?;
    let (length, bytes) = bytes.split_first_chunk().ok_or_else(cut_short)?;
    bytes.split_at_checked(u64::from_le_bytes(*length) as usize).ok_or_else(cut_short)
}
