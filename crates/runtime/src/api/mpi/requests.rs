//! The mirrors of non-blocking and persistent calls, kept for as long as their requests need them.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::library::{Abi, Word, abi, out, pmpi};
use super::staging::Call;
use crate::support::system::lock;

/// Room for an `MPI_Status`, which the two families of libraries have different ways to ignore.
type Status = [u64; 8];

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    /// The request ends with its one operation.
    Once,
    /// It is persistent, and has been started or not.
    Active,
    Inactive,
}

struct Request {
    /// All the requests that are complete at once may share one handle, which so has several calls.
    calls: Vec<Call>,
    state: State,
}

/// Neither lock is held during a call of MPI, which may come back to a stand-in.
static REQUESTS: Mutex<BTreeMap<Word, Request>> = Mutex::new(BTreeMap::new());
/// Those that the program has freed before they were complete. We keep their handles, to learn when they are.
static ORPHANS: Mutex<Vec<(Word, Request)>> = Mutex::new(Vec::new());
static HAS_ORPHANS: AtomicBool = AtomicBool::new(false);

impl Request {
    fn store(&self) {
        self.calls.iter().for_each(|call| call.store(true));
    }
}

fn put(handle: Word, request: Request) {
    let mut requests = lock(&REQUESTS);
    requests.entry(handle).or_insert(Request { calls: Vec::new(), state: request.state }).calls.extend(request.calls);
}

/// A staged request of the program's list. It is taken out of the table during a call, since another thread may be
/// given its handle as soon as that is free.
struct Taken {
    index: usize,
    handle: Word,
    request: Request,
}

/// # Safety
/// `list` is the address of `count` requests.
unsafe fn take(abi: &Abi, list: Word, count: i32) -> Vec<Taken> {
    let mut requests = lock(&REQUESTS);
    let count = if requests.is_empty() { 0 } else { count.max(0) as usize };
    let take_one = |index| {
        // SAFETY: the caller's promise.
        let (handle, request) = requests.remove_entry(&unsafe { abi.handle_at(list, index) })?;
        Some(Taken { index, handle, request })
    };
    (0..count).filter_map(take_one).collect()
}

/// # Safety
/// `place` is the address of the request that the call has just made.
pub unsafe fn keep(call: Call, place: Word, state: State) {
    if let Some(abi) = abi().filter(|_| call.is_staged()) {
        // SAFETY: the caller's promise.
        put(unsafe { abi.handle_at(place, 0) }, Request { calls: vec![call], state });
    }
}

/// Starts persistent requests with what their buffers hold now.
///
/// # Safety
/// `list` is the address of `count` requests.
pub unsafe fn starting(list: Word, count: i32, start: impl FnOnce() -> i32) -> i32 {
    let Some(abi) = abi() else { return start() };
    // SAFETY: the caller's promise.
    let taken = unsafe { take(abi, list, count) };
    taken.iter().flat_map(|taken| &taken.request.calls).for_each(Call::load);
    let status = start();
    for Taken { index, request, .. } in taken {
        // SAFETY: likewise. Open MPI may have replaced the handle.
        put(unsafe { abi.handle_at(list, index) }, Request { state: State::Active, ..request });
    }
    status
}

/// Makes a call of the wait or test family, and finishes the staging of each request that it completes.
///
/// # Safety
/// `list` is the address of `count` requests.
pub unsafe fn completing(list: Word, count: i32, wait: impl FnOnce() -> i32) -> i32 {
    let Some(abi) = abi() else { return wait() };
    // SAFETY: the caller's promise.
    let taken = unsafe { take(abi, list, count) };
    let status = wait();
    for Taken { index, handle, mut request } in taken {
        // SAFETY: likewise.
        if unsafe { abi.handle_at(list, index) } == abi.request_null {
            request.store();
            continue;
        }
        // A persistent request keeps its handle, so MPI must be asked.
        if request.state == State::Active && is_complete(handle) {
            request.store();
            request.state = State::Inactive;
        }
        put(handle, request);
    }
    status
}

fn is_complete(handle: Word) -> bool {
    let mut flag = 0_i32;
    // SAFETY: the request is live, and each result has its place.
    unsafe { pmpi!(Request_get_status(handle, out(&mut flag), out(&mut Status::default()))) };
    flag != 0
}

/// Finishes the staging of a request that the program has found complete, though it stays allocated.
pub fn finish(handle: Word) {
    let Some((handle, request)) = abi().and_then(|abi| lock(&REQUESTS).remove_entry(&abi.handle(handle))) else {
        return;
    };
    if request.state != State::Inactive {
        request.store();
    }
    if request.state != State::Once {
        put(handle, Request { state: State::Inactive, ..request });
    }
}

/// # Safety
/// `place` is the address of a request.
pub unsafe fn freeing(place: Word, free: impl FnOnce() -> i32) -> i32 {
    let Some(abi) = abi() else { return free() };
    // SAFETY: the caller's promise.
    match unsafe { take(abi, place, 1) }.pop() {
        Some(Taken { handle, request, .. }) if request.state != State::Inactive => {
            let mut orphans = lock(&ORPHANS);
            orphans.push((handle, request));
            HAS_ORPHANS.store(true, Relaxed);
            // SAFETY: likewise.
            unsafe { abi.set_handle(place, abi.request_null) };
            0
        }
        _ => free(),
    }
}

/// Finishes the freed requests that are complete. The program learns of that by other messages, so this follows every
/// call that can bring one.
pub fn finish_orphans() {
    if !HAS_ORPHANS.load(Relaxed) {
        return;
    }
    let mut orphans = std::mem::take(&mut *lock(&ORPHANS));
    orphans.retain_mut(|(handle, request)| {
        if !is_complete(*handle) {
            return true;
        }
        request.store();
        free(handle);
        false
    });
    let mut left = lock(&ORPHANS);
    left.append(&mut orphans);
    HAS_ORPHANS.store(!left.is_empty(), Relaxed);
}

fn free(handle: &mut Word) {
    // SAFETY: the request is ours, and a handle starts at a word's first byte whatever its size.
    unsafe { pmpi!(Request_free(out(handle))) };
}

/// Leaves the requests that are still under way to `MPI_Finalize`, which completes them.
pub fn finalising(finalise: impl FnOnce() -> i32) -> i32 {
    let mut orphans = std::mem::take(&mut *lock(&ORPHANS));
    HAS_ORPHANS.store(false, Relaxed);
    orphans.iter_mut().for_each(|(handle, _)| free(handle));
    let status = finalise();
    orphans.iter().for_each(|(_, request)| request.store());
    status
}
