//! The library that every program built by cufc is linked with.
//!
//! It has four layers, each of which uses only those below it: `api`, `core`, `device` and `support`. Nor do the
//! modules of one layer use each other in a circle. A test holds both rules.
//!
//! Addresses are plain integers throughout, since most of them cannot be read by the host. The runtime trusts its C
//! callers that an address or descriptor stands for live memory; the types in `support::fortran` and
//! `support::section` carry that promise inwards.

mod api;
mod core;
mod device;
mod support;

#[cfg(test)]
mod testing;
