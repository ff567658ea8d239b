//! Unrolls short loops with constant bounds completely.
//!
//! A local array can live in registers only once all its subscripts are constant, and LLVM's limits on unrolling
//! are too low for the small arrays of real kernels. On the CPU, an inner loop also keeps the threads from being
//! vectorised.

use std::collections::HashMap;

use cufc_ir::{BlockId, Function, Op, SlotKind, Terminator};

use super::promote::promote_slots;
use super::webs::split_webs;
use crate::analysis::loops::{Loop, innermost_loops};
use crate::analysis::pointers::{Pointers, Root};

const MAX_TRIPS: usize = 64;

/// No function grows past this many instructions.
const MAX_FUNCTION: usize = 50_000;

/// How many instructions a loop may become; and one that indexes a local array.
const BUDGET: usize = 600;
const ARRAY_BUDGET: usize = 3000;

/// Also promotes slots, and simplifies the function.
pub fn unroll_loops(function: &mut Function) {
    promote_slots(function);
    while unroll_innermost(function) {
        super::simplify::order_blocks(function);
        split_webs(function);
        promote_slots(function);
    }
}

fn unroll_innermost(function: &mut Function) -> bool {
    let pointers = Pointers::of(function);
    let mut room = MAX_FUNCTION.saturating_sub(function.instructions().count());
    let mut chosen = Vec::new();
    for candidate in innermost_loops(function) {
        let budget = if uses_local_array(function, &candidate, &pointers) { ARRAY_BUDGET } else { BUDGET };
        let size = candidate.instructions(function).count().max(1);
        let limit = MAX_TRIPS.min(budget.min(room) / size);
        if let Some((test, trips)) = candidate.constant_trips(function, limit) {
            room -= trips * size;
            chosen.push((candidate, test, trips));
        }
    }
    // A loop's copies must take over what later loops did to its exits.
    chosen.iter().rev().for_each(|(chosen, test, trips)| unroll(function, chosen, *test, *trips));
    !chosen.is_empty()
}

fn uses_local_array(function: &Function, candidate: &Loop, pointers: &Pointers) -> bool {
    candidate.instructions(function).any(|instruction| match instruction.op {
        Op::Offset { base, index, .. } if index.as_reg().is_some() => {
            matches!(pointers.root(base), Root::Slot(slot) if function.slots[slot.index()].kind == SlotKind::Stack)
        }
        _ => false,
    })
}

/// Leaves the original unreachable.
fn unroll(function: &mut Function, original: &Loop, test: usize, trips: usize) {
    let position: HashMap<usize, usize> = original.blocks.iter().copied().zip(0..).collect();
    let first = function.blocks.len();
    let copy_of = |trip: usize, block: usize| BlockId((first + trip * position.len() + position[&block]) as u32);
    let is_inside = |target: &BlockId| position.contains_key(&target.index());
    for trip in 0..trips {
        let is_last = trip + 1 == trips;
        for &index in &original.blocks {
            let mut block = function.blocks[index].clone();
            if index == test {
                let next = block.terminator.successors().into_iter().find(|target| is_inside(target) != is_last);
                block.terminator = next.map_or(Terminator::Unreachable, Terminator::Jump);
            }
            block.terminator.retarget(|target| match target.index() {
                back if back == original.header && !is_last => copy_of(trip + 1, back),
                inner if is_inside(&target) => copy_of(trip, inner),
                _ => target,
            });
            function.blocks.push(block);
        }
    }
    let enter = |target: BlockId| if target.index() == original.header { copy_of(0, original.header) } else { target };
    function.blocks[original.ahead].terminator.retarget(enter);
}
