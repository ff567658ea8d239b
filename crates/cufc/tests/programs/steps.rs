//! Building a test program, running it, and judging what it says.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Outcome;
use crate::case::{self, Case};
use crate::process::{self, Finished};

pub const PROGRAM: &str = "program";
/// One of these is in each warning and error of checked mode. Other warnings are no alarm: some tests provoke them.
const CHECKER_PHRASES: &[&str] =
    &["out of bounds", "race on", "never written", "divergent barrier", "use after free", "overlap", "still uses"];

fn cufc(case: &Case, folder: &Path) -> Command {
    let path = env::var_os("CUFC_TEST_COMPILER").unwrap_or(env!("CARGO_BIN_EXE_cufc").into());
    let wrapper = if case.uses_mpich() { "mpif90.mpich" } else { "mpif90" };
    let mut command =
        process::command(if case.words("ranks").next().is_some() { wrapper.into() } else { path.clone() }, folder);
    command.envs([("OMPI_FC", &path), ("MPICH_FC", &path)]);
    command.args(env::var("CUFC_TEST_FLAGS").unwrap_or("-O2".into()).split_whitespace());
    command.args(case.words("flags"));
    command
}

fn objects(case: &Case) -> impl Iterator<Item = String> {
    case.files.iter().map(|file| case::stem(file) + ".o")
}

fn build_commands(case: &Case, folder: &Path) -> Vec<Command> {
    let compile = |file: &PathBuf| {
        let host = || process::command(env::var_os("CUFC_FC").unwrap_or("gfortran".into()), folder);
        let mut command = if case::stem(file).ends_with("_plain") { host() } else { cufc(case, folder) };
        command.arg("-c").arg(file);
        command
    };
    let mut link = cufc(case, folder);
    link.args(objects(case)).args(["-o", PROGRAM]);
    case.files.iter().map(compile).chain([link]).collect()
}

pub fn build(case: &Case, folder: &Path) -> Outcome {
    build_commands(case, folder).iter_mut().try_for_each(|command| process::succeed(command).map(drop))
}

pub fn expect_refusal(case: &Case, folder: &Path) -> Outcome {
    for command in &mut build_commands(case, folder) {
        let finished = process::finish(command)?;
        if finished.status != Some(0) {
            finished.require(finished.status == Some(1), "should have exited with 1")?;
            return check_report(case, "error", &finished);
        }
    }
    Err("the program was built, but should have been refused".into())
}

pub fn run(case: &Case, program: &Path, folder: &Path, device: &str) -> Outcome {
    let ranks = case.words("ranks").next();
    let (launcher, flags) = if case.uses_mpich() {
        ("mpirun.mpich", &[][..])
    } else {
        ("mpirun", &["--allow-run-as-root", "--oversubscribe"][..])
    };
    let mut command = process::command(ranks.map_or(program, |_| Path::new(launcher)), folder);
    if let Some(ranks) = ranks {
        command.args(flags).args(["-n", ranks]).arg(program);
    }
    command
        .envs([("CUFC_DEVICE", device), ("CUFC_STRICT", "1")])
        .envs(case.words("env").filter_map(|word| word.split_once('=')));
    if case.marks("fault").next().is_some() {
        let finished = process::finish(&mut command)?;
        finished.require(finished.status != Some(0), "should have been stopped")?;
        return check_report(case, "fault", &finished);
    }
    let finished = process::succeed(&mut command)?;
    if case.words("flags").any(|flag| flag == case::CHECK_FLAG) {
        finished.require(!CHECKER_PHRASES.iter().any(|phrase| finished.errors.contains(phrase)), "raised an alarm")?;
    }
    for wanted in case.marks("prints").map(|mark| mark.text.as_str()).chain(["ok"]) {
        let is_printed = finished.output.lines().any(|line| line.split_whitespace().eq(wanted.split_whitespace()));
        finished.require(is_printed, &format!("did not print `{wanted}`"))?;
    }
    Ok(())
}

/// Each mark's place and words must be in the report. Quoted source and file names do not count.
fn check_report(case: &Case, key: &'static str, finished: &Finished) -> Outcome {
    let is_quoted = |line: &&str| line.trim_start_matches(|c: char| c == ' ' || c.is_ascii_digit()).starts_with('|');
    let mut said = finished.errors.lines().filter(|line| !is_quoted(line)).collect::<Vec<_>>().join("\n");
    for file in &case.files {
        said = said
            .replace(&*file.to_string_lossy(), "")
            .replace(&*file.file_name().unwrap_or_default().to_string_lossy(), "");
    }
    let said = said.to_lowercase();
    for mark in case.marks(key) {
        let points_there =
            finished.errors.split(&mark.place).skip(1).any(|rest| !rest.starts_with(|c: char| c.is_ascii_digit()));
        finished.require(points_there, &format!("did not point at {}", mark.place))?;
        for choices in mark.text.to_lowercase().split_whitespace() {
            finished
                .require(choices.split('|').any(|word| said.contains(word)), &format!("did not mention `{choices}`"))?;
        }
    }
    Ok(())
}

/// NVIDIA's assembler checks the GPU code, which needs no GPU.
pub fn assemble_ptx(case: &Case, folder: &Path) -> Outcome {
    process::succeed(cufc(case, folder).args(objects(case)).args(["--emit=ptx", "-o", "program.ptx"]))?;
    if !std::fs::read_to_string(folder.join("program.ptx"))?.contains(".entry") {
        return Ok(());
    }
    let data = env::var_os("XDG_DATA_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".local/share")));
    let installed = data.map(|data| data.join("cufc/cuda/bin/ptxas")).filter(|path| path.exists());
    let mut ptxas = process::command(installed.unwrap_or("ptxas".into()), folder);
    let finished = process::finish(ptxas.args(["-arch=sm_90", "-O1", "program.ptx", "-o", "program.cubin"]))?;
    finished.require(finished.status == Some(0), "failed; if ptxas is missing, `make test` installs it")
}
