//! cuBLAS's copies of vectors and matrices, which the runtime makes on either device.
#![allow(non_snake_case, reason = "the names are cuBLAS's")]

use cufc_abi::library::Rows;

use super::{INVALID_VALUE, MAPPING_ERROR};
use crate::exports::CUBLAS;
use crate::{Stream, device};

/// Each side is an address, and the elements from one column to the next.
fn copy(name: &str, [rows, columns, unit]: [i32; 3], [from, to]: [(usize, i32); 2], stream: Option<Stream>) -> i32 {
    if rows < 0 || columns < 0 || unit <= 0 || from.1.min(to.1) < rows.max(1) {
        return CUBLAS.reported(name, INVALID_VALUE);
    }
    let bytes = |elements: i32| elements as usize * unit as usize;
    let sides = [to, from].map(|(address, leading)| [address, bytes(leading)]);
    let copied = device::copy_rows(&Rows { sides, width: bytes(rows), height: columns as usize }, stream);
    CUBLAS.reported(name, copied.map_or(MAPPING_ERROR, |()| 0))
}

/// The addresses tell the direction, so each pair of names has one meaning.
macro_rules! copies {
    ($($vector:ident $matrix:ident $($stream:ident)?;)*) => {$(
        #[unsafe(export_name = concat!("cufc_c_", stringify!($vector)))]
        extern "C" fn $vector(n: i32, bytes: i32, x: usize, incx: i32, y: usize, incy: i32 $(, $stream: Stream)?) -> i32 {
            copy(stringify!($vector), [1, n, bytes], [(x, incx), (y, incy)], None$(.or(Some($stream)))?)
        }

        #[unsafe(export_name = concat!("cufc_c_", stringify!($matrix)))]
        extern "C" fn $matrix(
            rows: i32, columns: i32, bytes: i32, a: usize, lda: i32, b: usize, ldb: i32 $(, $stream: Stream)?
        ) -> i32 {
            copy(stringify!($matrix), [rows, columns, bytes], [(a, lda), (b, ldb)], None$(.or(Some($stream)))?)
        }
    )*};
}

copies! {
    cublasSetVector cublasSetMatrix;
    cublasGetVector cublasGetMatrix;
    cublasSetVectorAsync cublasSetMatrixAsync stream;
    cublasGetVectorAsync cublasGetMatrixAsync stream;
}
