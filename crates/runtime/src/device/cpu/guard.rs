//! Strict mode's protection of device memory from host code.
//!
//! A protection key lets just the threads that are doing the device's work through, and costs nothing to switch. Where
//! the machine has none, the pages are made inaccessible while the device is idle. That costs time in proportion to the
//! memory in use, so for a large program it is left out whenever it would take more than a small share of the run.

use std::ffi::{c_int, c_uint, c_void};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::device::arena::Arena;
use crate::support::system::lock;

const DISABLE_ACCESS: c_uint = 1;
/// Up to this much memory is protected always, whatever that costs.
const ALWAYS_PROTECTED: usize = 32 << 20;
/// Beyond it, protection takes at most about one part in this many of the time.
const PATIENCE: u32 = 20;

unsafe extern "C" {
    safe fn pkey_alloc(flags: c_uint, rights: c_uint) -> c_int;
    safe fn pkey_get(key: c_int) -> c_int;
    fn pkey_set(key: c_int, rights: c_uint) -> c_int;
    fn pkey_mprotect(start: *mut c_void, bytes: usize, protection: c_int, key: c_int) -> c_int;
}

pub enum Guard {
    None,
    Key(c_int),
    Pages(&'static Arena, Mutex<Pages>),
}

pub struct Pages {
    users: usize,
    /// The bytes at the start of the arena that are inaccessible.
    closed: usize,
    /// When protection will have earned its cost again.
    next_closing: Instant,
}

/// Access to device memory for the thread that holds it.
pub struct Opening<'a> {
    guard: &'a Guard,
    /// The thread's rights before, if there is a key.
    rights: c_uint,
}

impl Guard {
    pub fn new(arena: &'static Arena, is_strict: bool) -> Self {
        if !is_strict {
            return Self::None;
        }
        // Threads start without access to any key but the default one.
        let key = pkey_alloc(0, DISABLE_ACCESS);
        let (start, protection) = (arena.mapping.start as *mut c_void, libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: the range is the arena, which nothing uses yet.
        if key > 0 && unsafe { pkey_mprotect(start, arena.mapping.bytes, protection, key) } == 0 {
            return Self::Key(key);
        }
        Self::Pages(arena, Mutex::new(Pages { users: 0, closed: 0, next_closing: Instant::now() }))
    }

    pub fn open(&self) -> Opening<'_> {
        let mut rights = 0;
        match self {
            Self::None => {}
            Self::Key(key) => {
                rights = pkey_get(*key) as c_uint;
                // SAFETY: only widens this thread's access to the arena.
                unsafe { pkey_set(*key, 0) };
            }
            Self::Pages(arena, pages) => {
                let mut pages = lock(pages);
                pages.users += 1;
                if pages.closed != 0 {
                    let bytes = std::mem::take(&mut pages.closed);
                    pages.protect(arena, bytes, true);
                }
            }
        }
        Opening { guard: self, rights }
    }
}

impl Pages {
    fn protect(&mut self, arena: &Arena, bytes: usize, accessible: bool) {
        let start = Instant::now();
        arena.mapping.protect(bytes, accessible);
        let cost = if bytes <= ALWAYS_PROTECTED { Duration::ZERO } else { start.elapsed() };
        self.next_closing = self.next_closing.max(start) + cost * PATIENCE;
    }
}

impl Drop for Opening<'_> {
    fn drop(&mut self) {
        match self.guard {
            Guard::None => {}
            Guard::Key(key) => {
                // SAFETY: puts back the rights that this thread had.
                unsafe { pkey_set(*key, self.rights) };
            }
            Guard::Pages(arena, pages) => {
                let mut pages = lock(pages);
                pages.users -= 1;
                if pages.users == 0 && Instant::now() >= pages.next_closing {
                    let bytes = arena.extent();
                    pages.closed = bytes;
                    pages.protect(arena, bytes, false);
                }
            }
        }
    }
}
