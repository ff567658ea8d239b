//! NVIDIA's assembler, which turns PTX into machine code ahead of a program's first run.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::libdevice::toolkits;
use crate::support::scratch;

pub fn find() -> Option<PathBuf> {
    toolkits().map(|toolkit| toolkit.join("bin/ptxas")).find(|path| path.is_file())
}

/// `None` if this `ptxas` does not know the architecture, or refuses the code. The driver then has its say at run time.
pub fn assemble(ptxas: &Path, ptx: &str, architecture: u32) -> Option<Vec<u8>> {
    let folder = tempfile::tempdir_in(scratch::root()?).ok()?;
    let folder = folder.path();
    let (input, output) = (folder.join("device.ptx"), folder.join("device.cubin"));
    scratch::write(&input, ptx.as_bytes()).ok()?;
    let run = Command::new(ptxas).arg(format!("-arch=sm_{architecture}")).arg(&input).arg("-o").arg(&output).output();
    run.ok().filter(|run| run.status.success()).and_then(|_| scratch::read(&output).ok())
}
