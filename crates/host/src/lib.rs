//! The `host` crate of cufc.
