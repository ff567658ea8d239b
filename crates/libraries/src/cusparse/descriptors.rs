//! Descriptors say where an operand lies and how it is laid out. They own no data.

use super::{INVALID_VALUE, NOT_SUPPORTED, answer, register, require};
use crate::data_type::is_data_type;
use crate::{Handle, Handles, Ptr, Status};

const FORMAT_CSR: i32 = 1;
pub(super) const BY_COLUMNS: i32 = 1;
const BY_ROWS: i32 = 2;
const INDEX_32I: i32 = 2;
pub(super) const INDEX_64I: i32 = 3;

#[derive(Clone, Copy)]
pub(super) struct Indices {
    pub address: Ptr<u8>,
    pub ty: i32,
}

#[derive(Clone, Copy)]
pub(super) struct Csr {
    pub rows: i64,
    pub columns: i64,
    pub entries: i64,
    pub offsets: Indices,
    pub places: Indices,
    pub base: i32,
    pub values: Ptr<u8>,
    pub ty: i32,
}

/// A vector is a matrix of one column.
#[derive(Clone, Copy)]
pub(super) struct Dense {
    pub rows: i64,
    pub columns: i64,
    pub leading: i64,
    pub order: i32,
    pub values: Ptr<u8>,
    pub ty: i32,
}

impl Dense {
    /// The same memory.
    pub fn transposed(self) -> Self {
        let order = if self.order == BY_COLUMNS { BY_ROWS } else { BY_COLUMNS };
        Dense { rows: self.columns, columns: self.rows, order, ..self }
    }
}

pub(super) static SPARSE: Handles<Csr> = Handles::new();
pub(super) static VECTORS: Handles<Dense> = Handles::new();
pub(super) static MATRICES: Handles<Dense> = Handles::new();

pub(super) fn find<T: Clone>(objects: &Handles<T>, descriptor: Handle) -> Result<T, i32> {
    objects.get(descriptor).ok_or(INVALID_VALUE)
}

pub fn create_csr(
    descriptor: Ptr<Handle>,
    rows: i64,
    columns: i64,
    entries: i64,
    offsets: Ptr<u8>,
    places: Ptr<u8>,
    values: Ptr<u8>,
    offset_type: i32,
    place_type: i32,
    base: i32,
    ty: i32,
) -> Status {
    require(rows >= 0 && columns >= 0 && (0..=rows.saturating_mul(columns)).contains(&entries))?;
    require(
        [offset_type, place_type].iter().all(|ty| (INDEX_32I..=INDEX_64I).contains(ty)) && (0..=1).contains(&base),
    )?;
    require(is_data_type(ty))?;
    if offset_type != place_type {
        return Err(NOT_SUPPORTED);
    }
    let (offsets, places) =
        (Indices { address: offsets, ty: offset_type }, Indices { address: places, ty: place_type });
    register(&SPARSE, descriptor, Csr { rows, columns, entries, offsets, places, base, values, ty })
}

pub fn destroy_sp_mat(descriptor: Handle) -> Status {
    SPARSE.remove(descriptor).map(drop).ok_or(INVALID_VALUE)
}

pub fn csr_get(
    descriptor: Handle,
    rows: Ptr<i64>,
    columns: Ptr<i64>,
    entries: Ptr<i64>,
    offsets: Ptr<usize>,
    places: Ptr<usize>,
    values: Ptr<usize>,
    offset_type: Ptr<i32>,
    place_type: Ptr<i32>,
    base: Ptr<i32>,
    ty: Ptr<i32>,
) -> Status {
    let matrix = find(&SPARSE, descriptor)?;
    sp_mat_get_size(descriptor, rows, columns, entries)?;
    answer(offsets, matrix.offsets.address.0).and(answer(offset_type, matrix.offsets.ty))?;
    answer(places, matrix.places.address.0).and(answer(place_type, matrix.places.ty))?;
    answer(values, matrix.values.0).and(answer(ty, matrix.ty)).and(answer(base, matrix.base))
}

pub fn csr_set_pointers(descriptor: Handle, offsets: Ptr<u8>, places: Ptr<u8>, values: Ptr<u8>) -> Status {
    let set = |own: &mut Csr| (own.offsets.address, own.places.address, own.values) = (offsets, places, values);
    SPARSE.with(descriptor, set).ok_or(INVALID_VALUE)
}

pub fn sp_mat_get_size(descriptor: Handle, rows: Ptr<i64>, columns: Ptr<i64>, entries: Ptr<i64>) -> Status {
    let matrix = find(&SPARSE, descriptor)?;
    answer(rows, matrix.rows).and(answer(columns, matrix.columns)).and(answer(entries, matrix.entries))
}

pub fn sp_mat_get_format(descriptor: Handle, format: Ptr<i32>) -> Status {
    find(&SPARSE, descriptor).and_then(|_| answer(format, FORMAT_CSR))
}

pub fn sp_mat_get_index_base(descriptor: Handle, base: Ptr<i32>) -> Status {
    answer(base, find(&SPARSE, descriptor)?.base)
}

pub fn sp_mat_get_values(descriptor: Handle, values: Ptr<usize>) -> Status {
    answer(values, find(&SPARSE, descriptor)?.values.0)
}

pub fn sp_mat_set_values(descriptor: Handle, values: Ptr<u8>) -> Status {
    SPARSE.with(descriptor, |matrix| matrix.values = values).ok_or(INVALID_VALUE)
}

pub fn create_dn_vec(descriptor: Ptr<Handle>, size: i64, values: Ptr<u8>, ty: i32) -> Status {
    require(size >= 0 && is_data_type(ty))?;
    register(&VECTORS, descriptor, Dense { rows: size, columns: 1, leading: size, order: BY_COLUMNS, values, ty })
}

pub fn destroy_dn_vec(descriptor: Handle) -> Status {
    VECTORS.remove(descriptor).map(drop).ok_or(INVALID_VALUE)
}

pub fn dn_vec_get(descriptor: Handle, size: Ptr<i64>, values: Ptr<usize>, ty: Ptr<i32>) -> Status {
    let vector = find(&VECTORS, descriptor)?;
    answer(size, vector.rows).and(answer(values, vector.values.0)).and(answer(ty, vector.ty))
}

pub fn dn_vec_get_values(descriptor: Handle, values: Ptr<usize>) -> Status {
    answer(values, find(&VECTORS, descriptor)?.values.0)
}

pub fn dn_vec_set_values(descriptor: Handle, values: Ptr<u8>) -> Status {
    VECTORS.with(descriptor, |vector| vector.values = values).ok_or(INVALID_VALUE)
}

pub fn create_dn_mat(
    descriptor: Ptr<Handle>,
    rows: i64,
    columns: i64,
    leading: i64,
    values: Ptr<u8>,
    ty: i32,
    order: i32,
) -> Status {
    require(rows >= 0 && columns >= 0 && [BY_COLUMNS, BY_ROWS].contains(&order) && is_data_type(ty))?;
    require(leading >= if order == BY_COLUMNS { rows } else { columns })?;
    register(&MATRICES, descriptor, Dense { rows, columns, leading, order, values, ty })
}

pub fn destroy_dn_mat(descriptor: Handle) -> Status {
    MATRICES.remove(descriptor).map(drop).ok_or(INVALID_VALUE)
}

pub fn dn_mat_get(
    descriptor: Handle,
    rows: Ptr<i64>,
    columns: Ptr<i64>,
    leading: Ptr<i64>,
    values: Ptr<usize>,
    ty: Ptr<i32>,
    order: Ptr<i32>,
) -> Status {
    let matrix = find(&MATRICES, descriptor)?;
    answer(rows, matrix.rows).and(answer(columns, matrix.columns)).and(answer(leading, matrix.leading))?;
    answer(values, matrix.values.0).and(answer(ty, matrix.ty)).and(answer(order, matrix.order))
}

pub fn dn_mat_get_values(descriptor: Handle, values: Ptr<usize>) -> Status {
    answer(values, find(&MATRICES, descriptor)?.values.0)
}

pub fn dn_mat_set_values(descriptor: Handle, values: Ptr<u8>) -> Status {
    MATRICES.with(descriptor, |matrix| matrix.values = values).ok_or(INVALID_VALUE)
}
