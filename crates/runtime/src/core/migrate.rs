//! Moves the contents of a block to one of another size, or in another memory.

use cufc_abi::Allocator;

use crate::core::memory::{self, Role};
use crate::core::transfer;
use crate::device::registry;
use crate::support::error::Result;
use crate::support::fortran::Site;
use crate::support::heap;
use crate::support::section::Section;

/// Stands in for `realloc`, and keeps a block in its kind of memory.
pub fn reallocate(address: usize, bytes: usize) -> Result<usize> {
    let Some(old) = registry::block(address) else {
        // SAFETY: no other allocator made the block.
        return Ok(unsafe { heap::reallocate(address, bytes) });
    };
    move_block(address, old.bytes.min(bytes), old.place.memory, bytes, old.site)
}

/// Replaces a block by one of `bytes` from `allocator` that starts with the same `kept` bytes.
pub fn move_block(address: usize, kept: usize, allocator: Allocator, bytes: usize, site: Site) -> Result<usize> {
    let moved = memory::allocate(allocator, bytes, Role::Program, site)?;
    let copied = transfer::assign(&Section::flat(moved, kept), &Section::flat(address, kept));
    memory::free(if copied.is_ok() { address } else { moved });
    copied.map(|()| moved)
}
