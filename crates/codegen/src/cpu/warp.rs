//! Warp operations on coroutines: each is one exchange of values, and some arithmetic on what the lanes gave.

use std::mem::offset_of;

use cufc_abi::device::Hooks;
use cufc_ir::*;

use super::hooks::hook;
use crate::analysis::graph::Graph;
use crate::kernel::{WARP_SIZE, linear_index};
use crate::passes::simplify::order_blocks;

pub fn legalise(function: &mut Function) {
    number_sites(function);
    let mut values = None;
    Builder::rewrite(function, |b, Instruction { result, op, .. }| {
        let mut exchange = |b: &mut Builder, mask, value| {
            let values = *values.get_or_insert_with(|| b.stack_slot("lanes", 8 * WARP_SIZE as u64, 8));
            Exchange::run(b, values, mask, value)
        };
        let op = match op {
            Op::Internal(Internal::Foreign(Callee::Named(name), site)) if name == SITE => {
                hook(b, offset_of!(Hooks, active_mask), &site)
            }
            Op::WarpBarrier(mask) => {
                exchange(b, mask, Operand::i64(0));
                return;
            }
            Op::Vote { op, mask, condition } => exchange(b, mask, condition).vote(b, op),
            Op::Match { all, mask, value } => exchange(b, mask, value).match_lanes(b, all.then_some(mask)),
            Op::Shuffle { op, mask, value, lane, width } => {
                let exchange = exchange(b, mask, value);
                let source = source_lane(b, op, lane, width);
                exchange.read(b, source, value.ty())
            }
            op => op,
        };
        b.push(result, op);
    });
}

const SITE: &str = "cufc.active_mask";

/// Lanes at the lowest site go first, so those that a branch has parted meet again as they do on a GPU. The end of a
/// loop's pass is a site too, or the next pass would overtake the rest of this one.
fn number_sites(function: &mut Function) {
    let asks = |block: &Block| block.instructions.iter().any(|instruction| instruction.op == Op::ActiveMask);
    if !function.blocks.iter().any(asks) {
        return;
    }
    let graph = Graph::of(function);
    let (order, cycles) = (graph.nested_order(), graph.cycles());
    let asking_cycles: Vec<usize> =
        (0..graph.len()).filter(|&block| asks(&function.blocks[block])).filter_map(|block| cycles[block]).collect();
    let (mut sites, mut is_passed) = (0, vec![false; graph.len()]);
    for index in order {
        is_passed[index] = true;
        let goes_back = graph.successors[index].iter().any(|&next| is_passed[next]);
        let block = &mut function.blocks[index];
        if goes_back && cycles[index].is_some_and(|cycle| asking_cycles.contains(&cycle)) {
            block.instructions.push(Instruction { result: None, op: Op::ActiveMask, location: block.location });
        }
        for instruction in block.instructions.iter_mut().filter(|instruction| instruction.op == Op::ActiveMask) {
            sites += 1;
            instruction.op = Op::foreign(SITE, &[Operand::i32(sites)]);
        }
    }
    // What is left lies in blocks that nothing reaches.
    order_blocks(function);
}

struct Exchange {
    /// The address of each lane's value.
    values: Operand,
    participants: Operand,
    own: Operand,
}

impl Exchange {
    fn run(b: &mut Builder, values: Operand, mask: Operand, value: Operand) -> Exchange {
        let bits = if value.ty().is_float() { b.bits(same_size_integer(value.ty()), value) } else { value };
        let own = b.convert_unsigned(Type::I64, bits);
        let call = hook(b, offset_of!(Hooks, warp_exchange), &[mask, own, values]);
        Exchange { values, participants: b.value(Type::I32, call), own }
    }

    fn value_of(&self, b: &mut Builder, lane: Operand) -> Operand {
        let address = b.offset(self.values, lane, 8);
        b.load(Type::I64, address)
    }

    /// The mask of the participants that gave `wanted`.
    fn lanes_with(&self, b: &mut Builder, wanted: Operand) -> Operand {
        let lanes = b.variable(Operand::i32(0));
        b.counted_loop(Operand::i32(0), Operand::i32(WARP_SIZE), Operand::i32(1), |b, lane| {
            let value = self.value_of(b, lane);
            let equal = b.compare(Comparison::Eq, value, wanted);
            let bit = b.convert(Type::I32, equal);
            let bit = b.binary(BinaryOp::ShiftLeft, bit, lane);
            b.push(Some(lanes), Op::Binary(BinaryOp::Or, lanes.into(), bit));
        });
        b.binary(BinaryOp::And, lanes, self.participants)
    }

    fn vote(&self, b: &mut Builder, op: VoteOp) -> Op {
        let ballot = self.lanes_with(b, Operand::i64(1));
        match op {
            VoteOp::All => Op::Compare(Comparison::Eq, ballot, self.participants),
            VoteOp::Any => Op::Compare(Comparison::Ne, ballot, Operand::i32(0)),
            VoteOp::Ballot => Op::Copy(ballot),
        }
    }

    /// `if_all` is the result of a match of all lanes when they agree.
    fn match_lanes(&self, b: &mut Builder, if_all: Option<Operand>) -> Op {
        let alike = self.lanes_with(b, self.own);
        match if_all {
            Some(mask) => Op::Select(b.compare(Comparison::Eq, alike, self.participants), mask, Operand::i32(0)),
            None => Op::Copy(alike),
        }
    }

    /// A lane that takes no part gives the caller's own value.
    fn read(&self, b: &mut Builder, lane: Operand, ty: Type) -> Op {
        let shifted = b.binary(BinaryOp::ShiftRight, self.participants, lane);
        let takes_part = b.convert(Type::I1, shifted);
        let theirs = self.value_of(b, lane);
        let value = b.select(takes_part, theirs, self.own);
        Op::Convert(Conversion::Bits, b.convert(same_size_integer(ty), value))
    }
}

fn same_size_integer(ty: Type) -> Type {
    Type::integer(ty.bytes()).unwrap_or(ty)
}

/// The lane that a shuffle reads, as PTX's `shfl` defines it: the caller's own if that lies past its segment.
pub fn source_lane(b: &mut Builder, op: ShuffleOp, operand: Operand, width: Operand) -> Operand {
    let (thread, _) = linear_index(b, Index::Thread);
    let lane = b.binary(BinaryOp::And, thread, Operand::i32(WARP_SIZE - 1));
    let operand = b.binary(BinaryOp::And, operand, Operand::i32(WARP_SIZE - 1));
    let within = b.sub(width, Operand::i32(1));
    let within = b.binary(BinaryOp::And, within, Operand::i32(WARP_SIZE - 1));
    let last = b.binary(BinaryOp::Or, lane, within);
    let first = b.sub(last, within);
    let source = match op {
        ShuffleOp::Index => {
            let offset = b.binary(BinaryOp::And, operand, within);
            b.add(first, offset)
        }
        ShuffleOp::Up => b.sub(lane, operand),
        ShuffleOp::Down => b.add(lane, operand),
        ShuffleOp::Xor => b.binary(BinaryOp::Xor, lane, operand),
    };
    let exists = if op == ShuffleOp::Up {
        b.compare(Comparison::Ge, source, first)
    } else {
        b.compare(Comparison::Le, source, last)
    };
    b.select(exists, source, lane)
}
