//! Reading the text files of the user.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use cufc_syntax::limits;

use super::publish;

/// Reads at most one byte more than the limit on source, so that an endless file ends too.
pub fn read_source(path: &Path) -> std::io::Result<Vec<u8>> {
    publish::protect(path);
    let mut bytes = Vec::new();
    File::open(path)?.take(limits::SOURCE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
