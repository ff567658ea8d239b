//! Maps the iterations of a loop kernel to threads, as `cufc_abi::device::loop_shape` describes.
//!
//! A thread takes several iterations of a simple body at once, a block's width apart: with one small load in flight for each thread, a GPU
//! cannot keep its memory busy.

use cufc_ir::*;

use super::reduce;
use crate::analysis::graph::Graph;
use crate::analysis::pointers::{Pointers, Root};
use crate::kernel::{Kernel, companion, linear_index, take_parameters};
use crate::passes::inline::{inline, interleave};
use crate::reduction::{self, unflatten};

/// Longer bodies have no registers to spare.
const MAX_INSTRUCTIONS: usize = 400;

/// Of the body, for the iterations at the end of a row.
const MAX_COPIES: usize = 4;

/// With this much in flight for each thread, an H100 reaches its copy bandwidth.
const STREAM_BYTES: u64 = 16;
/// A reduction has no stores in flight, and more to do between its loads.
const REDUCTION_BYTES: u64 = 64;

/// Replaces the body by the whole nest. Returns how many iterations a thread takes at once.
pub fn add_loops(kernel: &Kernel, body: &mut Function) -> u64 {
    let iteration = reduction::iteration(kernel, body);
    let reductions = &kernel.nest.reductions;
    let width = if kernel.sees_shape { 1 } else { iterations_at_once(&iteration, &kernel.nest) };

    let mut b = companion(body, body.name.clone(), FunctionKind::Kernel(kernel.attributes));
    let inputs = take_parameters(&mut b, &body.parameters[kernel.loop_parameters()..]);
    let records = (0..width).map(|_| reduction::new_record(&mut b, reductions)).collect();
    let nest = Nest { kernel, iteration, inputs, records, trips: kernel.trips(&mut b) };
    let has_work = nest.has_work(&mut b);
    b.if_then(has_work, |b| nest.outer_loops(b));
    for &record in &nest.records[1..] {
        reduction::accumulate_record(&mut b, reductions, nest.records[0], record);
    }
    if !reductions.is_empty() {
        reduce::reduce_grid(&mut b, kernel, nest.records[0]);
    }
    b.ret(None);
    *body = b.finish();
    width
}

/// Enough to have [`STREAM_BYTES`] of loads in flight; or of stores, if there are no loads.
fn iterations_at_once(iteration: &Function, nest: &LoopNest) -> u64 {
    let is_simple = |op: &Op| op.is_arithmetic() && !matches!(op, Op::Math(function, _) if is_costly(*function));
    let pointers = Pointers::of(iteration);
    let is_accumulator = |address| pointers.root(address) == Root::Parameter(nest.depth as usize);
    let (mut loaded, mut stored) = (0, 0);
    for instruction in iteration.instructions() {
        match instruction.op {
            Op::Load { address, .. } | Op::Store { address, .. } if is_accumulator(address) => {}
            Op::Load { .. } => loaded += instruction.result.map_or(0, |result| result.ty().bytes()),
            Op::Store { value, .. } => stored += value.ty().bytes(),
            Op::VariableAddress(_) => {}
            ref op if is_simple(op) || reduction::is_step(op) => {}
            _ => return 1,
        }
    }
    let has_loops = Graph::of(iteration).cycles().iter().any(Option::is_some);
    let has_arrays = iteration.slots.iter().any(|slot| slot.kind == SlotKind::Stack);
    if has_loops || has_arrays || iteration.instructions().count() > MAX_INSTRUCTIONS {
        return 1;
    }
    let bytes = if loaded == 0 { stored } else { loaded };
    // Each iteration at once takes a copy of the code, and accumulators of its own.
    let is_small = nest.reductions.len() == 1 && iteration.instructions().count() <= MAX_INSTRUCTIONS / 4;
    (if is_small { REDUCTION_BYTES } else { STREAM_BYTES }).div_ceil(bytes.max(4))
}

/// Functions whose code is long and full of branches.
fn is_costly(function: MathFunction) -> bool {
    use MathFunction::*;
    matches!(function, Pow | Gamma | LogGamma | BesselJ0 | BesselJ1 | BesselY0 | BesselY1 | BesselJn | BesselYn)
}

struct Nest<'a> {
    kernel: &'a Kernel,
    iteration: Function,
    inputs: Vec<Operand>,
    /// The accumulators of each of the iterations that run at once.
    records: Vec<Operand>,
    trips: Vec<Operand>,
}

impl Nest<'_> {
    /// Along an axis that has no loop, only the first thread of the first block has iterations.
    fn has_work(&self, b: &mut Builder) -> Operand {
        let mut sum = Operand::i32(0);
        for &axis in Axis::ALL.iter().skip(self.trips.len()).filter(|_| self.kernel.sees_shape) {
            for index in [Index::Thread, Index::Block] {
                let position = b.index(index, axis);
                sum = b.add(sum, position);
            }
        }
        b.compare(Comparison::Eq, sum, Operand::i32(0))
    }

    /// Whether a launch with one thread needs care. A kernel with an origin gets such iterations one by one.
    fn may_need_order(&self) -> bool {
        let pointers = Pointers::of(&self.iteration);
        let is_shared_store = |op: &Op| matches!(*op, Op::Store { address, .. } if pointers.root(address) != Root::Parameter(self.trips.len()));
        !self.kernel.has_origin() && self.iteration.instructions().any(|instruction| is_shared_store(&instruction.op))
    }

    fn outer_loops(&self, b: &mut Builder) {
        let Some(outer) = self.trips.get(2..).filter(|outer| !outer.is_empty()) else {
            return self.middle_loop(b, &[]);
        };
        let total = outer.iter().fold(Operand::i64(1), |total, &trip| b.mul(total, trip));
        self.spread(b, Axis::Z, total, 1, |b, position, _| {
            let counters = unflatten(b, position, outer);
            self.middle_loop(b, &counters);
        });
    }

    fn middle_loop(&self, b: &mut Builder, outer: &[Operand]) {
        match self.trips.get(1) {
            Some(&trip) => {
                self.spread(b, Axis::Y, trip, 1, |b, counter, _| self.inner_loop(b, &[&[counter], outer].concat()))
            }
            None => self.inner_loop(b, outer),
        }
    }

    fn inner_loop(&self, b: &mut Builder, outer: &[Operand]) {
        let (trip, width) = (self.trips[0], self.records.len() as i64);
        let arguments = |counter, record| [&[counter], outer, &[record], &self.inputs].concat();
        let single = |b: &mut Builder, counter| inline(b, &self.iteration, &arguments(counter, self.records[0]), None);
        self.spread(b, Axis::X, trip, width, |b, first, threads| {
            if width == 1 {
                return single(b, first);
            }
            let counters: Vec<Operand> = self
                .records
                .iter()
                .scan(first, |next, _| Some(std::mem::replace(next, b.add(*next, threads))))
                .collect();
            let calls: Vec<_> =
                counters.iter().zip(&self.records).map(|(&counter, &record)| arguments(counter, record)).collect();
            let all_exist = b.compare(Comparison::Lt, counters[counters.len() - 1], trip);
            if self.may_need_order() {
                let (_, block_threads) = linear_index(b, Index::Thread);
                let has_company = b.compare(Comparison::Gt, block_threads, Operand::i32(1));
                let at_once = b.binary(BinaryOp::And, all_exist, has_company);
                let beyond = b.add(counters[counters.len() - 1], Operand::i64(1));
                let end = b.binary(BinaryOp::Min, beyond, trip);
                let in_order = |b: &mut Builder| b.hinted_loop(LoopHint::Short, [first, end, threads], single);
                return b.if_else(at_once, |b| interleave(b, &self.iteration, &calls), in_order);
            }
            // For a loop LLVM would work out every address anew, which costs more than a few copies do.
            let one_by_one = |b: &mut Builder| {
                if counters.len() > MAX_COPIES {
                    return b.hinted_loop(LoopHint::Short, [first, trip, threads], single);
                }
                for &counter in &counters[..counters.len() - 1] {
                    let exists = b.compare(Comparison::Lt, counter, trip);
                    b.if_then(exists, |b| single(b, counter));
                }
            };
            b.if_else(all_exist, |b| interleave(b, &self.iteration, &calls), one_by_one);
        });
    }

    /// Covers `0..trip` along an axis, where each block takes `width` times its size at once.
    /// `body` gets the thread's first counter and the block's size.
    fn spread(
        &self,
        b: &mut Builder,
        axis: Axis,
        trip: Operand,
        width: i64,
        body: impl FnOnce(&mut Builder, Operand, Operand),
    ) {
        let [thread, block, threads, blocks] =
            [Index::Thread, Index::Block, Index::BlockSize, Index::GridSize].map(|index| {
                let value = b.index(index, axis);
                b.convert_unsigned(Type::I64, value)
            });
        let tile = b.mul(threads, Operand::i64(width));
        let skipped = b.mul(block, tile);
        let first = b.add(skipped, thread);
        if self.kernel.has_origin() {
            let origin = self.kernel.origin(b, axis);
            let first = b.add(origin, first);
            let exists = b.compare(Comparison::Lt, first, trip);
            b.if_then(exists, |b| body(b, first, threads));
        } else {
            let step = b.mul(blocks, tile);
            b.hinted_loop(LoopHint::Short, [first, trip, step], |b, first| body(b, first, threads));
        }
    }
}
