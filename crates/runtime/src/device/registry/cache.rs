//! Freed device and pinned blocks, kept for the next allocation of their size.
//!
//! Whole blocks from the backend are kept, not pieces of larger ones, because CUDA-aware MPI needs memory from a plain
//! `cuMemAlloc` for its IPC handles. Managed blocks are not kept: they would carry their advice and residency along.

use std::collections::BTreeMap;

use crate::device::backend::Place;

const SMALLEST: usize = 256;
/// The GPU's page size, to which the driver rounds large blocks anyway.
const COARSEST: usize = 2 << 20;

/// The size of the block that serves a request: at most an eighth more, so that nearly equal requests share blocks.
pub fn capacity(bytes: usize) -> usize {
    let step = ((1_usize << bytes.max(1).ilog2()) / 8).clamp(SMALLEST, COARSEST);
    bytes.checked_next_multiple_of(step).unwrap_or(bytes)
}

pub struct Cache {
    pools: Vec<Pool>,
}

/// The blocks of one memory.
struct Pool {
    place: Place,
    limit: usize,
    bytes: usize,
    /// Counts the blocks put in.
    clock: u64,
    by_capacity: BTreeMap<usize, Shelf>,
}

#[derive(Default)]
struct Shelf {
    addresses: Vec<usize>,
    last_used: u64,
}

impl Cache {
    pub const fn new() -> Self {
        Self { pools: Vec::new() }
    }

    pub fn take(&mut self, place: Place, bytes: usize) -> Option<usize> {
        self.pool(place)?.take(capacity(bytes))
    }

    /// Starts to keep the blocks of a memory, unless that is done already.
    pub fn open(&mut self, place: Place, limit: usize) {
        if self.pool(place).is_none() {
            self.pools.push(Pool::new(place, limit));
        }
    }

    /// Offers a block, and returns those that are to go back to the backend.
    pub fn put(&mut self, place: Place, bytes: usize, address: usize) -> Vec<(Place, usize)> {
        self.pool(place).map_or_else(|| vec![(place, address)], |pool| pool.put(capacity(bytes), address))
    }

    fn pool(&mut self, place: Place) -> Option<&mut Pool> {
        self.pools.iter_mut().find(|pool| pool.place == place)
    }

    pub fn drain(&mut self) -> Vec<(Place, usize)> {
        self.pools.iter_mut().flat_map(|pool| pool.shrink_to(0)).collect()
    }

    pub fn bytes(&self, place: Place) -> usize {
        self.pools.iter().find(|pool| pool.place == place).map_or(0, |pool| pool.bytes)
    }

    /// Slow, and meant for diagnosis.
    pub fn holds(&self, address: usize) -> bool {
        self.pools.iter().flat_map(|pool| pool.by_capacity.values()).any(|shelf| shelf.addresses.contains(&address))
    }
}

impl Pool {
    fn new(place: Place, limit: usize) -> Self {
        Self { place, limit, bytes: 0, clock: 0, by_capacity: BTreeMap::new() }
    }

    fn take(&mut self, capacity: usize) -> Option<usize> {
        let address = self.by_capacity.get_mut(&capacity)?.addresses.pop()?;
        self.bytes -= capacity;
        Some(address)
    }

    fn put(&mut self, capacity: usize, address: usize) -> Vec<(Place, usize)> {
        let Some(room) = self.limit.checked_sub(capacity) else { return vec![(self.place, address)] };
        let surplus = self.shrink_to(room);
        self.clock += 1;
        self.bytes += capacity;
        let shelf = self.by_capacity.entry(capacity).or_default();
        shelf.addresses.push(address);
        shelf.last_used = self.clock;
        surplus
    }

    /// Gives up blocks of the sizes that have gone unused the longest.
    fn shrink_to(&mut self, bytes: usize) -> Vec<(Place, usize)> {
        let mut surplus = Vec::new();
        while self.bytes > bytes {
            let Some((&capacity, _)) = self.by_capacity.iter().min_by_key(|(_, shelf)| shelf.last_used) else { break };
            while self.bytes > bytes {
                let Some(address) = self.take(capacity) else {
                    self.by_capacity.remove(&capacity);
                    break;
                };
                surplus.push((self.place, address));
            }
        }
        surplus
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn capacities_waste_little() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..10_000 {
            let bits = random.u32(1..40);
            let bytes = random.usize(1..1 << bits);
            let waste = capacity(bytes) - bytes;
            assert!(waste < SMALLEST || (waste <= bytes / 8 && waste < COARSEST), "{bytes}");
        }
    }

    #[test]
    fn a_pool_keeps_within_its_limit_and_loses_nothing() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut pool = Pool::new(Place::default(), 10 * SMALLEST);
        let mut kept = BTreeMap::new();
        for address in 0..5000 {
            let capacity = SMALLEST * random.usize(1..13);
            if random.bool() {
                kept.insert(address, capacity);
                pool.put(capacity, address).iter().for_each(|(_, evicted)| assert!(kept.remove(evicted).is_some()));
            } else if let Some(taken) = pool.take(capacity) {
                assert_eq!(kept.remove(&taken), Some(capacity));
            }
            assert_eq!(pool.bytes, kept.values().sum::<usize>());
            assert!(pool.bytes <= pool.limit);
        }
    }

    #[test]
    fn the_stalest_size_goes_first() {
        let mut pool = Pool::new(Place::default(), 1024);
        pool.put(512, 1);
        pool.put(256, 2);
        assert_eq!(pool.put(768, 3), [(Place::default(), 1)]);
    }
}
