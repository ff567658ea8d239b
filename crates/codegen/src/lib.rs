//! The `codegen` crate of cufc.
