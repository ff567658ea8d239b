//! Chooses the lanes of each shuffle and vote that the source gives no mask.
//!
//! Where all threads that have not returned must come to the operation, it takes the whole warp. That is faster, and
//! waits for lanes that an earlier branch has set apart. Anywhere else it takes the lanes that are there together.

use cufc_ir::{Function, Instruction, Op, Operand};

use super::barriers::with_isolated_barriers;
use crate::analysis::calls::is_launched;
use crate::analysis::regions::Regions;

pub fn choose_masks(function: &mut Function) {
    let has = |test: fn(&Op) -> bool, block: usize| function.blocks[block].instructions.iter().any(|i| test(&i.op));
    if !(0..function.blocks.len()).any(|block| has(|op| *op == Op::ImpliedMask, block)) {
        return;
    }
    let mut in_step: Vec<bool> =
        (0..function.blocks.len()).map(|block| is_launched(function) && has(Op::is_warp_operation, block)).collect();
    if !all_threads_meet(function, &in_step) {
        // From the last to the first: threads that pass an operation by must not be waited for at a later one.
        let candidates = std::mem::replace(&mut in_step, vec![false; function.blocks.len()]);
        for block in (0..candidates.len()).rev().filter(|&block| candidates[block]) {
            in_step[block] = true;
            in_step[block] = all_threads_meet(function, &in_step);
        }
    }
    for (block, is_in_step) in function.blocks.iter_mut().zip(in_step) {
        for instruction in block.instructions.iter_mut().filter(|instruction| instruction.op == Op::ImpliedMask) {
            instruction.op = if is_in_step { Op::Copy(Operand::i32(-1)) } else { Op::ActiveMask };
        }
    }
}

/// Whether the kernel would be valid with a barrier in each of the `marked` blocks.
fn all_threads_meet(function: &Function, marked: &[bool]) -> bool {
    let mut trial = function.clone();
    for (block, _) in trial.blocks.iter_mut().zip(marked).filter(|(_, marked)| **marked) {
        block.instructions.push(Instruction { result: None, op: Op::Barrier, location: block.location });
    }
    Regions::of(&with_isolated_barriers(trial)).is_some()
}
