//! After a failure, points at anything about the machine that would explain it.
//!
//! gfortran's own messages name the missing program or the full disk, but not what to do, nor which disk.

use std::path::Path;

use crate::options::Mode;
use crate::support::failure;
use crate::toolchain::Session;

/// A program with its runtime takes several of these mebibytes, and a tool that fails removes what it has written.
const LITTLE_ROOM: u64 = 32 << 20;

pub fn hint_at_faults(session: &Session, mode: Mode) {
    if let Some(room) = session.scratch.room().filter(|&room| room < LITTLE_ROOM) {
        failure::say(format_args!(
            "hint: the disk for temporary files ({}) has only {} KiB free; make room, or set TMPDIR\n",
            std::env::temp_dir().display(),
            room >> 10
        ));
    }
    let links = matches!(mode, Mode::Link | Mode::DeviceLink | Mode::Run);
    for (program, role, is_needed) in [("as", "assembler", links || mode == Mode::Compile), ("ld", "linker", links)] {
        if is_needed && is_missing(session, program) {
            failure::say(format_args!(
                "hint: gfortran finds no {role} (`{program}`); install binutils (on Debian, `apt install binutils`)\n"
            ));
        }
    }
}

/// gfortran gives the path of a program that it knows of, and otherwise the name that it would search for.
fn is_missing(session: &Session, program: &str) -> bool {
    let Ok(name) = session.gfortran.ask(&format!("-print-prog-name={program}")) else { return false };
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    let is_found =
        Path::new(&name).is_file() || std::env::split_paths(&search_path).any(|bin| bin.join(&name).is_file());
    !name.is_empty() && !is_found
}
