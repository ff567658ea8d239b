//! Addresses that the program has passed.

use std::marker::PhantomData;

use crate::Status;

/// An address in any memory, which may go to any thread. As with a raw pointer, making one is safe and using it is not.
///
/// It is *valid* if it stands for live memory that this thread may touch. The program vouches for the arguments of its
/// call, as in C, but device memory may be touched only within [`crate::device::enqueue`].
#[repr(transparent)]
#[derive(Debug)]
pub struct Ptr<T>(pub usize, PhantomData<fn() -> T>);

impl<T> Clone for Ptr<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Ptr<T> {}

impl<T> Ptr<T> {
    pub const NULL: Self = Self::at(0);

    pub const fn at(address: usize) -> Self {
        Self(address, PhantomData)
    }

    pub fn of(value: &T) -> Self {
        Self::at(std::ptr::from_ref(value) as usize)
    }

    pub fn of_mut(value: &mut T) -> Self {
        Self::at(std::ptr::from_mut(value) as usize)
    }

    pub fn is_null(self) -> bool {
        self.0 == 0
    }

    pub fn cast<U>(self) -> Ptr<U> {
        Ptr::at(self.0)
    }

    #[expect(clippy::should_implement_trait, reason = "as for raw pointers")]
    pub fn add(self, elements: usize) -> Self {
        Self::at(self.0.wrapping_add(elements.wrapping_mul(size_of::<T>())))
    }

    /// # Safety
    /// It is valid.
    pub unsafe fn read(self) -> T {
        // SAFETY: the caller's promise.
        unsafe { (self.0 as *const T).read_unaligned() }
    }

    /// # Safety
    /// It is valid.
    pub unsafe fn write(self, value: T) {
        // SAFETY: the caller's promise.
        unsafe { (self.0 as *mut T).write_unaligned(value) }
    }

    /// Stores a function's result. If this is null, it makes no value, and gives the library's status for that.
    ///
    /// # Safety
    /// It is null or valid.
    pub unsafe fn answer(self, if_null: i32, value: impl FnOnce() -> T) -> Status {
        if self.is_null() {
            return Err(if_null);
        }
        // SAFETY: the caller's promise.
        unsafe { self.write(value()) };
        Ok(())
    }

    /// # Safety
    /// It is aligned and valid for so many elements, which nothing else uses while the slice lives.
    pub unsafe fn slice<'a>(self, length: usize) -> &'a mut [T] {
        // SAFETY: the caller's promise.
        if length == 0 { &mut [] } else { unsafe { std::slice::from_raw_parts_mut(self.0 as *mut T, length) } }
    }
}
