//! The `ir` crate of cufc.
