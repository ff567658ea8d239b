//! C's `cudaDeviceProp`, whose layout in CUDA 12 is that of CUDA 11 with more at its end.

use crate::api::cudafor::ordinal;
use crate::device::backend;
use crate::support::error::Result;

pub type Cuda11 = [u8; 728];
pub type Cuda12 = [u8; 1032];

const NAME_BYTES: usize = 256;
/// After the name come identifiers, which are left at 0.
const TOTAL_MEMORY_OFFSET: usize = 288;

/// Marks a `size_t` among the `int`s.
const WIDE: i32 = 1 << 16;

/// The device attribute of each member after `totalGlobalMem`, and of each element of those that are arrays.
#[rustfmt::skip]
const MEMBERS: &[i32] = &[
    // From `sharedMemPerBlock` to `computeMode`.
    WIDE | 8, 12, 10, WIDE | 11, 1, 2, 3, 4, 5, 6, 7, 13, WIDE | 9, 75, 76, WIDE | 14, WIDE | 51, 15, 16, 17, 18, 19, 20,
    // The limits of textures.
    21, 77, 69, 22, 23, 73, 74, 70, 71, 72, 45, 46, 24, 25, 26, 47, 48, 49, 52, 42, 43, 27, 28, 29, 53, 54,
    // Those of surfaces, and `surfaceAlignment`.
    55, 56, 57, 58, 59, 60, 61, 62, 63, 64, 65, 66, 67, 68, WIDE | 30,
    // From `concurrentKernels` to `sharedMemPerMultiprocessor`.
    31, 32, 33, 34, 50, 35, 40, 41, 36, 37, 38, 108, 39, 78, 79, 80, WIDE | 81,
    // From `regsPerMultiprocessor` to `reservedSharedMemPerBlock`, with which CUDA 11 ends.
    82, 83, 84, 85, 86, 87, 88, 89, 90, 91, 95, 96, WIDE | 97, 100, 101, 106, 109, WIDE | 111,
    // From `hostRegisterSupported` to `unifiedFunctionPointers`.
    99, 112, 113, 114, 115, 116, 117, 118, 119, 121, 125, 120, 129,
];

/// The structure's first `BYTES` bytes.
pub fn of<const BYTES: usize>(device: i32) -> Result<[u8; BYTES]> {
    let device = ordinal(device)?;
    let mut bytes = backend().device_name(device)?.into_bytes();
    bytes.truncate(NAME_BYTES - 1);
    bytes.resize(TOTAL_MEMORY_OFFSET, 0);
    bytes.extend(backend().total_memory(device)?.to_le_bytes());
    for member in MEMBERS {
        let width = if member & WIDE == 0 { size_of::<i32>() } else { size_of::<usize>() };
        // A driver that does not know an attribute does not have the feature.
        let value = backend().device_attribute(device, member & !WIDE).unwrap_or(0);
        bytes.resize(bytes.len().next_multiple_of(width), 0);
        bytes.extend(&i64::from(value).to_le_bytes()[..width]);
    }
    Ok(std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0)))
}
