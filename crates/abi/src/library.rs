//! What the bindings of NVIDIA's libraries need of the runtime.
//!
//! They are a static library of their own, so that other programs carry none of their code. A process may hold several
//! copies of both, so they meet through a symbol, `cufc_library_services`, which the first copy loaded provides.

use std::ffi::c_void;

/// The start of the name of each C function that cufc offers in place of a library's. The driver adds the true names.
pub const C_PREFIX: &str = "cufc_c_";

/// Text in UTF-8.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Text {
    pub start: *const u8,
    pub length: usize,
}

impl From<&str> for Text {
    fn from(text: &str) -> Text {
        Text { start: text.as_ptr(), length: text.len() }
    }
}

/// A function and its data.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Callback {
    pub function: unsafe extern "C" fn(data: *mut c_void, argument: usize),
    pub data: *mut c_void,
}

/// A result is a `cudaError_t`. The names of calls must live as long as the program. Fields are only ever added.
#[repr(C)]
#[derive(Debug)]
pub struct Services {
    /// Starts the device if need be, and on a GPU makes its context current.
    pub is_gpu: extern "C" fn() -> bool,
    pub is_strict: extern "C" fn() -> bool,
    pub current_device: extern "C" fn() -> usize,
    /// The index of the allocator whose kind of memory holds an address.
    pub memory_kind: extern "C" fn(address: usize) -> i64,
    /// Makes a call that puts work on a stream, and books that work under the name. It calls back just once.
    pub on_stream: unsafe extern "C" fn(name: Text, stream: usize, call: Callback),
    /// Queues work for the CPU device. It calls back just once, on any thread: with 1, or with 0 if it is dropped.
    pub enqueue: unsafe extern "C" fn(name: Text, stream: usize, work: Callback) -> i32,
    /// Within such work, calls back on all the device's threads with each index below the count.
    pub parallel: unsafe extern "C" fn(count: usize, body: Callback),
    pub wait: extern "C" fn(stream: usize) -> i32,
    /// Copies rows of bytes between any two memories, as `cudaMemcpy2D` does, or its `Async` form if there is a stream.
    pub copy_rows: unsafe extern "C" fn(rows: &Rows, stream: Option<&usize>) -> i32,
    /// Both add the line of the program's call.
    pub warn: unsafe extern "C" fn(Text),
    pub fail: unsafe extern "C" fn(Text) -> !,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Rows {
    /// The address and the pitch of the destination, and of the source.
    pub sides: [[usize; 2]; 2],
    pub width: usize,
    pub height: usize,
}
