//! The mirrors of non-blocking calls, kept until their requests complete.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::Call;
use super::library::Word;
use crate::support::system::lock;

/// Open MPI gives one shared handle to all the requests that are complete at once, so a handle may have several calls.
static PENDING: Mutex<BTreeMap<Word, Vec<Call>>> = Mutex::new(BTreeMap::new());

/// # Safety
/// `requests` is the address of more than `index` of Open MPI's requests.
unsafe fn handle(requests: Word, index: usize) -> Word {
    // SAFETY: the caller's promise.
    unsafe { (requests as *const Word).add(index).read() }
}

/// # Safety
/// `request` is the address of the request that the call has just made.
pub unsafe fn keep(call: Call, request: Word) {
    if !call.mirrors.is_empty() {
        // SAFETY: the caller's promise; with mirrors, the library is Open MPI.
        lock(&PENDING).entry(unsafe { handle(request, 0) }).or_default().push(call);
    }
}

/// Makes a call of the wait or test family, and finishes the staging of each request that it completes.
///
/// # Safety
/// `requests` is the address of `count` requests.
pub unsafe fn completing(requests: Word, count: i32, wait: impl FnOnce() -> i32) -> i32 {
    // SAFETY: the caller's promise; if any call is pending, the library is Open MPI.
    let current = |index| unsafe { handle(requests, index) };
    // These are taken out first, since another thread may be given a handle as soon as it is free.
    let watched: Vec<_> = {
        let mut pending = lock(&PENDING);
        let count = if pending.is_empty() { 0 } else { count.max(0) as usize };
        (0..count).filter_map(|index| Some((index, pending.remove_entry(&current(index))?))).collect()
    };
    let status = wait();
    for (index, (before, calls)) in watched {
        // MPI replaces a completed request by the null one.
        if current(index) == before {
            lock(&PENDING).entry(before).or_default().extend(calls);
        } else {
            calls.into_iter().for_each(Call::finish);
        }
    }
    status
}

/// For a request that the program will never wait for: what it sends must stay, and what it receives cannot arrive.
///
/// # Safety
/// `request` is the address of a request.
pub unsafe fn abandon(request: Word) {
    let mut pending = lock(&PENDING);
    // SAFETY: as in `completing`.
    let calls = if pending.is_empty() { None } else { pending.remove(&unsafe { handle(request, 0) }) };
    drop(pending);
    for call in calls.into_iter().flatten() {
        if call.mirrors.iter().any(|mirror| mirror.access != super::Access::Read) {
            call.fail("its request was freed, and cufc copies the data to the device when the program waits for it");
        }
        std::mem::forget(call);
    }
}

/// Finishes the staging of a request that is known to be complete, though it stays allocated.
pub fn finish(handle: Word) {
    let calls = lock(&PENDING).remove(&handle);
    calls.into_iter().flatten().for_each(Call::finish);
}
