//! A transform as one pass for each axis.

use std::sync::Arc;

use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use rustfft::num_complex::Complex;
use rustfft::{Fft, FftNum, FftPlanner};

use crate::lines::Lines;
use crate::{Array, Direction, Kind, LAST, Parallel, Precision, Shape};

pub trait Passes: Send + Sync {
    /// A transform to real data in several dimensions overwrites its input.
    ///
    /// # Safety
    /// The arrays are live and aligned, and a line of the output overlaps no other line of the input.
    unsafe fn run(&self, input: Array, output: Array, direction: Direction, parallel: Parallel);
}

pub fn plan(shape: Shape) -> Box<dyn Passes> {
    match shape.precision {
        Precision::Single => Box::new(Planned::<f32>::new(shape)),
        Precision::Double => Box::new(Planned::<f64>::new(shape)),
    }
}

/// Forwards and backwards.
type BothWays<T> = [Arc<dyn Fft<T>>; 2];

enum LastAxis<T> {
    Complex(BothWays<T>),
    FromReal(Arc<dyn RealToComplex<T>>),
    ToReal(Arc<dyn ComplexToReal<T>>),
}

struct Planned<T> {
    shape: Shape,
    last: LastAxis<T>,
    /// The axes before the last, but for those of length 1.
    others: Vec<(usize, BothWays<T>)>,
}

impl<T: FftNum + Default> Planned<T> {
    fn new(shape: Shape) -> Self {
        let mut planner = FftPlanner::new();
        let mut both_ways = |length| [planner.plan_fft_forward(length), planner.plan_fft_inverse(length)];
        let length = shape.lengths[LAST];
        let last = match shape.kind {
            Kind::Complex => LastAxis::Complex(both_ways(length)),
            Kind::FromReal => LastAxis::FromReal(RealFftPlanner::new().plan_fft_forward(length)),
            Kind::ToReal => LastAxis::ToReal(RealFftPlanner::new().plan_fft_inverse(length)),
        };
        let axes = (1..LAST).filter(|&axis| shape.lengths[axis] > 1);
        Self { shape, last, others: axes.map(|axis| (axis, both_ways(shape.lengths[axis]))).collect() }
    }

    /// # Safety
    /// As for [`Passes::run`].
    unsafe fn along_others(&self, spectrum: Array, direction: Direction, parallel: Parallel) {
        let extents = self.shape.sides()[usize::from(self.shape.kind != Kind::ToReal)].extents;
        for (axis, both_ways) in &self.others {
            let lines = Lines { from: spectrum, to: spectrum, extents, axis: *axis, lengths: [extents[*axis]; 2] };
            // SAFETY: the caller's promise.
            unsafe { complex(&lines, &*both_ways[direction as usize], parallel) };
        }
    }
}

impl<T: FftNum + Default> Passes for Planned<T> {
    unsafe fn run(&self, from: Array, to: Array, direction: Direction, parallel: Parallel) {
        let lengths = self.shape.sides().map(|side| side.extents[LAST]);
        let lines = Lines { from, to, extents: self.shape.lengths, axis: LAST, lengths };
        // SAFETY: the caller's promise.
        unsafe {
            match &self.last {
                LastAxis::Complex(both_ways) => {
                    complex(&lines, &*both_ways[direction as usize], parallel);
                    self.along_others(to, direction, parallel);
                }
                LastAxis::FromReal(fft) => {
                    from_real(&lines, &**fft, parallel);
                    self.along_others(to, Direction::Forward, parallel);
                }
                LastAxis::ToReal(fft) => {
                    self.along_others(from, Direction::Inverse, parallel);
                    to_real(&lines, &**fft, parallel);
                }
            }
        }
    }
}

/// # Safety
/// As for [`Lines::map`].
unsafe fn complex<T: FftNum + Default>(lines: &Lines, fft: &dyn Fft<T>, parallel: Parallel) {
    let worker = || {
        let mut scratch = vec![Complex::default(); fft.get_inplace_scratch_len()];
        move |input: &mut Vec<Complex<T>>, output: &mut Vec<Complex<T>>| {
            fft.process_with_scratch(input, &mut scratch);
            std::mem::swap(input, output);
        }
    };
    // SAFETY: the caller's promise.
    unsafe { lines.map(parallel, worker) }
}

/// # Safety
/// As for [`Lines::map`].
unsafe fn from_real<T: FftNum + Default>(lines: &Lines, fft: &dyn RealToComplex<T>, parallel: Parallel) {
    let worker = || {
        let mut scratch = fft.make_scratch_vec();
        move |input: &mut Vec<T>, output: &mut Vec<Complex<T>>| {
            for (from, to) in input.chunks_exact_mut(fft.len()).zip(output.chunks_exact_mut(fft.complex_len())) {
                // It fails only for buffers of other lengths than the plan's.
                let _ = fft.process_with_scratch(from, to, &mut scratch);
            }
        }
    };
    // SAFETY: the caller's promise.
    unsafe { lines.map(parallel, worker) }
}

/// # Safety
/// As for [`Lines::map`].
unsafe fn to_real<T: FftNum + Default>(lines: &Lines, fft: &dyn ComplexToReal<T>, parallel: Parallel) {
    let worker = || {
        let mut scratch = fft.make_scratch_vec();
        move |input: &mut Vec<Complex<T>>, output: &mut Vec<T>| {
            for (from, to) in input.chunks_exact_mut(fft.complex_len()).zip(output.chunks_exact_mut(fft.len())) {
                // It reports imaginary parts that symmetry rules out, but has then done its work as if they were 0.
                let _ = fft.process_with_scratch(from, to, &mut scratch);
            }
        }
    };
    // SAFETY: the caller's promise.
    unsafe { lines.map(parallel, worker) }
}
