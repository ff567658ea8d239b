//! Takes the lines along one axis out of an array, a few at a time, and puts what becomes of them into another.

use std::ops::Range;

use crate::{Array, Parallel, PerAxis};

/// Neighbouring lines that are moved together, so that a strided walk uses all of each cache line.
const TILE_LINES: usize = 8;
/// Enough work for a thread to be worth its buffers.
const PIECE_ELEMENTS: usize = 1 << 15;

/// One pass over all the lines along an axis.
pub struct Lines {
    pub from: Array,
    pub to: Array,
    /// Along the other axes, which the two arrays share.
    pub extents: PerAxis,
    pub axis: usize,
    /// The elements of a line in each array.
    pub lengths: [usize; 2],
}

impl Lines {
    /// Each piece of the work gets a function from `worker`, which turns a tile of packed lines into one for the
    /// output. It may swap the two buffers if they are alike.
    ///
    /// # Safety
    /// The arrays are live and aligned for `A` and `B`, and a line of the output overlaps no other line of the input.
    pub unsafe fn map<A, B, F>(&self, parallel: Parallel, worker: impl Fn() -> F + Sync)
    where
        A: Copy + Default,
        B: Copy + Default,
        F: FnMut(&mut Vec<A>, &mut Vec<B>),
    {
        let axes = self.other_axes();
        let total: usize = axes.iter().map(|&axis| self.extents[axis]).product();
        let piece = (PIECE_ELEMENTS / self.lengths[0]).max(1);
        let piece = if piece >= TILE_LINES || total < TILE_LINES * TILE_LINES { piece } else { TILE_LINES };
        parallel(total.div_ceil(piece), &|index| {
            let (mut input, mut output, mut work) = (Vec::new(), Vec::new(), worker());
            let end = total.min((index + 1) * piece);
            for first in (index * piece..end).step_by(TILE_LINES) {
                let tile = first..end.min(first + TILE_LINES);
                input.resize(tile.len() * self.lengths[0], A::default());
                output.resize(tile.len() * self.lengths[1], B::default());
                // SAFETY: the caller's promise. No other piece has these lines.
                self.visit(self.from, axes, &tile, &mut input, |own, place| *own = unsafe { place.read() });
                work(&mut input, &mut output);
                // SAFETY: as above.
                self.visit(self.to, axes, &tile, &mut output, |own, place| unsafe { place.write(*own) });
            }
        });
    }

    /// The axes that number the lines. The first is that along which lines lie nearest to each other.
    fn other_axes(&self) -> [usize; 3] {
        let mut axes = [1, 2, 3].map(|step| (self.axis + step) % self.extents.len());
        axes.sort_by_key(|&axis| self.to.strides[axis]);
        axes
    }

    /// The first element of a line.
    fn start<T>(&self, array: Array, axes: [usize; 3], mut line: usize) -> *mut T {
        axes.into_iter().fold(array.address as *mut T, |start, axis| {
            let position = line % self.extents[axis];
            line /= self.extents[axis];
            start.wrapping_add(position * array.strides[axis])
        })
    }

    /// Pairs each element of `packed` with its place in the array, in the order that suits the caches.
    fn visit<T>(
        &self,
        array: Array,
        axes: [usize; 3],
        tile: &Range<usize>,
        packed: &mut [T],
        action: impl Fn(&mut T, *mut T),
    ) {
        let (stride, length) = (array.strides[self.axis], packed.len() / tile.len());
        let starts: [*mut T; TILE_LINES] = std::array::from_fn(|line| self.start(array, axes, tile.start + line));
        if stride == 1 {
            for (line, start) in packed.chunks_exact_mut(length).zip(starts) {
                line.iter_mut().enumerate().for_each(|(position, own)| action(own, start.wrapping_add(position)));
            }
        } else {
            for position in 0..length {
                for (line, start) in starts[..tile.len()].iter().enumerate() {
                    action(&mut packed[line * length + position], start.wrapping_add(position * stride));
                }
            }
        }
    }
}
