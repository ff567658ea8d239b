//! Lets an MPI that is not CUDA-aware take device buffers, by staging them through host memory.
//!
//! `mpif.h`, `mpi` and `mpi_f08` all end in C functions: `PMPI_*` in Open MPI, and mostly `MPI_*` in MPICH. When the
//! driver links a program that uses MPI, it makes each `cufc_interposed_*` of `calls` stand in for one of those. Device
//! buffers are told by their address, since wrappers hide the attribute. Each is replaced by a mirror on the host with
//! the same layout, and only the bytes that its datatype covers are copied, in order with the default stream.

mod calls;
mod group;
mod layout;
mod library;
mod mirror;
mod requests;
mod staging;
