//! The MPI library's own functions, found at run time so that the runtime needs no MPI to link.

use std::ffi::CStr;
use std::sync::LazyLock;

use crate::support::error::{Result, invalid};

/// Any argument: each is an `int`, an address or one of Open MPI's handles, and travels in a full register or stack
/// slot. The upper half of an `int` means nothing.
pub type Word = usize;

/// Open MPI's `MPI_IN_PLACE`.
pub const IN_PLACE: Word = 1;

pub fn int(word: Word) -> i32 {
    word as i32
}

/// The address of a symbol, or 0.
fn symbol(scope: *mut libc::c_void, name: &CStr) -> usize {
    // SAFETY: the name is a C string.
    unsafe { libc::dlsym(scope, name.as_ptr()) as usize }
}

/// The function that a stand-in hides. `name` ends in a zero byte.
pub fn hidden(name: &str) -> usize {
    match CStr::from_bytes_with_nul(name.as_bytes()).map_or(0, |name| symbol(libc::RTLD_NEXT, name)) {
        0 => crate::support::report::fatal(format_args!("the MPI library has no {}", name.trim_end_matches('\0'))),
        address => address,
    }
}

/// Calls the library's `PMPI_<name>`. This is unsafe: the arguments must be valid for it.
macro_rules! pmpi {
    (@word $argument:expr) => { $crate::api::mpi::library::Word };
    ($name:ident($($argument:expr),*)) => {{
        static ADDRESS: std::sync::LazyLock<usize> =
            std::sync::LazyLock::new(|| $crate::api::mpi::library::hidden(concat!("PMPI_", stringify!($name), "\0")));
        type Function = unsafe extern "C" fn($(pmpi!(@word $argument)),*) -> i32;
        std::mem::transmute::<usize, Function>(*ADDRESS)($($argument),*)
    }};
}
pub(super) use pmpi;

static COMM_SELF: LazyLock<Word> = LazyLock::new(|| symbol(libc::RTLD_DEFAULT, c"ompi_mpi_comm_self"));

/// Other libraries have other handles, so their calls pass through untouched.
pub fn is_open_mpi() -> bool {
    *COMM_SELF != 0
}

pub fn is_cuda_aware() -> bool {
    static ANSWER: LazyLock<bool> = LazyLock::new(|| match symbol(libc::RTLD_DEFAULT, c"MPIX_Query_cuda_support") {
        0 => false,
        // SAFETY: this is the function's type.
        query => unsafe { std::mem::transmute::<usize, extern "C" fn() -> i32>(query)() == 1 },
    });
    *ANSWER
}

fn out<T>(place: &mut T) -> Word {
    std::ptr::from_mut(place) as Word
}

/// This rank and the number of ranks; `None` for an intercommunicator.
pub fn place_in_group(communicator: Word) -> Option<(usize, usize)> {
    let (mut is_inter, mut rank, mut size) = (0i32, 0i32, 0i32);
    // SAFETY: the handle is the program's, and each result has its place.
    unsafe {
        pmpi!(Comm_test_inter(communicator, out(&mut is_inter)));
        pmpi!(Comm_rank(communicator, out(&mut rank)));
        pmpi!(Comm_size(communicator, out(&mut size)));
    }
    (is_inter == 0 && size > 0).then_some((rank as usize, size as usize))
}

/// The measures of one element of a datatype, in bytes.
#[derive(Default)]
pub struct Measures {
    pub size: usize,
    /// From one element to the next.
    pub extent: isize,
    /// Where the first byte of data is, and from there to the end of the last.
    pub first: isize,
    pub span: usize,
}

pub fn measure(datatype: Word) -> Result<Measures> {
    let (mut measures, mut lower_bound) = (Measures::default(), 0isize);
    // SAFETY: the handle is the program's, and each result has its place.
    let failed = unsafe {
        pmpi!(Type_size_x(datatype, out(&mut measures.size))) != 0
            || pmpi!(Type_get_extent(datatype, out(&mut lower_bound), out(&mut measures.extent))) != 0
            || pmpi!(Type_get_true_extent(datatype, out(&mut measures.first), out(&mut measures.span))) != 0
    };
    if failed { invalid("the datatype is not valid") } else { Ok(measures) }
}

/// Where a datatype's data starts, as an address; 0 if there is no telling. A buffer that a call ignores may be null,
/// and then so may its datatype.
pub fn first_byte(datatype: Word) -> usize {
    static NULL: LazyLock<Word> = LazyLock::new(|| symbol(libc::RTLD_DEFAULT, c"ompi_mpi_datatype_null"));
    let is_valid = is_open_mpi() && datatype != 0 && datatype != *NULL;
    is_valid.then(|| measure(datatype).ok()).flatten().map_or(0, |measures| measures.first as usize)
}

/// For each byte of one element's span, whether the datatype covers it. MPI itself marks them, so every constructor
/// of datatypes works.
pub fn covered_bytes(datatype: Word, measures: &Measures) -> Result<Vec<u8>> {
    if i32::try_from(measures.size).is_err() {
        return invalid("one element of a datatype with gaps is larger than 2 GiB");
    }
    let (ones, mut marks, mut position) = (vec![1u8; measures.size], vec![0u8; measures.span], 0i32);
    let origin = (marks.as_mut_ptr() as Word).wrapping_sub(measures.first as usize);
    // SAFETY: `ones` is one packed element, and `marks` spans one element placed at `origin`.
    let status = unsafe {
        pmpi!(Unpack(ones.as_ptr() as Word, ones.len(), out(&mut position), origin, 1, datatype, *COMM_SELF))
    };
    if status == 0 { Ok(marks) } else { invalid("the datatype is not committed") }
}
