//! Assignment of derived types whose allocatable components live in other memories than the host's heap.
//!
//! Objects are first copied as bytes into host storage. There each allocatable component is replaced by a copy from its
//! own allocator, and only then is the destination overwritten, so the source may be a part of the destination.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use cufc_abi::Allocator;
use cufc_abi::descriptor::{self, ClassScalar, Header, TypeTable, type_code};
use cufc_abi::layout::{Element, Layout, Storage};

use super::{assign, temporary};
use crate::core::memory::{self, Role};
use crate::support::error::{Result, invalid};
use crate::support::fortran::{Object, Site};
use crate::support::section::Section;
use crate::support::system::lock;

/// Layouts by the address of gfortran's table for the type.
static REGISTERED: Mutex<BTreeMap<usize, Arc<Layout>>> = Mutex::new(BTreeMap::new());

pub fn register(table: *const TypeTable, layout: Layout) {
    lock(&REGISTERED).insert(table as usize, Arc::new(layout));
}

/// Assigns objects of the first type of `layout`. The sections have the same shape, unless `from` is a scalar.
pub fn copy(to: &Section, from: &Section, layout: Layout, site: Site) -> Result {
    copy_objects(to, from, &Contents::Described(Arc::new(layout), 0), site)
}

/// Assigns between polymorphic scalars of one dynamic type.
pub fn copy_dynamic(to: &ClassScalar, from: &ClassScalar, site: Site) -> Result {
    // SAFETY: a polymorphic object points to its type's table, if to anything.
    let table = unsafe { from.table.as_ref() }.filter(|_| !from.data.is_null() && !to.data.is_null());
    let Some(table) = table else { return invalid("one side is not allocated") };
    let [to, from] = [to, from].map(|object| Section::packed(object.data as usize, table.bytes, []));
    copy_objects(&to, &from, &Contents::of_dynamic_type(table), site)
}

fn copy_objects(to: &Section, from: &Section, contents: &Contents, site: Site) -> Result {
    let (_new_storage, new) = temporary(Allocator::Default, to)?;
    let (_old_storage, old) = temporary(Allocator::Default, to)?;
    assign(&new, from)?;
    assign(&old, to)?;
    objects(&new).try_for_each(|object| contents.separate(object, site))?;
    assign(to, &new)?;
    objects(&old).try_for_each(|object| contents.release(object))
}

/// The addresses of the elements of a contiguous section.
fn objects(section: &Section) -> impl Iterator<Item = usize> {
    (0..section.count()).map(|index| section.base + index * section.element_bytes)
}

/// What the elements of some storage own.
enum Contents {
    Nothing,
    /// The components of the type at this index.
    Described(Arc<Layout>, usize),
    /// Whatever gfortran's routines for the type know of, which is all on the host's heap.
    Native(&'static TypeTable),
}

/// An allocated component of an object in host storage.
struct Allocation {
    object: Object,
    allocator: Allocator,
    data: Section,
    contents: Contents,
}

impl Contents {
    fn of_dynamic_type(table: &'static TypeTable) -> Self {
        let layout = lock(&REGISTERED).get(&(std::ptr::from_ref(table) as usize)).cloned();
        layout.map_or(Self::Native(table), |layout| Self::Described(layout, 0))
    }

    /// Gives an object in host storage, which shares its components with another, copies of its own.
    fn separate(&self, object: usize, site: Site) -> Result {
        match self {
            Self::Nothing => Ok(()),
            Self::Described(layout, index) => {
                for_each_allocation(layout, *index, object, &|owned| owned.duplicate(site))
            }
            Self::Native(table) => {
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
            Self::Native(table) => {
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

fn for_each_allocation(
    layout: &Arc<Layout>,
    index: usize,
    owner: usize,
    visit: &dyn Fn(Allocation) -> Result,
) -> Result {
    for component in &layout.types[index].components {
        let address = owner + component.offset;
        match component.storage {
            Storage::Inline { count, index } => {
                let parts = Section::packed(address, layout.types[index].bytes, [count]);
                objects(&parts).try_for_each(|part| for_each_allocation(layout, index, part, visit))?;
            }
            Storage::Allocatable { rank, allocator, element } => {
                // SAFETY: the layout says that an allocatable of this rank lies here.
                let object = unsafe { Object::new(address as *mut Header) };
                if object.base() == 0 {
                    continue;
                }
                let (bytes, contents) = describe(layout, element, owner, address + descriptor::bytes(rank));
                if let Some(data) = object.section(rank, bytes) {
                    visit(Allocation { object, allocator, data, contents })?;
                }
            }
        }
    }
    Ok(())
}

/// The size and contents of the elements of an allocated component, whose descriptor ends at `tail`.
fn describe(layout: &Arc<Layout>, element: Element, owner: usize, tail: usize) -> (usize, Contents) {
    // SAFETY: each use below reads a field that the layout says the owner has.
    let word = |address: usize| unsafe { (address as *const usize).read() };
    match element {
        Element::Plain { bytes } => (bytes, Contents::Nothing),
        Element::Derived { index } => (layout.types[index].bytes, Contents::Described(layout.clone(), index)),
        Element::Text { kind, length_offset } => (kind * word(owner + length_offset), Contents::Nothing),
        Element::Polymorphic { unlimited } => {
            // SAFETY: an allocated polymorphic object is followed by the address of its type's table.
            let table = unsafe { &*(word(tail) as *const TypeTable) };
            match if unlimited { word(tail + size_of::<usize>()) } else { 0 } {
                0 => (table.bytes, Contents::of_dynamic_type(table)),
                characters => (table.bytes * characters, Contents::Nothing),
            }
        }
    }
}

impl Allocation {
    fn duplicate(self, site: Site) -> Result {
        // gfortran reads the descriptors of nested components when it frees them, so the host must reach them.
        let is_nested = matches!(self.contents, Contents::Described(..));
        let allocator =
            if is_nested && self.allocator == Allocator::Device { Allocator::Managed } else { self.allocator };
        let copy = self.data.packed_at(memory::allocate(allocator, self.data.bytes(), Role::Program, site)?);
        self.object.set_base(copy.base);
        if matches!(self.contents, Contents::Nothing) {
            return assign(&copy, &self.data);
        }
        let (_storage, local) = temporary(Allocator::Default, &self.data)?;
        assign(&local, &self.data)?;
        objects(&local).try_for_each(|object| self.contents.separate(object, site))?;
        assign(&copy, &local)
    }

    fn free(self) -> Result {
        if !matches!(self.contents, Contents::Nothing) {
            let (_storage, local) = temporary(Allocator::Default, &self.data)?;
            assign(&local, &self.data)?;
            objects(&local).try_for_each(|object| self.contents.release(object))?;
        }
        memory::free(self.data.base);
        Ok(())
    }
}
