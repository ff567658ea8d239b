//! The `cufc` command: flags, files, the host compiler and the linker. It knows no language rules.

mod assembly;
mod bundled;
mod cache;
mod compile;
mod dependencies;
mod driver;
mod failure;
mod files;
mod frontend;
mod gfortran;
mod host_lines;
mod interrupt;
mod libdevice;
mod link;
mod loader;
mod loop_report;
mod module_file;
mod options;
mod publish;
mod scratch;
mod setup;
mod source;

use std::process::ExitCode;

use failure::Failure;

/// The front end recurses over expressions, and its limits allow long chains of operators.
const STACK_BYTES: usize = 1 << 30;

fn main() -> ExitCode {
    std::panic::set_hook(Box::new(|panic| Failure::Internal(panic.to_string()).print()));
    interrupt::watch();
    let spawn = |bytes| std::thread::Builder::new().stack_size(bytes).spawn(driver::run);
    // The smaller stack is for shells that limit virtual memory.
    let outcome = match spawn(STACK_BYTES).or_else(|_| spawn(STACK_BYTES / 32)) {
        Ok(thread) => thread.join().unwrap_or(Err(Failure::Reported { internal: true })),
        Err(error) => Err(Failure::User(format!("cannot start a thread: {error}"))),
    };
    ExitCode::from(publish::conclude(outcome).unwrap_or_else(|failure| {
        failure.print();
        failure.exit_status()
    }))
}
