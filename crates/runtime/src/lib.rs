//! The library that every program built by cufc is linked with.
//!
//! Its interface is C: the entry points that generated code calls (`entry`, listed in `cufc_abi::entry`) and the
//! procedures of the bundled modules (`cudafor`), and stand-ins for NVIDIA's C functions (`cudart`, `nvtx`).
//! Below them, `memory`, `transfer`, `launch` and `order` hold the rules
//! that are the same on every device, and reach the device through the one trait in `backend`, which `gpu` and `cpu`
//! implement.
//!
//! Addresses are plain integers throughout, since most of them cannot be read by the host. The runtime trusts its C
//! callers that an address or descriptor stands for live memory; the types in `fortran` and `section` carry that
//! promise inwards.

mod backend;
mod check;
mod cpu;
mod cudafor;
mod cudart;
mod entry;
mod error;
mod fortran;
mod gpu;
mod image;
mod launch;
mod memory;
mod mpi;
mod nvtx;
mod order;
mod output;
mod profile;
mod report;
mod section;
mod services;
mod settings;
mod statement;
mod stop;
mod system;
mod transfer;
mod unasked;
mod variables;

#[cfg(test)]
mod testing;
