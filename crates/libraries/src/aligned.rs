//! CUDA's complex numbers are aligned to their whole size, and cuBLAS faults on a host scalar that is not. Fortran and
//! Rust align one only as its parts.

use crate::Ptr;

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
            room.0[..bytes].copy_from_slice(own.cast().slice(bytes));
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
            self.own.cast().slice(self.bytes).copy_from_slice(&room.0[..self.bytes]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_scalar_is_aligned_wherever_it_lies_and_only_a_result_comes_back() {
        for (start, is_written) in (0..4).flat_map(|start| [(start, false), (start, true)]) {
            let mut numbers = [0.0_f64, 1.0, 2.0, 3.0, 4.0];
            let mut expected = numbers;
            let own = Ptr::of_mut(&mut numbers).cast::<f64>().add(start).cast::<[f64; 2]>();
            let mut scalar = Aligned::new(own, 16, is_written, &|| true);
            let address = scalar.address();
            assert_eq!((address.0 % 16, address.read()), (0, own.read()));
            assert_eq!(Aligned::new(own, 16, is_written, &|| false).address().0, own.0);
            address.write([-1.0; 2]);
            drop(scalar);
            if is_written || address.0 == own.0 {
                expected[start..start + 2].fill(-1.0);
            }
            assert_eq!(numbers, expected);
        }
    }
}
