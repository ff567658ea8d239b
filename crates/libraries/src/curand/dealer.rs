//! The order of a generator's output: its sequences take turns, as the threads of a GPU would.

use std::sync::Mutex;

use rand_mt::Mt;

use super::distribution::Distribution;
use super::engine::{Engine, Philox};
use super::mrg32k3a::Mrg32k3a;
use super::xorwow::Xorwow;
use crate::Ptr;
use crate::handles::lock;

/// The sequences that one thread takes at a time. Their states fit its cache, and their output fills whole lines.
const SHARE: usize = 128;

/// Runs a body for each index below a count, in any order.
pub type Workers = fn(usize, &(dyn Fn(usize) + Sync));

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Algorithm {
    Xorwow,
    Mrg32k3a,
    Philox,
    Twister,
}

/// What decides a generator's output, and how far it has come.
#[derive(Clone, Copy)]
pub struct Settings {
    pub algorithm: Algorithm,
    pub seed: u64,
    pub is_legacy: bool,
    /// In values, except that a pair of normal ones counts once if [`Self::counts_pairs`].
    pub offset: u64,
}

impl Settings {
    /// NVIDIA documents these under "Order".
    fn sequences(self) -> usize {
        match self.algorithm {
            Algorithm::Mrg32k3a if !self.is_legacy => 81_920,
            Algorithm::Xorwow | Algorithm::Mrg32k3a => 4096,
            Algorithm::Philox => 65_536,
            Algorithm::Twister => 1,
        }
    }

    pub fn counts_pairs(self) -> bool {
        matches!(self.algorithm, Algorithm::Xorwow | Algorithm::Mrg32k3a)
    }

    /// How far the offset moves in one sequence's turn.
    fn turn(self) -> usize {
        if self.algorithm == Algorithm::Philox { Philox::BLOCK } else { 1 }
    }

    /// The sequence whose turn it is, and how much of that turn is over.
    fn place(self) -> (usize, usize) {
        ((self.offset / self.turn() as u64) as usize % self.sequences(), self.offset as usize % self.turn())
    }

    fn start<E: Engine>(self) -> Vec<Mutex<Vec<E>>> {
        let rounds = self.offset / (self.turn() * self.sequences()) as u64;
        let mut engines = E::sequences(self.seed, self.sequences(), rounds);
        engines[..self.place().0].iter_mut().for_each(E::skip_turn);
        engines.chunks(SHARE).map(|share| Mutex::new(share.to_vec())).collect()
    }
}

/// The states of all sequences, in shares.
pub enum Dealer {
    Xorwow(Vec<Mutex<Vec<Xorwow>>>),
    Mrg32k3a(Vec<Mutex<Vec<Mrg32k3a>>>),
    Philox(Vec<Mutex<Vec<Philox>>>),
    Twister(Vec<Mutex<Vec<Mt>>>),
}

impl Dealer {
    pub fn new(settings: Settings) -> Self {
        match settings.algorithm {
            Algorithm::Xorwow => Self::Xorwow(settings.start()),
            Algorithm::Mrg32k3a => Self::Mrg32k3a(settings.start()),
            Algorithm::Philox => Self::Philox(settings.start()),
            Algorithm::Twister => Self::Twister(settings.start()),
        }
    }

    pub fn fill<D: Distribution>(&self, order: &Order<D>, workers: Workers) {
        match self {
            Self::Xorwow(shares) => order.deal(shares, workers),
            Self::Mrg32k3a(shares) => order.deal(shares, workers),
            Self::Philox(shares) => order.deal(shares, workers),
            Self::Twister(shares) => order.deal(shares, workers),
        }
    }
}

/// One call for numbers.
pub struct Order<D: Distribution> {
    pub settings: Settings,
    pub distribution: D,
    pub array: Ptr<D::Value>,
    pub count: usize,
}

impl<D: Distribution> Order<D> {
    /// Places count from the start of the round of turns that is under way.
    fn deal<E: Engine>(&self, shares: &[Mutex<Vec<E>>], workers: Workers) {
        let width = if self.settings.counts_pairs() { D::TOGETHER } else { self.settings.turn() };
        let (sequence, used) = self.settings.place();
        let first = sequence * width + used;
        let end = first + self.count;
        workers(shares.len(), &|share| {
            let mut engines = lock(&shares[share]);
            for start in (share * SHARE * width..end).step_by(self.settings.sequences() * width) {
                for (engine, place) in engines.iter_mut().zip((start..end).step_by(width)) {
                    if place >= first && place + width <= end {
                        // SAFETY: these places lie within the order, and belong to this engine alone.
                        self.distribution.draw(engine, unsafe { self.array.add(place - first).slice(width) });
                    } else if place + width > first {
                        self.take_part(engine, first.saturating_sub(place), place.saturating_sub(first));
                    }
                }
            }
        });
    }

    /// Gives the rest of a Philox turn, or as much as is wanted. The sequence moves on only when the turn is over.
    fn take_part(&self, engine: &mut impl Engine, used: usize, filled: usize) {
        let (mut values, mut moved) = ([D::Value::default(); Philox::BLOCK], engine.clone());
        self.distribution.draw(&mut moved, &mut values);
        let taken = (values.len() - used).min(self.count - filled);
        // SAFETY: as in `deal`.
        unsafe { self.array.add(filled).slice(taken) }.copy_from_slice(&values[used..used + taken]);
        if used + taken == values.len() {
            *engine = moved;
        }
    }
}
