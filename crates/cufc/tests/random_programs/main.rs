//! Random whole programs that mix CUDA Fortran's features, each compared with its twin: the same text without
//! attributes, chevrons and directives, as gfortran compiles it. Program `N` comes from the seed `N`.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `CUFC_RANDOM_PROGRAMS` | how many programs; without it the run is a quick one |
//! | `CUFC_RANDOM_SEED` | the seed of the first |
//! | `CUFC_RANDOM_LEVEL` | an option such as `-O2` for all of them |
//! | `CUFC_RANDOM_WITHOUT` | features to leave out, with commas between: see `generator/feature.rs` |
//! | `CUFC_RANDOM_ONLY` | the only features to have |
//! | `CUFC_RANDOM_SHRINK=1` | also cut each failing program down to the statements that matter |
//! | `CUFC_RANDOM_KEEP` | a folder in which to keep each batch, say to run its `program` on a GPU against `expected.txt` |
//!
//! A failing program is kept under `target/tmp/random_programs`, with its twin.

mod compare;
mod generator;
#[expect(dead_code, reason = "other tests use the rest")]
#[path = "../programs/process.rs"]
mod process;
mod text;

use std::path::{Path, PathBuf};
use std::{env, fs};

use compare::Verdict;
use generator::Feature;
use libtest_mimic::{Arguments, Failed, Trial};
use text::Program;

type Outcome<T = ()> = Result<T, Failed>;

const QUICK_RUN: u64 = 40;
/// This many programs share one compilation, as modules.
const BATCH: u64 = 10;

fn main() -> Result<std::process::ExitCode, Box<dyn std::error::Error>> {
    let setting = |name, default| env::var(name).map_or(Ok(default), |text| text.parse::<u64>());
    let (count, first) = (setting("CUFC_RANDOM_PROGRAMS", QUICK_RUN)?, setting("CUFC_RANDOM_SEED", 0)?);
    let listed = |name| env::var(name).ok().map(|list| Feature::parse_list(&list)).transpose();
    let mut features = listed("CUFC_RANDOM_ONLY")?.unwrap_or(Feature::ALL.to_vec());
    let without = listed("CUFC_RANDOM_WITHOUT")?.unwrap_or_default();
    features.retain(|feature| !without.contains(feature));

    let trials = (first..first + count).step_by(BATCH as usize).map(|start| {
        let (end, features) = ((start + BATCH).min(first + count), features.clone());
        Trial::test(format!("programs/{start}-{}", end - 1), move || {
            check_batch(&(start..end).map(|seed| generator::program(seed, &features)).collect::<Vec<_>>())
        })
    });
    Ok(libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code())
}

/// Few batches are optimised, since that takes four times as long.
fn level_of(seed: u64) -> &'static str {
    match seed / BATCH % 16 {
        1 => "-O2",
        9 => "-O1",
        _ => "-O0",
    }
}

fn check_batch(programs: &[Program]) -> Outcome {
    let scratch = tempfile::tempdir()?;
    let kept = env::var_os("CUFC_RANDOM_KEEP").map(|all| PathBuf::from(all).join(format!("from-{}", programs[0].seed)));
    let folder = std::path::absolute(kept.as_deref().unwrap_or(scratch.path()))?;
    let level = &env::var("CUFC_RANDOM_LEVEL").unwrap_or(level_of(programs[0].seed).into());
    let Some(of_batch) = compare::run(programs, level, &folder)? else { return Ok(()) };
    let mut report = String::new();
    for program in programs {
        if let Some(verdict) = compare::run(std::slice::from_ref(program), level, scratch.path())? {
            report += &keep(program, verdict, level, scratch.path())?;
        }
    }
    Err(if report.is_empty() { format!("only together: {of_batch}") } else { report }.into())
}

/// Keeps a failing program, and says what is wrong with it.
fn keep(program: &Program, mut verdict: Verdict, level: &str, scratch: &Path) -> Outcome<String> {
    let mut program = program.clone();
    if env::var_os("CUFC_RANDOM_SHRINK").is_some() {
        for part in program.parts() {
            if let Some(smaller) = program.without(part)
                && let Some(found) = compare::run(std::slice::from_ref(&smaller), level, scratch)?
                && found.is_like(&verdict)
            {
                (program, verdict) = (smaller, found);
            }
        }
    }
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("random_programs").join(program.seed.to_string());
    compare::write_sources(std::slice::from_ref(&program), &folder)?;
    fs::write(folder.join("verdict.txt"), format!("{level}: {verdict}\n"))?;
    Ok(format!("{}, with {level}: {verdict}\n", folder.display()))
}
