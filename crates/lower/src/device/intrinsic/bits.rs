//! The bit functions. They rely on the IR's shifts giving zero for a count that is negative or too large.

use cufc_ir::{BinaryOp, Comparison, UnaryOp};

use crate::device::prelude::*;

/// `result` is the type of the result. `None` if the name or the operands' types are not known here.
pub fn lower(e: &Emitter, name: &str, result: ir::Type, operands: &[Operand]) -> Option<Operand> {
    if !operands.iter().all(|operand| operand.ty().is_integer()) {
        return None;
    }
    let (&i, rest) = operands.split_first()?;
    if let ("bge" | "bgt" | "ble" | "blt", &[j]) = (name, rest) {
        return Some(compare_unsigned(e, name, i, j));
    }
    let ty = if matches!(name, "maskl" | "maskr") { result } else { i.ty() };
    let rest: Vec<Operand> = rest.iter().map(|&operand| e.convert(ty, operand)).collect();
    let (ones, width) = (Operand::int(ty, -1), Operand::int(ty, ty.bits().into()));
    let left = |value, count| e.binary(BinaryOp::ShiftLeft, value, count);
    let right = |value, count| e.binary(BinaryOp::ShiftRight, value, count);
    let low_bits = |count| e.not(left(ones, count));
    let merge = |set, clear, mask| e.or(e.and(set, mask), e.and(clear, e.not(mask)));
    let rotate = |shift, size| {
        let (up, field) = (e.select(e.test(Lt, shift), e.add(shift, size), shift), e.and(i, low_bits(size)));
        merge(e.or(left(field, up), right(field, e.sub(size, up))), i, low_bits(size))
    };
    Some(match (name, &rest[..]) {
        ("iand", &[j]) => e.and(i, j),
        ("ior", &[j]) => e.or(i, j),
        ("ieor", &[j]) => e.xor(i, j),
        ("not", []) => e.not(i),
        ("ibset", &[position]) => e.or(i, left(like(i, 1), position)),
        ("ibclr", &[position]) => e.and(i, e.not(left(like(i, 1), position))),
        ("btest", &[position]) => e.test(Ne, e.and(right(i, position), like(i, 1))),
        ("ibits", &[position, length]) => e.and(right(i, position), low_bits(length)),
        ("ishft", &[shift]) => e.select(e.test(Lt, shift), right(i, e.negate(shift)), left(i, shift)),
        ("shiftl", &[shift]) => left(i, shift),
        ("shiftr", &[shift]) => right(i, shift),
        ("shifta", &[shift]) => e.binary(BinaryOp::ArithmeticShiftRight, i, shift),
        ("ishftc", &[shift]) => rotate(shift, width),
        ("ishftc", &[shift, size]) => rotate(shift, size),
        ("dshiftl", &[j, shift]) => e.or(left(i, shift), right(j, e.sub(width, shift))),
        ("dshiftr", &[j, shift]) => e.or(left(i, e.sub(width, shift)), right(j, shift)),
        ("merge_bits", &[j, mask]) => merge(i, j, mask),
        ("popcnt", []) => e.unary(UnaryOp::CountOnes, i),
        ("poppar", []) => e.and(e.unary(UnaryOp::CountOnes, i), like(i, 1)),
        ("leadz", []) => e.unary(UnaryOp::LeadingZeros, i),
        ("trailz", []) => e.unary(UnaryOp::TrailingZeros, i),
        ("maskr", _) => low_bits(e.convert(ty, i)),
        ("maskl", _) => e.not(right(ones, e.convert(ty, i))),
        // The first operand is the destination's old value.
        ("mvbits", &[from, position, length, to]) => {
            merge(left(right(from, position), to), i, left(low_bits(length), to))
        }
        _ => return None,
    })
}

fn compare_unsigned(e: &Emitter, name: &str, i: Operand, j: Operand) -> Operand {
    let wider = i.ty().max(j.ty());
    let (i, j) = (e.convert_unsigned(wider, i), e.convert_unsigned(wider, j));
    match name {
        "blt" => e.compare(Comparison::UnsignedLt, i, j),
        "ble" => e.compare(Comparison::UnsignedLe, i, j),
        "bgt" => e.compare(Comparison::UnsignedLt, j, i),
        _ => e.compare(Comparison::UnsignedLe, j, i),
    }
}
