//! In Fortran a scalar such as `alpha` may lie in either memory, where C has to say which by a pointer mode.

use cufc_abi::Allocator;

use crate::{Handle, Ptr, device};

pub const HOST: i32 = 0;
pub const DEVICE: i32 = 1;

pub struct PointerMode {
    pub get: unsafe extern "C" fn(Handle, Ptr<i32>) -> i32,
    pub set: unsafe extern "C" fn(Handle, i32) -> i32,
}

impl PointerMode {
    /// Makes a call in the mode that its scalars need. Those that both sides can reach go with the others.
    pub fn suiting(&self, name: &str, handle: Handle, scalars: &[Ptr<u8>], call: &mut dyn FnMut() -> i32) -> i32 {
        let kinds: Vec<Allocator> = scalars.iter().map(|scalar| device::memory_kind(scalar.0)).collect();
        let [on_host, on_device] = [Allocator::Default, Allocator::Device].map(|kind| kinds.contains(&kind));
        if on_host && on_device {
            device::fail(&format!("the scalars of {name} must all be host variables, or all device variables"));
        }
        let mut before = HOST;
        // SAFETY: the library checks the handle as it would in the call itself.
        let status = unsafe { (self.get)(handle, Ptr::of_mut(&mut before)) };
        let wanted = if on_host {
            HOST
        } else if on_device {
            DEVICE
        } else {
            before
        };
        if status != 0 || wanted == before {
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
