//! Contiguous copies that stand for arguments while a call lasts.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use cufc_abi::Allocator;
use cufc_abi::descriptor::Form;
use cufc_abi::entry::copy_flag;

use crate::core::memory::{self, Role};
use crate::core::{order, status, transfer};
use crate::device::backend;
use crate::support::error::Result;
use crate::support::fortran::{Bounds, FormFields, Object, Site};
use crate::support::section::Section;
use crate::support::system::lock;

/// A copy that is to be written back.
struct Owed {
    address: usize,
    original: Section,
    site: Site,
}

static OWED: Mutex<Vec<Owed>> = Mutex::new(Vec::new());
/// Spares `free` the lock. The thread that makes a copy is the one that ends it.
static OWED_COUNT: AtomicUsize = AtomicUsize::new(0);

/// Makes the allocatable `copy` stand for `original`, as the [`copy_flag`]s say.
pub fn begin(copy: Object, form: &Form, original: Section, flags: i64, site: Site) -> Result {
    let (bounds, in_place) = (Bounds::from_extents(original.extents(), None), flags & copy_flag::IN_PLACE != 0);
    if in_place && original.is_contiguous() && original.bytes() != 0 {
        memory::lend(copy, original.base);
        copy.describe(form, &bounds, original.base);
        return Ok(());
    }
    let address = pack(&original, if in_place { memory::kind(original.base) } else { form.allocator() }, site)?;
    copy.describe(form, &bounds, address);
    if flags & copy_flag::WRITE_BACK != 0 {
        lock(&OWED).push(Owed { address, original, site });
        OWED_COUNT.fetch_add(1, Relaxed);
    }
    Ok(())
}

/// Frees any block, after writing it back if it is such a copy.
pub fn free(address: usize) {
    if OWED_COUNT.load(Relaxed) != 0 {
        settle(address);
    }
    memory::free(address);
}

#[inline(never)]
fn settle(address: usize) {
    let found = lock(&OWED).extract_if(.., |copy| copy.address == address).next();
    if let Some(Owed { original, site, .. }) = found {
        OWED_COUNT.fetch_sub(1, Relaxed);
        unpack(&original, address, site);
    }
}

pub fn pack(original: &Section, allocator: Allocator, site: Site) -> Result<usize> {
    let address = memory::allocate(allocator, original.bytes(), Role::Scratch, site)?;
    copy(&original.packed_at(address), original).map(|()| address)
}

pub fn unpack(original: &Section, packed: usize, site: Site) {
    // The callee may have left work on any stream that still writes the copy.
    let finished = if memory::kind(packed) == Allocator::Default { Ok(()) } else { order::wait_as_if() };
    let result = finished.and_then(|()| copy(original, &original.packed_at(packed)));
    status::or_stop(result, site, || format!("copy back {}", site.quote(0, "an argument")));
}

/// Plain host code packs arguments too, and that must not start a device.
fn copy(to: &Section, from: &Section) -> Result {
    if backend::started().is_some() { transfer::assign(to, from) } else { transfer::copy_on_host(to, from) }
}
