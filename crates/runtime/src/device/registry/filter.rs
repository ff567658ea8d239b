//! A counting filter over the addresses of our blocks, so that `free` can pass on the C library's without a lock.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

const HALF_BITS: u32 = 17;
/// The built-in allocators align to this, and `malloc` seldom does.
const ALIGNMENT: usize = 256;

/// Relaxed order is enough: a thread that frees a block has synchronised with the one that allocated it.
static COUNTS: [AtomicU32; 2 << HALF_BITS] = [const { AtomicU32::new(0) }; 2 << HALF_BITS];

/// Aligned addresses have a half of their own, so however many blocks we hold, most of `malloc`'s find a zero.
fn count(address: usize) -> &'static AtomicU32 {
    let hash = address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - HALF_BITS);
    &COUNTS[hash | usize::from(address.is_multiple_of(ALIGNMENT)) << HALF_BITS]
}

pub fn insert(address: usize) {
    count(address).fetch_add(1, Relaxed);
}

pub fn remove(address: usize) {
    count(address).fetch_sub(1, Relaxed);
}

pub fn may_contain(address: usize) -> bool {
    count(address).load(Relaxed) != 0
}
