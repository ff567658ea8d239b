//! Estimates how each value changes from one thread to the next along x. Only heuristics may rely on it.

use cufc_ir::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stride {
    /// The same in all threads, and probably 1.
    One,
    /// In bytes, for an address. 0 for a value that is the same in all threads.
    Step(i64),
    Irregular,
}

pub struct Strides<'a> {
    function: &'a Function,
    /// By register; `None` until an assignment has been seen.
    known: Vec<Option<Stride>>,
}

impl<'a> Strides<'a> {
    pub fn of(function: &'a Function) -> Strides<'a> {
        let mut strides = Strides { function, known: vec![None; function.registers as usize] };
        for parameter in &function.parameters {
            strides.known[parameter.reg.index()] =
                Some(if parameter.facts.likely_one { Stride::One } else { Stride::Step(0) });
        }
        while function.instructions().fold(false, |changed, instruction| strides.flow(instruction) | changed) {}
        strides
    }

    /// `None` if irregular.
    pub fn step(&self, operand: Operand) -> Option<i64> {
        match self.stride(operand) {
            Stride::One => Some(0),
            Stride::Step(step) => Some(step),
            Stride::Irregular => None,
        }
    }

    fn stride(&self, operand: Operand) -> Stride {
        match operand {
            Operand::Reg(reg) => self.known[reg.index()].unwrap_or(Stride::Step(0)),
            Operand::Slot(slot) if self.function.slots[slot.index()].kind == SlotKind::Stack => Stride::Irregular,
            _ => Stride::Step(0),
        }
    }

    fn flow(&mut self, instruction: &Instruction) -> bool {
        let Some(result) = instruction.result else { return false };
        let new = match instruction.op {
            Op::Copy(value) => self.stride(value),
            _ => self.step_of(&instruction.op, result.ty()).map_or(Stride::Irregular, Stride::Step),
        };
        let joined = match (self.known[result.index()], new) {
            (None, _) => new,
            (Some(old), _) if old == new => new,
            (Some(Stride::One | Stride::Step(0)), Stride::One | Stride::Step(0)) => Stride::Step(0),
            _ => Stride::Irregular,
        };
        self.known[result.index()].replace(joined) != Some(joined)
    }

    fn step_of(&self, op: &Op, ty: Type) -> Option<i64> {
        let factor = |operand: Operand| operand.as_int().or((self.stride(operand) == Stride::One).then_some(1));
        let is_steady = op.operands().into_iter().all(|operand| self.step(operand) == Some(0));
        match *op {
            Op::Index(index, axis) => Some(((index, axis) == (Index::Thread, Axis::X)).into()),
            _ if is_steady => (op.is_arithmetic() || matches!(op, Op::Load { .. })).then_some(0),
            _ if ty.is_float() => None,
            Op::Convert(_, value) => self.step(value),
            Op::Binary(BinaryOp::Add | BinaryOp::WrappingAdd, left, right) => {
                self.step(left)?.checked_add(self.step(right)?)
            }
            Op::Binary(BinaryOp::Sub | BinaryOp::WrappingSub, left, right) => {
                self.step(left)?.checked_sub(self.step(right)?)
            }
            Op::Binary(BinaryOp::Mul, left, right) => match factor(left) {
                Some(factor) => self.step(right)?.checked_mul(factor),
                None => self.step(left)?.checked_mul(factor(right)?),
            },
            Op::Offset { base, index, scale } => self.step(base)?.checked_add(self.step(index)?.checked_mul(scale)?),
            _ => None,
        }
    }
}
