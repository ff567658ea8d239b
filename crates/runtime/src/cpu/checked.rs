//! How the CPU device queues work in checked mode.
//!
//! Work runs at once, and only a marker goes on its stream. Strict mode holds the marker until the program waits, and
//! for so long the host is kept from what the work used. A kernel that may be waiting for the host cannot run at once.
//! It is held like the markers, as is all that is queued before it has run.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use super::Cpu;
use super::pool::Pool;
use super::queue::{Ticket, Work};
use crate::backend::{Backend, Stream};
use crate::check::pending::{self, Pending, Use};
use crate::error::Result;
use crate::system::lock;

static HELD: AtomicUsize = AtomicUsize::new(0);

/// Counts work as held until that has run, or has been dropped after a fault.
struct Held(());

impl Held {
    fn new() -> Self {
        HELD.fetch_add(1, SeqCst);
        Self(())
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        HELD.fetch_sub(1, SeqCst);
    }
}

impl Cpu {
    pub(super) fn runs_work_early(&self) -> bool {
        self.is_checked && HELD.load(SeqCst) == 0
    }

    /// `work` gives what it has used, if the host must keep from that.
    pub(super) fn submit_checked(
        &self,
        stream: Stream,
        may_wait_for_host: bool,
        work: impl FnOnce(&Pool) -> Result<Option<Use>> + Send + 'static,
    ) -> Result<Ticket> {
        let device = self.device();
        if may_wait_for_host || !self.runs_work_early() {
            let held = Held::new();
            let work = self.timed_work(stream, move |pool| pending::with_access(|| work(pool)).map(|_| drop(held)));
            return self.enqueue(stream, work);
        }
        self.stream_options(stream)?;
        let marker = Arc::new(Mutex::new(None));
        let result = marker.clone();
        let work = self.timed_work(stream, move |pool| {
            pending::with_access(|| {
                *lock(&result) = work(pool)?.and_then(|used| Pending::new(used, device, stream));
                Ok(())
            })
        });
        // A fault stays with the pool, which shows it at the next wait.
        let _ = self.pool.wait(|queue| Ok(vec![queue.push_unordered(device, work)]));
        let settle: Work = Box::new(move |_| Ok(drop(marker)));
        self.enqueue(stream, settle)
    }
}
