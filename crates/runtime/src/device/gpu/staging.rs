//! Copies between the GPU and pageable memory.
//!
//! The GPU can only read and write pinned memory, so the data has to pass through a buffer. The driver does that on one
//! thread, at the speed of one core's `memcpy`. Here several threads do, each with a *lane*: two pinned buffers, so
//! that it can fill or empty one while the GPU works on the other.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use super::PORTABLE_AND_MAPPED;
use super::driver::{Driver, get};
use crate::device::backend::{Direction, Event, Stream};
use crate::support::error::{Error, Result};
use crate::support::plan::Plan;
use crate::support::system::{self, copy_bytes};

const LARGEST_PIECE: usize = 2 << 20;
const SMALLEST_PIECE: usize = 256 << 10;

/// More threads than this only compete for the bus.
const MOST_LANES: usize = 12;
/// The driver is as fast for smaller uploads. Downloads of any size gain from a buffer of our own.
const LEAST_UPLOAD: usize = 3 << 20;

/// One device's lanes. They are made as copies call for them.
#[derive(Default)]
pub struct Lanes(Mutex<Team>);

#[derive(Default)]
struct Team {
    /// For the thread that asks for the copy.
    own: Option<Lane>,
    /// Each leads to a thread with a lane of its own.
    helpers: Vec<Sender<Arc<Job>>>,
}

struct Lane {
    driver: &'static Driver,
    stream: Stream,
    /// Each buffer, and the event that follows the GPU's last use of it.
    buffers: [(usize, Event); 2],
}

/// One copy, whose pieces the lanes claim as they become free. A thread that comes late finds none, and delays nothing.
struct Job {
    plan: Plan,
    direction: Direction,
    piece: usize,
    next: AtomicUsize,
    busy_lanes: AtomicUsize,
    failure: OnceLock<Error>,
}

impl Lanes {
    pub fn copy(&self, driver: &'static Driver, plan: &Plan, direction: Direction, stream: Stream) -> Result {
        static LANES: LazyLock<usize> = LazyLock::new(|| system::cores().min(MOST_LANES));

        let gains = direction == Direction::ToHost || (plan.run >= LEAST_UPLOAD && *LANES > 1);
        // A thread that finds the lanes in use does not wait for them, since their user may be waiting for a kernel.
        if let Some(mut team) = gains.then(|| self.0.try_lock().ok()).flatten() {
            let lanes = (plan.run / SMALLEST_PIECE).clamp(1, *LANES);
            team.grow(driver, lanes - 1);
            let piece = (plan.run / lanes).next_multiple_of(SMALLEST_PIECE).min(LARGEST_PIECE);
            match &team.own {
                Some(own) if plan.run <= piece && direction == Direction::ToHost => {
                    return own.download_whole(plan, stream);
                }
                Some(own) => {
                    return own.lead(team.helpers.iter().take(lanes - 1), Job::new(plan, direction, piece), stream);
                }
                None => {}
            }
        }
        match direction {
            Direction::ToDevice if stream == Stream::DEFAULT => driver.upload(plan.to, plan.from, plan.run),
            Direction::ToHost if stream == Stream::DEFAULT => driver.download(plan.to, plan.from, plan.run),
            _ => driver.copy(plan.to, plan.from, plan.run, stream).and_then(|()| driver.wait_for_stream(stream)),
        }
    }
}

impl Team {
    /// Adds what it can. A copy works with any number of helpers.
    fn grow(&mut self, driver: &'static Driver, helpers: usize) {
        if self.own.is_none() {
            self.own = Lane::new(driver).ok();
        }
        let missing = helpers.saturating_sub(self.helpers.len());
        self.helpers.extend(std::iter::from_fn(|| start_helper(driver)).take(missing));
    }
}

fn start_helper(driver: &'static Driver) -> Option<Sender<Arc<Job>>> {
    let (context, lane) = (get(|context| driver.current_context(context)).ok()?, Lane::new(driver).ok()?);
    let (sender, jobs) = mpsc::channel::<Arc<Job>>();
    let serve = move || driver.set_context(context).map(|()| jobs.iter().for_each(|job| lane.take_part(&job)));
    std::thread::Builder::new().name("cufc-copy".into()).spawn(serve).ok().map(|_| sender)
}

impl Job {
    fn new(plan: &Plan, direction: Direction, piece: usize) -> Arc<Self> {
        let (next, busy_lanes, failure) = Default::default();
        Arc::new(Self { plan: plan.clone(), direction, piece, next, busy_lanes, failure })
    }

    fn claim(&self) -> Option<Plan> {
        let offset = self.next.fetch_add(self.piece, SeqCst);
        let left = self.plan.run.checked_sub(offset).filter(|&left| left != 0)?;
        Some(Plan::flat(self.plan.to + offset, self.plan.from + offset, left.min(self.piece)))
    }
}

impl Lane {
    fn new(driver: &'static Driver) -> Result<Self> {
        let start = get(|address| driver.allocate_pinned(address, 2 * LARGEST_PIECE, PORTABLE_AND_MAPPED))?;
        let event = || get(|event| driver.create_event(event, Event::DISABLE_TIMING));
        let stream = get(|stream| driver.create_stream(stream, Stream::NON_BLOCKING, 0))?;
        Ok(Self { driver, stream, buffers: [(start, event()?), (start + LARGEST_PIECE, event()?)] })
    }

    /// Downloads what fits in one buffer, with a single wait.
    fn download_whole(&self, plan: &Plan, stream: Stream) -> Result {
        let (buffer, _) = self.buffers[0];
        self.driver.copy(buffer, plan.from, plan.run, stream)?;
        self.driver.wait_for_stream(stream)?;
        // SAFETY: the destination is pageable memory of this size, and the GPU has filled the buffer.
        unsafe { copy_bytes(plan.to, buffer, plan.run) };
        Ok(())
    }

    /// Does a copy, after the work that is on `stream`, together with whichever helpers come in time.
    fn lead<'a>(&self, helpers: impl Iterator<Item = &'a Sender<Arc<Job>>>, job: Arc<Job>, stream: Stream) -> Result {
        // Unlike a wait for the stream, an event also follows what a blocking stream has to wait for.
        let (_, earlier_work) = self.buffers[0];
        self.driver.record_event(earlier_work, stream)?;
        self.driver.wait_for_event(earlier_work)?;
        helpers.for_each(|helper| drop(helper.send(job.clone())));
        self.take_part(&job);
        while job.busy_lanes.load(SeqCst) != 0 {
            std::thread::yield_now();
        }
        job.failure.get().cloned().map_or(Ok(()), Err)
    }

    fn take_part(&self, job: &Job) {
        job.busy_lanes.fetch_add(1, SeqCst);
        let result = match job.direction {
            Direction::ToDevice => self.upload(job),
            Direction::ToHost => self.download(job),
        };
        if let Err(error) = result {
            job.failure.get_or_init(|| error);
            // No piece may be left for a thread that comes after the copy has returned.
            job.next.fetch_max(job.plan.run, SeqCst);
        }
        job.busy_lanes.fetch_sub(1, SeqCst);
    }

    fn upload(&self, job: &Job) -> Result {
        let mut last_use = None;
        for (&(buffer, used), piece) in self.buffers.iter().cycle().zip(std::iter::from_fn(|| job.claim())) {
            self.driver.wait_for_event(used)?;
            // SAFETY: the piece is part of the pageable source, and the GPU is done with the buffer.
            unsafe { copy_bytes(buffer, piece.from, piece.run) };
            self.driver.copy(piece.to, buffer, piece.run, self.stream)?;
            self.driver.record_event(used, self.stream)?;
            last_use = Some(used);
        }
        last_use.map_or(Ok(()), |used| self.driver.wait_for_event(used))
    }

    fn download(&self, job: &Job) -> Result {
        let mut arriving: Option<(Plan, usize, Event)> = None;
        for &(buffer, filled) in self.buffers.iter().cycle() {
            let next = job.claim();
            if let Some(piece) = &next {
                self.driver.copy(buffer, piece.from, piece.run, self.stream)?;
                self.driver.record_event(filled, self.stream)?;
            }
            if let Some((piece, buffer, filled)) = arriving {
                self.driver.wait_for_event(filled)?;
                // SAFETY: the piece is part of the pageable destination, and the GPU has filled the buffer.
                unsafe { copy_bytes(piece.to, buffer, piece.run) };
            }
            let Some(piece) = next else { break };
            arriving = Some((piece, buffer, filled));
        }
        Ok(())
    }
}
