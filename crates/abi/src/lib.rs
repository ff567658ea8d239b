//! The `abi` crate of cufc.
