//! Moves the constants in subscripts to the end of each address.
//!
//! Fortran adds 1 to each thread index and takes a lower bound off each subscript, with a widening to 64 bits between
//! the two. LLVM sees through that only in part, so `a(i,j)` and `a(i,j+1)` each get their own 64-bit products. Here
//! each integer is split into a *core*, multiples of strides, and a constant. Neighbouring elements then have the same
//! core, which LLVM computes once, and what is left is a uniform value or a load's immediate offset.

use std::collections::HashMap;

use cufc_ir::*;

use super::simplify::simplify;
use crate::analysis::registers::sole_definitions;

/// Other constants stay in the core.
fn is_small(constant: i64) -> bool {
    constant.unsigned_abs() <= 1 << 24
}

/// The sum of its three parts. The operands are assigned together with the register that they describe, and only then.
#[derive(Clone, Copy)]
struct Parts {
    core: Operand,
    /// For a 32-bit value: its core in 64 bits, if that is where it came from.
    wide: Option<Operand>,
    /// Sums of constants times strides; always 0 in a value narrower than 64 bits.
    strides: Operand,
    constant: i64,
}

pub fn split_addresses(function: &mut Function) {
    simplify(function);
    let assigned_once: Vec<bool> = sole_definitions(function).iter().map(Option::is_some).collect();
    let mut splitter = Splitter { known: HashMap::new() };
    Builder::rewrite(function, |b, Instruction { result, mut op, .. }| {
        if let Op::Offset { base, index, scale } = op {
            let Parts { core, strides, constant, .. } = splitter.parts(index);
            let base = [core, strides].into_iter().fold(base, |base, part| b.offset(base, part, scale));
            op = Op::Offset { base, index: Operand::i64(constant), scale };
        } else if let Some(result) =
            result.filter(|result| assigned_once[result.index()] && matches!(result.ty(), Type::I32 | Type::I64))
            && let Some(parts) = splitter.split(b, &op, result.ty()).filter(|parts| is_small(parts.constant))
        {
            let mut copy = |part: Operand| part.as_reg().map_or(part, |reg| b.variable(reg).into());
            let (core, strides) = (copy(parts.core), copy(parts.strides));
            splitter.known.insert(result, Parts { wide: parts.wide.map(copy), core, strides, ..parts });
        }
        b.push(result, op);
    });
    simplify(function);
}

struct Splitter {
    known: HashMap<Reg, Parts>,
}

impl Splitter {
    fn parts(&self, operand: Operand) -> Parts {
        let zero = Operand::zero(operand.ty());
        match operand {
            Operand::Int(_, constant) if is_small(constant) => {
                Parts { wide: None, core: zero, strides: zero, constant }
            }
            _ => operand.as_reg().and_then(|reg| self.known.get(&reg).copied()).unwrap_or(Parts {
                wide: None,
                core: operand,
                strides: zero,
                constant: 0,
            }),
        }
    }

    fn split(&self, b: &mut Builder, op: &Op, ty: Type) -> Option<Parts> {
        let parts = match *op {
            Op::Copy(value) => self.parts(value),
            Op::Convert(Conversion::Signed, value) if (value.ty(), ty) == (Type::I32, Type::I64) => {
                let Parts { core, wide, constant, .. } = self.parts(value);
                Parts {
                    wide: None,
                    core: wide.unwrap_or_else(|| b.convert(ty, core)),
                    strides: Operand::i64(0),
                    constant,
                }
            }

            Op::Convert(Conversion::Fitting, value) => {
                let Parts { core, strides, constant, .. } = self.parts(value);
                let wide = Some(core);
                let core = (strides == Operand::i64(0) && constant >= 0)
                    .then(|| b.value(ty, Op::Convert(Conversion::Fitting, core)))?;
                Parts { wide, core, strides: Operand::zero(ty), constant }
            }
            Op::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), left, right) => return self.sum(b, op, left, right),
            Op::Binary(BinaryOp::Mul, left, right) => self.product(b, left, right)?,
            _ => return None,
        };
        Some(parts)
    }

    /// A 32-bit core must not overflow, since it is widened later. It cannot if it is an operand's own core. Nor can a
    /// subscript less a small positive constant, short of a lower bound near -2³¹.
    fn sum(&self, b: &mut Builder, op: BinaryOp, left: Operand, right: Operand) -> Option<Parts> {
        let zero = Operand::zero(left.ty());
        let (left, right) = (self.parts(left), self.parts(right));
        let constant = op.fold(left.constant, right.constant)?;
        let keeps_core = right.core == zero || (left.core == zero && op == BinaryOp::Add);
        let wide = if right.core == zero { left.wide } else { right.wide.filter(|_| keeps_core) };
        let mut combine = |left, right| match op {
            _ if right == zero => left,
            BinaryOp::Add if left == zero => right,
            _ => b.binary(op, left, right),
        };
        (zero.ty() == Type::I64 || keeps_core || constant >= 0).then(|| Parts {
            wide,
            core: combine(left.core, right.core),
            strides: combine(left.strides, right.strides),
            constant,
        })
    }

    /// The left operand is taken for the index, and the right for its stride.
    fn product(&self, b: &mut Builder, index: Operand, stride: Operand) -> Option<Parts> {
        let (ty, zero) = (index.ty(), Operand::zero(index.ty()));
        let Parts { core, strides, constant, .. } = self.parts(index);
        if ty != Type::I64 {
            // Only `(blockIdx - 1) * blockDim` matters here, whose constant has cancelled.
            return (constant == 0).then(|| Parts { wide: None, core: b.mul(core, stride), strides: zero, constant });
        }
        let mut times = |value| if value == zero { zero } else { b.mul(value, stride) };
        match stride.as_int().and_then(|stride| constant.checked_mul(stride)) {
            Some(constant) => Some(Parts { wide: None, core: times(core), strides: times(strides), constant }),
            None if strides == zero => {
                Some(Parts { wide: None, core: times(core), strides: times(Operand::i64(constant)), constant: 0 })
            }
            None => None,
        }
    }
}
