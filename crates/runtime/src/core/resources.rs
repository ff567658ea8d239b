//! What the program has created or changed on each device, which `cudaDeviceReset` undoes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::device::backend;
use crate::device::backend::{Event, Setting, Stream};
use crate::support::error::{Code, Result};
use crate::support::system::lock;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resource {
    Stream(Stream),
    Event(Event),
    /// Host memory that was pinned where it lay.
    Registration(usize),
}

/// Each with its device.
static LIVE: Mutex<BTreeMap<Resource, usize>> = Mutex::new(BTreeMap::new());
/// The value that each setting of a device had before the program changed it.
static DEFAULTS: Mutex<BTreeMap<(usize, Setting), usize>> = Mutex::new(BTreeMap::new());
/// The handles that a reset has ended. The driver keeps them, since it would crash on one that it had destroyed.
static ENDED: Mutex<BTreeSet<Resource>> = Mutex::new(BTreeSet::new());
static ANY_HAS_ENDED: AtomicBool = AtomicBool::new(false);

pub fn add(resource: Resource) {
    let device = backend().device();
    lock(&LIVE).insert(resource, device);
}

pub fn remove(resource: Resource) {
    lock(&LIVE).remove(&resource);
}

pub fn check_stream(stream: Stream) -> Result<Stream> {
    check(Resource::Stream(stream)).map(|()| stream)
}

pub fn check_event(event: Event) -> Result<Event> {
    check(Resource::Event(event)).map(|()| event)
}

fn check(resource: Resource) -> Result {
    if ANY_HAS_ENDED.load(Relaxed) && lock(&ENDED).contains(&resource) {
        return Err(Code::INVALID_HANDLE.because("cudaDeviceReset has destroyed the stream or event"));
    }
    Ok(())
}

pub fn change_setting(setting: Setting, value: usize) -> Result {
    let before = backend().setting(setting)?;
    backend().change_setting(setting, value)?;
    lock(&DEFAULTS).entry((backend().device(), setting)).or_insert(before);
    Ok(())
}

/// Undoes everything on the current device, which is idle. Gives the streams that have ended.
pub fn reset() -> Vec<Stream> {
    let (device, mut streams) = (backend().device(), Vec::new());
    lock(&LIVE).retain(|&resource, &mut owner| {
        match resource {
            _ if owner != device => return true,
            Resource::Registration(address) => drop(backend().unpin(address)),
            Resource::Stream(_) | Resource::Event(_) => _ = lock(&ENDED).insert(resource),
        }
        if let Resource::Stream(stream) = resource {
            streams.push(stream);
        }
        ANY_HAS_ENDED.store(true, Relaxed);
        false
    });
    // The driver keeps a heap that kernels have used, and says so of a peer that was never enabled.
    for (&(_, setting), &value) in lock(&DEFAULTS).iter().filter(|((owner, _), _)| *owner == device) {
        let _ = backend().change_setting(setting, value);
    }
    for peer in 0..backend().device_count() {
        let _ = backend().set_peer_access(peer, false);
    }
    streams
}
