//! A copy between two sections, reduced to as few loops as it needs, and its execution on the host.

use std::ops::Range;

use crate::support::section::Section;
use crate::support::system::copy_bytes;

/// One loop of a [`Plan`], with the bytes by which it advances each side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    pub extent: usize,
    pub to: isize,
    pub from: isize,
}

/// Copies `run` contiguous bytes in each iteration of `steps`, of which the first varies fastest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    pub to: usize,
    pub from: usize,
    pub run: usize,
    pub steps: Vec<Step>,
}

impl Plan {
    /// The sections are not empty, and have the same shape unless `from` is a scalar.
    pub fn new(to: &Section, from: &Section) -> Self {
        let mut plan = Self { to: to.base, from: from.base, run: to.element_bytes, steps: Vec::new() };
        for (index, axis) in to.axes.iter().enumerate().filter(|(_, axis)| axis.extent != 1) {
            let from = from.axes.get(index).map_or(0, |axis| axis.stride);
            plan.push(Step { extent: axis.extent, to: axis.stride, from });
        }
        plan
    }

    pub fn flat(to: usize, from: usize, bytes: usize) -> Self {
        Self { to, from, run: bytes, steps: Vec::new() }
    }

    fn push(&mut self, mut step: Step) {
        if step.to < 0 && step.from <= 0 {
            let last = step.extent as isize - 1;
            self.to = self.to.wrapping_add_signed(last * step.to);
            self.from = self.from.wrapping_add_signed(last * step.from);
            (step.to, step.from) = (-step.to, -step.from);
        }
        match self.steps.last_mut() {
            None if (step.to, step.from) == (self.run as isize, self.run as isize) => self.run *= step.extent,
            Some(inner)
                if (step.to, step.from) == (inner.to * inner.extent as isize, inner.from * inner.extent as isize) =>
            {
                inner.extent *= step.extent;
            }
            _ => self.steps.push(step),
        }
    }

    pub fn runs(&self) -> usize {
        self.steps.iter().map(|step| step.extent).product()
    }

    /// The widest access, of at most 16 bytes, that is aligned throughout and divides a run.
    pub fn word_bytes(&self) -> usize {
        let strides = self.steps.iter().fold(0, |bits, step| bits | step.to as usize | step.from as usize);
        1 << (self.to | self.from | self.run | strides | 16).trailing_zeros()
    }

    /// Copies some of the runs.
    ///
    /// # Safety
    /// This thread can reach both sides, and they do not overlap.
    pub unsafe fn execute(&self, runs: Range<usize>) {
        let inner = self.steps.first().copied().unwrap_or(Step { extent: 1, to: 0, from: 0 });
        let mut next = runs.start;
        while next < runs.end {
            let (to, from) = self.addresses(next);
            let row = Step { extent: (inner.extent - next % inner.extent).min(runs.end - next), ..inner };
            // SAFETY: the caller's promise, for a row that lies within the plan.
            unsafe {
                match self.run {
                    1 => copy_row::<1>(to, from, row),
                    2 => copy_row::<2>(to, from, row),
                    4 => copy_row::<4>(to, from, row),
                    8 => copy_row::<8>(to, from, row),
                    16 => copy_row::<16>(to, from, row),
                    run => row.offsets().for_each(|(a, b)| copy_bytes(to.wrapping_add(a), from.wrapping_add(b), run)),
                }
            }
            next += row.extent;
        }
    }

    /// Where each run goes, and where it comes from.
    pub fn starts(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.runs()).map(|index| self.addresses(index))
    }

    /// The addresses within which the destination lies, and the source.
    pub fn spans(&self) -> [Range<usize>; 2] {
        let span = |start: usize, stride: fn(&Step) -> isize| {
            let reaches = self.steps.iter().map(|step| stride(step) * (step.extent as isize - 1));
            let (back, forth) =
                (reaches.clone().filter(|&reach| reach < 0).sum(), reaches.filter(|&reach| reach > 0).sum());
            start.wrapping_add_signed(back)..start.wrapping_add_signed(forth) + self.run
        };
        [span(self.to, |step| step.to), span(self.from, |step| step.from)]
    }

    fn addresses(&self, mut index: usize) -> (usize, usize) {
        self.steps.iter().fold((self.to, self.from), |(to, from), step| {
            let position = (index % step.extent) as isize;
            index /= step.extent;
            (to.wrapping_add_signed(position * step.to), from.wrapping_add_signed(position * step.from))
        })
    }
}

impl Step {
    fn offsets(self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.extent as isize).map(move |index| ((index * self.to) as usize, (index * self.from) as usize))
    }
}

/// # Safety
/// As for [`Plan::execute`].
unsafe fn copy_row<const RUN: usize>(to: usize, from: usize, row: Step) {
    // SAFETY: the caller's promise. Byte arrays need no alignment.
    unsafe {
        if (row.to, row.from) == (RUN as isize, 0) {
            std::slice::from_raw_parts_mut(to as *mut [u8; RUN], row.extent).fill(*(from as *const [u8; RUN]));
        } else {
            row.offsets().for_each(|(a, b)| copy_bytes(to.wrapping_add(a), from.wrapping_add(b), RUN));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::section::Axis;

    #[test]
    fn loops_merge() {
        let reversed = |base| Section { base, element_bytes: 4, axes: vec![Axis { extent: 5, stride: -4 }] };
        assert_eq!(Plan::new(&reversed(116), &reversed(216)), Plan::flat(100, 200, 20));

        let axes = vec![Axis { extent: 8, stride: 64 }, Axis { extent: 1, stride: 7 }, Axis { extent: 8, stride: 512 }];
        let face = Section { base: 1024, element_bytes: 8, axes };
        let plan = Plan::new(&face.packed_at(4096), &face);
        assert_eq!(plan.steps, [Step { extent: 64, to: 8, from: 64 }]);
        assert_eq!(plan.word_bytes(), 8);
    }
}
