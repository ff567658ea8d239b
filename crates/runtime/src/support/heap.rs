//! The C library's allocator, reached past the stand-ins for `free` and `realloc` that an executable has.
//!
//! The runtime's own heap has to go around them, since they may take its locks.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use crate::support::error::{Code, Result};
use crate::support::loaded;

type Free = unsafe extern "C" fn(*mut c_void);
type Realloc = unsafe extern "C" fn(*mut c_void, usize) -> *mut c_void;

// Only their addresses are needed here.
unsafe extern "C" {
    fn cufc_interposed_free(block: *mut c_void);
    fn cufc_interposed_realloc(block: *mut c_void, bytes: usize) -> *mut c_void;
    fn __libc_free(block: *mut c_void);
    fn __libc_realloc(block: *mut c_void, bytes: usize) -> *mut c_void;
}

/// What `malloc` guarantees.
const ALIGNMENT: usize = 16;

/// At least one byte.
pub fn allocate(bytes: usize) -> Result<usize> {
    // SAFETY: any size may be asked for.
    let address = unsafe { libc::malloc(bytes.max(1)) } as usize;
    Code::OUT_OF_MEMORY.unless(address != 0).map(|()| address)
}

/// The C library's `free`, once the first call has found it.
static FREE: AtomicPtr<c_void> = AtomicPtr::new(find_and_free as *mut c_void);

/// # Safety
/// As for C's `free`.
pub unsafe fn free(address: usize) {
    // SAFETY: it is a function like `free`, and the rest is the caller's promise.
    unsafe { std::mem::transmute::<*mut c_void, Free>(FREE.load(Relaxed))(address as *mut c_void) }
}

unsafe extern "C" fn find_and_free(block: *mut c_void) {
    // What `dlsym` frees while it looks is leaked.
    if let Some(original) = original(c"free", [libc::free as _, cufc_interposed_free as _, __libc_free as _]) {
        FREE.store(original, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { free(block as usize) }
    }
}

/// # Safety
/// As for C's `realloc`.
pub unsafe fn reallocate(address: usize, bytes: usize) -> usize {
    static REALLOC: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
    if REALLOC.load(Relaxed).is_null() {
        let found = original(c"realloc", [libc::realloc as _, cufc_interposed_realloc as _, __libc_realloc as _]);
        let Some(found) = found else { return 0 };
        REALLOC.store(found, Relaxed);
    }
    // SAFETY: it is the C library's `realloc`, and the rest is the caller's promise.
    unsafe {
        std::mem::transmute::<*mut c_void, Realloc>(REALLOC.load(Relaxed))(address as *mut c_void, bytes) as usize
    }
}

/// The function that `name` would mean without the stand-in; `None` if this thread is in the middle of a search.
fn original(name: &CStr, [linked, stand_in, glibcs]: [*mut c_void; 3]) -> Option<*mut c_void> {
    thread_local! {
        static IS_LOOKING: Cell<bool> = const { Cell::new(false) };
    }
    // The compiler takes two functions to have two addresses; only the linker knows better.
    if std::hint::black_box(linked) != stand_in {
        return Some(linked);
    }
    // It also takes `dlsym` to call nothing of ours, and would drop the flag.
    if IS_LOOKING.with(|flag| std::hint::black_box(flag).replace(true)) {
        return None;
    }
    // SAFETY: the name is a C string.
    let next = unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) };
    IS_LOOKING.set(false);
    // A static executable has nothing after it.
    Some(if next.is_null() { glibcs } else { next })
}

/// An executable with the stand-ins calls this before any library's constructor. Left to their first use, the search
/// could come within `dlerror`, whose record `dlsym` frees.
#[unsafe(no_mangle)]
extern "C" fn cufc_find_heap() {
    // SAFETY: both functions take a null pointer, and the block is ours.
    unsafe { free(reallocate(0, 1)) }
}

/// Sees to it that code which plain gfortran compiled frees through the stand-ins. Where cufc has linked the executable
/// it does already. Elsewhere, as after `-dlink` or in a shared library, the loaded files are redirected to them.
pub fn share_with_plain_code() {
    let stand_ins = [(c"free", cufc_interposed_free as *mut c_void), (c"realloc", cufc_interposed_realloc as _)];
    static IS_LINKED_SO: OnceLock<bool> = OnceLock::new();
    let is_linked_so = *IS_LINKED_SO.get_or_init(|| std::hint::black_box(libc::free as *mut c_void) == stand_ins[0].1);
    if !is_linked_so && loaded::have_changed() {
        // The file that holds the runtime is among them, so the originals must be known by then.
        cufc_find_heap();
        loaded::redirect_imports(&stand_ins);
    }
}

struct Heap;

#[global_allocator]
static HEAP: Heap = Heap;

// SAFETY: the system allocator is the C library's, so its blocks may go to that library's `free` and `realloc`.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, _layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { free(block as usize) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: the caller's promise, which includes that the new layout is valid.
        unsafe {
            if layout.align() <= ALIGNMENT.min(bytes) {
                return reallocate(block as usize, bytes) as *mut u8;
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(bytes, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, layout.size().min(bytes));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}
