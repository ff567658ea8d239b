//! The `sema` crate of cufc.
