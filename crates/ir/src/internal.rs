//! The operations that only code generation uses, so that it can do its work as rewrites of this IR.

use crate::Operand;

#[derive(Clone, Debug, PartialEq)]
pub enum Internal {
    /// A call of something outside the IR.
    Foreign(Callee, Vec<Operand>),
    /// A value that the launch provides.
    Launch(LaunchValue),
    /// Describes the loop whose back edge leaves this block.
    LoopHint(LoopHint),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Callee {
    /// An LLVM intrinsic, or a function of a library.
    Named(String),
    /// The function whose address is the first operand.
    Indirect,
    /// One PTX instruction, where `$0` is the result if there is one. `pure` lets it be moved or dropped.
    Assembly { template: String, pure: bool },
}

#[derive(Clone, Debug, PartialEq)]
pub enum LaunchValue {
    /// The address of a static shared variable. Unlike a slot, it keeps its identity when its function is inlined.
    Shared { id: u32, bytes: u64, align: u32 },
    /// The trip count of a loop kernel's loop at this depth.
    Trips(u32),
    /// The address of a reduction's result.
    Result(u32),
    /// The address of the GPU scratch space.
    Scratch,
    /// The address of the CPU context.
    Context,
    /// The field at this offset of the CPU context.
    ContextField(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoopHint {
    /// Iterations share nothing but stack slots.
    Independent,
    /// Seldom runs twice, so unrolling would only cost registers.
    Short,
}
