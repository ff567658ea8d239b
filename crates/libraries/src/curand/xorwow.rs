//! Marsaglia's XORWOW (Xorshift RNGs, 2003): a shift register of 160 bits, added to a counter.
//!
//! A step of the register is linear over GF(2), so `n` steps are the polynomial `x^n` in it, modulo its characteristic
//! polynomial (Haramoto and others, 2008).

use std::{array, iter};

use super::engine::{Engine, power};

/// The register, or a polynomial below degree 160 with its lowest term first.
type Bits = [u32; 5];

/// Without its leading term.
const CHARACTERISTIC: Bits = [0x0006_0001, 0x0861_0030, 0x0006_2121, 0x0f3c_0035, 0x0000_0f0e];
const SEQUENCE_LENGTH: u128 = 1 << 67;
const COUNTER_STEP: u32 = 362_437;

#[derive(Clone)]
pub struct Xorwow {
    register: Bits,
    counter: u32,
}

impl Engine for Xorwow {
    fn sequences(seed: u64, count: usize, turns: u64) -> Vec<Self> {
        let low = (seed as u32 ^ 0xaad2_6b49).wrapping_mul(1_099_087_573);
        let high = ((seed >> 32) as u32 ^ 0xf7dc_efdd).wrapping_mul(2_591_861_531);
        let seeded = [
            low.wrapping_add(123_456_789),
            low ^ 362_436_069,
            high.wrapping_add(521_288_629),
            high ^ 88_675_123,
            low.wrapping_add(5_783_321),
        ];
        // The counter's period divides the length of a sequence, so all sequences start with the same one.
        let counter =
            [low, high, COUNTER_STEP.wrapping_mul(turns as u32)].into_iter().fold(6_615_241, u32::wrapping_add);
        let (first, stride) = (evaluate(steps(turns.into()), seeded, step), steps(SEQUENCE_LENGTH));
        let registers = iter::successors(Some(first), |&register| Some(evaluate(stride, register, step)));
        registers.take(count).map(|register| Xorwow { register, counter }).collect()
    }

    fn word(&mut self) -> u32 {
        self.register = step(self.register);
        self.counter = self.counter.wrapping_add(COUNTER_STEP);
        self.register[4].wrapping_add(self.counter)
    }
}

fn step([a, b, c, d, e]: Bits) -> Bits {
    let t = a ^ (a >> 2);
    [b, c, d, e, e ^ (e << 4) ^ t ^ (t << 1)]
}

/// The polynomial that stands for `count` steps.
fn steps(count: u128) -> Bits {
    power([1, 0, 0, 0, 0], [2, 0, 0, 0, 0], count, |left, right| evaluate(left, right, times_x))
}

fn times_x(terms: Bits) -> Bits {
    let shifted =
        array::from_fn(|index| terms[index] << 1 | index.checked_sub(1).map_or(0, |below| terms[below] >> 31));
    if terms[4] >> 31 == 1 { sum(shifted, CHARACTERISTIC) } else { shifted }
}

/// Applies a polynomial in the linear map `x` to `value`.
fn evaluate(polynomial: Bits, mut value: Bits, x: impl Fn(Bits) -> Bits) -> Bits {
    let mut total = [0; 5];
    for degree in 0..160 {
        if polynomial[degree / 32] >> (degree % 32) & 1 == 1 {
            total = sum(total, value);
        }
        value = x(value);
    }
    total
}

fn sum(a: Bits, b: Bits) -> Bits {
    [a[0] ^ b[0], a[1] ^ b[1], a[2] ^ b[2], a[3] ^ b[3], a[4] ^ b[4]]
}
