//! L'Ecuyer's MRG32k3a (Good parameters and implementations for combined multiple recursive random number generators,
//! 1999): the difference of two linear recurrences of order three.

use std::{array, iter};

use super::engine::{Engine, power};

type Vector = [u64; 3];
type Matrix = [Vector; 3];

const M1: u64 = 4_294_967_087;
const M2: u64 = 4_294_944_443;
/// The weights of the last three values, oldest first.
const WEIGHTS: [Vector; 2] = [[M1 - 810_728, 1_403_580, 0], [M2 - 1_370_589, 0, 527_612]];
const SEQUENCE_LENGTH: u128 = 1 << 76;
const PUBLISHED_SEED: u64 = 12_345;

#[derive(Clone)]
pub struct Mrg32k3a(Vector, Vector);

impl Mrg32k3a {
    /// From 1 to `M1`.
    fn next(&mut self) -> f64 {
        let (first, second) = (dot::<M1>(WEIGHTS[0], self.0), dot::<M2>(WEIGHTS[1], self.1));
        *self = Mrg32k3a([self.0[1], self.0[2], first], [self.1[1], self.1[2], second]);
        (if first > second { first - second } else { first + M1 - second }) as f64
    }
}

impl Engine for Mrg32k3a {
    fn sequences(seed: u64, count: usize, turns: u64) -> Vec<Self> {
        let (low, high) = if seed == 0 { (1, 1) } else { (seed & 0xffff_ffff ^ 0x5555_5555, seed >> 32 ^ 0xaaaa_aaaa) };
        let first = starts::<M1>(WEIGHTS[0], [low, high, low], turns);
        let second = starts::<M2>(WEIGHTS[1], [high, low, high], turns);
        first.zip(second).take(count).map(|(first, second)| Mrg32k3a(first, second)).collect()
    }

    /// The factor stretches the range over all 32 bits.
    fn word(&mut self) -> u32 {
        (self.next() * 1.000_000_048_662) as u32
    }

    fn single(&mut self) -> f32 {
        self.double() as f32
    }

    fn double(&mut self) -> f64 {
        self.next() * 2.328_306_549_837_829e-10
    }
}

/// One recurrence's state in each sequence, after `skipped` steps.
fn starts<const M: u64>(weights: Vector, seed: Vector, skipped: u64) -> impl Iterator<Item = Vector> {
    let steps = |count| power([[1, 0, 0], [0, 1, 0], [0, 0, 1]], [[0, 1, 0], [0, 0, 1], weights], count, product::<M>);
    let apply = |matrix: Matrix, state| matrix.map(|row| dot::<M>(row, state));
    let (first, stride) = (apply(steps(skipped.into()), seed.map(|x| x * PUBLISHED_SEED % M)), steps(SEQUENCE_LENGTH));
    iter::successors(Some(first), move |&state| Some(apply(stride, state)))
}

fn product<const M: u64>(left: Matrix, right: Matrix) -> Matrix {
    left.map(|row| array::from_fn(|column| dot::<M>(row, right.map(|other| other[column]))))
}

fn dot<const M: u64>(a: Vector, b: Vector) -> u64 {
    (a[0] * b[0] % M + a[1] * b[1] % M + a[2] * b[2] % M) % M
}
