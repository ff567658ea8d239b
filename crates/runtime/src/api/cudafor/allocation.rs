//! `cudaMalloc`, `cudaFree` and their relatives.

use cufc_abi::Allocator;
use cufc_abi::descriptor::Form;

use super::pitched::PitchedAddress;
use super::{call, query, scale, size};
use crate::core::fault;
use crate::core::memory::{self, Role};
use crate::device::backend::Stream;
use crate::support::error::{Code, Result};
use crate::support::fortran::{Bounds, FormFields, Object};
use crate::support::statement;

/// The alignment of the columns of a pitched allocation.
const PITCH_ALIGNMENT: usize = 512;

fn allocate(allocator: Allocator, bytes: usize, role: Role) -> Result<usize> {
    fault::check().and_then(|()| memory::allocate(allocator, bytes, role, statement::current()))
}

fn allocate_bytes(allocator: Allocator, bytes: usize) -> Result<usize> {
    allocate(allocator, bytes, Role::Address)
}

/// Allocates an allocatable or pointer from its own allocator. Dimensions past those given have one element.
fn allocate_object(object: Object, form: &Form, extents: &[usize]) -> Result {
    Code::INVALID_VALUE.unless(extents.iter().skip(form.rank()).all(|&extent| extent == 1))?;
    let bounds = Bounds::from_extents(extents.iter().copied().chain(std::iter::repeat(1)).take(form.rank()), None);
    let allocator = if form.allocator() == Allocator::Default { Allocator::Device } else { form.allocator() };
    object.describe(form, &bounds, allocate(allocator, bounds.bytes(form.element_bytes())?, Role::Program)?);
    Ok(())
}

fn free_address(address: usize) -> Result {
    if address == 0 {
        Ok(())
    } else {
        memory::free_checked(address, false, statement::current()).and_then(|()| fault::check())
    }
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
    call(|| {
        if object.base() == 0 {
            Ok(())
        } else {
            memory::deallocate(object, statement::current()).and_then(|()| fault::check())
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn cufc_free_async_object_(object: Object, _stream: Stream) -> Code {
    cufc_free_object_(object)
}

#[unsafe(no_mangle)]
pub extern "C" fn cufc_malloc_bytes_(address: &mut usize, bytes: i64) -> Code {
    query(address, || allocate_bytes(Allocator::Device, size(bytes)?))
}

#[unsafe(no_mangle)]
pub extern "C" fn cufc_malloc_managed_bytes_(address: &mut usize, bytes: i64, _flags: i32) -> Code {
    query(address, || allocate_bytes(Allocator::Managed, size(bytes)?))
}

#[unsafe(no_mangle)]
extern "C" fn cufc_malloc_async_bytes_(address: &mut usize, bytes: i64, _stream: Stream) -> Code {
    cufc_malloc_bytes_(address, bytes)
}

#[unsafe(no_mangle)]
pub extern "C" fn cufc_malloc_pitch_bytes_(address: &mut usize, pitch: &mut i64, width: i64, height: i64) -> Code {
    query(address, || {
        let padded = size(width)?.next_multiple_of(PITCH_ALIGNMENT);
        *pitch = padded as i64;
        allocate_bytes(Allocator::Device, scale(height, padded)?)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cufc_malloc_3d(pitched: &mut PitchedAddress, extent: &[i64; 3]) -> Code {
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
pub extern "C" fn cufc_malloc_host_(address: &mut usize, bytes: i64) -> Code {
    query(address, || allocate_bytes(Allocator::Pinned, size(bytes)?))
}

#[unsafe(no_mangle)]
pub extern "C" fn cufc_free_address_(address: &usize) -> Code {
    call(|| free_address(*address))
}

#[unsafe(no_mangle)]
extern "C" fn cufc_free_async_address_(address: &usize, _stream: Stream) -> Code {
    cufc_free_address_(address)
}

#[unsafe(no_mangle)]
pub extern "C" fn cufc_free_host(address: usize) -> Code {
    call(|| {
        Code::INVALID_VALUE
            .unless(address == 0 || memory::kind(address) == Allocator::Pinned)
            .and_then(|()| free_address(address))
    })
}
