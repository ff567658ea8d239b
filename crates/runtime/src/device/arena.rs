//! The CPU device's memory: one large reservation, so that it can be protected, and recognised, as a whole.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::system::{self, Mapping, lock};

const ALIGNMENT: usize = 256;
/// Unused space at the start. As on a GPU, an access just before the first array need not fault.
const MARGIN: usize = 4096;
/// Follows each large block. Arrays a power of two apart would compete for the same cache sets.
const STAGGER: usize = 17 * ALIGNMENT;
const LARGE: usize = 64 << 10;
/// The pages of a freed block of this size go back to the system.
const RETURNED: usize = 4 << 20;
/// Address space for each byte of capacity, so that gaps never exhaust it.
const SPARSENESS: usize = 4;
const SMALLEST_RESERVATION: usize = 64 << 20;
const HUGE_PAGE: usize = 2 << 20;

/// How many freed blocks are kept from use, where that is done.
const QUARANTINED: usize = 1 << 16;

/// How blocks lie. All but the first way keep freed blocks from use for a long time, so that checks can tell.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Spacing {
    Dense,
    /// A small gap follows each block.
    Gaps,
    /// Each block starts a page, and a gap of its own size follows.
    Pages,
}

#[derive(Default)]
struct Blocks {
    ranges: Ranges,
    /// The bytes that each live block counts as, and all together.
    live: BTreeMap<usize, usize>,
    live_bytes: usize,
    /// Freed blocks that still have their ranges, the oldest first.
    quarantine: VecDeque<usize>,
}

pub struct Arena {
    spacing: Spacing,
    pub mapping: Mapping,
    capacity: usize,
    /// The bytes from the start of the mapping that have ever been in use, in whole huge pages.
    extent: AtomicUsize,
    blocks: Mutex<Blocks>,
}

impl Arena {
    /// As large as the machine's memory, or as a limit on address space allows.
    pub fn new() -> Option<Self> {
        let physical = system::physical_bytes();
        let sizes = std::iter::successors(Some(physical * SPARSENESS), |bytes| Some(bytes / 2));
        // Under a limit, take no more than a quarter of what is left: there are two arenas, and the program.
        let fits = |&bytes: &usize| Mapping::new(bytes * SPARSENESS, false).is_some();
        let mut sizes = sizes.take_while(|&bytes| bytes >= SMALLEST_RESERVATION).filter(fits);
        let mapping = sizes.find_map(|bytes| Mapping::new(bytes / HUGE_PAGE * HUGE_PAGE, true))?;
        // The first pages stay small, since most programs that allocate little never get past them.
        mapping.advise(mapping.start + HUGE_PAGE, mapping.bytes, libc::MADV_HUGEPAGE);
        Some(Self::over(mapping, Spacing::Dense))
    }

    pub fn over(mapping: Mapping, spacing: Spacing) -> Self {
        let ranges = Ranges::new(mapping.start + MARGIN, mapping.bytes - MARGIN);
        let (capacity, blocks) =
            (system::physical_bytes().min(mapping.bytes), Mutex::new(Blocks { ranges, ..Blocks::default() }));
        Self { spacing, capacity, mapping, extent: AtomicUsize::new(0), blocks }
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    pub fn free_bytes(&self) -> usize {
        self.capacity - lock(&self.blocks).live_bytes
    }

    pub fn contains(&self, address: usize) -> bool {
        self.mapping.contains(address)
    }

    pub fn extent(&self) -> usize {
        self.extent.load(Ordering::Relaxed)
    }

    pub fn allocate(&self, bytes: usize) -> Option<usize> {
        let bytes = bytes.checked_next_multiple_of(ALIGNMENT)?;
        let mut blocks = lock(&self.blocks);
        let room = (bytes <= self.capacity - blocks.live_bytes).then(|| match self.spacing {
            Spacing::Dense => bytes + if bytes >= LARGE { STAGGER } else { 0 },
            Spacing::Gaps => bytes + ALIGNMENT,
            Spacing::Pages => 2 * bytes.next_multiple_of(MARGIN) + 2 * MARGIN,
        })?;
        let address = loop {
            match blocks.ranges.take(room) {
                Some(address) => break address,
                None => blocks.end_oldest_quarantine()?,
            }
        };
        blocks.live.insert(address, bytes);
        blocks.live_bytes += bytes;
        let end = (address + bytes + MARGIN).next_multiple_of(HUGE_PAGE);
        self.extent.fetch_max(end - self.mapping.start, Ordering::Relaxed);
        Some(address)
    }

    /// Says whether a block started at the address.
    pub fn free(&self, address: usize) -> bool {
        self.release(address, self.spacing != Spacing::Dense)
    }

    /// Frees a block to which no pointer can be left.
    pub fn free_at_once(&self, address: usize) {
        self.release(address, false);
    }

    fn release(&self, address: usize, quarantines: bool) -> bool {
        let mut blocks = lock(&self.blocks);
        let Some(bytes) = blocks.live.remove(&address) else { return false };
        blocks.live_bytes -= bytes;
        if self.spacing == Spacing::Pages {
            self.mapping.advise(address, bytes.next_multiple_of(MARGIN), libc::MADV_DONTNEED);
        } else if bytes >= RETURNED {
            self.mapping.advise(address, bytes, libc::MADV_DONTNEED);
        }
        if !quarantines {
            return blocks.ranges.give_back(address).is_some();
        }
        blocks.quarantine.push_back(address);
        if blocks.quarantine.len() > QUARANTINED {
            blocks.end_oldest_quarantine();
        }
        true
    }
}

impl Blocks {
    fn end_oldest_quarantine(&mut self) -> Option<()> {
        self.quarantine.pop_front().and_then(|oldest| self.ranges.give_back(oldest)).map(drop)
    }
}

/// A best-fit allocator whose records lie outside the memory that it manages.
#[derive(Default)]
struct Ranges {
    taken: BTreeMap<usize, usize>,
    gaps: BTreeMap<usize, usize>,
    gaps_by_size: BTreeSet<(usize, usize)>,
}

impl Ranges {
    fn new(start: usize, bytes: usize) -> Self {
        let mut ranges = Self::default();
        ranges.add_gap(start, bytes);
        ranges
    }

    fn take(&mut self, bytes: usize) -> Option<usize> {
        let &(_, start) = self.gaps_by_size.range((bytes, 0)..).next()?;
        let size = self.remove_gap(start)?;
        if size > bytes {
            self.add_gap(start + bytes, size - bytes);
        }
        self.taken.insert(start, bytes);
        Some(start)
    }

    fn give_back(&mut self, address: usize) -> Option<usize> {
        let bytes = self.taken.remove(&address)?;
        let end = address + bytes + self.remove_gap(address + bytes).unwrap_or(0);
        let before = self.gaps.range(..address).next_back().filter(|&(start, size)| start + size == address);
        let start = before.map_or(address, |(&start, _)| start);
        self.remove_gap(start);
        self.add_gap(start, end - start);
        Some(bytes)
    }

    fn add_gap(&mut self, start: usize, bytes: usize) {
        self.gaps.insert(start, bytes);
        self.gaps_by_size.insert((bytes, start));
    }

    fn remove_gap(&mut self, start: usize) -> Option<usize> {
        let bytes = self.gaps.remove(&start)?;
        self.gaps_by_size.remove(&(bytes, start));
        Some(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_never_overlap_and_merge_again() {
        let mut random = fastrand::Rng::with_seed(4);
        let mut ranges = Ranges::new(100, 1000);
        let mut live: Vec<(usize, usize)> = Vec::new();
        for _ in 0..5000 {
            let bytes = random.usize(1..60);
            if !live.is_empty() && random.bool() {
                let (start, bytes) = live.swap_remove(random.usize(..live.len()));
                assert_eq!(ranges.give_back(start), Some(bytes));
                assert_eq!(ranges.give_back(start), None);
            } else if let Some(start) = ranges.take(bytes) {
                assert!(live.iter().all(|&(other, size)| other + size <= start || start + bytes <= other));
                live.push((start, bytes));
            }
        }
        live.iter().for_each(|&(start, _)| assert!(ranges.give_back(start).is_some()));
        assert_eq!(ranges.take(1000), Some(100));
    }
}
