//! Batches of unscaled Fourier transforms in up to three dimensions, on strided memory and on several threads.
//!
//! `rustfft` and `realfft` transform single lines, and this crate walks over the lines. It has no generic interface, so
//! that their large generic code is compiled here once, and not again with each change of the caller.

mod lines;
mod passes;

use std::collections::TryReserveError;

use passes::Passes;

/// Calls its second argument once with each number below the first, on any threads, and returns after the last call.
pub type Parallel<'a> = &'a dyn Fn(usize, &(dyn Fn(usize) + Sync));

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    Single,
    Double,
}

/// The spectrum of real data has only the first `n / 2 + 1` elements of the last axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Complex,
    FromReal,
    ToReal,
}

/// The sign of the exponent, which is negative forwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Inverse,
}

/// A number for the batch, and then for each of three axes. Transforms of lower rank have leading axes of length 1.
pub type PerAxis = [usize; 4];

/// The axis whose length differs between real data and its spectrum.
pub const LAST: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub precision: Precision,
    pub kind: Kind,
    /// None is 0.
    pub lengths: PerAxis,
}

/// One side of a transform: how many elements it has along each axis, and their size.
#[derive(Clone, Copy, Debug)]
pub struct Side {
    pub extents: PerAxis,
    pub element_bytes: usize,
}

impl Shape {
    /// The input and the output.
    pub fn sides(self) -> [Side; 2] {
        let real_bytes = if self.precision == Precision::Single { 4 } else { 8 };
        let real = Side { extents: self.lengths, element_bytes: real_bytes };
        let mut complex = Side { extents: self.lengths, element_bytes: 2 * real_bytes };
        if self.kind != Kind::Complex {
            complex.extents[LAST] = self.lengths[LAST] / 2 + 1;
        }
        match self.kind {
            Kind::Complex => [complex, complex],
            Kind::FromReal => [real, complex],
            Kind::ToReal => [complex, real],
        }
    }
}

impl Side {
    /// The bytes from the start of the first element to the end of the last, unless no memory could be that large.
    pub fn span(self, strides: PerAxis) -> Option<usize> {
        let add = |sum: usize, (extent, stride): (usize, usize)| sum.checked_add((extent - 1).checked_mul(stride)?);
        let elements = self.extents.into_iter().zip(strides).try_fold(1, add)?;
        elements.checked_mul(self.element_bytes).filter(|&bytes| isize::try_from(bytes).is_ok())
    }
}

/// Where one side's elements are. Strides count elements.
#[derive(Clone, Copy, Debug)]
pub struct Array {
    pub address: usize,
    pub strides: PerAxis,
}

pub struct Transform {
    shape: Shape,
    passes: Box<dyn Passes>,
}

impl Transform {
    pub fn new(shape: Shape) -> Self {
        Self { shape, passes: passes::plan(shape) }
    }

    /// The input keeps its values, except where it overlaps the output, which it may do in any way. `direction` matters
    /// only for complex transforms. It fails if there is no memory for a copy of the input, where one is needed.
    ///
    /// # Safety
    /// Both arrays are live throughout their spans and aligned for their real type, and nothing else uses them.
    pub unsafe fn run(
        &self,
        mut input: Array,
        output: Array,
        direction: Direction,
        parallel: Parallel,
    ) -> Result<(), TryReserveError> {
        let mut copy = Vec::<f64>::new();
        if let Some(bytes) = self.bytes_to_copy(input, output) {
            copy.try_reserve_exact(bytes.div_ceil(size_of::<f64>()))?;
            let address = copy.as_mut_ptr() as usize;
            // SAFETY: the caller's promise, and the new block is large enough.
            unsafe { copy_in_pieces(address, input.address, bytes, parallel) };
            input.address = address;
        }
        // SAFETY: the caller's promise. Any line of the output now overlaps no other line of the input than its own.
        unsafe { self.passes.run(input, output, direction, parallel) };
        Ok(())
    }

    /// The input's span, if working on the input where it is would spoil it, or spoil the result.
    fn bytes_to_copy(&self, input: Array, output: Array) -> Option<usize> {
        let [from, to] = self.shape.sides();
        let (read, written) = (from.span(input.strides)?, to.span(output.strides)?);
        let overlaps = input.address < output.address + written && output.address < input.address + read;
        let changes_input = self.shape.kind == Kind::ToReal && self.shape.lengths[1..LAST] != [1, 1];
        let steps_alike = |axis: usize| {
            from.extents[axis] == 1
                || input.strides[axis] * from.element_bytes == output.strides[axis] * to.element_bytes
        };
        let lines_coincide = input.address == output.address
            && (0..LAST).all(steps_alike)
            && input.strides[LAST] == output.strides[LAST]
            && (self.shape.kind == Kind::Complex || input.strides[LAST] == 1);
        (!lines_coincide && (overlaps || changes_input)).then_some(read)
    }
}

/// # Safety
/// Both ranges are live, and apart.
unsafe fn copy_in_pieces(to: usize, from: usize, bytes: usize, parallel: Parallel) {
    const PIECE: usize = 1 << 20;
    parallel(bytes.div_ceil(PIECE), &|index| {
        let start = index * PIECE;
        // SAFETY: the caller's promise.
        unsafe {
            std::ptr::copy_nonoverlapping(
                (from + start) as *const u8,
                (to + start) as *mut u8,
                PIECE.min(bytes - start),
            )
        }
    });
}

#[cfg(test)]
mod tests;
