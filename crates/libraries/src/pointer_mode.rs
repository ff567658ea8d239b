//! In Fortran a scalar such as `alpha` may lie in either memory, where C has to say which by a pointer mode.

use cufc_abi::Allocator;

use crate::{Handle, Ptr, device};

pub const HOST: i32 = 0;
pub const DEVICE: i32 = 1;

/// What gives the value of a scalar within queued work. One of the host's is read at once.
pub fn deferred<T: Copy + Send>(mode: i32, place: Ptr<T>) -> impl Fn() -> T + Send + use<T> {
    // SAFETY: the program's scalar lies where the mode says, and one of the device's is read within queued work.
    let read = move || unsafe { place.read() };
    let early = (mode == HOST).then(read);
    move || early.unwrap_or_else(read)
}

pub struct PointerMode {
    pub get: unsafe extern "C" fn(Handle, Ptr<i32>) -> i32,
    pub set: unsafe extern "C" fn(Handle, i32) -> i32,
}

impl PointerMode {
    /// Nothing if the handle is not valid.
    fn of(&self, handle: Handle) -> Option<i32> {
        let mut mode = HOST;
        // SAFETY: the library checks the handle as it would in any other call.
        (unsafe { (self.get)(handle, Ptr::of_mut(&mut mode)) } == 0).then_some(mode)
    }

    pub fn is_host(&self, handle: Handle) -> bool {
        self.of(handle) == Some(HOST)
    }

    /// Makes a call in the mode that its scalars need. Those that both sides can reach go with the others.
    pub fn suiting(&self, name: &str, handle: Handle, scalars: &[Ptr<u8>], call: &mut dyn FnMut() -> i32) -> i32 {
        let (mut on_host, mut on_device) = (false, false);
        for kind in scalars.iter().map(|scalar| device::memory_kind(scalar.0)) {
            on_host |= kind == Allocator::Default;
            on_device |= kind == Allocator::Device;
        }
        if on_host && on_device {
            device::fail(&format!("the scalars of {name} must all be host variables, or all device variables"));
        }
        let Some(before) = self.of(handle) else { return call() };
        let wanted = if on_host {
            HOST
        } else if on_device {
            DEVICE
        } else {
            before
        };
        if wanted == before {
            return call();
        }
        // SAFETY: the handle is valid.
        let set = |mode| unsafe { (self.set)(handle, mode) };
        set(wanted);
        let status = call();
        set(before);
        status
    }
}
