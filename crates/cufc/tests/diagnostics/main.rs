//! Snapshots of cufc's messages: source text in, rendered messages out. `CUFC_UPDATE_SNAPSHOTS=1` rewrites them.
//!
//! Each file of `cases/` holds cases like this one. The source before any `--- name` is `t.cuf`. A bare `--- $` stands
//! for `--emit=ir t.cuf`, which needs no host compiler, and what follows it is standard error and the exit status.
//! After `--- >` comes standard output too: `generated.txt` holds snapshots of the code that cufc writes.
//!
//! ```text
//! === a title
//! source
//! --- other.cuf
//! source
//! --- $ -c t.cuf other.cuf
//! messages
//! [status 1]
//! ```

mod limits;
mod sites;

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

fn case_files() -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/diagnostics/cases");
    fs::read_dir(folder).expect("the cases exist").map(|entry| entry.expect("a case file").path()).collect()
}

/// The messages and exit status of one command.
fn run(folder: &Path, arguments: &str, shows_output: bool) -> String {
    let arguments = if arguments.is_empty() { "--emit=ir t.cuf" } else { arguments };
    // Under a limit on processor time, input that makes cufc run away fails its test and spares the machine.
    let mut command = Command::new("sh");
    command.args(["-c", r#"ulimit -t 30 && exec "$0" "$@""#, env!("CARGO_BIN_EXE_cufc")]);
    command.env("CUFC_CACHE_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
    let output = command.current_dir(folder).args(arguments.split(' ')).output().expect("cufc starts");
    let status = output.status.code().map_or(output.status.to_string(), |code| format!("status {code}"));
    let shown = [if shows_output { output.stdout } else { Vec::new() }, output.stderr].concat();
    format!("{}[{status}]\n", String::from_utf8_lossy(&shown))
}

/// A case, with the output that its commands give now.
fn refreshed(case: &str) -> String {
    let folder = tempfile::tempdir().expect("a scratch folder");
    let mut out = String::new();
    for (index, section) in format!("{}\n", case.trim_end()).split("\n--- ").enumerate() {
        let (heading, text) = section.split_once('\n').unwrap_or((section, ""));
        let text = match heading.strip_prefix(['$', '>']) {
            Some(arguments) => run(folder.path(), arguments.trim(), heading.starts_with('>')),
            None => {
                let text = format!("{}\n", text.trim_end());
                fs::write(folder.path().join(if index == 0 { "t.cuf" } else { heading }), &text)
                    .expect("room to write");
                text
            }
        };
        let _ = write!(out, "{} {heading}\n{text}", if index == 0 { "===" } else { "---" });
    }
    out
}

#[test]
fn messages_match_their_snapshots() {
    let update = std::env::var_os("CUFC_UPDATE_SNAPSHOTS").is_some();
    let differences = |path: PathBuf| {
        let stored = format!("\n{}", fs::read_to_string(&path).expect("a case file"));
        let cases: Vec<_> = stored.split("\n=== ").skip(1).map(|case| (case, refreshed(case))).collect();
        if update {
            fs::write(&path, cases.iter().map(|(_, new)| new.as_str()).collect::<Vec<_>>().join("\n")).expect("room");
        }
        let changed = cases.iter().filter(|(old, new)| !update && format!("=== {}", old.trim_end()) != new.trim_end());
        changed.map(|(_, new)| format!("{} now gives:\n{new}\n", path.display())).collect::<String>()
    };
    let report: String = std::thread::scope(|scope| {
        let threads: Vec<_> = case_files().into_iter().map(|path| scope.spawn(move || differences(path))).collect();
        threads.into_iter().map(|thread| thread.join().expect("the cases ran")).collect()
    });
    assert!(report.is_empty(), "{report}If that is right, run again with CUFC_UPDATE_SNAPSHOTS=1.");
}
