//! Plants bugs in the programs of `tests/programs/check/correct`, and requires `-gpu=check` to report each.
//!
//! A change that is not stopped by a report is listed in `exceptions.txt`, with what happens instead and why.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `CUFC_PLANTED_BUGS` | how many bugs of each rule to try, or `all`; without it the run is a quick one |
//! | `CUFC_RANDOM_SEED` | the seed that picks them |

mod mutant;
#[path = "../programs/process.rs"]
mod process;
mod rules;

use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;
use std::{env, fs};

use libtest_mimic::{Arguments, Failed, Trial};
use mutant::Mutant;
use process::Finished;

type Outcome<T = ()> = Result<T, Failed>;

const QUICK_RUN: usize = 3;

/// What must become of a mutant. `exceptions.txt` describes all but the first.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Reported,
    Warned,
    Stuck,
    Refused,
    Right,
    Wrong,
    Endless,
}

/// Each fate's word in the table, and the heading under which the test's output counts it.
const FATES: &[(&str, Fate, &str)] = &[
    ("warned", Fate::Warned, "found"),
    ("stuck", Fate::Stuck, "found"),
    ("refused", Fate::Refused, "found"),
    ("right", Fate::Right, "harmless"),
    ("wrong", Fate::Wrong, "harmless"),
    ("endless", Fate::Endless, "harmless"),
    ("missed-wrong", Fate::Wrong, "missed"),
];

fn main() -> Result<std::process::ExitCode, Box<dyn Error>> {
    let per_rule = match env::var("CUFC_PLANTED_BUGS").ok().as_deref() {
        Some("all") => usize::MAX,
        count => count.map_or(Ok(QUICK_RUN), str::parse)?,
    };
    let mut random = fastrand::Rng::with_seed(env::var("CUFC_RANDOM_SEED").map_or(Ok(1), |text| text.parse())?);
    let mut exceptions = exceptions()?;
    let mut trials = Vec::new();
    for mut mutants in mutants_by_rule()?.into_values() {
        random.shuffle(&mut mutants);
        for (place, mutant) in mutants.into_iter().enumerate() {
            let (fate, heading) = exceptions.remove(mutant.name.as_str()).unwrap_or((Fate::Reported, "found"));
            let trial = Trial::test(mutant.name.clone(), move || test(&mutant, fate));
            trials.extend((place < per_rule).then(|| trial.with_kind(heading)));
        }
    }
    if let Some(name) = exceptions.keys().next() {
        return Err(format!("exceptions.txt lists {name}, which no rule plants").into());
    }
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}

fn mutants_by_rule() -> Result<BTreeMap<&'static str, Vec<Mutant>>, Box<dyn Error>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/programs/check/correct");
    let mut paths = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    paths.sort();
    let mut by_rule = BTreeMap::<_, Vec<_>>::new();
    for path in paths {
        let program = path.file_stem().unwrap_or_default().to_string_lossy();
        for mutant in mutant::derive(&program, &fs::read_to_string(&path)?) {
            by_rule.entry(mutant.rule.name).or_default().push(mutant);
        }
    }
    Ok(by_rule)
}

fn exceptions() -> Result<BTreeMap<&'static str, (Fate, &'static str)>, String> {
    let parse = |row: &'static str| {
        let [name, word, _reason, ..] = row.split_whitespace().collect::<Vec<_>>()[..] else { return None };
        FATES.iter().find(|fate| fate.0 == word).map(|&(_, fate, heading)| (name, (fate, heading)))
    };
    let rows = include_str!("exceptions.txt").lines().filter(|row| !row.is_empty() && !row.starts_with('#'));
    rows.map(|row| parse(row).ok_or(format!("exceptions.txt: `{row}` should give a name, a fate and a reason")))
        .collect()
}

fn test(mutant: &Mutant, fate: Fate) -> Outcome {
    let scratch = tempfile::tempdir()?;
    let folder = scratch.path();
    fs::write(folder.join("mutant.cuf"), &mutant.source)?;
    let compiler = env::var_os("CUFC_TEST_COMPILER").unwrap_or(env!("CARGO_BIN_EXE_cufc").into());
    let mut build = process::command(compiler, folder);
    build.args(["-O1", "-gpu=check", "mutant.cuf", "-o", "mutant"]);
    let last = if fate == Fate::Refused {
        process::finish(&mut build)?
    } else {
        process::succeed(&mut build)?;
        let seconds = match fate {
            Fate::Endless => "3",
            Fate::Stuck => "8",
            _ => "60",
        };
        let mut run = process::command("timeout", folder);
        process::finish(run.args(["--preserve-status", seconds, "./mutant"]).env("CUFC_DEVICE", "cpu"))?
    };
    let (holds, expected) = judge(&last, mutant.rule.reports, fate);
    last.require(holds, &format!("with `{}` should {expected}", mutant.planted))
}

/// Whether the last step ended as the fate requires, and what that is.
fn judge(last: &Finished, kinds: &[&str], fate: Fate) -> (bool, String) {
    let says = |level: &str| {
        let mut reports = last.errors.lines().filter(|line| line.starts_with("cufc: mutant.cuf:"));
        reports.any(|report| report.contains(level) && kinds.iter().any(|kind| report.contains(kind)))
    };
    let is_silent = !last.errors.contains("cufc:");
    match fate {
        Fate::Reported => (last.status == Some(1) && says(" error: "), format!("report {}", kinds.join(" or "))),
        Fate::Warned | Fate::Stuck => (says(" warning: "), format!("warn of {}", kinds.join(" or "))),
        Fate::Refused => (last.status == Some(1) && last.errors.starts_with("mutant.cuf:"), "be refused".into()),
        Fate::Right => (is_silent && last.output.trim() == "ok", "pass without a report".into()),
        Fate::Wrong => (is_silent && last.errors.contains("ERROR STOP"), "fail its own check without a report".into()),
        Fate::Endless => (is_silent && last.status == Some(128 + libc::SIGTERM), "run on without a report".into()),
    }
}
