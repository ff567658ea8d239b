//! The `X` forms, which have 64-bit sizes and name their types at run time.

use super::call::Matrix;
use super::{INVALID_VALUE, NOT_SUPPORTED, evd, factor_lu, getrs, potrf, potrs, require};
use crate::data_type::{C_32F, C_64F, R_32F, R_64F, in_precision};
use crate::{Handle, Ptr, Status};

/// LAPACK's sizes have 32 bits.
fn narrow<const N: usize>(sizes: [i64; N]) -> Result<[i32; N], i32> {
    let fits = sizes.iter().all(|&size| size <= i32::MAX.into());
    fits.then(|| sizes.map(|size| size.max(-1) as i32)).ok_or(NOT_SUPPORTED)
}

pub fn xpotrf(
    handle: Handle,
    _params: Handle,
    uplo: i32,
    n: i64,
    ty: i32,
    a: Ptr<u8>,
    lda: i64,
    compute: i32,
    _on_device: Ptr<u8>,
    _device_bytes: usize,
    _on_host: Ptr<u8>,
    _host_bytes: usize,
    info: Ptr<i32>,
) -> Status {
    let [n, lda] = require(compute == ty).and(narrow([n, lda]))?;
    in_precision!(ty, T => potrf::<T>(handle, uplo, n, a.cast(), lda, Ptr::NULL, 0, info)).ok_or(INVALID_VALUE)?
}

pub fn xpotrs(
    handle: Handle,
    _params: Handle,
    uplo: i32,
    n: i64,
    nrhs: i64,
    ty: i32,
    a: Ptr<u8>,
    lda: i64,
    b_type: i32,
    b: Ptr<u8>,
    ldb: i64,
    info: Ptr<i32>,
) -> Status {
    let [n, nrhs, lda, ldb] = require(b_type == ty).and(narrow([n, nrhs, lda, ldb]))?;
    in_precision!(ty, T => potrs::<T>(handle, uplo, n, nrhs, a.cast(), lda, b.cast(), ldb, info))
        .ok_or(INVALID_VALUE)?
}

pub fn xgetrf(
    handle: Handle,
    _params: Handle,
    m: i64,
    n: i64,
    ty: i32,
    a: Ptr<u8>,
    lda: i64,
    pivots: Ptr<i64>,
    compute: i32,
    _on_device: Ptr<u8>,
    _device_bytes: usize,
    _on_host: Ptr<u8>,
    _host_bytes: usize,
    info: Ptr<i32>,
) -> Status {
    let [m, n, lda] = require(compute == ty).and(narrow([m, n, lda]))?;
    in_precision!(ty, T => factor_lu(handle, m, n, Matrix(a.cast::<T>(), lda), pivots, info)).ok_or(INVALID_VALUE)?
}

pub fn xgetrs(
    handle: Handle,
    _params: Handle,
    trans: i32,
    n: i64,
    nrhs: i64,
    ty: i32,
    a: Ptr<u8>,
    lda: i64,
    pivots: Ptr<i64>,
    b_type: i32,
    b: Ptr<u8>,
    ldb: i64,
    info: Ptr<i32>,
) -> Status {
    let [n, nrhs, lda, ldb] = require(b_type == ty).and(narrow([n, nrhs, lda, ldb]))?;
    in_precision!(ty, T => getrs::<T>(handle, trans, n, nrhs, a.cast(), lda, pivots, b.cast(), ldb, info))
        .ok_or(INVALID_VALUE)?
}

pub fn xsyevd(
    handle: Handle,
    _params: Handle,
    jobz: i32,
    uplo: i32,
    n: i64,
    ty: i32,
    a: Ptr<u8>,
    lda: i64,
    w_type: i32,
    w: Ptr<u8>,
    compute: i32,
    _on_device: Ptr<u8>,
    _device_bytes: usize,
    _on_host: Ptr<u8>,
    _host_bytes: usize,
    info: Ptr<i32>,
) -> Status {
    let is_its_real = matches!((ty, w_type), (R_32F | C_32F, R_32F) | (R_64F | C_64F, R_64F));
    let [n, lda] = require(compute == ty && is_its_real).and(narrow([n, lda]))?;
    in_precision!(ty, T => evd::<T>(handle, jobz, uplo, n, a.cast(), lda, w.cast(), Ptr::NULL, 0, info))
        .ok_or(INVALID_VALUE)?
}
