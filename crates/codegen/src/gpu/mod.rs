//! The GPU back end: rewrites a program until each operation has a counterpart in LLVM's NVPTX target.

mod loops;
mod ops;
mod reduce;

use cufc_ir::*;

use crate::kernel::{Kernel, companion};
use crate::llvm::Entry;
use crate::passes::ambient;
use crate::program::Program;

/// The entries, in the order of the kernels, and how many iterations a thread of each likes to take.
pub fn lower(program: &mut Program) -> (Vec<Entry>, Vec<u64>) {
    let mut iterations = Vec::new();
    for (kernel, body) in program.kernels.iter().zip(&mut program.functions) {
        iterations.push(if kernel.is_loop() { loops::add_loops(kernel, body) } else { 1 });
    }
    program.functions.iter_mut().for_each(ops::legalise);
    let is_parameter =
        |op: &Op| matches!(op, Op::Internal(Internal::Launch(LaunchValue::Parameter(_) | LaunchValue::Scratch)));
    ambient::pass_down(&mut program.functions, is_parameter);
    let entries = program.kernels.iter_mut().zip(&mut program.functions).map(|(kernel, body)| {
        kernel.bind(body, is_parameter, |_| Facts::NONE);
        entry(kernel, body)
    });
    (entries.collect(), iterations)
}

fn entry(kernel: &Kernel, body: &Function) -> Entry {
    let mut b = companion(body, kernel.name.clone(), FunctionKind::Kernel(kernel.attributes));
    let own_bytes = if kernel.is_indirect() { 8 } else { kernel.block_bytes() };
    let mut block = b.parameter_by_value("block", own_bytes).into();
    if kernel.is_indirect() {
        block = load_global_address(&mut b, block);
    }
    kernel.call_body(&mut b, body, |b, input| {
        if let Op::Internal(Internal::Launch(LaunchValue::ParameterAddress(offset))) = input.op {
            return b.field(block, offset);
        }
        let address = b.field(block, kernel.offset_of(&input.op).unwrap_or_default());
        if input.ty == Type::Ptr { load_global_address(b, address) } else { b.load(input.ty, address) }
    });
    b.ret(None);
    Entry::Kernel(b.finish())
}

/// The host can pass no addresses but global ones; saying so gives `ld.global` in place of generic loads.
fn load_global_address(b: &mut Builder, address: Operand) -> Operand {
    b.value(Type::Ptr, Op::foreign("cufc.load_global_address", &[address]))
}
