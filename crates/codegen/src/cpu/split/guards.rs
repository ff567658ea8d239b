//! Turns the tests that a region starts with into the bounds of its thread loop.
//!
//! Nearly every kernel starts with `if (i <= n)`. Left in the loop, that makes every access a masked one. But `i`
//! rises by one from thread to thread, so the threads that pass form a range, which we can compute ahead of the loop.
//! To do that, we follow the region's first instructions for the thread with x = 0, noting how each value depends on x.

use std::collections::{HashMap, HashSet};

use cufc_ir::*;

/// Beyond any thread's index.
const FAR: i64 = 1 << 32;

/// A loop over the threads of one row of a block.
pub struct Row {
    /// The block that leads into the loop.
    pub ahead: BlockId,
    /// The loop's body starts here, and takes up all the blocks after the loop's own.
    pub body: BlockId,
    pub latch: BlockId,
    pub x: Operand,
    pub first: Reg,
    pub end: Reg,
    /// The one register that matters after an iteration.
    pub votes: Reg,
}

/// The values of x from the first up to, but not with, the second; both `I64`.
type Range = [Operand; 2];

/// How a register depends on x. Its operands are computed ahead of the loop.
#[derive(Clone, Copy)]
enum Shape {
    Constant(Operand),
    /// `start + x` or `start - x`, where `start` is an `I64`.
    Line {
        start: Operand,
        rises: bool,
    },
    /// A value that is 1 or 0. Where it is 0 and where it is 1 may each be a range.
    Condition([Option<Range>; 2]),
    Unknown,
}

pub fn narrow(b: &mut Builder, row: &Row) {
    let body = b.function().blocks[row.body.index()..].iter().flat_map(|block| &block.instructions);
    let assigned = body.flat_map(|instruction| instruction.result).collect();
    let shapes = row.x.as_reg().map(|x| (x, Shape::Line { start: Operand::i64(0), rises: true })).into_iter().collect();
    let mut walk = Walk { row, assigned, shapes, all_threads: true };
    b.switch_to(row.ahead);
    let (mut next, mut seen) = (Some(row.body), HashSet::from([row.latch]));
    let entered = entries(b.function(), row);
    while let Some(block) =
        next.filter(|&block| entered.get(&block).is_none_or(|&ways| ways == 1) && seen.insert(block))
    {
        next = walk.block(b, block);
    }
}

/// How many edges of the loop's body lead to each block. Where several meet, registers may have other values.
fn entries(function: &Function, row: &Row) -> HashMap<BlockId, usize> {
    let mut entries = HashMap::new();
    for target in function.blocks[row.body.index()..].iter().flat_map(|block| block.terminator.successors()) {
        *entries.entry(target).or_default() += 1;
    }
    entries
}

struct Walk<'a> {
    row: &'a Row,
    assigned: HashSet<Reg>,
    shapes: HashMap<Reg, Shape>,
    /// No test has been passed yet, so a load here is safe to do ahead of the loop.
    all_threads: bool,
}

impl Walk<'_> {
    /// Returns the block to go on with.
    fn block(&mut self, b: &mut Builder, id: BlockId) -> Option<BlockId> {
        let block = b.function().blocks[id.index()].clone();
        for instruction in &block.instructions {
            let result = instruction.result.filter(|_| self.is_harmless(instruction))?;
            let shape = self.instruction(b, &instruction.op, result.ty()).unwrap_or(Shape::Unknown);
            self.shapes.insert(result, shape);
        }
        let (condition, arms) = match block.terminator {
            Terminator::Jump(next) => return Some(next),
            Terminator::Branch { condition, then, otherwise } => (condition, [otherwise, then]),
            _ => return None,
        };
        let taken = 1 - arms.iter().position(|&arm| self.does_nothing(b.function(), arm))?;
        self.all_threads = false;
        if let Some([first, end]) = self.condition(b, condition).and_then(|ranges| ranges[taken]) {
            self.limit(b, self.row.first, BinaryOp::Max, first);
            self.limit(b, self.row.end, BinaryOp::Min, end);
            b.function().blocks[id.index()].terminator = Terminator::Jump(arms[taken]);
        }
        Some(arms[taken])
    }

    fn is_harmless(&self, instruction: &Instruction) -> bool {
        let reads = matches!(instruction.op, Op::Load { access, .. } if access != Access::Volatile);
        (instruction.op.is_arithmetic() || reads) && instruction.result != Some(self.row.votes)
    }

    /// Whether a thread that goes this way is done, without any effect.
    fn does_nothing(&self, function: &Function, mut id: BlockId) -> bool {
        for _ in 0..function.blocks.len() {
            let block = &function.blocks[id.index()];
            match block.terminator {
                _ if id == self.row.latch => return true,
                Terminator::Jump(next) if block.instructions.iter().all(|i| self.is_harmless(i)) => id = next,
                _ => break,
            }
        }
        false
    }

    fn limit(&self, b: &mut Builder, bound: Reg, op: BinaryOp, value: Operand) {
        let value = b.binary(BinaryOp::Max, value, Operand::i64(0));
        let value = b.binary(BinaryOp::Min, value, Operand::i64(i32::MAX.into()));
        let value = b.convert(Type::I32, value);
        b.push(Some(bound), Op::Binary(op, bound.into(), value));
    }

    fn shape(&self, operand: Operand) -> Shape {
        let Some(reg) = operand.as_reg() else { return Shape::Constant(operand) };
        let from_outside = if self.assigned.contains(&reg) { Shape::Unknown } else { Shape::Constant(operand) };
        self.shapes.get(&reg).copied().unwrap_or(from_outside)
    }

    fn instruction(&self, b: &mut Builder, op: &Op, ty: Type) -> Option<Shape> {
        if op.operands().into_iter().all(|operand| matches!(self.shape(operand), Shape::Constant(_))) {
            return self.constant(b, op, ty);
        }
        match *op {
            Op::Copy(value) => Some(self.shape(value)),
            Op::Convert(Conversion::Signed, value) if ty.is_integer() => {
                Some(self.shape(value)).filter(|shape| matches!(shape, Shape::Condition(_)) || ty >= value.ty())
            }
            Op::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), left, right) => self.sum(b, op, left, right),
            Op::Compare(comparison, left, right) => self.comparison(b, comparison, left, right).map(Shape::Condition),
            Op::Unary(UnaryOp::Not, value) if ty == Type::I1 => {
                self.condition(b, value).map(|[no, yes]| Shape::Condition([yes, no]))
            }
            Op::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                let (left, right, side) =
                    (self.condition(b, left)?, self.condition(b, right)?, usize::from(op == BinaryOp::And));
                let (left, right, mut ranges) = (left[side]?, right[side]?, [None; 2]);
                ranges[side] =
                    Some([b.binary(BinaryOp::Max, left[0], right[0]), b.binary(BinaryOp::Min, left[1], right[1])]);
                Some(Shape::Condition(ranges))
            }
            _ => None,
        }
    }

    /// No thread may get as far as this instruction, so its copy must not overflow or fault.
    fn constant(&self, b: &mut Builder, op: &Op, ty: Type) -> Option<Shape> {
        let mut op = match *op {
            Op::Load { .. } if !self.all_threads => return None,
            Op::Binary(BinaryOp::Add, left, right) if ty.is_integer() => Op::Binary(BinaryOp::WrappingAdd, left, right),
            Op::Binary(BinaryOp::Sub, left, right) if ty.is_integer() => Op::Binary(BinaryOp::WrappingSub, left, right),
            Op::Binary(BinaryOp::Mul, left, right) if ty.is_integer() => Op::Binary(BinaryOp::WrappingMul, left, right),
            _ => op.clone(),
        };
        op.for_each_operand_mut(|operand| {
            if let Shape::Constant(value) = self.shape(*operand) {
                *operand = value;
            }
        });
        Some(Shape::Constant(b.value(ty, op)))
    }

    /// A line or a constant integer, as its value at x = 0 and its slope.
    fn line(&self, b: &mut Builder, operand: Operand) -> Option<(Operand, i64)> {
        match self.shape(operand) {
            Shape::Constant(value) if value.ty().is_integer() => Some((b.convert(Type::I64, value), 0)),
            Shape::Line { start, rises } => Some((start, if rises { 1 } else { -1 })),
            _ => None,
        }
    }

    fn sum(&self, b: &mut Builder, op: BinaryOp, left: Operand, right: Operand) -> Option<Shape> {
        let (left, right) = (self.line(b, left)?, self.line(b, right)?);
        let (op, slope) = if op == BinaryOp::Add {
            (BinaryOp::WrappingAdd, left.1 + right.1)
        } else {
            (BinaryOp::WrappingSub, left.1 - right.1)
        };
        (slope.abs() == 1).then(|| Shape::Line { start: b.binary(op, left.0, right.0), rises: slope == 1 })
    }

    fn comparison(
        &self,
        b: &mut Builder,
        comparison: Comparison,
        left: Operand,
        right: Operand,
    ) -> Option<[Option<Range>; 2]> {
        if let (Shape::Condition([no, yes]), Some(0)) = (self.shape(left), right.as_int()) {
            return [(Comparison::Ne, [no, yes]), (Comparison::Eq, [yes, no])]
                .into_iter()
                .find(|case| case.0 == comparison)
                .map(|case| case.1);
        }
        let (left, right) = (self.line(b, left)?, self.line(b, right)?);
        let rises = Some(left.1 - right.1).filter(|slope| slope.abs() == 1)? == 1;
        // The two sides are equal at `at`. Saturating keeps that right against bounds such as `huge(1_8)`.
        let operands = if rises { [right.0, left.0] } else { [left.0, right.0] };
        let at = b.value(Type::I64, Op::foreign("llvm.ssub.sat", &operands));
        let at = b.binary(BinaryOp::Min, at, Operand::i64(FAR));
        let past = b.add(at, Operand::i64(1));
        let (below, from) = (|limit| Some([Operand::i64(0), limit]), |limit| Some([limit, Operand::i64(FAR)]));
        match (comparison, rises) {
            (Comparison::Eq, _) => Some([None, Some([at, past])]),
            (Comparison::Ne, _) => Some([Some([at, past]), None]),
            (Comparison::Lt, true) | (Comparison::Gt, false) => Some([from(at), below(at)]),
            (Comparison::Le, true) | (Comparison::Ge, false) => Some([from(past), below(past)]),
            (Comparison::Gt, true) | (Comparison::Lt, false) => Some([below(past), from(past)]),
            (Comparison::Ge, true) | (Comparison::Le, false) => Some([below(at), from(at)]),
            (Comparison::UnsignedLt | Comparison::UnsignedLe, _) => None,
        }
    }

    fn condition(&self, b: &mut Builder, operand: Operand) -> Option<[Option<Range>; 2]> {
        match self.shape(operand) {
            Shape::Condition(ranges) => Some(ranges),
            Shape::Constant(value) if value.ty() == Type::I1 => {
                let limit = b.select(value, Operand::i64(FAR), Operand::i64(0));
                Some([Some([limit, Operand::i64(FAR)]), Some([Operand::i64(0), limit])])
            }
            _ => None,
        }
    }
}
