//! Turns the code of one thread into the code of whole blocks.
//!
//! Each [region](regions) becomes two pieces:
//!
//! 1. a loop that runs the region for every thread, which LLVM can vectorise;
//! 2. the *leader*: the region once more, with nothing but its uniform values. It keeps those for later regions, and
//!    ends up at the barrier that the threads reached, so it is what chooses the next region.
//!
//! A varying value that crosses a barrier is computed again if that is cheap, and else kept in the frames: one array
//! for each value, with an element for each thread.

mod guards;
mod plan;
mod regions;
mod write;

use cufc_ir::{Builder, Function, Instruction};

use self::plan::Plan;
use self::regions::Regions;
use crate::passes::simplify::simplify;
use crate::passes::webs::split_webs;

/// Returns the bytes of a thread's frame, or `None` if the kernel cannot be split.
/// The first `reserved` bytes for each thread are left alone.
pub fn split(body: &mut Function, reserved: u64) -> Option<u64> {
    simplify(body);
    if body.instructions().any(|instruction| instruction.op.is_block_barrier()) {
        isolate_barriers(body);
        split_webs(body);
    }
    let source = body.clone();
    let plan = Plan::new(&source, Regions::of(&source)?, reserved);
    body.blocks.clear();
    body.registers *= 2;
    Builder::edit(body, |b| write::write_kernel(b, &plan));
    simplify(body);
    Some(plan.frame_bytes)
}

fn isolate_barriers(function: &mut Function) {
    Builder::rewrite(function, |b, Instruction { result, op, .. }| {
        if !op.is_block_barrier() {
            return b.push(result, op);
        }
        let (verdict, after) = (result.map(|result| b.register(result.ty())), b.new_block());
        b.push(verdict, op);
        b.enter(after);
        result.zip(verdict).into_iter().for_each(|(result, verdict)| b.assign(result, verdict));
    });
}
