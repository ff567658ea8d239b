//! The names of ranges and marks, in each form that NVTX takes, as the profile shows them.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::support::system::lock;

/// A name is cut off here, also because Fortran programs forget its terminator.
const LONGEST_NAME: usize = 256;

/// By handle.
static REGISTERED: Mutex<BTreeMap<usize, String>> = Mutex::new(BTreeMap::new());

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

pub fn plain(address: usize) -> String {
    // SAFETY: NVTX asks this of the program.
    printable(&String::from_utf8_lossy(&unsafe { units(address) }))
}

pub fn wide(address: usize) -> String {
    // SAFETY: NVTX asks this of the program.
    printable(&unsafe { units(address) }.into_iter().filter_map(char::from_u32).collect::<String>())
}

pub fn register(handle: usize, name: String) {
    lock(&REGISTERED).insert(handle, name);
}

pub fn in_attributes(address: usize) -> String {
    const ASCII: i32 = 1;
    const WIDE: i32 = 2;
    const HANDLE: i32 = 3;
    // SAFETY: NVTX asks the program for such a structure.
    match unsafe { (address as *const Attributes).as_ref() }.map(|own| (own.message_type, own.message)) {
        Some((ASCII, text)) => plain(text),
        Some((WIDE, text)) => wide(text),
        Some((HANDLE, handle)) => printable(lock(&REGISTERED).get(&handle).map_or("", String::as_str)),
        _ => printable(""),
    }
}
