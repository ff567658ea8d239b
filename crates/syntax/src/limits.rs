//! Limits on input, far above what real programs need, past which parsing refuses quickly.

/// Bytes of source in one compilation, counting includes and macro expansions.
pub const SOURCE_BYTES: usize = 128 << 20;
pub const INCLUDE_DEPTH: usize = 100;
/// Files included by one compilation.
pub const INCLUDE_COUNT: usize = 20_000;
/// Bytes in one line after macro expansion.
pub const EXPANDED_LINE: usize = 1 << 20;
/// Macro expansions in one line.
pub const EXPANSIONS: usize = 10_000;
/// Depth of parentheses, of constructs, and of macro calls within macro arguments.
pub const NESTING: usize = 250;
/// Operators in one statement. A chain of them makes a tree that deep.
pub const OPERATORS: usize = 20_000;
/// Errors in one file, after which the rest is not read.
pub const ERRORS: usize = 100;
