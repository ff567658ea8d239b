//! Loops over a range of a nest's iterations, or of a grid's blocks.

use std::mem::offset_of;

use cufc_abi::device::Context;
use cufc_ir::*;

use super::context_field;
use crate::kernel::{Kernel, companion, take_parameters};
use crate::passes::inline::inline;
use crate::reduction::{self, unflatten};

/// Replaces the body of a loop kernel by the loops over one chunk.
pub fn add_loops(kernel: &Kernel, body: &mut Function) {
    let mut iteration = reduction::iteration(kernel, body);
    if kernel.sees_shape {
        derive_indices(kernel, &mut iteration);
    }
    let reductions = &kernel.nest.reductions;
    let mut b = companion(body, body.name.clone(), FunctionKind::Kernel(kernel.attributes));
    let inputs = take_parameters(&mut b, &body.parameters[kernel.loop_parameters()..]);
    let record = reduction::new_record(&mut b, reductions);
    let trips = kernel.trips(&mut b);
    // One thread's iterations may share data that they pick by its index.
    let hint = if kernel.sees_shape { LoopHint::Short } else { LoopHint::Independent };
    for_each_in_range(&mut b, &trips, hint, |b, counters| {
        inline(b, &iteration, &[counters, &[record], &inputs].concat(), None);
    });
    if !reductions.is_empty() {
        let partial = b.value(Type::Ptr, context_field(offset_of!(Context, partial)));
        reduction::copy_record(&mut b, reductions, partial, record);
    }
    b.ret(None);
    *body = b.finish();
}

/// Gives an iteration the thread and block that would run it on a GPU.
fn derive_indices(kernel: &Kernel, iteration: &mut Function) {
    let counters: Vec<Operand> =
        iteration.parameters[..kernel.nest.depth as usize].iter().map(|counter| counter.reg.into()).collect();
    Builder::rewrite(iteration, |b, Instruction { result, op, .. }| {
        let Op::Index(index @ (Index::Thread | Index::Block), axis) = op else { return b.push(result, op) };
        let position = match axis {
            Axis::X | Axis::Y => counters.get(axis as usize).copied().unwrap_or(Operand::i64(0)),
            Axis::Z => {
                let trips = kernel.trips(b);
                counters.iter().zip(trips).skip(2).rev().fold(Operand::i64(0), |outer, (&counter, trip)| {
                    let skipped = b.mul(outer, trip);
                    b.add(skipped, counter)
                })
            }
        };
        let [threads, blocks] = [Index::BlockSize, Index::GridSize].map(|size| {
            let size = b.index(size, axis);
            b.convert_unsigned(Type::I64, size)
        });
        let value = if index == Index::Thread {
            b.binary(BinaryOp::UnsignedRem, position, threads)
        } else {
            let tile = b.binary(BinaryOp::UnsignedDiv, position, threads);
            b.binary(BinaryOp::UnsignedRem, tile, blocks)
        };
        b.push(result, Op::Convert(Conversion::Signed, value));
    });
}

/// Runs `body` with the counters, innermost first, of each of the positions that the context's range names.
/// The range is walked row by row, so the innermost loop is a plain counted one; it gets the hint.
pub fn for_each_in_range(
    b: &mut Builder,
    trips: &[Operand],
    hint: LoopHint,
    body: impl FnOnce(&mut Builder, &[Operand]),
) {
    let first = b.value(Type::I64, context_field(offset_of!(Context, first)));
    let count = b.value(Type::I64, context_field(offset_of!(Context, count)));
    let left = b.variable(count);
    let counters: Vec<Reg> = unflatten(b, first, trips).into_iter().map(|counter| b.variable(counter)).collect();
    let (row, next_row, done) = (b.new_block(), b.new_block(), b.new_block());

    b.enter(row);
    let wanted = b.add(counters[0], left);
    let end = b.binary(BinaryOp::Min, wanted, trips[0]);
    b.hinted_loop(hint, [counters[0].into(), end, Operand::i64(1)], |b, innermost| {
        let outer = counters[1..].iter().map(|&counter| counter.into());
        body(b, &[innermost].into_iter().chain(outer).collect::<Vec<_>>());
    });
    b.push(Some(left), Op::Binary(BinaryOp::Sub, wanted, end));
    let more = if trips.len() > 1 { b.compare(Comparison::Gt, left, Operand::i64(0)) } else { Operand::bool(false) };
    b.branch(more, next_row, done);

    b.switch_to(next_row);
    b.assign(counters[0], Operand::i64(0));
    let mut carry = Operand::i64(1);
    for (&counter, &trip) in counters.iter().zip(trips).skip(1) {
        let next = b.add(counter, carry);
        let wraps = b.compare(Comparison::Eq, next, trip);
        b.push(Some(counter), Op::Select(wraps, Operand::i64(0), next));
        carry = b.convert(Type::I64, wraps);
    }
    b.effect(Op::Internal(Internal::LoopHint(LoopHint::Short)));
    b.jump(row);
    b.switch_to(done);
}
