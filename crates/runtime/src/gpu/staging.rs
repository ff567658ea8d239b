//! Copies between the GPU and pageable memory.
//!
//! The GPU can only read and write pinned memory, so the data has to pass through a buffer. The driver does that on one
//! thread, at the speed of one core's `memcpy`. Here several threads do, each with a *lane*: two pinned buffers, so that
//! it can fill or empty one while the GPU works on the other.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::PORTABLE_AND_MAPPED;
use super::driver::{Driver, get};
use crate::backend::{Direction, Event, Stream};
use crate::error::{Code, Result};
use crate::system::{self, copy_bytes};
use crate::transfer::Plan;

const PIECE: usize = 2 << 20;
/// More threads than this only compete for the bus.
const MOST_LANES: usize = 12;
/// Below this, starting the threads costs as much as they gain.
const LEAST_STAGED: usize = 12 << 20;

#[derive(Default)]
pub struct Lanes(Mutex<Vec<Lane>>);

struct Lane {
    stream: Stream,
    /// Each buffer, and the event that follows the GPU's last use of it.
    buffers: [(usize, Event); 2],
}

/// The pieces of one copy, which lanes claim as they become free.
struct Pieces<'a> {
    plan: &'a Plan,
    next: AtomicUsize,
}

impl Pieces<'_> {
    fn claim(&self) -> Option<Plan> {
        let offset = self.next.fetch_add(PIECE, Relaxed);
        let left = self.plan.run.checked_sub(offset).filter(|&left| left != 0)?;
        Some(Plan::flat(self.plan.to + offset, self.plan.from + offset, left.min(PIECE)))
    }
}

impl Lanes {
    pub fn copy(&self, driver: &Driver, plan: &Plan, direction: Direction, stream: Stream) -> Result {
        let wanted = if plan.run < LEAST_STAGED { 0 } else { (plan.run / PIECE).min(MOST_LANES).min(system::cores()) };
        // If another thread is using the lanes, the bus is busy anyway.
        if let Some(mut lanes) = (wanted > 1).then(|| self.0.try_lock().ok()).flatten() {
            let missing = wanted.saturating_sub(lanes.len());
            lanes.extend(std::iter::from_fn(|| Lane::new(driver).ok()).take(missing));
            if lanes.len() > 1 {
                return copy_in_lanes(driver, &lanes[..wanted.min(lanes.len())], plan, direction, stream);
            }
        }
        match direction {
            Direction::ToDevice if stream == Stream::DEFAULT => driver.upload(plan.to, plan.from, plan.run),
            Direction::ToHost if stream == Stream::DEFAULT => driver.download(plan.to, plan.from, plan.run),
            _ => driver.copy(plan.to, plan.from, plan.run, stream).and_then(|()| driver.wait_for_stream(stream)),
        }
    }
}

fn copy_in_lanes(driver: &Driver, lanes: &[Lane], plan: &Plan, direction: Direction, stream: Stream) -> Result {
    // Unlike a wait for the stream, an event also follows what a blocking stream has to wait for.
    let (_, earlier_work) = lanes[0].buffers[0];
    driver.record_event(earlier_work, stream)?;
    driver.wait_for_event(earlier_work)?;
    let context = get(|context| driver.current_context(context))?;
    let pieces = Pieces { plan, next: AtomicUsize::new(0) };
    let work = |lane: &Lane| match direction {
        Direction::ToDevice => lane.upload(driver, &pieces),
        Direction::ToHost => lane.download(driver, &pieces),
    };
    std::thread::scope(|scope| {
        // A thread that cannot start leaves its pieces to the others.
        let spawn = |lane| {
            std::thread::Builder::new()
                .spawn_scoped(scope, move || driver.set_context(context).and_then(|()| work(lane)))
                .ok()
        };
        let helpers: Vec<_> = lanes[1..].iter().filter_map(spawn).collect();
        let own = work(&lanes[0]);
        helpers
            .into_iter()
            .map(|helper| helper.join().unwrap_or(Err(Code::LAUNCH_FAILURE.into())))
            .fold(own, Result::and)
    })
}

impl Lane {
    fn new(driver: &Driver) -> Result<Self> {
        let start = get(|address| driver.allocate_pinned(address, 2 * PIECE, PORTABLE_AND_MAPPED))?;
        let event = || get(|event| driver.create_event(event, Event::DISABLE_TIMING));
        let stream = get(|stream| driver.create_stream(stream, Stream::NON_BLOCKING, 0))?;
        Ok(Self { stream, buffers: [(start, event()?), (start + PIECE, event()?)] })
    }

    fn upload(&self, driver: &Driver, pieces: &Pieces) -> Result {
        for (&(buffer, used), piece) in self.buffers.iter().cycle().zip(std::iter::from_fn(|| pieces.claim())) {
            driver.wait_for_event(used)?;
            // SAFETY: the piece is part of the pageable source, and the GPU is done with the buffer.
            unsafe { copy_bytes(buffer, piece.from, piece.run) };
            driver.copy(piece.to, buffer, piece.run, self.stream)?;
            driver.record_event(used, self.stream)?;
        }
        driver.wait_for_stream(self.stream)
    }

    fn download(&self, driver: &Driver, pieces: &Pieces) -> Result {
        let mut arriving: Option<(Plan, usize, Event)> = None;
        for &(buffer, filled) in self.buffers.iter().cycle() {
            let next = pieces.claim();
            if let Some(piece) = &next {
                driver.copy(buffer, piece.from, piece.run, self.stream)?;
                driver.record_event(filled, self.stream)?;
            }
            if let Some((piece, buffer, filled)) = arriving {
                driver.wait_for_event(filled)?;
                // SAFETY: the piece is part of the pageable destination, and the GPU has filled the buffer.
                unsafe { copy_bytes(piece.to, buffer, piece.run) };
            }
            let Some(piece) = next else { break };
            arriving = Some((piece, buffer, filled));
        }
        Ok(())
    }
}
