//! Runs the host compiler, and rewords its messages about generated text.

use std::cell::OnceCell;
use std::ffi::OsString;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Output};

use crate::failure::{self, Failure, Result};
use crate::scratch;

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
        failure::say(reword(&String::from_utf8_lossy(&output.stderr)));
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

/// `file:line:column: severity: text`.
struct Message<'a> {
    file: &'a str,
    line: usize,
    severity: &'a str,
    text: &'a str,
}

impl Message<'_> {
    /// Whether this is a warning about our names, or about an extension that nvfortran takes silently.
    fn is_noise(&self) -> bool {
        let signs = ["cufc_", "BOZ literal constant", "mismatch between actual argument"];
        self.severity != "error" && signs.iter().any(|sign| self.text.contains(sign))
    }

    fn parse(line: &str) -> Option<Message<'_>> {
        let severities =
            [(": Error: ", "error"), (": Fatal Error: ", "error"), (": Warning: ", "warning"), (": note: ", "note")];
        let (at, marker, severity) = severities
            .into_iter()
            .filter_map(|(marker, severity)| Some((line.find(marker)?, marker, severity)))
            .min()?;
        let mut place = line[..at].rsplitn(3, ':').skip(1);
        Some(Message {
            line: place.next()?.parse().ok()?,
            file: place.next()?,
            severity,
            text: &line[at + marker.len()..],
        })
    }
}

/// gfortran's lines are the user's, but its columns are those of the generated text. So each
/// message is shown with the user's line and no column.
fn reword(messages: &str) -> String {
    let mut out = String::new();
    let mut lines = messages.lines().filter(|line| !matches!(line.trim(), "" | "compilation terminated.")).peekable();
    while let Some(line) = lines.next() {
        let Some(message) = Message::parse(line) else {
            let _ = writeln!(out, "{line}");
            continue;
        };
        // A message about two places comes after a line that only marks the first.
        let full = lines.peek().and_then(|next| Message::parse(next)).filter(|_| message.text == "(1)");
        if full.as_ref().unwrap_or(&message).is_noise() {
            continue;
        }
        let text =
            if message.text.contains("(2)") { message.text.to_owned() } else { message.text.replace(" at (1)", "") };
        let _ = writeln!(out, "{}:{}: {}: {text}", message.file, message.line, message.severity);
        let source = std::fs::read(message.file).unwrap_or_default();
        if let Some(quoted) = String::from_utf8_lossy(&source).lines().nth(message.line.wrapping_sub(1)) {
            let _ = writeln!(out, "{:5} | {}", message.line, quoted.replace(char::is_control, " "));
        }
    }
    out
}

#[cfg(test)]
mod tests {
    #[test]
    fn messages_lose_their_columns_and_noise() {
        let given = "no such: file.cuf:3:90: Error: Symbol 'x' at (1) has no IMPLICIT type\n\
                     a.cuf:4:1: Warning: Unused variable 'cufc_t1' declared at (1)\n\
                     a.cuf:6:1: Warning: (1)\n\
                     a.cuf:5:1: Warning: Rank mismatch between actual argument at (1) and actual argument at (2)\n\
                     f951: Fatal Error: out of memory\n";
        let expected =
            "no such: file.cuf:3: error: Symbol 'x' has no IMPLICIT type\nf951: Fatal Error: out of memory\n";
        assert_eq!(super::reword(given), expected);
    }
}
