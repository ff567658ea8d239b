//! Memory in two and three dimensions, as CUDA describes it.

use super::{scale, size};
use crate::support::error::{Code, Result};
use crate::support::section::{Axis, Section};

/// `type(cudaPitchedPtr)`. Its sizes are in bytes, as in C.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PitchedAddress {
    pub address: usize,
    pub pitch: i64,
    pub width: i64,
    pub height: i64,
}

/// `height` rows of `width` elements of `unit` bytes each, which start `pitch` elements apart.
pub fn rows(address: usize, unit: usize, pitch: i64, width: i64, height: i64) -> Result<Section> {
    Code::INVALID_PITCH.unless(width <= pitch)?;
    let axes = vec![
        Axis { extent: size(width)?, stride: unit as isize },
        Axis { extent: size(height)?, stride: scale(pitch, unit)? as isize },
    ];
    Ok(Section { base: address, element_bytes: unit, axes })
}

/// A box of bytes in pitched memory.
pub fn cuboid(pitched: PitchedAddress, [x, y, z]: [i64; 3], [width, height, depth]: [i64; 3]) -> Result<Section> {
    Code::INVALID_PITCH.unless(x.saturating_add(width) <= pitched.pitch)?;
    Code::INVALID_VALUE.unless(y.saturating_add(height) <= pitched.height || (depth <= 1 && z == 0))?;
    let slice = scale(pitched.height, size(pitched.pitch)?)?;
    let offsets = [size(x)?, scale(y, size(pitched.pitch)?)?, scale(z, slice)?];
    let start = offsets.into_iter().try_fold(pitched.address, usize::checked_add).ok_or(Code::INVALID_VALUE)?;
    let mut section = rows(start, 1, pitched.pitch, width, height)?;
    section.axes.push(Axis { extent: size(depth)?, stride: slice as isize });
    Ok(section)
}
