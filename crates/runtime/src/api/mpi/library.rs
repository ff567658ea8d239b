//! The MPI library's own functions and constants, found at run time so that the runtime needs no MPI to link.

use std::ffi::CStr;
use std::mem::transmute;
use std::sync::LazyLock;

use crate::support::report;

/// Any argument: each is an integer, an address or a handle, and travels in a full register or stack slot. The upper
/// half of an `int` means nothing.
pub type Word = usize;

pub fn int(word: Word) -> i32 {
    word as i32
}

/// The argument by which MPI fills a variable.
pub fn out<T: ?Sized>(place: &mut T) -> Word {
    std::ptr::from_mut(place).cast::<u8>() as Word
}

/// The address of a symbol, or 0.
fn symbol(scope: *mut libc::c_void, name: &CStr) -> usize {
    // SAFETY: the name is a C string.
    unsafe { libc::dlsym(scope, name.as_ptr()) as usize }
}

fn global(name: &CStr) -> usize {
    symbol(libc::RTLD_DEFAULT, name)
}

/// The function that a stand-in hides. `name` ends in a zero byte.
pub fn hidden(name: &str) -> usize {
    match CStr::from_bytes_with_nul(name.as_bytes()).map_or(0, |name| symbol(libc::RTLD_NEXT, name)) {
        0 => report::fatal(format_args!("the MPI library has no {}", name.trim_end_matches('\0'))),
        address => address,
    }
}

/// The address of the library's function whose name has these parts.
macro_rules! address_of {
    ($($part:expr),*) => {{
        static ADDRESS: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
        *ADDRESS.get_or_init(|| $crate::api::mpi::library::hidden(concat!($($part,)* "\0")))
    }};
}

/// Calls the function at an address. This is unsafe: the arguments must be valid for it.
macro_rules! call_at {
    (@word $argument:expr) => { $crate::api::mpi::library::Word };
    ($address:expr, $($argument:expr),*) => {{
        type Function = unsafe extern "C" fn($($crate::api::mpi::library::call_at!(@word $argument)),*) -> i32;
        std::mem::transmute::<usize, Function>($address)($($argument),*)
    }};
}

/// Calls the library's `PMPI_<name>`, which is as unsafe.
macro_rules! pmpi {
    ($name:ident($($argument:expr),*)) => {
        $crate::api::mpi::library::call_at!(
            $crate::api::mpi::library::address_of!("PMPI_", stringify!($name)), $($argument),*
        )
    };
}
pub(super) use {address_of, call_at, pmpi};

/// What differs between the two families of libraries, as their `mpi.h` has it.
pub struct Abi {
    /// MPICH's handles are `int`s, and Open MPI's are addresses.
    has_narrow_handles: bool,
    pub in_place: Word,
    pub proc_null: i32,
    pub root: i32,
    pub comm_self: Word,
    pub byte: Word,
    pub request_null: Word,
    pub message_no_proc: Word,
    pub cartesian: i32,
    pub graph: i32,
    /// `MPI_COMBINER_NAMED`. The others that matter here are as far from it in both families.
    pub named: i32,
}

/// That of the program's library, unless it is of neither family.
pub fn abi() -> Option<&'static Abi> {
    static ABI: LazyLock<Option<Abi>> = LazyLock::new(|| {
        if global(c"ompi_mpi_comm_self") != 0 {
            Some(open_mpi())
        } else if global(c"MPIR_Dup_fn") != 0 {
            Some(MPICH)
        } else {
            None
        }
    });
    ABI.as_ref()
}

fn open_mpi() -> Abi {
    Abi {
        has_narrow_handles: false,
        in_place: 1,
        proc_null: -2,
        root: -4,
        comm_self: global(c"ompi_mpi_comm_self"),
        byte: global(c"ompi_mpi_byte"),
        request_null: global(c"ompi_request_null"),
        message_no_proc: global(c"ompi_message_no_proc"),
        cartesian: 1,
        graph: 2,
        named: 0,
    }
}

const MPICH: Abi = Abi {
    has_narrow_handles: true,
    in_place: Word::MAX,
    proc_null: -1,
    root: -3,
    comm_self: 0x4400_0001,
    byte: 0x4c00_010d,
    request_null: 0x2c00_0000,
    message_no_proc: 0x6c00_0000,
    cartesian: 2,
    graph: 1,
    named: 1,
};

impl Abi {
    /// A handle that was passed by value, in a form that can be compared.
    pub fn handle(&self, word: Word) -> Word {
        if self.has_narrow_handles { word as u32 as Word } else { word }
    }

    /// # Safety
    /// `list` is the address of more than `index` handles.
    pub unsafe fn handle_at(&self, list: Word, index: usize) -> Word {
        // SAFETY: the caller's promise.
        unsafe {
            if self.has_narrow_handles {
                (list as *const u32).add(index).read() as Word
            } else {
                (list as *const Word).add(index).read()
            }
        }
    }

    /// # Safety
    /// `place` is the address of a handle.
    pub unsafe fn set_handle(&self, place: Word, handle: Word) {
        // SAFETY: the caller's promise.
        unsafe {
            if self.has_narrow_handles {
                (place as *mut u32).write(handle as u32)
            } else {
                (place as *mut Word).write(handle)
            }
        }
    }
}

/// Whether the library takes device buffers in this run.
pub fn is_cuda_aware() -> bool {
    static ANSWER: LazyLock<bool> = LazyLock::new(|| {
        // Open MPI 4 answers the query by how it was built. The parameter that turns support off is this variable.
        let (query, switch) = (global(c"MPIX_Query_cuda_support"), global(c"opal_cuda_support"));
        // SAFETY: these are the types of the two.
        unsafe {
            query != 0
                && transmute::<usize, extern "C" fn() -> i32>(query)() == 1
                && (switch == 0 || (switch as *const u8).read() != 0)
        }
    });
    *ANSWER
}
