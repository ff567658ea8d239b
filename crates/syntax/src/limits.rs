//! Limits on input, far above what real programs need, past which cufc refuses quickly.

/// Bytes of source in one compilation, counting includes and macro expansions.
pub const SOURCE_BYTES: usize = 128 << 20;
pub const INCLUDE_DEPTH: usize = 100;
/// Files included by one compilation.
pub const INCLUDE_COUNT: usize = 20_000;
/// Bytes in one line after macro expansion.
pub const EXPANDED_LINE: usize = 1 << 20;
/// Macro expansions in one line.
pub const EXPANSIONS: usize = 10_000;
/// Depth of parentheses, of constructs, of type extension, and of macro calls within macro arguments.
pub const NESTING: usize = 250;
/// Operators in one statement. A chain of them makes a tree that deep.
pub const OPERATORS: usize = 20_000;
/// Depth of an expression, with the bounds and statement functions that its names lead to.
pub const DEFINITION_DEPTH: usize = 25_000;
/// Dimensions of an array, as in the standard.
pub const RANK: usize = 15;
/// In device code, operations that statement functions add to one statement, and statements that internal
/// procedures add to their host.
pub const INLINED: usize = 100_000;
/// Components, at all levels, of the type of CUDA data.
pub const TYPE_PARTS: usize = 100_000;
/// Elements in one constant that is worked out. 32 characters count as one.
pub const CONSTANT_ELEMENTS: usize = 1 << 20;
/// Elements that are worked out in one file, intermediate results included.
pub const FOLDED_ELEMENTS: usize = 16 << 20;
/// Errors in one file, after which the rest is not read.
pub const ERRORS: usize = 100;
