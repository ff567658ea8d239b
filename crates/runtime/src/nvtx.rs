//! NVTX's ranges and marks, which programs bind to themselves, so that they link where there is no CUDA toolkit.
//!
//! Each call goes to NVIDIA's library if that is installed, and to our own profile if that is on.

use std::ffi::{CStr, c_void};
use std::sync::LazyLock;

use crate::profile::{self, ranges};

/// A name is cut off here, also because Fortran programs forget its terminator.
const LONGEST_NAME: usize = 256;

/// Every function here takes at most one address or integer, and returns at most an integer.
type Function = extern "C" fn(usize) -> i64;

fn find(name: &CStr) -> Option<Function> {
    // SAFETY: loading the library has no preconditions.
    static LIBRARY: LazyLock<usize> =
        LazyLock::new(|| unsafe { libc::dlopen(c"libnvToolsExt.so.1".as_ptr(), libc::RTLD_NOW) as usize });
    let library = Some(*LIBRARY as *mut c_void).filter(|library| !library.is_null())?;
    // SAFETY: the names are those of functions of this shape, and an absent one gives `None`.
    unsafe { std::mem::transmute::<*mut c_void, Option<Function>>(libc::dlsym(library, name.as_ptr())) }
}

/// `nvtxEventAttributes_t`.
#[repr(C)]
struct Attributes {
    version: u16,
    size: u16,
    category_to_payload: [u32; 7],
    message_type: i32,
    message: usize,
}

/// The name that is given as text of `Unit`s: bytes, or wide characters.
///
/// # Safety
/// `address` is 0, or that of text which ends in a zero.
unsafe fn units<Unit: Copy + Default + PartialEq>(address: usize) -> Vec<Unit> {
    let length = if address == 0 { 0 } else { LONGEST_NAME };
    // SAFETY: the caller's promise; nothing is read beyond the zero.
    let units = (0..length).map(|index| unsafe { (address as *const Unit).add(index).read_unaligned() });
    units.take_while(|&unit| unit != Unit::default()).collect()
}

fn printable(name: &str) -> String {
    let name = name.replace(char::is_control, " ");
    if name.trim().is_empty() { "(unnamed)" } else { name.trim() }.to_owned()
}

fn plain_name(address: usize) -> String {
    // SAFETY: NVTX asks this of the program.
    printable(&String::from_utf8_lossy(&unsafe { units(address) }))
}

fn name_in_attributes(address: usize) -> String {
    const ASCII: i32 = 1;
    const WIDE: i32 = 2;
    // SAFETY: NVTX asks the program for such a structure, and for text of the type that it states.
    unsafe {
        match (address as *const Attributes).as_ref().map(|own| (own.message_type, own.message)) {
            Some((ASCII, text)) => plain_name(text),
            Some((WIDE, text)) => printable(&units(text).into_iter().filter_map(char::from_u32).collect::<String>()),
            _ => printable(""),
        }
    }
}

/// Defines each function by what it does when the profile is on, given its argument and the function of NVIDIA's.
macro_rules! define {
    ($($name:ident($argument:ident, $real:ident) $profiled:block)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($argument: usize) -> i64 {
            static REAL: LazyLock<Option<Function>> =
                LazyLock::new(|| find(CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()).ok()?));
            let $real = |argument| REAL.map_or(0, |function| function(argument));
            if profile::is_on() $profiled else { $real($argument) }
        }
    )*};
}

define! {
    nvtxRangePushA(text, real) { ranges::push(plain_name(text)); real(text) }
    nvtxRangePushEx(attributes, real) { ranges::push(name_in_attributes(attributes)); real(attributes) }
    nvtxRangePop(nothing, real) { ranges::pop(); real(nothing) }
    nvtxMarkA(text, real) { ranges::mark(plain_name(text)); real(text) }
    nvtxMarkEx(attributes, real) { ranges::mark(name_in_attributes(attributes)); real(attributes) }
    nvtxRangeStartA(text, real) { ranges::start(plain_name(text), real(text)) }
    nvtxRangeStartEx(attributes, real) { ranges::start(name_in_attributes(attributes), real(attributes)) }
    nvtxRangeEnd(handle, real) { ranges::end(handle as i64).map_or(0, |foreign| real(foreign as usize)) }
}
