//! ALLOCATE, DEALLOCATE, and the stand-ins for the procedures through which gfortran manages memory by itself.

use std::sync::Mutex;

use cufc_abi::Allocator;
use cufc_abi::descriptor::Form;
use cufc_abi::entry::allocate_flag;

use crate::core::memory::{self, Role};
use crate::core::{migrate, order, status, transfer};
use crate::device::backend::{self, Stream};
use crate::support::error::{Code, Result, invalid};
use crate::support::fortran::{Bounds, FormFields, Numbers, Object, Site, View, assign_text};
use crate::support::section::{Section, is_contiguous};
use crate::support::system::lock;

fn action(verb: &str, site: Site) -> String {
    format!("{verb} {}", site.quote(0, "the object"))
}

/// `stream=` asks for nothing here: a block is ready for every stream as soon as it is allocated.
pub fn cufc_allocate(
    object: Object,
    form: &Form,
    bounds: Numbers,
    flags: i64,
    _stream: i64,
    status: Option<&mut i32>,
    site: Site,
) {
    let result = allocate(object, form, &Bounds::from_pairs(bounds, form.rank()), flags, site);
    status::set_status(result, status, site, || action("allocate", site));
}

fn allocate(object: Object, form: &Form, bounds: &Bounds, flags: i64, site: Site) -> Result {
    if object.base() != 0 && flags & allocate_flag::AUTOMATIC != 0 {
        memory::deallocate(object, site)?;
    }
    if object.base() != 0 && flags & allocate_flag::POINTER == 0 {
        return invalid("it is already allocated");
    }
    let bytes = bounds.bytes(form.element_bytes())?;
    let address = match memory::allocate(form.allocator(), bytes, Role::Program, site) {
        Err(error) if error.code == Code::OUT_OF_MEMORY && flags & allocate_flag::MAY_BE_PAGEABLE != 0 => {
            memory::allocate(Allocator::Default, bytes, Role::Program, site).or(Err(error))?
        }
        result => result?,
    };
    object.describe(form, bounds, address);
    Ok(())
}

pub fn cufc_allocate_once(object: Object, form: &Form, bounds: Numbers, initial: View, site: Site) {
    static FIRST_USE: Mutex<()> = Mutex::new(());
    if object.base() != 0 {
        return;
    }
    let _alone = lock(&FIRST_USE);
    if object.base() == 0 {
        let result = allocate_saved(object, form, &Bounds::from_pairs(bounds, form.rank()), initial, site);
        status::or_stop(result, site, || action("allocate", site));
    }
}

fn allocate_saved(object: Object, form: &Form, bounds: &Bounds, initial: View, site: Site) -> Result {
    let address = memory::allocate(form.allocator(), bounds.bytes(form.element_bytes())?, Role::Saved, site)?;
    if let Some(initial) = initial.section() {
        transfer::copy(&Section::packed(address, form.element_bytes(), bounds.extents()), &initial, Stream::DEFAULT)?;
        order::wait_for_stream(Stream::DEFAULT)?;
    }
    object.describe(form, bounds, address);
    Ok(())
}

pub fn cufc_deallocate(object: Object, status: Option<&mut i32>, site: Site) {
    status::set_status(memory::deallocate(object, site), status, site, || action("deallocate", site));
}

pub fn cufc_last_message(buffer: usize, length: usize) {
    // SAFETY: the buffer is a character variable of this length.
    assign_text(unsafe { std::slice::from_raw_parts_mut(buffer as *mut u8, length) }, &status::last_message());
}

pub fn cufc_memory_kind(view: View) -> i32 {
    memory::kind(view.base()) as i32
}

pub fn cufc_rehome(object: Object, bytes: usize, allocator: i64, status: Option<&mut i32>, site: Site) {
    let (address, allocator) = (object.base(), Allocator::from_index(allocator).unwrap_or_default());
    // If gfortran's own ALLOCATE failed, its status stands.
    if address == 0 || memory::kind(address) == allocator {
        return;
    }
    let moved = migrate::move_block(address, bytes, allocator, bytes, site).inspect_err(|_| memory::free(address));
    object.set_base(*moved.as_ref().unwrap_or(&0));
    status::set_status(moved.map(|_| ()), status, site, || action("allocate", site));
}

pub fn cufc_borrow(object: Object, form: &Form, address: usize, extents: Numbers) {
    let extents = extents.take(form.rank()).unwrap_or_default().iter().map(|&extent| extent.max(0) as usize);
    if form.allocator() != Allocator::Default && address != 0 {
        memory::lend(object, address);
    }
    object.describe(form, &Bounds::from_extents(extents, None), address);
}

pub fn cufc_free(block: usize) {
    memory::free(block);
}

pub fn cufc_realloc(block: usize, bytes: usize) -> *mut u8 {
    status::or_stop(migrate::reallocate(block, bytes), Site::NONE, || "reallocate an array".to_owned()) as *mut u8
}

/// gfortran frees the result, through [`cufc_free`], if it is not the array itself.
pub fn cufc_internal_pack(view: View) -> *mut u8 {
    let strided = (!is_contiguous(view.element_bytes(), view.axes())).then(|| view.section()).flatten();
    let Some(section) = strided else { return view.base() as *mut u8 };
    let packed = memory::allocate(memory::kind(section.base), section.bytes(), Role::Scratch, Site::NONE)
        .and_then(|address| copy_argument(&section.packed_at(address), &section).map(|()| address));
    status::or_stop(packed, Site::NONE, || "make a contiguous copy of an argument".to_owned()) as *mut u8
}

pub fn cufc_internal_unpack(view: View, packed: usize) {
    if let Some(section) = view.section().filter(|_| packed != 0) {
        // The callee may have left work on any stream that still writes the copy.
        let finished = if memory::kind(packed) == Allocator::Default { Ok(()) } else { order::wait_as_if() };
        let result = finished.and_then(|()| copy_argument(&section, &section.packed_at(packed)));
        status::or_stop(result, Site::NONE, || "copy back an argument".to_owned());
    }
}

/// Plain host code packs arguments too, and that must not start a device.
fn copy_argument(to: &Section, from: &Section) -> Result {
    if backend::started().is_some() { transfer::assign(to, from) } else { transfer::copy_on_host(to, from) }
}
