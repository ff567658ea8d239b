//! Runs one command of a test, with a limit on its time.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::Outcome;

const SECONDS: &str = "120";
/// What `timeout` exits with when the time is up.
const TIMED_OUT: i32 = 124;

pub struct Finished {
    command: String,
    /// `None` after a signal.
    pub status: Option<i32>,
    pub output: String,
    pub errors: String,
}

pub fn command(program: impl AsRef<OsStr>, folder: &Path) -> Command {
    let mut command = Command::new("timeout");
    command.args(["--kill-after=5", SECONDS]).arg(program).current_dir(folder).stdin(Stdio::null());
    command.env("CUFC_CACHE_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
    command
}

pub fn finish(command: &mut Command) -> Outcome<Finished> {
    let output = command.output()?;
    let words: Vec<_> = command.get_args().skip(2).map(OsStr::to_string_lossy).collect();
    let finished = Finished {
        command: words.join(" "),
        status: output.status.code(),
        output: String::from_utf8_lossy(&output.stdout).into_owned(),
        errors: String::from_utf8_lossy(&output.stderr).into_owned(),
    };
    finished.require(finished.status != Some(TIMED_OUT), "ran out of time")?;
    Ok(finished)
}

pub fn succeed(command: &mut Command) -> Outcome<Finished> {
    let finished = finish(command)?;
    finished.require(finished.status == Some(0), "failed")?;
    Ok(finished)
}

impl Finished {
    pub fn require(&self, condition: bool, complaint: &str) -> Outcome {
        if condition {
            return Ok(());
        }
        Err(format!("`{}` {complaint} (status {:?})\n{}{}", self.command, self.status, self.output, self.errors).into())
    }
}
