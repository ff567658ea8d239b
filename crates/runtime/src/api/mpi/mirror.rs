//! The host's copy of a buffer in device memory.

use cufc_abi::Allocator;

use crate::core::memory::{self, Role, Scratch};
use crate::core::transfer;
use crate::device::registry;
use crate::support::error::{Code, Result};
use crate::support::section::Section;
use crate::support::system::{Mapping, physical_bytes};

/// What a call does to a buffer.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
    /// Also for a receive, which may get less than it has room for.
    Update,
}

pub struct Mirror {
    storage: Storage,
    /// The lowest address of the buffer, which the start of the storage stands for.
    lowest: usize,
    sections: Vec<Section>,
    access: Access,
}

enum Storage {
    Block(Scratch),
    /// For arrays that lie further apart than there is memory.
    Sparse(Mapping),
}

impl Mirror {
    /// There is at least one section.
    pub fn new(sections: Vec<Section>, access: Access) -> Result<Self> {
        let spans = sections.iter().map(Section::span);
        let span = spans.reduce(|all, next| all.start.min(next.start)..all.end.max(next.end)).unwrap_or_default();
        // Pinning would commit the gaps too, which for a face of a large array is nearly all of it.
        let storage = if span.len() / 2 <= sections.iter().map(Section::bytes).sum() {
            Storage::Block(Scratch::new(Allocator::Pinned, span.len())?)
        } else if span.len() < physical_bytes() / 2 {
            Storage::Block(Scratch::new(Allocator::Default, span.len())?)
        } else {
            let too_far = || Code::OUT_OF_MEMORY.because("the parts of its datatype lie too far apart");
            Storage::Sparse(Mapping::new(span.len(), true).ok_or_else(too_far)?)
        };
        Ok(Self { storage, lowest: span.start, sections, access })
    }

    pub fn host_address(&self, original: usize) -> usize {
        let start = match &self.storage {
            Storage::Block(block) => block.address(),
            Storage::Sparse(mapping) => mapping.start,
        };
        original.wrapping_sub(self.lowest).wrapping_add(start)
    }

    fn pairs(&self) -> impl Iterator<Item = (&Section, Section)> {
        self.sections
            .iter()
            .map(|original| (original, Section { base: self.host_address(original.base), ..original.clone() }))
    }

    /// Whether it stands for the contiguous copy of a section, which is gone when the call returns.
    pub fn is_of_temporary(&self) -> bool {
        registry::block(self.lowest).is_some_and(|block| block.role == Role::Scratch)
    }

    pub fn is_written(&self) -> bool {
        self.access != Access::Read
    }

    /// Fetches what MPI is to read.
    pub fn load(&self) -> Result {
        if self.access == Access::Write {
            return Ok(());
        }
        self.pairs().try_for_each(|(original, copy)| transfer::assign(&copy, original))
    }

    /// Passes on what MPI has written. Of a call that has failed, a mirror that was never loaded holds garbage.
    pub fn store(&self, has_succeeded: bool) -> Result {
        if self.access == Access::Read || (self.access == Access::Write && !has_succeeded) {
            return Ok(());
        }
        self.pairs().try_for_each(|(original, copy)| transfer::assign(original, &copy))
    }

    /// No work of the device's uses it, since `load` and `store` wait.
    pub fn release(self) {
        if let Storage::Block(block) = self.storage {
            block.release_idle();
        }
    }
}

/// Whether a section starts in device memory, and does not run past the end of its array.
pub fn fits_device_array(section: &Section) -> bool {
    let (span, location) = (section.span(), memory::locate(section.span().start));
    location.place.is_device() && location.end.is_none_or(|end| span.end <= end)
}
