//! Moves the loop over the threads inside a kernel's own loops, by giving those a barrier.
//!
//! Kernels are written so that neighbouring *threads* touch neighbouring memory. Running each thread's loop to its end
//! would walk across that grain, and LLVM vectorises innermost loops only.

use cufc_ir::*;

use super::with_isolated_barriers;
use crate::analysis::loops::{Loop, innermost_loops};
use crate::analysis::regions::Regions;
use crate::cpu::strides::Strides;

/// Each attempt analyses the whole kernel again.
const MAX_ATTEMPTS: usize = 16;

/// Local arrays that cross a barrier exist once for each thread.
const MAX_LOCAL_BYTES: u64 = 4096;

/// Accesses of neighbouring threads count as adjacent up to this distance.
const ADJACENT_BYTES: i64 = 32;

/// The body must be simplified. An added barrier is kept only if the kernel can still be split.
pub fn interchange_loops(body: &mut Function) {
    if crate::cpu::stack_bytes(body) > MAX_LOCAL_BYTES {
        return;
    }
    let original = body.clone();
    let strides = Strides::of(&original);
    let candidates = innermost_loops(&original).into_iter().filter(|candidate| pays(&original, candidate, &strides));
    for candidate in candidates.take(MAX_ATTEMPTS) {
        let mut attempt = body.clone();
        if ends_together(&original, &candidate, &strides) {
            add_barriers(&mut attempt, &candidate);
        } else if run_in_rounds(&mut attempt, &candidate).is_none() {
            continue;
        }
        if Regions::of(&with_isolated_barriers(attempt.clone())).is_some() {
            *body = attempt;
        }
    }
}

/// It does when most accesses follow the threads, or when the loop is pure arithmetic that can be vectorised.
fn pays(function: &Function, candidate: &Loop, strides: &Strides) -> bool {
    let (mut adjacent, mut scattered, mut vectorises) = (0, 0, true);
    for instruction in candidate.instructions(function) {
        match instruction.op {
            Op::Load { access: Access::Volatile, .. } | Op::Store { access: Access::Volatile, .. } => {
                vectorises = false
            }
            Op::Load { address, .. } | Op::Store { address, .. } => match strides.step(address) {
                Some(0) => {}
                Some(step) if step.abs() <= ADJACENT_BYTES => adjacent += 1,
                _ => scattered += 1,
            },
            ref op if op.is_block_barrier() => return false,
            ref op => vectorises &= op.is_arithmetic() || matches!(op, Op::Index(..)),
        }
    }
    adjacent > scattered || (scattered == 0 && vectorises && ends_together(function, candidate, strides))
}

fn ends_together(function: &Function, candidate: &Loop, strides: &Strides) -> bool {
    let mut conditions =
        candidate.exits(function).into_iter().flat_map(|(from, _)| function.blocks[from].terminator.operand());
    conditions.all(|condition| strides.step(condition) == Some(0))
}

/// For a loop that all threads leave together. The second barrier keeps what follows out of the loop's region.
fn add_barriers(function: &mut Function, chosen: &Loop) {
    let mut places: Vec<usize> = chosen.exits(function).into_iter().map(|(_, to)| to).chain([chosen.header]).collect();
    places.sort_unstable();
    places.dedup();
    for place in places {
        let block = &mut function.blocks[place];
        block.instructions.insert(0, Instruction { result: None, op: Op::Barrier, location: block.location });
    }
}

/// For a DO loop whose trip count varies, as a grid-stride loop's does: all threads go round for as long as any has
/// an iteration left.
fn run_in_rounds(function: &mut Function, chosen: &Loop) -> Option<()> {
    let header = BlockId(chosen.header as u32);
    let test = |block: usize| match function.blocks[block].terminator {
        Terminator::Branch { condition, then, otherwise } if then == header => Some((condition, otherwise)),
        _ => None,
    };
    let ((runs, after), (more, exit)) = (test(chosen.ahead)?, test(chosen.latch)?);
    if exit != after || chosen.exits(function).len() != 1 {
        return None;
    }
    let counters = counters(function, chosen);
    Builder::edit(function, |b| {
        let [vote, round, iterate, advance] = [(); 4].map(|()| b.new_block());
        b.switch_to(BlockId(chosen.ahead as u32));
        let active = b.variable(runs);
        // A counter is its first value plus a distance that all threads share, so LLVM still sees it follow x.
        let parts: Vec<_> = counters
            .iter()
            .map(|counter| (b.variable(counter.reg), b.variable(Operand::zero(counter.reg.ty()))))
            .collect();
        b.enter(vote);
        let any = b.value(Type::I1, Op::BarrierVote(BarrierVote::Or, active.into()));
        b.branch(any, round, after);

        b.switch_to(round);
        b.branch(active.into(), iterate, advance);
        b.switch_to(iterate);
        for (counter, &(first, distance)) in counters.iter().zip(&parts) {
            b.push(Some(counter.reg), Op::Binary(counter.op, first.into(), distance.into()));
        }
        b.jump(header);
        b.switch_to(BlockId(chosen.latch as u32));
        b.assign(active, more);
        b.enter(advance);
        for (counter, &(_, distance)) in counters.iter().zip(&parts) {
            b.push(Some(distance), Op::Binary(BinaryOp::WrappingAdd, distance.into(), counter.step));
        }
        b.jump(vote);
    });
    Some(())
}

/// A register that each iteration changes by the same step.
struct Counter {
    reg: Reg,
    op: BinaryOp,
    step: Operand,
}

fn counters(function: &Function, chosen: &Loop) -> Vec<Counter> {
    let assignments =
        |reg: Reg| chosen.instructions(function).filter(|instruction| instruction.result == Some(reg)).count();
    let latch = &function.blocks[chosen.latch].instructions;
    let counter = |(position, instruction): (usize, &Instruction)| {
        let reg = instruction.result.filter(|reg| reg.ty().is_integer())?;
        let source = match instruction.op {
            Op::Copy(value) => latch[..position]
                .iter()
                .rfind(|earlier| earlier.result.is_some() && earlier.result == value.as_reg())?,
            _ => instruction,
        };
        let Op::Binary(op @ (BinaryOp::Add | BinaryOp::WrappingAdd | BinaryOp::WrappingSub), left, step) = source.op
        else {
            return None;
        };
        let is_counter =
            left == reg.into() && assignments(reg) == 1 && step.as_reg().is_none_or(|step| assignments(step) == 0);
        is_counter.then_some(Counter { reg, op, step })
    };
    latch.iter().enumerate().filter_map(counter).collect()
}
