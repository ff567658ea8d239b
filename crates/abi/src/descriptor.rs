//! gfortran's array descriptor and class container, which are the same in versions 8 to 16.
//!
//! An allocatable or pointer scalar has no descriptor: it is a bare address. A polymorphic object is its address or
//! descriptor, followed by the address of its dynamic type's [`TypeTable`].

use core::ffi::c_void;

pub const MAX_RANK: usize = 15;

/// A `c_ptr` or `c_devptr` goes to a `type(*)` dummy of a bundled procedure as an integer scalar of this kind, which
/// CUDA Fortran's own data never has. gfortran's descriptor for a `c_ptr` would not do: it confuses address and value.
pub const ADDRESS_KIND: u8 = 16;

/// The fixed part of a descriptor. One [`Dimension`] for each rank follows it.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Header {
    /// The address of the first element; null when unallocated.
    pub base: *mut u8,
    /// Minus the sum of `stride * lower` over the dimensions.
    pub offset: i64,
    pub element_bytes: usize,
    pub version: i32,
    pub rank: i8,
    /// One of [`type_code`].
    pub type_code: i8,
    pub attribute: i16,
    /// The bytes that one unit of stride stands for. Zero means `element_bytes`.
    pub span: i64,
}

#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Dimension {
    /// In units of [`Header::span`].
    pub stride: i64,
    pub lower: i64,
    pub upper: i64,
}

/// The size of the descriptor of an allocatable or pointer, or of its bare address for rank 0.
pub const fn bytes(rank: usize) -> usize {
    if rank == 0 { size_of::<*mut u8>() } else { size_of::<Header>() + rank * size_of::<Dimension>() }
}

/// Positions in a descriptor, counted in 8-byte words. Dimensions count from 0.
pub mod word {
    pub const BASE: usize = 0;
    pub const OFFSET: usize = 1;
    pub const ELEMENT_BYTES: usize = 2;
    pub const SPAN: usize = 4;

    pub const fn stride(dimension: usize) -> usize {
        5 + 3 * dimension
    }

    pub const fn lower(dimension: usize) -> usize {
        stride(dimension) + 1
    }

    pub const fn upper(dimension: usize) -> usize {
        stride(dimension) + 2
    }
}

/// Values of [`Header::type_code`].
pub mod type_code {
    pub const INTEGER: i8 = 1;
    pub const LOGICAL: i8 = 2;
    pub const REAL: i8 = 3;
    pub const COMPLEX: i8 = 4;
    pub const DERIVED: i8 = 5;
    pub const CHARACTER: i8 = 6;
    pub const CLASS: i8 = 7;
    /// What gfortran 10 and 11 give a scalar that is a dummy, an allocatable or a pointer, whatever its type.
    pub const UNKNOWN: i8 = 11;
}

/// What the runtime must know of an allocatable or pointer, whose own descriptor says nothing until it is allocated.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Form {
    pub rank: i64,
    /// One of [`type_code`].
    pub type_code: i64,
    pub element_bytes: i64,
    /// The index of an [`Allocator`](crate::Allocator).
    pub allocator: i64,
}

/// A polymorphic scalar, as a `class(t)` or `class(*)` dummy argument receives it.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ClassScalar {
    pub data: *mut u8,
    pub table: *const TypeTable,
}

/// The start of gfortran's `vtab` for a type.
#[derive(Debug)]
#[repr(C)]
pub struct TypeTable {
    pub hash: i32,
    pub bytes: usize,
    pub parent: *const TypeTable,
    pub default_value: *const c_void,
    /// Copies the first object, with its allocatable components, to the second.
    pub copy: Option<unsafe extern "C" fn(*const u8, *mut u8)>,
    /// Finalises an array, given its descriptor and element size, and frees its allocatable components.
    pub finalise: Option<unsafe extern "C" fn(*mut Header, isize, bool) -> i32>,
}

#[cfg(test)]
mod tests {
    use super::*;
    use core::mem::offset_of;

    #[test]
    fn words_agree_with_the_structures() {
        assert_eq!(bytes(2), 40 + 2 * 24);
        assert_eq!(offset_of!(Header, span), 8 * word::SPAN);
        assert_eq!(offset_of!(Header, element_bytes), 8 * word::ELEMENT_BYTES);
        assert_eq!(bytes(1) + offset_of!(Dimension, upper), 8 * word::upper(1));
    }
}
