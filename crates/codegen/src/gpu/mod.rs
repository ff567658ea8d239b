//! The GPU back end: rewrites a program until each operation has a counterpart in LLVM's NVPTX target.

mod loops;
mod ops;
mod reduce;

use cufc_ir::*;

use crate::kernel::{Kernel, call_either_version, companion, general_name, unit_call};
use crate::llvm::Entry;
use crate::passes::ambient;
use crate::program::Program;

const MAX_THREADS: u32 = 1024;

/// What the image says of a kernel's GPU code.
#[derive(Clone, Default)]
pub struct GpuKernel {
    pub iterations_per_thread: u64,
    pub unit_words: Vec<u64>,
}

pub fn lower(program: &mut Program) -> (Vec<Entry>, Vec<GpuKernel>) {
    let bodies = program.kernels.iter().zip(&mut program.functions);
    let widths: Vec<u64> =
        bodies.map(|(kernel, body)| if kernel.is_loop() { loops::add_loops(kernel, body) } else { 1 }).collect();
    program.functions.iter_mut().for_each(ops::legalise);
    ambient::pass_down(&mut program.functions, is_parameter);
    let (mut entries, mut kernels) = (Vec::new(), Vec::new());
    for ((kernel, body), iterations_per_thread) in program.kernels.iter_mut().zip(&mut program.functions).zip(widths) {
        kernel.bind(body, is_parameter, |_| Facts::NONE);
        kernels.push(GpuKernel { iterations_per_thread, unit_words: add_entries(kernel, body, &mut entries) });
    }
    program.add_general_versions();
    (entries, kernels)
}

fn is_parameter(op: &Op) -> bool {
    matches!(op, Op::Internal(Internal::Launch(LaunchValue::Parameter(_) | LaunchValue::Scratch)))
}

/// The version for any strides gets an entry of its own, or its registers would count against the usual one too.
/// Returns the words by which the runtime chooses between the two.
fn add_entries(kernel: &Kernel, body: &Function, entries: &mut Vec<Entry>) -> Vec<u64> {
    let (unit_words, attributes) = (kernel.unit_words(body), kernel.attributes);
    // A cooperative grid is sized by one entry's occupancy.
    if unit_words.is_empty() || attributes.cooperative {
        entries.push(entry(kernel, body, kernel.name.clone(), attributes, |b, arguments| {
            call_either_version(b, body, arguments)
        }));
        return Vec::new();
    }
    entries.push(entry(kernel, body, kernel.name.clone(), attributes, |b, arguments| {
        b.effect(unit_call(body, &arguments))
    }));
    let name = general_name(&kernel.name);
    let widest = KernelAttributes { max_threads: Some(MAX_THREADS), min_blocks: Some(1), ..attributes };
    let any_block = if attributes.max_threads.is_some() { attributes } else { widest };
    entries.push(entry(kernel, body, name.clone(), any_block, |b, arguments| {
        b.effect(Op::Call { callee: name, arguments })
    }));
    unit_words
}

fn entry(
    kernel: &Kernel,
    body: &Function,
    name: String,
    attributes: KernelAttributes,
    call: impl FnOnce(&mut Builder, Vec<Operand>),
) -> Entry {
    let mut b = companion(body, name, FunctionKind::Kernel(attributes));
    let own_bytes = if kernel.is_indirect() { 8 } else { kernel.block_bytes() };
    let mut block = b.parameter_by_value("block", own_bytes).into();
    if kernel.is_indirect() {
        block = load_global_address(&mut b, block);
    }
    let arguments = kernel.arguments(&mut b, |b, input| {
        if let Op::Internal(Internal::Launch(LaunchValue::ParameterAddress(offset))) = input.op {
            return b.field(block, offset);
        }
        let address = b.field(block, kernel.offset_of(&input.op).unwrap_or_default());
        if input.ty == Type::Ptr { load_global_address(b, address) } else { b.load(input.ty, address) }
    });
    call(&mut b, arguments);
    b.ret(None);
    Entry::Kernel(b.finish())
}

/// The host can pass no addresses but global ones; saying so gives `ld.global` in place of generic loads.
fn load_global_address(b: &mut Builder, address: Operand) -> Operand {
    b.value(Type::Ptr, Op::foreign("cufc.load_global_address", &[address]))
}
