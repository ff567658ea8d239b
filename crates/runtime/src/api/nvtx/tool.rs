//! The profiler that listens to NVTX, such as Nsight Systems.
//!
//! NVTX itself is only a header. A tool names a library of its own in the environment, whose entry point asks for
//! tables of slots, and stores the functions that it wants called in them.

use std::ffi::{CString, c_void};
use std::os::unix::ffi::OsStringExt;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, OnceLock};

/// A callback module, and a function's number in it.
#[derive(Clone, Copy)]
pub struct Slot(pub usize, pub usize);

pub const CORE: usize = 1;
pub const CUDA_RUNTIME: usize = 4;
pub const DOMAINS: usize = 5;

/// The size of each module's table, whose first entry is unused. There is no module 0.
const SIZES: [usize; 7] = [0, 16, 9, 15, 7, 16, 7];
const LARGEST: usize = 16;

static SLOTS: [[AtomicUsize; LARGEST]; SIZES.len()] = [const { [const { AtomicUsize::new(0) }; LARGEST] }; SIZES.len()];

/// Calls the tool's function, if it has one. None takes more than three addresses or integers.
pub fn call(Slot(module, number): Slot, [first, second, third]: [usize; 3]) -> Option<usize> {
    static IS_ATTACHED: OnceLock<bool> = OnceLock::new();
    let address = if *IS_ATTACHED.get_or_init(|| attach().is_some()) { SLOTS[module][number].load(Relaxed) } else { 0 };
    // SAFETY: a slot holds 0 or such a function, and C ignores arguments that a function does not have.
    let function =
        unsafe { std::mem::transmute::<usize, Option<extern "C" fn(usize, usize, usize) -> usize>>(address) };
    function.map(|function| function(first, second, third))
}

fn attach() -> Option<()> {
    type Initialise = extern "C" fn(extern "C" fn(u32) -> *const c_void) -> i32;
    let path = CString::new(std::env::var_os("NVTX_INJECTION64_PATH")?.into_vec()).ok()?;
    // SAFETY: the user has asked for this library, whose entry point has this signature.
    let initialise = unsafe {
        let library = Some(libc::dlopen(path.as_ptr(), libc::RTLD_LAZY)).filter(|library| !library.is_null())?;
        std::mem::transmute::<*mut c_void, Option<Initialise>>(libc::dlsym(
            library,
            c"InitializeInjectionNvtx2".as_ptr(),
        ))?
    };
    (initialise(export_table) != 0).then_some(())
}

/// `NvtxExportTableCallbacks`.
#[repr(C)]
struct Callbacks {
    size: usize,
    module_table: extern "C" fn(u32, Option<&mut usize>, Option<&mut u32>) -> i32,
}

/// `NvtxExportTableVersionInfo`.
#[repr(C)]
struct Versions {
    size: usize,
    version: u32,
    reserved: u32,
    note_version_of_tool: extern "C" fn(u32),
}

extern "C" fn export_table(id: u32) -> *const c_void {
    extern "C" fn ignore(_version: u32) {}
    static CALLBACKS: Callbacks = Callbacks { size: size_of::<Callbacks>(), module_table };
    static VERSIONS: Versions =
        Versions { size: size_of::<Versions>(), version: 3, reserved: 0, note_version_of_tool: ignore };
    match id {
        1 => (&raw const CALLBACKS).cast(),
        3 => (&raw const VERSIONS).cast(),
        _ => std::ptr::null(),
    }
}

/// Gives the addresses of a module's slots, between two nulls.
extern "C" fn module_table(module: u32, table: Option<&mut usize>, size: Option<&mut u32>) -> i32 {
    static TABLES: LazyLock<Vec<Vec<usize>>> = LazyLock::new(|| {
        let addresses = |slots: &'static [AtomicUsize]| slots.iter().map(|slot| slot.as_ptr() as usize);
        let table = |slots| [0].into_iter().chain(addresses(slots).skip(1)).chain([0]).collect();
        SLOTS.iter().zip(SIZES).map(|(slots, size)| table(&slots[..size])).collect()
    });
    let Some(addresses) = TABLES.get(module as usize).filter(|_| module != 0) else { return 0 };
    *table.unwrap_or(&mut 0) = addresses.as_ptr() as usize;
    *size.unwrap_or(&mut 0) = SIZES[module as usize] as u32;
    1
}
