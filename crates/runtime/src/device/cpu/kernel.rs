//! Runs one launch: cuts it into calls of the kernel's entry, and shares them among the pool's threads.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use cufc_abi::device::{Context, CpuMode};

use super::fiber::{self, Failure, Fiber, Pause};
use super::pool::Pool;
use super::properties::KernelLimits;
use super::{diagnosis, signals, threads};
use crate::device::backend::Launch;
use crate::device::check::pending::Use;
use crate::device::check::{Checker, Rivals, Run, Shape, Verdict, Watch};
use crate::device::image::Kernel;
use crate::device::origin::{CHECK_HINT, Origin};
use crate::support::error::{Code, Error, Result};
use crate::support::report;

/// Pieces for each thread: enough to even out their loads, and few enough to cost nothing.
const PIECES_PER_THREAD: u64 = 8;
/// Pieces of a loop start at multiples of this where they can, so that vector loops stay whole and aligned.
const VECTOR_ITERATIONS: u64 = 64;
/// A reduction is cut by its length alone, so that its result does not depend on the machine.
const FEWEST_PARTIALS: u64 = 32;
const MOST_PARTIALS: u64 = 2048;
const PARTIAL_ITERATIONS: u64 = 16_384;
/// Stack beyond what the compiler knows of, for recursion and the C library. Only pages that are touched cost memory.
const CALL_STACK_MARGIN: usize = 1 << 20;
const THREAD_STACK_MARGIN: usize = 64 << 10;
/// A CPU frame can be this many times as large as the GPU frame that the program set its stack limit for.
const STACK_LIMIT_FACTOR: usize = 8;

/// Storage that is aligned as kernels expect.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Line(#[expect(dead_code, reason = "only kernels read it")] [u8; 64]);

/// Makes `storage` at least `bytes` long, and gives its address.
pub fn reserve(storage: &mut Vec<Line>, bytes: usize) -> *mut u8 {
    storage.resize(storage.len().max(bytes.div_ceil(size_of::<Line>())), Line([0xff; 64]));
    storage.as_mut_ptr().cast()
}

pub struct Job {
    kernel: &'static Kernel,
    parameters: Vec<u64>,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// Static and dynamic together.
    pub shared_bytes: usize,
    /// The number of blocks, or of iterations.
    pub total: u64,
    /// Whether a loop's iterations must follow one another.
    in_order: bool,
    limits: KernelLimits,
    pub origin: Origin,
    next: AtomicU64,
    failure: OnceLock<(Failure, Option<Verdict>)>,
    /// Present in checked mode.
    checks: Option<Run>,
}

pub fn volume(sizes: [u32; 3]) -> u64 {
    sizes.iter().map(|&size| u64::from(size)).product()
}

impl Job {
    pub fn new(launch: &Launch, limits: KernelLimits) -> Self {
        let code = launch.kernel.code;
        Self {
            kernel: launch.kernel,
            parameters: launch.parameters.to_vec(),
            grid: launch.grid,
            block: launch.block,
            shared_bytes: code.shared_bytes as usize + launch.shared_bytes,
            total: if code.cpu_mode == CpuMode::Iterations { launch.iterations } else { volume(launch.grid) },
            in_order: launch.in_order || code.sees_shape != 0,
            limits,
            origin: launch.origin(),
            next: AtomicU64::new(0),
            failure: OnceLock::new(),
            checks: None,
        }
    }

    /// Gives what the kernel has used. A fault that the checks find ends the program.
    pub fn run_checked(mut self, pool: &Pool, rivals: Rivals) -> Result<Use> {
        let mut run = self.new_run();
        run.rivals = rivals;
        self.checks = Some(run);
        self.execute(pool);
        if let Some((failure, verdict)) = self.failure.get() {
            verdict.iter().for_each(|verdict| diagnosis::report(&self, pool, failure, verdict));
            return Err(self.explain(failure));
        }
        self.checks.take().map(|run| Use::by_kernel(self.origin, run, self.shape())).ok_or(Code::LAUNCH_FAILURE.into())
    }

    fn new_run(&self) -> Run {
        if self.in_order {
            return Run::in_order(volume(self.block));
        }
        Run::new(self.kernel.code.cpu_mode == CpuMode::Iterations, self.total, self.shared_bytes)
    }

    /// Runs the launch again, as far as it takes to meet what `watch` looks for.
    pub fn search(&self, pool: &Pool, watch: Watch) -> Option<Verdict> {
        let mut run = self.new_run();
        run.watch = Some(watch);
        let blocks = watch.block().filter(|_| !self.is_cooperative()).map_or(0..self.total, |block| block..block + 1);
        let (next, total, parameters) = (blocks.start.into(), blocks.end, self.parameters.clone());
        let again = Self { parameters, total, next, failure: OnceLock::new(), checks: Some(run), ..*self };
        again.execute(pool);
        again.failure.into_inner()?.1
    }

    pub fn shape(&self) -> Shape {
        let code = self.kernel.code;
        let trips = &self.parameters[code.trips_word()..][..code.depth as usize];
        Shape { grid: self.grid, block: self.block, trips: trips.to_vec() }
    }

    /// What checks one block, or one chunk of iterations, after another.
    pub fn checker(&self) -> Option<Box<Checker<'_>>> {
        self.checks.as_ref().map(|run| Checker::new(run, volume(self.block) as usize))
    }

    pub fn run(&self, pool: &Pool) -> Result {
        self.execute(pool);
        self.failure.get().map_or(Ok(()), |(failure, _)| Err(self.explain(failure)))
    }

    fn execute(&self, pool: &Pool) {
        match self.kernel.code.cpu_mode {
            CpuMode::Blocks => self.run_blocks(pool),
            CpuMode::Iterations if self.in_order => as_device(|| self.run_in_order()),
            CpuMode::Iterations => self.run_iterations(pool),
            CpuMode::Thread => {
                let grid = threads::GridBarrier::new(self.total);
                self.share(pool, 1, &|| threads::run(self, &grid));
            }
        }
    }

    fn run_blocks(&self, pool: &Pool) {
        thread_local! {
            static STORAGE: RefCell<Vec<Line>> = const { RefCell::new(Vec::new()) };
        }
        let piece = self.total.div_ceil(pool.threads() as u64 * PIECES_PER_THREAD);
        let shared_bytes = self.shared_bytes.next_multiple_of(size_of::<Line>());
        let frame_bytes = (self.kernel.code.cpu_frame_bytes * volume(self.block).next_multiple_of(64)) as usize;
        self.share(pool, piece, &|| {
            // The last wait comes at exit, when this thread's own storage is gone.
            let mut storage = STORAGE.try_with(RefCell::take).unwrap_or_default();
            let shared = reserve(&mut storage, shared_bytes + frame_bytes);
            let (mut checker, frames) = (self.checker(), shared.wrapping_add(shared_bytes));
            while let Some(blocks) = self.claim(piece) {
                let step = if checker.is_some() { 1 } else { blocks.end - blocks.start };
                for first in blocks.step_by(step as usize).take_while(|_| !self.has_failed()) {
                    self.call(Context { shared, frames, ..self.context(first..first + step) }, checker.as_deref_mut());
                }
            }
            let _ = STORAGE.try_with(|kept| kept.replace(storage));
        });
    }

    fn run_iterations(&self, pool: &Pool) {
        let code = self.kernel.code;
        let piece = loop_piece(self.total, code.cpu_combine.is_none().then_some(pool.threads() as u64));
        let pieces = self.total.div_ceil(piece);
        let mut storage = Vec::new();
        let partial_bytes = code.partial_bytes;
        let partials = reserve(&mut storage, (pieces * partial_bytes) as usize) as usize;
        self.share(pool, piece, &|| {
            let mut checker = self.checker();
            while let Some(iterations) = self.claim(piece) {
                let partial = (partials + (iterations.start / piece * partial_bytes) as usize) as *mut u8;
                self.call(Context { partial, ..self.context(iterations) }, checker.as_deref_mut());
            }
        });
        if code.cpu_combine.is_some() {
            as_device(|| self.combine(partials, pieces));
        }
    }

    /// Only a kernel that sees its shape keeps to the order within one call.
    fn run_in_order(&self) {
        let code = self.kernel.code;
        let (mut storage, mut checker) = (Vec::new(), self.checker());
        let partial = reserve(&mut storage, code.partial_bytes as usize);
        while let Some(iterations) = self.claim(if code.sees_shape == 0 { 1 } else { self.total }) {
            self.call(Context { partial, ..self.context(iterations) }, checker.as_deref_mut());
            self.combine(partial as usize, 1);
        }
    }

    /// Folds the partial results of so many pieces into the results of the reductions, if there are any.
    fn combine(&self, partials: usize, pieces: u64) {
        let Some(combine) = self.kernel.code.cpu_combine.filter(|_| !self.has_failed()) else { return };
        let parameters = self.parameters.as_ptr().cast();
        // SAFETY: every piece has left its partial result, and the storage outlives the call.
        let fold = move |_: &Context| unsafe { combine(parameters, partials as *const u8, pieces) };
        self.finish(Fiber::calling(self.code(), fold, self.context(0..0)))
            .unwrap_or_else(|failure| self.fail(failure, None))
    }

    fn share(&self, pool: &Pool, piece: u64, task: &(dyn Fn() + Sync)) {
        if self.total <= piece { as_device(task) } else { pool.share(&|| as_device(task)) }
    }

    /// The next blocks or iterations that no thread has taken.
    pub fn claim(&self, count: u64) -> Option<Range<u64>> {
        let is_open = !self.has_failed() && self.next.load(Relaxed) < self.total;
        let first = is_open.then(|| self.next.fetch_add(count, Relaxed)).filter(|&first| first < self.total)?;
        Some(first..self.total.min(first + count))
    }

    pub fn is_cooperative(&self) -> bool {
        self.kernel.code.cooperative != 0
    }

    pub fn has_failed(&self) -> bool {
        self.failure.get().is_some()
    }

    pub fn fail(&self, failure: Failure, checker: Option<&Checker>) {
        self.failure.get_or_init(|| (failure, checker.map(Checker::verdict)));
    }

    pub fn code(&self) -> fiber::Code {
        let code = self.kernel.code;
        let margin = if code.cpu_mode == CpuMode::Thread { THREAD_STACK_MARGIN } else { CALL_STACK_MARGIN };
        fiber::Code {
            entry: code.cpu_entry,
            parameters: self.parameters.as_ptr() as usize,
            stack_bytes: code.cpu_stack_bytes as usize + margin + STACK_LIMIT_FACTOR * self.limits.stack_bytes,
            heap_limit: self.limits.heap_bytes,
        }
    }

    pub fn context(&self, range: Range<u64>) -> Context {
        Context {
            hooks: std::ptr::null(),
            runtime: std::ptr::null_mut(),
            shared: std::ptr::null_mut(),
            frames: std::ptr::null_mut(),
            partial: std::ptr::null_mut(),
            first: range.start,
            count: range.end - range.start,
            grid_size: self.grid,
            block_size: self.block,
            block: [0; 3],
            thread: [0; 3],
            checker: std::ptr::null_mut(),
        }
    }

    fn call(&self, context: Context, mut checker: Option<&mut Checker>) {
        // SAFETY: the launch checked the parameters, and the callers provide the storage that this mode needs.
        let fiber = unsafe { Fiber::new(self.code(), with_checker(context, checker.as_deref_mut())) };
        self.finish(fiber).unwrap_or_else(|failure| self.fail(failure, checker.as_deref()));
    }

    /// Runs a call that waits for no other. It may poll, and then just goes on.
    fn finish(&self, mut fiber: Fiber) -> std::result::Result<(), Failure> {
        while !self.has_failed() {
            match fiber.resume(0) {
                Pause::Returned => break,
                Pause::Failed(failure) => return Err(failure),
                _ => {}
            }
        }
        Ok(())
    }

    fn explain(&self, failure: &Failure) -> Error {
        let (code, what) = match *failure {
            Failure::Stop(stop) => return stop.announce(self.kernel.image),
            Failure::BadFree => report::fatal(format_args!(
                "use after free: {}, deallocates a pointer whose target is not allocated in the device heap",
                self.origin
            )),
            Failure::NoMemory => (Code::LAUNCH_FAILURE, "found no memory for its stack".to_owned()),
            Failure::Signal { signal: libc::SIGFPE, .. } => {
                (Code::LAUNCH_FAILURE, "divided an integer by zero".to_owned())
            }
            Failure::Signal { signal: libc::SIGILL, .. } => {
                (Code::ILLEGAL_INSTRUCTION, "met an illegal instruction".to_owned())
            }
            Failure::Signal { address, .. } => {
                let note = self.origin.null_argument_note(Code::ILLEGAL_ADDRESS);
                // The processor gives no address for an access that lies beyond the address space.
                let place = if address == 0 { String::new() } else { format!(" at {address:#x}") };
                (Code::ILLEGAL_ADDRESS, format!("made an illegal memory access{place}{note}\n  {CHECK_HINT}"))
            }
        };
        code.because(format!("{}, {what}", self.origin))
    }
}

/// The context of a call that is about to start, for which the checker is made ready if there is one.
pub fn with_checker(context: Context, checker: Option<&mut Checker>) -> Context {
    let Some(checker) = checker else { return context };
    checker.start(context.first);
    Context { shared: checker.shared.start as *mut u8, checker: std::ptr::from_mut(checker).cast(), ..context }
}

/// The iterations in each piece of a loop: for so many threads, or else for a reduction.
fn loop_piece(total: u64, threads: Option<u64>) -> u64 {
    let pieces = match threads {
        Some(threads) => threads * PIECES_PER_THREAD,
        None => (total / PARTIAL_ITERATIONS).clamp(FEWEST_PARTIALS, MOST_PARTIALS),
    };
    let piece = total.div_ceil(pieces);
    if piece > VECTOR_ITERATIONS { piece.next_multiple_of(VECTOR_ITERATIONS) } else { piece }
}

/// Runs kernel code on this thread, which may be one of the program's own.
///
/// A GPU rounds to nearest, never traps and raises no flags on the host, whatever modes the host has set.
fn as_device(task: impl FnOnce()) {
    signals::prepare_thread();
    let host_modes = swap_floating_point_modes(DEFAULT_MODES);
    task();
    swap_floating_point_modes(host_modes);
}

const DEFAULT_MODES: u64 = if cfg!(target_arch = "x86_64") { 0x1f80 } else { 0 };

fn swap_floating_point_modes(modes: u64) -> u64 {
    let mut previous = 0_u64;
    // SAFETY: reads and writes the control register alone. The runtime does no arithmetic that depends on it.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &raw mut previous, in(reg) &raw const modes);
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("mrs {0}, fpcr", "msr fpcr, {1}", inout(reg) previous, in(reg) modes);
    }
    previous
}
