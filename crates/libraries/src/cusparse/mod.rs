//! cuSPARSE on the CPU device: its handles here, then [`descriptors`] of the operands, and the [`product`]s.

#![expect(clippy::too_many_arguments, reason = "the functions have C's arguments")]

mod descriptors;
mod multiply;
mod product;

pub use self::descriptors::*;
pub use self::product::*;
use crate::pointer_mode::{DEVICE, HOST};
use crate::{Handle, Handles, Ptr, Status, Stream};

const NOT_INITIALIZED: i32 = 1;
const INVALID_VALUE: i32 = 3;
const EXECUTION_FAILED: i32 = 6;
const NOT_SUPPORTED: i32 = 10;

/// The release whose behaviour the CPU device follows.
const VERSION: i32 = 12_600;

#[derive(Clone, Copy, Default)]
struct Context {
    stream: Stream,
    pointer_mode: i32,
}

static CONTEXTS: Handles<Context> = Handles::new();

fn context(handle: Handle) -> Result<Context, i32> {
    CONTEXTS.get(handle).ok_or(NOT_INITIALIZED)
}

fn require(condition: bool) -> Status {
    if condition { Ok(()) } else { Err(INVALID_VALUE) }
}

fn answer<T>(place: Ptr<T>, value: T) -> Status {
    // SAFETY: the program passes null, or a place for the result.
    unsafe { place.answer(INVALID_VALUE, || value) }
}

fn register<T>(objects: &Handles<T>, place: Ptr<Handle>, object: T) -> Status {
    // SAFETY: the program passes null, or a place for the result.
    unsafe { place.answer(INVALID_VALUE, || objects.insert(object)) }
}

pub fn create(handle: Ptr<Handle>) -> Status {
    register(&CONTEXTS, handle, Context::default())
}

pub fn destroy(handle: Handle) -> Status {
    CONTEXTS.remove(handle).map(drop).ok_or(NOT_INITIALIZED)
}

pub fn get_version(_handle: Handle, version: Ptr<i32>) -> Status {
    answer(version, VERSION)
}

pub fn set_stream(handle: Handle, stream: Stream) -> Status {
    CONTEXTS.with(handle, |context| context.stream = stream).ok_or(NOT_INITIALIZED)
}

pub fn get_stream(handle: Handle, stream: Ptr<Stream>) -> Status {
    answer(stream, context(handle)?.stream)
}

pub fn set_pointer_mode(handle: Handle, mode: i32) -> Status {
    require([HOST, DEVICE].contains(&mode))?;
    CONTEXTS.with(handle, |context| context.pointer_mode = mode).ok_or(NOT_INITIALIZED)
}

pub fn get_pointer_mode(handle: Handle, mode: Ptr<i32>) -> Status {
    answer(mode, context(handle)?.pointer_mode)
}
