//! Messages on standard error.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::Write;
use std::sync::Mutex;

use crate::support::fortran::Site;
use crate::support::system::lock;

/// Writes a line in one piece, so that the lines of threads and ranks do not mix.
pub fn note(message: impl Display) {
    let _ = std::io::stderr().write_all(format!("cufc: {message}\n").as_bytes());
}

pub fn fatal(message: impl Display) -> ! {
    note(format_args!("error: {message}"));
    std::process::exit(1)
}

pub fn fatal_at(site: impl Display, message: impl Display) -> ! {
    note(format_args!("{site}: error: {message}"));
    std::process::exit(1)
}

/// A kind of warning, which is given once for each site.
pub struct Warning(Mutex<BTreeSet<usize>>);

impl Warning {
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeSet::new()))
    }

    pub fn give(&self, site: Site, describe: impl FnOnce() -> String) {
        if lock(&self.0).insert(site.address()) {
            note(format_args!("{site}: warning: {}", describe()));
        }
    }
}

/// An amount of memory, for messages.
pub fn amount(bytes: usize) -> String {
    let units = [(40, "TiB"), (30, "GiB"), (20, "MiB")];
    match units.iter().find(|(shift, _)| bytes >> shift != 0) {
        Some((shift, unit)) => format!("{:.1} {unit}", bytes as f64 / (1_u64 << shift) as f64),
        None => format!("{bytes} bytes"),
    }
}
