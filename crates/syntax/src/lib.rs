//! The `syntax` crate of cufc.
