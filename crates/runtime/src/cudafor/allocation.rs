//! `cudaMalloc` and its relatives, hints and questions about memory, and the module `cufc_memory`.

use cufc_abi::Allocator;
use cufc_abi::descriptor::Form;

use super::streams::chosen;
use super::{Buffer, call, locate_range, query, scale, size};
use crate::backend::{Stream, backend};
use crate::error::{Code, Result};
use crate::fortran::{Bounds, FormFields, Object, Site, View};
use crate::memory::{self, CustomAllocator, Role};
use crate::{order, report};

/// The alignment of the columns of a pitched allocation.
const PITCH_ALIGNMENT: usize = 512;

/// `type(cudaPitchedPtr)`. Its sizes are in bytes, as in C.
#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct PitchedAddress {
    pub address: usize,
    pub pitch: i64,
    pub width: i64,
    pub height: i64,
}

fn allocate_bytes(allocator: Allocator, bytes: usize) -> Result<usize> {
    order::check().and_then(|()| memory::allocate(allocator, bytes, Role::Program, Site::NONE))
}

/// Allocates an allocatable or pointer from its own allocator. Dimensions past those given have one element.
fn allocate_object(object: Object, form: &Form, extents: &[usize]) -> Result {
    Code::INVALID_VALUE.unless(extents.iter().skip(form.rank()).all(|&extent| extent == 1))?;
    let bounds = Bounds::from_extents(extents.iter().copied().chain(std::iter::repeat(1)).take(form.rank()), None);
    let allocator = if form.allocator() == Allocator::Default { Allocator::Device } else { form.allocator() };
    object.describe(form, &bounds, allocate_bytes(allocator, bounds.bytes(form.element_bytes())?)?);
    Ok(())
}

fn free_address(address: usize) -> Result {
    if address == 0 { Ok(()) } else { memory::free_checked(address, false, Site::NONE).and_then(|()| order::check()) }
}

#[unsafe(no_mangle)]
extern "C" fn cufc_malloc_object_(object: Object, count: i64, form: &Form) -> Code {
    call(|| allocate_object(object, form, &[size(count)?]))
}

#[unsafe(no_mangle)]
extern "C" fn cufc_malloc_managed_object_(object: Object, count: i64, _flags: i32, form: &Form) -> Code {
    call(|| allocate_object(object, &Form { allocator: Allocator::Managed.index(), ..*form }, &[size(count)?]))
}

/// A block is ready for every stream as soon as it is allocated.
#[unsafe(no_mangle)]
extern "C" fn cufc_malloc_async_object_(object: Object, count: i64, _stream: Stream, form: &Form) -> Code {
    cufc_malloc_object_(object, count, form)
}

#[unsafe(no_mangle)]
extern "C" fn cufc_malloc_pitch_object_(
    object: Object,
    pitch: &mut usize,
    width: i64,
    height: i64,
    form: &Form,
) -> Code {
    query(pitch, || {
        let step = PITCH_ALIGNMENT >> (form.element_bytes() | PITCH_ALIGNMENT).trailing_zeros();
        let padded = size(width)?.next_multiple_of(step);
        allocate_object(object, form, &[padded, size(height)?]).map(|()| padded)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cufc_free_object_(object: Object) -> Code {
    call(
        || {
            if object.base() == 0 {
                Ok(())
            } else {
                memory::deallocate(object, Site::NONE).and_then(|()| order::check())
            }
        },
    )
}

#[unsafe(no_mangle)]
extern "C" fn cufc_free_async_object_(object: Object, _stream: Stream) -> Code {
    cufc_free_object_(object)
}

#[unsafe(no_mangle)]
extern "C" fn cufc_malloc_bytes_(address: &mut usize, bytes: i64) -> Code {
    query(address, || allocate_bytes(Allocator::Device, size(bytes)?))
}

#[unsafe(no_mangle)]
extern "C" fn cufc_malloc_managed_bytes_(address: &mut usize, bytes: i64, _flags: i32) -> Code {
    query(address, || allocate_bytes(Allocator::Managed, size(bytes)?))
}

#[unsafe(no_mangle)]
extern "C" fn cufc_malloc_async_bytes_(address: &mut usize, bytes: i64, _stream: Stream) -> Code {
    cufc_malloc_bytes_(address, bytes)
}

#[unsafe(no_mangle)]
extern "C" fn cufc_malloc_pitch_bytes_(address: &mut usize, pitch: &mut i64, width: i64, height: i64) -> Code {
    query(address, || {
        let padded = size(width)?.next_multiple_of(PITCH_ALIGNMENT);
        *pitch = padded as i64;
        allocate_bytes(Allocator::Device, scale(height, padded)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cufc_malloc_3d(pitched: &mut PitchedAddress, extent: &[i64; 3]) -> Code {
    let &[width, height, depth] = extent;
    (pitched.width, pitched.height) = (width, height);
    let rows = if height < 0 { height } else { height.saturating_mul(depth) };
    cufc_malloc_pitch_bytes_(&mut pitched.address, &mut pitched.pitch, width, rows)
}

/// All pinned memory is portable and mapped, so the flags have nothing to ask for.
#[unsafe(no_mangle)]
extern "C" fn cufc_host_alloc_(address: &mut usize, bytes: i64, _flags: i32) -> Code {
    cufc_malloc_host_(address, bytes)
}

#[unsafe(no_mangle)]
extern "C" fn cufc_malloc_host_(address: &mut usize, bytes: i64) -> Code {
    query(address, || allocate_bytes(Allocator::Pinned, size(bytes)?))
}

#[unsafe(no_mangle)]
extern "C" fn cufc_free_address_(address: &usize) -> Code {
    call(|| free_address(*address))
}

#[unsafe(no_mangle)]
extern "C" fn cufc_free_async_address_(address: &usize, _stream: Stream) -> Code {
    cufc_free_address_(address)
}

#[unsafe(no_mangle)]
extern "C" fn cufc_free_host(address: usize) -> Code {
    call(|| {
        Code::INVALID_VALUE
            .unless(address == 0 || memory::kind(address) == Allocator::Pinned)
            .and_then(|()| free_address(address))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cufc_host_register_(host: View, count: i64, flags: u32) -> Code {
    call(|| Buffer::new(host).and_then(|buffer| backend().pin(buffer.address, buffer.bytes(count)?, flags)))
}

#[unsafe(no_mangle)]
extern "C" fn cufc_host_unregister_(host: View) -> Code {
    call(|| order::synchronise().and_then(|()| backend().unpin(Buffer::new(host)?.address)))
}

#[unsafe(no_mangle)]
extern "C" fn cufc_host_device_pointer_(device_address: &mut usize, host: View, flags: i32) -> Code {
    query(device_address, || {
        let address = Buffer::new(host)?.address;
        Code::INVALID_VALUE.unless(flags == 0 && memory::locate(address).place.memory == Allocator::Pinned)?;
        memory::note_mapped_host_memory();
        Ok(address)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cufc_advise_(data: View, count: i64, advice: i32, device: i32) -> Code {
    call(|| Buffer::new(data).and_then(|buffer| backend().advise(buffer.address, buffer.bytes(count)?, advice, device)))
}

#[unsafe(no_mangle)]
extern "C" fn cufc_prefetch_(data: View, count: i64, device: i32, stream: Stream, has_stream: bool) -> Code {
    call(|| {
        let (buffer, stream) = (Buffer::new(data)?, chosen(stream, has_stream));
        order::submit(stream, true, || backend().prefetch(buffer.address, buffer.bytes(count)?, device, stream))
    })
}

/// `type(cudaPointerAttributes)`.
#[repr(C)]
struct PointerAttributes {
    memory_type: i32,
    device: i32,
    device_address: usize,
    host_address: usize,
}

#[unsafe(no_mangle)]
extern "C" fn cufc_pointer_attributes_(attributes: &mut PointerAttributes, data: View) -> Code {
    const NO_DEVICE: i32 = -2;
    query(attributes, || {
        let address = Buffer::new(data)?.address;
        let place = memory::locate(address).place;
        Ok(PointerAttributes {
            // `cudaMemoryType` numbers memories as the registry does.
            memory_type: place.memory.min(Allocator::Managed) as i32,
            device: if place.is_pageable() { NO_DEVICE } else { place.device as i32 },
            device_address: if place.is_pageable() { 0 } else { address },
            host_address: if place.is_device() { 0 } else { address },
        })
    })
}

/// The address and bytes of a variable in device or managed memory.
pub(super) fn symbol(variable: View) -> Result<(usize, usize)> {
    let section = variable.section().ok_or(Code::INVALID_SYMBOL)?;
    Code::INVALID_SYMBOL.unless(!locate_range(section.base, 0)?.place.is_host())?;
    Ok((section.base, section.bytes()))
}

#[unsafe(no_mangle)]
extern "C" fn cufc_symbol_address_(address: &mut usize, variable: View) -> Code {
    query(address, || Ok(symbol(variable)?.0))
}

#[unsafe(no_mangle)]
extern "C" fn cufc_symbol_size_(bytes: &mut usize, variable: View) -> Code {
    query(bytes, || Ok(symbol(variable)?.1))
}

#[unsafe(no_mangle)]
extern "C" fn cufc_devloc_(variable: View) -> usize {
    variable.base()
}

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
