//! What the generators have in common, and the two that come from crates: Philox and the Mersenne Twister.

use rand_mt::Mt;

/// One sequence of random words. A generator deals its output from many of them in turn.
pub trait Engine: Clone + Send + 'static {
    /// The first `count` sequences of a seed, each after `turns` calls of [`Engine::skip_turn`].
    fn sequences(seed: u64, count: usize, turns: u64) -> Vec<Self>;

    fn word(&mut self) -> u32;

    /// Passes what one turn at making integers would use.
    fn skip_turn(&mut self) {
        self.word();
    }

    /// Above 0, and at most 1.
    fn single(&mut self) -> f32 {
        const UNIT: f32 = 1.0 / (1_u64 << 32) as f32;
        self.word() as f32 * UNIT + UNIT / 2.0
    }

    /// Above 0, and at most 1.
    fn double(&mut self) -> f64 {
        const UNIT: f64 = 1.0 / (1_u64 << 53) as f64;
        let (low, high) = (u64::from(self.word()), u64::from(self.word()));
        (low ^ (high << 21)) as f64 * UNIT + UNIT / 2.0
    }
}

/// Philox4x32-10. The high half of the counter numbers the sequence.
#[derive(Clone)]
pub struct Philox(rand_philox::Philox);

impl Philox {
    /// The words that one value of the counter gives.
    pub const BLOCK: usize = 4;
}

impl Engine for Philox {
    fn sequences(seed: u64, count: usize, turns: u64) -> Vec<Self> {
        let key = [seed as u32, (seed >> 32) as u32];
        (0..count as u128).map(|index| Philox(rand_philox::Philox::new(key, index << 64 | u128::from(turns)))).collect()
    }

    fn word(&mut self) -> u32 {
        self.0.next_u32()
    }

    fn skip_turn(&mut self) {
        self.0.fill_u32(&mut [0; Self::BLOCK]);
    }
}

/// MT19937. It cannot jump, so it has only one sequence, which always starts at its beginning.
impl Engine for Mt {
    fn sequences(seed: u64, _count: usize, _turns: u64) -> Vec<Self> {
        vec![u32::try_from(seed).map_or_else(|_| Mt::new_with_key([seed as u32, (seed >> 32) as u32]), Mt::new)]
    }

    fn word(&mut self) -> u32 {
        self.next_u32()
    }
}

/// `base` to a power, by repeated squaring.
pub fn power<T: Copy>(one: T, base: T, exponent: u128, multiply: impl Fn(T, T) -> T) -> T {
    (0..u128::BITS - exponent.leading_zeros()).rev().fold(one, |result, bit| {
        let square = multiply(result, result);
        if exponent >> bit & 1 == 1 { multiply(square, base) } else { square }
    })
}
