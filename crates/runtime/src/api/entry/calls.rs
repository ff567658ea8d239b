//! What surrounds calls: the check of an array that goes by its first element, and the brackets that give a call of a
//! bundled function its source line.

use crate::support::fortran::Site;
use crate::support::{report, statement};

pub fn cufc_check_sequence(first: usize, last: usize, bytes: i64, site: Site) -> i64 {
    if bytes > 0 && last.wrapping_sub(first) != bytes as usize {
        let array = site.quote(0, "the array");
        report::fatal_at(site, format_args!("cannot pass {array} under ignore_tkr: its elements are not contiguous"));
    }
    0
}

pub fn cufc_enter_call(site: Site) -> i32 {
    statement::enter(site);
    0
}

pub fn cufc_leave_call(result: i64) -> i32 {
    statement::leave();
    result as i32
}
