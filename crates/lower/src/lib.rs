//! The `lower` crate of cufc.
