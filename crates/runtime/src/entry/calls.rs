//! The brackets that give a call of a bundled function its source line.

use crate::fortran::Site;
use crate::statement;

pub fn cufc_enter_call(site: Site) -> i32 {
    statement::enter(site);
    0
}

pub fn cufc_leave_call(result: i64) -> i32 {
    statement::leave();
    result as i32
}
