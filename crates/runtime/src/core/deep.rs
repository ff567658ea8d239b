//! Assignment of derived types whose allocatable components live in other memories than the host's heap.
//!
//! Objects are first copied as bytes into host storage. There each allocatable component is replaced by a copy from its
//! own allocator, and only then is the destination overwritten, so the source may be a part of the destination.

use cufc_abi::Allocator;
use cufc_abi::descriptor::{Header, type_code};
use cufc_abi::layout::Layout;

use crate::core::contents::{Allocation, Contents, for_each_allocation};
use crate::core::memory::{self, Role};
use crate::core::migrate;
use crate::core::transfer::{assign, copy_on_host, temporary};
use crate::support::error::Result;
use crate::support::fortran::Site;
use crate::support::section::Section;

/// Assigns objects. The sections have the same shape, unless `from` is a scalar.
pub fn copy(to: &Section, from: &Section, contents: &Contents, site: Site) -> Result {
    let (_new_storage, new) = temporary(Allocator::Default, to)?;
    let (_old_storage, old) = temporary(Allocator::Default, to)?;
    assign(&new, from)?;
    assign(&old, to)?;
    new.addresses().try_for_each(|object| contents.separate(object, site))?;
    assign(to, &new)?;
    old.addresses().try_for_each(|object| contents.release(object))
}

/// Makes an object that owns nothing a copy of another. The host can reach both.
pub fn initialise(to: usize, from: usize, layout: Layout, site: Site) -> Result {
    if to == from {
        return Ok(());
    }
    let [destination, source] = [to, from].map(|address| Section::flat(address, layout.types[0].bytes));
    copy_on_host(&destination, &source)?;
    Contents::of(layout).separate(to, site)
}

impl Contents {
    /// Gives an object in host storage, which shares its components with another, copies of its own.
    fn separate(&self, object: usize, site: Site) -> Result {
        match self {
            Self::Nothing => Ok(()),
            Self::Described(layout, index) => {
                for_each_allocation(layout, *index, object, &|owned| owned.duplicate(site))
            }
            Self::Dynamic(table) => {
                let Some(copy) = table.copy else { return Ok(()) };
                let mut original = vec![0_u128; table.bytes.div_ceil(size_of::<u128>())];
                // SAFETY: both are aligned host storage for this type. The target is cleared, so that it owns nothing.
                unsafe {
                    std::ptr::swap_nonoverlapping(original.as_mut_ptr().cast(), object as *mut u8, table.bytes);
                    copy(original.as_ptr().cast(), object as *mut u8);
                }
                Ok(())
            }
        }
    }

    /// Frees the components of an object in host storage.
    fn release(&self, object: usize) -> Result {
        match self {
            Self::Nothing => Ok(()),
            Self::Described(layout, index) => for_each_allocation(layout, *index, object, &Allocation::free),
            Self::Dynamic(table) => {
                let Some(finalise) = table.finalise else { return Ok(()) };
                let mut scalar = Header {
                    base: object as *mut u8,
                    offset: 0,
                    element_bytes: table.bytes,
                    version: 0,
                    rank: 0,
                    type_code: type_code::DERIVED,
                    attribute: 0,
                    span: table.bytes as i64,
                };
                // SAFETY: the descriptor stands for one object of the table's type.
                unsafe { finalise(&mut scalar, table.bytes as isize, false) };
                Ok(())
            }
        }
    }
}

impl Allocation {
    fn duplicate(self, site: Site) -> Result {
        let copy = self.data.packed_at(memory::allocate(self.allocator, self.data.bytes(), Role::Program, site)?);
        self.object.set_base(copy.base);
        if matches!(self.contents, Contents::Nothing) {
            return assign(&copy, &self.data);
        }
        let (_storage, local) = temporary(Allocator::Default, &self.data)?;
        assign(&local, &self.data)?;
        local.addresses().try_for_each(|object| self.contents.separate(object, site))?;
        if matches!(self.contents, Contents::Dynamic(_)) {
            migrate::inheriting(&local, &self.contents, self.allocator, site)?;
        }
        assign(&copy, &local)
    }

    fn free(self) -> Result {
        if !matches!(self.contents, Contents::Nothing) {
            let (_storage, local) = temporary(Allocator::Default, &self.data)?;
            assign(&local, &self.data)?;
            local.addresses().try_for_each(|object| self.contents.release(object))?;
        }
        memory::free(self.data.base);
        Ok(())
    }
}
