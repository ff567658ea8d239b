//! What programs call: generated code, the bundled modules, the libraries' bindings, and stand-ins for C functions.

mod cudafor;
mod cudart;
mod entry;
mod mpi;
mod nvtx;
mod services;
mod stand_ins;
