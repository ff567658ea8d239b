//! The `lower` crate of cufc.

#[allow(dead_code)]
mod device;
