//! Just enough constant folding to see constant subscripts and loop bounds.

use cufc_ir::{BinaryOp, Comparison, Conversion, Instruction, Op, Operand, Type, UnaryOp};

/// The constant that an instruction gives, if `resolve` turns its operands into constants.
pub fn evaluate(instruction: &Instruction, resolve: impl Fn(Operand) -> Operand) -> Option<Operand> {
    let ty = instruction.result?.ty();
    let integer = |operand| resolve(operand).as_int();
    let value = match instruction.op {
        Op::Copy(value) => return Some(resolve(value)).filter(|value| value.as_reg().is_none()),
        Op::Convert(Conversion::Signed, value) if ty.is_integer() => integer(value)?,
        Op::Binary(BinaryOp::And, left, right) if [left, right].map(integer).contains(&Some(0)) => 0,
        Op::Binary(BinaryOp::Or, left, right) if [left, right].map(&resolve).contains(&Operand::bool(true)) => 1,
        Op::Unary(UnaryOp::Not, value) if ty == Type::I1 => (integer(value)? == 0).into(),
        Op::Binary(op, left, right) => op.fold(integer(left)?, integer(right)?)?,
        Op::Compare(comparison, left, right) => holds(comparison, integer(left)?, integer(right)?).into(),
        _ => return None,
    };
    Some(Operand::int(ty, value))
}

/// Extending the sign keeps the order of unsigned numbers too.
fn holds(comparison: Comparison, left: i64, right: i64) -> bool {
    match comparison {
        Comparison::Eq => left == right,
        Comparison::Ne => left != right,
        Comparison::Lt => left < right,
        Comparison::Le => left <= right,
        Comparison::Gt => left > right,
        Comparison::Ge => left >= right,
        Comparison::UnsignedLt => (left as u64) < right as u64,
        Comparison::UnsignedLe => left as u64 <= right as u64,
    }
}
