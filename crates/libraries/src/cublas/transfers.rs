//! cuBLAS's copies of vectors and matrices, which the runtime makes on either device.

use cufc_abi::library::Rows;

use super::{INVALID_VALUE, MAPPING_ERROR};
use crate::{Stream, device};

/// Each side is an address, and the elements from one column to the next.
fn copy([rows, columns, element_bytes]: [i32; 3], [from, to]: [(usize, i32); 2], stream: Option<Stream>) -> i32 {
    if rows < 0 || columns < 0 || element_bytes <= 0 || from.1.min(to.1) < rows.max(1) {
        return INVALID_VALUE;
    }
    let bytes = |elements: i32| elements as usize * element_bytes as usize;
    let sides = [to, from].map(|(address, leading)| [address, bytes(leading)]);
    device::copy_rows(&Rows { sides, width: bytes(rows), height: columns as usize }, stream)
        .map_or(MAPPING_ERROR, |()| 0)
}

/// The addresses tell the direction, so each pair of names has one meaning.
macro_rules! copies {
    ($($vector:ident $matrix:ident $($stream:ident)?;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $vector(n: i32, bytes: i32, x: usize, incx: i32, y: usize, incy: i32 $(, $stream: Stream)?) -> i32 {
            $matrix(1, n, bytes, x, incx, y, incy $(, $stream)?)
        }

        #[unsafe(no_mangle)]
        extern "C" fn $matrix(
            rows: i32, columns: i32, bytes: i32, a: usize, lda: i32, b: usize, ldb: i32 $(, $stream: Stream)?
        ) -> i32 {
            copy([rows, columns, bytes], [(a, lda), (b, ldb)], None$(.or(Some($stream)))?)
        }
    )*};
}

copies! {
    cufc_c_cublasSetVector cufc_c_cublasSetMatrix;
    cufc_c_cublasGetVector cufc_c_cublasGetMatrix;
    cufc_c_cublasSetVectorAsync cufc_c_cublasSetMatrixAsync stream;
    cufc_c_cublasGetVectorAsync cufc_c_cublasGetMatrixAsync stream;
}
