//! Puts automatic arrays and temporaries on the thread's stack, which unlike the heap is fast and coalesced.
//!
//! The launch says how much room there is, and each function passes on what it has left. What does not fit takes the heap.

use cufc_ir::*;

use crate::analysis::calls::{CallGraph, is_launched};
use crate::kernel::Kernel;

/// Precedes a block on the stack, and holds the stack pointer and the room from before it.
pub const HEADER: i64 = 16;

pub fn allocate_on_stack(functions: &mut [Function], kernels: &[Kernel]) {
    let calls = CallGraph::of(functions);
    let allocates = calls.reaches(functions, |op| matches!(op, Op::AutomaticAllocate(_)));
    for (index, function) in functions.iter_mut().enumerate() {
        if !allocates[index] {
            for block in &mut function.blocks {
                block.instructions.retain(|instruction| !matches!(instruction.op, Op::AutomaticFree(_)));
            }
            continue;
        }
        let room = if is_launched(function) {
            let room = function.new_register(Type::I64);
            let given = LaunchValue::Parameter(kernels[index].stack_room_offset().unwrap_or_default());
            Builder::prepend(function, |b| b.push(Some(room), given.into()));
            room
        } else {
            Builder::edit(function, |b| b.parameter("room", Type::I64, Facts::NONE))
        };
        Builder::rewrite(function, |b, Instruction { result, mut op, .. }| match (&mut op, result) {
            (&mut Op::AutomaticAllocate(bytes), Some(result)) => allocate(b, room, bytes, result),
            (&mut Op::AutomaticFree(address), _) => free(b, room, address),
            _ => {
                if let (Some(callee), Op::Call { arguments, .. }) = (calls.callee(&op), &mut op)
                    && allocates[callee]
                {
                    arguments.push(room.into());
                }
                b.push(result, op);
            }
        });
    }
}

fn allocate(b: &mut Builder, room: Reg, bytes: Operand, result: Reg) {
    let padded = b.add(bytes, Operand::i64(2 * HEADER - 1));
    let needed = b.binary(BinaryOp::And, padded, Operand::i64(-HEADER));
    let fits = b.compare(Comparison::UnsignedLe, needed, room);
    let on_stack = |b: &mut Builder| {
        let pointer = b.value(Type::Ptr, Op::foreign("llvm.stacksave.p0", &[]));
        let header = b.value(Type::Ptr, Op::Internal(Internal::Foreign(Callee::StackAllocate, vec![needed])));
        let second = b.field(header, 8);
        b.store(header, pointer);
        b.store(second, room);
        b.push(Some(room), Op::Binary(BinaryOp::Sub, room.into(), needed));
        b.push(Some(result), Op::Offset { base: header, index: Operand::i64(HEADER), scale: 1 });
    };
    b.if_else(fits, on_stack, |b| b.push(Some(result), Op::HeapAllocate(bytes)));
}

fn free(b: &mut Builder, room: Reg, address: Operand) {
    let exists = b.compare(Comparison::Ne, address, Operand::Null);
    b.if_then(exists, |b| {
        let is_on_stack = b.value(Type::I1, Op::foreign("llvm.nvvm.isspacep.local", &[address]));
        let pop = |b: &mut Builder| {
            let [first, second] = [-HEADER, 8 - HEADER].map(|offset| b.offset(address, Operand::i64(offset), 1));
            b.push(Some(room), Op::Load { address: second, access: Access::Plain });
            let pointer = b.load(Type::Ptr, first);
            b.effect(Op::foreign("llvm.stackrestore.p0", &[pointer]));
        };
        b.if_else(is_on_stack, pop, |b| _ = b.value(Type::I1, Op::HeapFree(address)));
    });
}
