//! Tests of code generation alone: IR from the builder goes in, and CPU code is run or PTX is read.

mod barriers;
mod host;
mod kernels;
mod loops;
mod operations;
mod text;
