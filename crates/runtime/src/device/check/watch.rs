//! The search for a thread that writes what another has just found unwritten.
//!
//! A missing barrier usually shows first as such a read, since the reader happens to run before the writer. So the launch
//! is run once more with all checks off but this one, and the report can then name both.

use super::checker::Checker;
use super::clock::Actor;
use super::finding::{Finding, Outcome};

#[derive(Clone, Copy, Debug)]
pub struct Watch {
    /// An address, or an offset in shared memory.
    pub place: usize,
    pub is_shared: bool,
    pub reader: Actor,
    /// How many barriers the reader had passed.
    pub barriers: u32,
}

impl Watch {
    /// The one block that need be run, if there is one.
    pub fn block(&self) -> Option<u64> {
        if let (Actor::Thread { block, .. }, true) = (self.reader, self.is_shared) { Some(block) } else { None }
    }
}

impl Checker<'_> {
    /// Stops the search at a write to the place that is not ordered after the read.
    pub fn watch_write(&mut self, watch: Watch, tag: u64, address: usize, bytes: usize) -> Outcome {
        let place = watch.place + if watch.is_shared { self.shared.start } else { 0 };
        if place.wrapping_sub(address) >= bytes {
            return Ok(());
        }
        let (record, writer) = (self.record(tag), self.run.actor(self.record(tag)));
        let is_ordered = match (watch.reader, writer) {
            (Actor::Thread { block, .. }, Actor::Thread { block: own, .. }) if block == own => {
                self.barriers != watch.barriers
            }
            _ => self.grid_barriers != 0,
        };
        if is_ordered || writer == watch.reader { Ok(()) } else { self.find(Finding::Writer { record }) }
    }
}
