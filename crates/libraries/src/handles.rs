//! The objects of a library on the CPU device, by the handles that the program holds.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Handle(pub usize);

/// No handle is given twice, so one that is stale, or of another kind, finds nothing. All fit a C `int`.
pub struct Handles<T>(Mutex<BTreeMap<Handle, T>>);

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<T> Default for Handles<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Handles<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    pub fn insert(&self, object: T) -> Handle {
        static NEXT: AtomicUsize = AtomicUsize::new(1);
        let handle = Handle(NEXT.fetch_add(1, Relaxed));
        lock(&self.0).insert(handle, object);
        handle
    }

    /// `action` must not use objects of this kind itself.
    pub fn with<R>(&self, handle: Handle, action: impl FnOnce(&mut T) -> R) -> Option<R> {
        lock(&self.0).get_mut(&handle).map(action)
    }

    pub fn get(&self, handle: Handle) -> Option<T>
    where
        T: Clone,
    {
        self.with(handle, |object| object.clone())
    }

    pub fn remove(&self, handle: Handle) -> Option<T> {
        lock(&self.0).remove(&handle)
    }
}
