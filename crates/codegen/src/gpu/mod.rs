//! The GPU back end: rewrites a program until each operation has a counterpart in LLVM's NVPTX target.

pub mod code;
mod estimate;
mod fold;
mod loops;
mod ops;
mod reduce;
mod stack;

use cufc_abi::device::Term;
use cufc_ir::*;

use self::fold::Derivation;
use crate::Error;
use crate::kernel::{Kernel, MAX_THREADS, call_either_version, companion, general_name, unit_call};
use crate::llvm::Entry;
use crate::passes::inspector::Inspector;
use crate::passes::{hidden_parameters, unroll};
use crate::program::Program;

/// What the image says of a kernel's GPU code.
#[derive(Clone, Default)]
pub struct GpuKernel {
    pub iterations_per_thread: u64,
    pub unit_words: Vec<u64>,
    pub automatic_bytes: Vec<Term>,
    pub derivation: Derivation,
}

/// Which entries a module gets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Version {
    Usual,
    /// Those for any strides. In one entry with the usual version, their registers would count against that too.
    General,
}

pub fn lower(
    program: &mut Program,
    version: Version,
    inspector: &mut Inspector,
) -> Result<(Vec<Entry>, Vec<GpuKernel>), Error> {
    let mut formulas = estimate::formulas(&program.functions, &program.kernels).into_iter();
    stack::allocate_on_stack(&mut program.functions, &program.kernels);
    inspector.after("placing automatic storage", &program.functions)?;
    let bodies = program.kernels.iter().zip(&mut program.functions);
    let widths: Vec<u64> =
        bodies.map(|(kernel, body)| if kernel.is_loop() { loops::add_loops(kernel, body) } else { 1 }).collect();
    inspector.after("mapping loops", &program.functions)?;
    // The versions for any strides take the same parameters as ever, and so does an entry that holds both.
    let derive =
        |(kernel, body): (&Kernel, &mut Function)| match version == Version::Usual && !kernel.attributes.cooperative {
            true => fold::fold(kernel, body),
            false => Derivation::default(),
        };
    let derivations: Vec<Derivation> = program.kernels.iter().zip(&mut program.functions).map(derive).collect();
    let mut derivations = derivations.into_iter();
    inspector.after("folding launch values", &program.functions)?;
    if version == Version::Usual {
        program.functions.iter_mut().for_each(unroll::hint_sequential_loops);
    }
    program.functions.iter_mut().for_each(ops::legalise);
    inspector.after("legalising", &program.functions)?;
    hidden_parameters::pass_down(&mut program.functions, is_parameter);
    let (mut entries, mut kernels) = (Vec::new(), Vec::new());
    for ((kernel, body), iterations_per_thread) in program.kernels.iter_mut().zip(&mut program.functions).zip(widths) {
        kernel.bind(body, is_parameter, |_| Facts::NONE);
        // A cooperative grid is sized by one entry's occupancy, so that entry holds both versions.
        let unit_words = if kernel.attributes.cooperative { Vec::new() } else { kernel.unit_words(body) };
        let derivation = derivations.next().unwrap_or_default();
        let bytes = if kernel.is_indirect() { 8 } else { kernel.block_bytes() + 8 * derivation.words.len() as u64 };
        entries.extend(version_entry(kernel, body, bytes, version, !unit_words.is_empty()));
        kernels.push(GpuKernel {
            derivation,
            iterations_per_thread,
            unit_words,
            automatic_bytes: formulas.next().unwrap_or_default(),
        });
    }
    program.add_general_versions();
    inspector.after_last("binding parameters", &program.functions)?;
    Ok((entries, kernels))
}

fn is_parameter(op: &Op) -> bool {
    matches!(op, Op::Internal(Internal::Launch(LaunchValue::Parameter(_) | LaunchValue::Scratch)))
}

fn version_entry(kernel: &Kernel, body: &Function, bytes: u64, version: Version, has_two: bool) -> Option<Entry> {
    let (name, attributes) = (kernel.name.clone(), kernel.attributes);
    Some(match (version, has_two) {
        (Version::Usual, false) => {
            entry(kernel, body, bytes, name, attributes, |b, values| call_either_version(b, body, values))
        }
        (Version::Usual, true) => {
            entry(kernel, body, bytes, name, attributes, |b, values| b.effect(unit_call(body, &values)))
        }
        (Version::General, false) => return None,
        (Version::General, true) => {
            let widest = KernelAttributes { max_threads: Some(MAX_THREADS), min_blocks: Some(1), ..attributes };
            let (callee, any_block) =
                (general_name(&name), if attributes.max_threads.is_some() { attributes } else { widest });
            entry(kernel, body, bytes, callee.clone(), any_block, |b, arguments| {
                b.effect(Op::Call { callee, arguments })
            })
        }
    })
}

fn entry(
    kernel: &Kernel,
    body: &Function,
    own_bytes: u64,
    name: String,
    attributes: KernelAttributes,
    call: impl FnOnce(&mut Builder, Vec<Operand>),
) -> Entry {
    let mut b = companion(body, name, FunctionKind::Kernel(attributes));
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
