//! Completes the calls of the runtime's checker with what only the CPU device has.

use std::mem::offset_of;

use cufc_abi::check::{BARRIER, tag};
use cufc_abi::device::Context;
use cufc_ir::*;

use super::context_field;
use crate::check::as_call;
use crate::kernel::linear_index;

/// `barriers` counts the copies of barriers that inlining has left in the program.
pub fn legalise(function: &mut Function, barriers: &mut i64) {
    if !function.instructions().any(|instruction| as_call(&instruction.op).is_some()) {
        return;
    }
    let thread = function.new_register(Type::I64);
    Builder::rewrite(function, |b, Instruction { result, op, .. }| {
        let Some((name, [own_tag, rest @ ..])) = as_call(&op) else { return b.push(result, op) };
        let checker = b.value(Type::Ptr, context_field(offset_of!(Context, checker)));
        let mut arguments = [&[checker, b.binary(BinaryOp::Or, thread, *own_tag)], rest].concat();
        if name == BARRIER {
            *barriers += 1;
            arguments.push(Operand::i64(*barriers));
        }
        b.push(result, Op::foreign(name, &arguments));
    });
    Builder::prepend(function, |b| {
        let position = linear_index(b, Index::Thread).0;
        let position = b.convert_unsigned(Type::I64, position);
        b.push(Some(thread), Op::Binary(BinaryOp::ShiftLeft, position, Operand::i64(tag::THREAD_SHIFT.into())));
    });
}
