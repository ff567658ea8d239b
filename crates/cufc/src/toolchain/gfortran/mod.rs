//! Runs the host compiler.

mod messages;

use std::cell::OnceCell;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Output, Stdio};

use crate::support::failure::{self, Failure, Result};
use crate::support::scratch;

/// The first with `-fno-inline-arg-packing`.
const OLDEST_VERSION: u32 = 10;

pub struct Gfortran {
    program: OsString,
    verbose: bool,
    version: OnceCell<String>,
    own_folder: OnceCell<Option<PathBuf>>,
}

impl Gfortran {
    pub fn new(verbose: bool) -> Gfortran {
        let program = match std::env::var_os("CUFC_FC").filter(|name| !name.is_empty()) {
            Some(name) if name.as_encoded_bytes().contains(&b'/') => scratch::absolute(Path::new(&name)).into(),
            Some(name) => name,
            None => "gfortran".into(),
        };
        Gfortran { program, verbose, version: OnceCell::new(), own_folder: OnceCell::new() }
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        // If the host compiler turns out to be cufc again, that copy sees this and stops.
        command.env("CUFC_IS_CALLER", "1").envs(scratch::root().map(|root| ("TMPDIR", root)));
        command
    }

    pub fn version(&self) -> Result<&str> {
        if let Some(version) = self.version.get() {
            return Ok(version);
        }
        let version = self.ask("-dumpfullversion")?;
        if version
            .split('.')
            .next()
            .and_then(|major| major.parse::<u32>().ok())
            .is_none_or(|major| major < OLDEST_VERSION)
        {
            let name = self.program.display();
            return Err(Failure::User(format!(
                "the host compiler `{name}` is not gfortran {OLDEST_VERSION} or later; set CUFC_FC to one"
            )));
        }
        Ok(self.version.get_or_init(|| version))
    }

    /// What tells this host compiler from others, for the cache.
    pub fn identity(&self) -> Result<String> {
        Ok(format!("{} {} {}", self.program.display(), self.version()?, std::env::consts::ARCH))
    }

    /// A module or include file that comes with gfortran, such as `omp_lib.mod`.
    pub fn own_file(&self, name: &Path) -> Option<PathBuf> {
        let folder = self.own_folder.get_or_init(|| self.ask("-print-file-name=finclude").ok().map(PathBuf::from));
        Some(folder.as_ref()?.join(name)).filter(|path| path.is_file())
    }

    /// What it prints for one flag.
    pub fn ask(&self, flag: &str) -> Result<String> {
        let output = self.command().arg(flag).output().map_err(|error| self.cannot_start(error))?;
        Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    /// Runs a command whose messages are fit for the user as they are.
    pub fn run(&self, command: &mut Command) -> Result<()> {
        self.show(command);
        self.check(command.status().map_err(|error| self.cannot_start(error))?)
    }

    pub fn capture(&self, command: &mut Command) -> Result<Output> {
        self.show(command);
        command.output().map_err(|error| self.cannot_start(error))
    }

    /// Compiles generated text.
    pub fn run_on_generated(&self, command: &mut Command) -> Result<()> {
        command.args(["-fno-diagnostics-show-caret", "-fdiagnostics-color=never"]).env("LC_ALL", "C");
        let output = self.capture(command)?;
        failure::say(messages::reword(&String::from_utf8_lossy(&output.stderr)));
        self.check(output.status)
    }

    pub fn link(&self, command: &mut Command) -> Result<()> {
        let output = self.capture(command.stdout(Stdio::inherit()))?;
        failure::say(messages::reword_link(&String::from_utf8_lossy(&output.stderr)));
        self.check(output.status)
    }

    fn show(&self, command: &Command) {
        if self.verbose {
            let words: Vec<_> = command.get_args().map(|word| word.to_string_lossy()).collect();
            failure::say(format_args!("cufc runs: {} {}\n", self.program.display(), words.join(" ")));
        }
    }

    fn check(&self, status: ExitStatus) -> Result<()> {
        match status.code() {
            Some(0) => Ok(()),
            Some(code) => Err(Failure::Reported { internal: code != 1 }),
            None => Err(Failure::User(format!("`{}` was stopped: {status}", self.program.display()))),
        }
    }

    fn cannot_start(&self, error: std::io::Error) -> Failure {
        let name = self.program.display();
        Failure::User(format!(
            "cannot run `{name}`, which compiles the host code: {error}\n\
             hint: install gfortran (on Debian, `apt install gfortran`), or set CUFC_FC to its path"
        ))
    }
}
