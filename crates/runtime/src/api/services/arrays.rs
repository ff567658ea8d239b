//! The arrays of a library's call, at addresses that suit it.
//!
//! Fortran aligns a complex number as its parts, so a component such as `z` in `real(8) :: t; complex(8) :: z(n)` may
//! lie where NVIDIA's kernels fault. The library then gets a copy. Neither the end of the array is known, nor whether
//! it is written, so the copy may take in its neighbours, and only the bytes that the call changes are brought back.

use std::collections::BTreeMap;

use cufc_abi::Allocator;
use cufc_abi::library::Array;

use crate::core::memory::{self, Role, Scratch};
use crate::core::{misaligned, order, transfer};
use crate::device::registry;
use crate::support::error::{Result, invalid};
use crate::support::fortran::Site;
use crate::support::section::Section;
use crate::support::{instances, statement};

const WORD: usize = size_of::<usize>();

/// What the library gets in place of the program's arrays.
#[derive(Default)]
pub struct Copies {
    arrays: Vec<AlignedCopy>,
    lists: Vec<Scratch>,
}

struct AlignedCopy {
    original: usize,
    storage: Scratch,
    before: Vec<u8>,
}

/// Changes the addresses to those that the library is to get.
pub fn prepare(arrays: &mut [Array]) -> Result<Copies> {
    let mut copies = Copies::default();
    for array in arrays.iter_mut() {
        array.address = instances::current(array.address);
        if array.is_kept && registry::block(array.address).is_some_and(|block| block.role == Role::Scratch) {
            return invalid("it keeps the address of its array for later, so that must be contiguous");
        }
    }
    for index in 0..arrays.len() {
        let Array { address, alignment, listed, .. } = arrays[index];
        if listed != 0 && misaligned::is_seen() {
            copies.align_listed(&mut arrays[index])?;
        }
        if listed != 0 || address.is_multiple_of(alignment) {
            continue;
        }
        let Some(end) = memory::locate(address).end else { continue };
        // A transform in place has one array for both sides.
        let sharers = arrays.iter().filter(|array| array.address == address);
        let bytes = sharers.map(|array| array.most_bytes).fold(0, usize::max).min(end - address);
        let copy = AlignedCopy::new(address, bytes)?;
        for array in arrays.iter_mut().filter(|array| array.address == address) {
            array.address = copy.storage.address();
        }
        copies.arrays.push(copy);
    }
    Ok(copies)
}

pub fn finish(copies: Copies) -> Result {
    copies.arrays.iter().try_for_each(AlignedCopy::bring_back)
}

impl Copies {
    fn align_listed(&mut self, list: &mut Array) -> Result {
        let bytes = list.listed * WORD;
        let fetched = fetch(list.address, bytes)?;
        let mut addresses: Vec<usize> = fetched.as_chunks().0.iter().map(|&word| usize::from_ne_bytes(word)).collect();
        // Many products of a batch may share one factor.
        let mut copied = BTreeMap::new();
        for address in addresses.iter_mut().filter(|address| !address.is_multiple_of(list.alignment)) {
            if let Some(&copy) = copied.get(address) {
                *address = copy;
            } else if let Some(end) = memory::locate(*address).end {
                let copy = AlignedCopy::new(*address, list.most_bytes.min(end - *address))?;
                copied.insert(*address, copy.storage.address());
                *address = copy.storage.address();
                self.arrays.push(copy);
            }
        }
        if copied.is_empty() {
            return Ok(());
        }
        let storage = Scratch::new(Allocator::Device, bytes)?;
        list.address = storage.address();
        self.lists.push(storage);
        transfer::assign(&Section::flat(list.address, bytes), &Section::flat(addresses.as_ptr() as usize, bytes))?;
        order::synchronise()
    }
}

impl AlignedCopy {
    fn new(original: usize, bytes: usize) -> Result<Self> {
        let (before, storage) = (fetch(original, bytes)?, Scratch::new(Allocator::Device, bytes)?);
        transfer::assign(&Section::flat(storage.address(), bytes), &Section::flat(original, bytes))?;
        order::synchronise().map(|()| Self { original, storage, before })
    }

    fn bring_back(&self) -> Result {
        let after = fetch(self.storage.address(), self.before.len())?;
        let is_changed = |&index: &usize| after[index] != self.before[index];
        let (Some(first), Some(last)) = ((0..after.len()).find(is_changed), (0..after.len()).rfind(is_changed)) else {
            return Ok(());
        };
        // Another argument of the call may lie in between.
        let mut merged = fetch(self.original + first, last + 1 - first)?;
        for index in (first..=last).filter(is_changed) {
            merged[index - first] = after[index];
        }
        let [to, from] = [self.original + first, merged.as_ptr() as usize].map(|at| Section::flat(at, merged.len()));
        transfer::assign(&to, &from).and_then(|()| order::synchronise())
    }
}

/// The bytes as they are once the work of all streams is done.
fn fetch(address: usize, bytes: usize) -> Result<Vec<u8>> {
    // They need not have been written, of which checked mode warns only in the program's own copies.
    let _anonymous = statement::Entered::new(Site::NONE);
    let mut fetched = vec![0; bytes];
    order::synchronise()?;
    transfer::assign(&Section::flat(fetched.as_mut_ptr() as usize, bytes), &Section::flat(address, bytes))?;
    Ok(fetched)
}
