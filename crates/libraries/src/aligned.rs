//! CUDA's complex numbers are aligned to their whole size, and NVIDIA's libraries fault on one that is not. Fortran and
//! Rust align one only as its parts. A host scalar is copied here, and device data by the runtime.

use cufc_abi::library::Array;

use crate::{Handle, Ptr};

/// An array whose elements have this alignment, and of which a call uses at most `elements`.
pub fn array(address: usize, alignment: usize, elements: usize) -> Array {
    Array { address, alignment, most_bytes: elements.saturating_mul(alignment), is_kept: false, listed: 0 }
}

/// The addresses of a batch of such arrays.
pub fn list(address: usize, count: i32, alignment: usize, elements: usize) -> Array {
    match usize::try_from(count) {
        Ok(listed @ 1..) => Array { listed, ..array(address, alignment, elements) },
        _ => array(address, 1, 0),
    }
}

pub fn kept(address: usize) -> Array {
    Array { is_kept: true, ..array(address, 1, 0) }
}

/// The most elements of a matrix with this leading dimension, or a vector with this step, in a call with these sizes.
pub fn reach(step: i64, sizes: &[i64]) -> usize {
    let longest = sizes.iter().copied().fold(0, i64::max);
    step.unsigned_abs().max(1).saturating_mul(longest.unsigned_abs()) as usize
}

/// The most that any element needs.
const WIDEST: usize = 16;
/// Where a disguised address keeps its lowest bits. No real address reaches so high.
const DISGUISE_SHIFT: u32 = 56;

/// cuSPARSE refuses to put a misaligned address into a descriptor, so that holds it in an aligned disguise.
pub fn disguised(values: Ptr<u8>, alignment: impl FnOnce() -> usize) -> Ptr<u8> {
    let excess = values.0 % WIDEST;
    if excess == 0 || values.0.is_multiple_of(alignment().max(1)) {
        return values;
    }
    Ptr::at((values.0 - excess) | excess << DISGUISE_SHIFT)
}

fn revealed(held: usize) -> usize {
    held % (1 << DISGUISE_SHIFT) + (held >> DISGUISE_SHIFT)
}

/// Takes any disguise off the address that a call with this status has given, and passes the status on.
///
/// # Safety
/// `place` is null or valid.
pub unsafe fn reveal(status: i32, place: Ptr<usize>) -> i32 {
    if status == 0 && !place.is_null() {
        // SAFETY: the caller's promise.
        unsafe { place.write(revealed(place.read())) };
    }
    status
}

/// The address of the values that a descriptor of cuSPARSE's holds, which may be another for one call.
pub struct Values {
    descriptor: Handle,
    set: Setter,
    held: usize,
    pub own: usize,
    is_replaced: bool,
}

type Getter = unsafe fn(Handle, Ptr<usize>) -> i32;
type Setter = unsafe fn(Handle, Ptr<u8>) -> i32;

impl Values {
    pub fn of(descriptor: Handle, get: Getter, set: Setter) -> Self {
        let mut held = 0;
        // SAFETY: the library checks the descriptor as it would in any other call.
        unsafe { get(descriptor, Ptr::of_mut(&mut held)) };
        Self { descriptor, set, held, own: revealed(held), is_replaced: false }
    }

    pub fn replace(&mut self, address: usize) {
        if address != self.held {
            // SAFETY: the descriptor has given an address, so it is valid.
            self.is_replaced = unsafe { (self.set)(self.descriptor, Ptr::at(address)) } == 0;
        }
    }
}

impl Drop for Values {
    fn drop(&mut self) {
        if self.is_replaced {
            // SAFETY: as in `replace`.
            unsafe { (self.set)(self.descriptor, Ptr::at(self.held)) };
        }
    }
}

#[repr(C, align(16))]
struct Room([u8; 16]);

/// A scalar for one call of NVIDIA's library: the program's own, or a copy of it.
pub struct Aligned<T> {
    own: Ptr<T>,
    bytes: usize,
    copy: Option<Room>,
    is_written: bool,
}

impl<T> Aligned<T> {
    /// `is_hosts` says whether the library uses the scalar during the call, not later on the device.
    pub fn new(own: Ptr<T>, bytes: usize, is_written: bool, is_hosts: &dyn Fn() -> bool) -> Self {
        let copy = (!own.0.is_multiple_of(bytes) && is_hosts()).then(|| {
            let mut room = Room([0; 16]);
            // SAFETY: it is the program's scalar, in memory that the host can read.
            room.0[..bytes].copy_from_slice(unsafe { own.cast().slice(bytes) });
            room
        });
        Self { own, bytes, copy, is_written }
    }

    pub fn address(&mut self) -> Ptr<T> {
        self.copy.as_mut().map_or(self.own, |room| Ptr::of_mut(room).cast())
    }
}

impl<T> Drop for Aligned<T> {
    fn drop(&mut self) {
        if let Some(room) = self.copy.as_ref().filter(|_| self.is_written) {
            // SAFETY: as in `new`.
            unsafe { self.own.cast().slice(self.bytes) }.copy_from_slice(&room.0[..self.bytes]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_misaligned_address_is_disguised_and_it_comes_back() {
        for (address, alignment) in [(0x7f00_0000_1008, 16), (0x7f00_0000_100c, 8)] {
            let held = disguised(Ptr::at(address), || alignment).0;
            assert_eq!((held % alignment, revealed(held)), (0, address));
            assert_eq!(disguised(Ptr::at(address), || 4).0, address);
        }
    }

    #[test]
    fn a_host_scalar_is_aligned_wherever_it_lies_and_only_a_result_comes_back() {
        for (start, is_written) in (0..4).flat_map(|start| [(start, false), (start, true)]) {
            let mut numbers = [0.0_f64, 1.0, 2.0, 3.0, 4.0];
            let mut expected = numbers;
            let own = Ptr::of_mut(&mut numbers).cast::<f64>().add(start).cast::<[f64; 2]>();
            let mut scalar = Aligned::new(own, 16, is_written, &|| true);
            let address = scalar.address();
            // SAFETY: both are within `numbers` or its copy.
            unsafe { assert_eq!((address.0 % 16, address.read()), (0, own.read())) };
            assert_eq!(Aligned::new(own, 16, is_written, &|| false).address().0, own.0);
            // SAFETY: likewise.
            unsafe { address.write([-1.0; 2]) };
            drop(scalar);
            if is_written || address.0 == own.0 {
                expected[start..start + 2].fill(-1.0);
            }
            assert_eq!(numbers, expected);
        }
    }
}
