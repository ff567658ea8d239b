//! The module `cufc_memory`, which opens the registry of allocators to programs.

use cufc_abi::Allocator;

use super::Buffer;
use crate::core::memory::{self, CustomAllocator};
use crate::support::fortran::View;
use crate::support::report;

/// An allocator that the registry keeps count for.
fn registered(kind: i32, procedure: &str) -> Allocator {
    let allocator = Allocator::from_index(kind.into()).filter(|&allocator| allocator != Allocator::Default);
    allocator.unwrap_or_else(|| {
        report::fatal(format!(
            "{procedure} takes pinned_memory, device_memory, managed_memory or unified_memory, not {kind}"
        ))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cufc_kind_of_(variable: View) -> i32 {
    Buffer::new(variable).map_or(Allocator::Default, |buffer| memory::kind(buffer.address)) as i32
}

#[unsafe(no_mangle)]
extern "C" fn cufc_live_allocations(kind: i32) -> i32 {
    i32::try_from(memory::live_allocations(registered(kind, "live_allocations"))).unwrap_or(i32::MAX)
}

#[unsafe(no_mangle)]
extern "C" fn cufc_register_allocator_(kind: i32, allocate: extern "C" fn(usize) -> usize, free: extern "C" fn(usize)) {
    memory::register_allocator(registered(kind, "register_allocator"), CustomAllocator { allocate, free });
}
