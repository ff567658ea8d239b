//! Turns a kernel's crash into an error code, and explains a crash of host code that touched device memory.
//!
//! gfortran installs its handlers as the main program starts. Ours come later, when the device is first used, and pass
//! on whatever does not come from a kernel.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

use super::fiber;
use crate::device::arena::Arena;
use crate::device::check::{self, Interrupted};
use crate::device::registry;
use crate::support::fortran::Site;
use crate::support::system::Mapping;
use crate::support::{report, statement};

const SIGNALS: [c_int; 5] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGTRAP];
const HANDLER_STACK: usize = 256 << 10;

static PREVIOUS: OnceLock<[libc::sigaction; SIGNALS.len()]> = OnceLock::new();
static DEVICE_MEMORY: OnceLock<&'static Arena> = OnceLock::new();

pub fn install(device_memory: &'static Arena) {
    DEVICE_MEMORY.get_or_init(|| device_memory);
    PREVIOUS.get_or_init(|| SIGNALS.map(replace_handler));
}

fn replace_handler(signal: c_int) -> libc::sigaction {
    // SAFETY: zeros are a valid action, and `handle` has the signature that SA_SIGINFO asks for.
    unsafe {
        let [mut ours, mut previous] = std::mem::zeroed::<[libc::sigaction; 2]>();
        ours.sa_sigaction = handle as *const () as usize;
        // The handler leaves a kernel without returning, so the signal must not be left blocked.
        ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_NODEFER;
        libc::sigaction(signal, &ours, &mut previous);
        previous
    }
}

/// Gives this thread a stack for the handler, which a kernel that overflows its own leaves none.
pub fn prepare_thread() {
    thread_local! {
        static STACK: Option<HandlerStack> = HandlerStack::new();
    }
    let _ = STACK.try_with(|_| ());
}

struct HandlerStack {
    mapping: Option<Mapping>,
}

impl HandlerStack {
    fn new() -> Option<Self> {
        let mapping = Mapping::new(HANDLER_STACK, true)?;
        let stack = libc::stack_t { ss_sp: mapping.start as *mut c_void, ss_flags: 0, ss_size: mapping.bytes };
        // SAFETY: the mapping lives until `drop` has withdrawn it.
        unsafe { libc::sigaltstack(&stack, std::ptr::null_mut()) };
        Some(Self { mapping: Some(mapping) })
    }
}

impl Drop for HandlerStack {
    fn drop(&mut self) {
        let none = libc::stack_t { ss_sp: std::ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };
        // SAFETY: the thread is ending. If a handler is what ends it, this fails and the stack must stay.
        if unsafe { libc::sigaltstack(&none, std::ptr::null_mut()) } != 0 {
            std::mem::forget(self.mapping.take());
        }
    }
}

/// This allocates, which is safe in the handler: `malloc` never touches device memory, so it was not interrupted.
fn explain_host_access(address: usize, interrupted: &Interrupted) {
    let owner =
        registry::describe(address).unwrap_or_else(|| "memory that has been freed, or was never allocated".into());
    let problem = format!("host code touched device memory, which would crash on a GPU too: {owner}");
    if let Some(line) = interrupted.line() {
        report::fatal_at(line, problem);
    }
    let mut message = format!("error: {problem}");
    if statement::latest() != Site::NONE {
        message += &format!("\n  this thread's last CUDA statement was at {}", statement::latest());
    }
    report::note(message + "\n  hint: if the program is built with -g, the backtrace below has the line of the access");
}

extern "C" fn handle(signal: c_int, information: &libc::siginfo_t, context: &mut libc::ucontext_t) {
    let (was_sent, mut interrupted) = (information.si_code <= 0, Interrupted(context));
    if signal == libc::SIGTRAP && interrupted.end_step() {
        return;
    }
    if !was_sent {
        // SAFETY: a fault has an address.
        let address = unsafe { information.si_addr() } as usize;
        fiber::abandon_current(signal, address);
        if signal == libc::SIGSEGV && DEVICE_MEMORY.get().is_some_and(|arena| arena.contains(address)) {
            explain_host_access(address, &interrupted);
        } else if signal == libc::SIGSEGV && check::is_wanted() && interrupted.judge_access(address) {
            return;
        }
    }
    let previous = PREVIOUS.get().zip(SIGNALS.iter().position(|&known| known == signal));
    // SAFETY: puts back an action that the process had. A fault then happens again, and goes there.
    unsafe {
        libc::sigaction(
            signal,
            &previous.map_or(std::mem::zeroed(), |(actions, index)| actions[index]),
            std::ptr::null_mut(),
        );
        if was_sent || signal == libc::SIGTRAP {
            libc::raise(signal);
        }
    }
}
