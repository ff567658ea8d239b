//! Turns the code of one thread into the code of whole blocks.
//!
//! Each [region](crate::analysis::regions) becomes two pieces:
//!
//! 1. a loop that runs the region for every thread, which LLVM can vectorise;
//! 2. the *leader*: the region once more, with nothing but its uniform values. It keeps those for later regions, and
//!    ends up at the barrier that the threads reached, so it is what chooses the next region.
//!
//! A varying value that crosses a barrier is computed again if that is cheap, and else kept in the frames: one array
//! for each value, with an element for each thread.

mod guards;
mod interchange;
mod plan;
mod write;

use cufc_ir::{Builder, Function};

use self::plan::Plan;
use crate::analysis::regions::Regions;
use crate::passes::barriers::with_isolated_barriers;
use crate::passes::simplify::simplify;

/// Returns the bytes of a thread's frame, or `None` if the kernel cannot be split.
/// The first `reserved` bytes for each thread are left alone.
pub fn split(body: &mut Function, reserved: u64) -> Option<u64> {
    simplify(body);
    interchange::interchange_loops(body);
    let source = with_isolated_barriers(body.clone());
    let plan = Plan::new(&source, Regions::of(&source)?, reserved);
    *body = Function { blocks: Vec::new(), registers: 2 * source.registers, ..source.clone() };
    Builder::edit(body, |b| write::write_kernel(b, &plan));
    simplify(body);
    Some(plan.frame_bytes)
}
