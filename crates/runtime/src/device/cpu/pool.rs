//! The threads that run the CPU device's work.
//!
//! There is no dispatcher. Whichever thread is free starts the next operation, and the others join in its parallel
//! part. A host thread that waits for the device is one of them, so there is one worker fewer than there are cores.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::guard::Guard;
use super::queue::{Queue, Ticket};
use crate::support::error::{Code, Error, Result};
use crate::support::report;
use crate::support::system::lock;

/// How long an idle thread watches for work before it sleeps. Waking it costs tens of microseconds.
const WATCH: Duration = Duration::from_micros(200);
const SPINS_BETWEEN_YIELDS: usize = 64;
/// A host thread that gets this far ahead of the device waits for it, as it does for a GPU.
const QUEUE_LIMIT: usize = 4096;

/// The parallel part of an operation. It returns when nothing is left to claim.
type Task<'a> = &'a (dyn Fn() + Sync);

struct State {
    queue: Queue,
    is_running: bool,
    task: Option<Task<'static>>,
    /// The first fault, after which no work is done.
    fault: Option<Error>,
}

/// Something that threads wait for, first by watching and then by sleeping.
#[derive(Default)]
struct Signal {
    /// Changes only with the state locked, as does `sleepers`.
    count: AtomicU64,
    sleepers: AtomicUsize,
    wake: Condvar,
}

pub struct Pool {
    state: Mutex<State>,
    threads: usize,
    guard: &'static Guard,
    /// There is work that a thread could take.
    for_workers: Signal,
    /// That, or an operation has finished.
    for_waiters: Signal,
    /// The threads inside the task, other than its owner.
    helpers: AtomicUsize,
    task_is_exhausted: AtomicBool,
}

impl Signal {
    fn raise(&self) {
        self.count.fetch_add(1, Ordering::Relaxed);
        if self.sleepers.swap(0, Ordering::Relaxed) != 0 {
            self.wake.notify_all();
        }
    }

    fn wait<'a>(&self, mutex: &'a Mutex<State>, state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
        let seen = self.count.load(Ordering::Relaxed);
        let is_raised = || self.count.load(Ordering::Relaxed) != seen;
        drop(state);
        watch(is_raised);
        let state = lock(mutex);
        if is_raised() {
            return state;
        }
        self.sleepers.fetch_add(1, Ordering::Relaxed);
        self.wake.wait(state).unwrap_or_else(PoisonError::into_inner)
    }
}

/// Spins for a short while, and says whether the condition came true.
fn watch(condition: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while start.elapsed() < WATCH {
        for _ in 0..SPINS_BETWEEN_YIELDS {
            if condition() {
                return true;
            }
            std::hint::spin_loop();
        }
        std::thread::yield_now();
    }
    false
}

impl Pool {
    pub fn start(threads: usize, holds_work: bool, guard: &'static Guard) -> &'static Self {
        let pool: &'static Self = Box::leak(Box::new(Self {
            state: Mutex::new(State { queue: Queue::new(holds_work), is_running: false, task: None, fault: None }),
            threads,
            guard,
            for_workers: Signal::default(),
            for_waiters: Signal::default(),
            helpers: AtomicUsize::new(0),
            task_is_exhausted: AtomicBool::new(false),
        }));
        // Even on one core, work must go on while the host polls.
        for _ in 0..(threads - 1).max(1) {
            let work = || drop(pool.work_until(lock(&pool.state), &pool.for_workers, |_| false));
            if let Err(error) = std::thread::Builder::new().name("cufc-device".into()).spawn(work) {
                report::fatal(format!("cannot start the CPU device's threads: {error}; set CUFC_CPU_THREADS lower"));
            }
        }
        pool
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    pub fn inspect<T>(&self, action: impl FnOnce(&mut Queue) -> Result<T>) -> Result<T> {
        action(&mut lock(&self.state).queue)
    }

    /// Queues an operation, and lets it start in the background unless it is held.
    pub fn submit(&self, push: impl FnOnce(&mut Queue) -> Result<Ticket>) -> Result<Ticket> {
        let mut state = lock(&self.state);
        let ticket = push(&mut state.queue)?;
        match state.queue.overdue(QUEUE_LIMIT) {
            Some(oldest) => drop(self.help_with(state, &[oldest])),
            None => self.offer(&state),
        }
        Ok(ticket)
    }

    /// Works until the operations that `select` names are finished.
    pub fn wait(&self, select: impl FnOnce(&mut Queue) -> Result<Vec<Ticket>>) -> Result {
        let mut state = lock(&self.state);
        let tickets = select(&mut state.queue)?;
        self.help_with(state, &tickets).fault.clone().map_or(Ok(()), Err)
    }

    /// Asks whether operations are finished, and lets them run if they were held.
    pub fn query(&self, select: impl FnOnce(&mut Queue) -> Result<Vec<Ticket>>) -> Result {
        let mut state = lock(&self.state);
        let tickets = select(&mut state.queue)?;
        state.queue.release(&tickets);
        self.offer(&state);
        state.fault.clone().map_or_else(|| Code::NOT_READY.unless(state.queue.are_finished(&tickets)), Err)
    }

    fn help_with<'a>(&'a self, mut state: MutexGuard<'a, State>, tickets: &[Ticket]) -> MutexGuard<'a, State> {
        state.queue.release(tickets);
        if !state.queue.are_finished(tickets) {
            // Open once for the whole wait, since opening may be costly.
            let _open = self.guard.open();
            state = self.work_until(state, &self.for_waiters, |state| state.queue.are_finished(tickets));
        }
        self.offer(&state);
        state
    }

    /// Calls for a thread if an operation could start.
    fn offer(&self, state: &State) {
        if !state.is_running && state.queue.has_ready() {
            self.raise_all();
        }
    }

    fn raise_all(&self) {
        self.for_workers.raise();
        self.for_waiters.raise();
    }

    fn work_until<'a>(
        &'a self,
        mut state: MutexGuard<'a, State>,
        signal: &Signal,
        is_done: impl Fn(&State) -> bool,
    ) -> MutexGuard<'a, State> {
        while !is_done(&state) {
            state = match state.task.filter(|_| !self.task_is_exhausted.load(Ordering::Relaxed)) {
                Some(task) => self.join(state, task),
                None if !state.is_running && state.queue.has_ready() => self.run_next(state),
                None => signal.wait(&self.state, state),
            };
        }
        state
    }

    fn join<'a>(&'a self, state: MutexGuard<'a, State>, task: Task) -> MutexGuard<'a, State> {
        self.helpers.fetch_add(1, Ordering::Relaxed);
        drop(state);
        let open = self.guard.open();
        task();
        drop(open);
        self.task_is_exhausted.store(true, Ordering::Relaxed);
        self.helpers.fetch_sub(1, Ordering::Release);
        lock(&self.state)
    }

    fn run_next<'a>(&'a self, mut state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
        let Some((ticket, work)) = state.queue.take_ready() else { return state };
        if state.fault.is_none() {
            state.is_running = true;
            drop(state);
            let open = self.guard.open();
            let result = work(self);
            drop(open);
            state = lock(&self.state);
            (state.is_running, state.fault) = (false, result.err());
        }
        state.queue.finish(ticket);
        self.for_waiters.raise();
        state
    }

    /// Calls `task` on this thread and on every other that is free. Only the running operation may call this.
    pub fn share(&self, task: Task) {
        if self.threads == 1 {
            return task();
        }
        let mut state = lock(&self.state);
        // SAFETY: the task is withdrawn below, and this call returns only after every helper has left it.
        state.task = Some(unsafe { std::mem::transmute::<Task, Task<'static>>(task) });
        self.task_is_exhausted.store(false, Ordering::Relaxed);
        self.raise_all();
        drop(state);
        task();
        lock(&self.state).task = None;
        while !watch(|| self.helpers.load(Ordering::Acquire) == 0) {
            std::thread::sleep(WATCH / 4);
        }
    }

    /// Calls `body`, in parallel, for consecutive ranges of at most `piece` that make up `0..total`.
    pub fn for_each_piece(&self, total: usize, piece: usize, body: impl Fn(Range<usize>) + Sync) {
        let next = AtomicUsize::new(0);
        let task = || {
            let starts = std::iter::repeat_with(|| next.fetch_add(piece, Ordering::Relaxed));
            starts.take_while(|&start| start < total).for_each(|start| body(start..total.min(start + piece)));
        };
        if total <= piece { task() } else { self.share(&task) }
    }
}
