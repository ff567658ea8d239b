//! The text of a generated program. What stands between `«` and `»` is left out of its twin, and what stands
//! between `‹` and `›` is in the twin alone.

use std::collections::BTreeSet;

/// A statement with all that belongs to it, or a variable. A program without one is still valid, if it compiles.
pub type Part = u32;

#[derive(Clone)]
pub struct Line {
    pub text: String,
    /// The parts that it belongs to, outermost first.
    pub parts: Vec<Part>,
}

/// A module `program_SEED`, with a subroutine `run`.
#[derive(Clone)]
pub struct Program {
    pub seed: u64,
    pub lines: Vec<Line>,
}

impl Program {
    /// The outer ones first, and otherwise the later ones, which use the earlier.
    pub fn parts(&self) -> Vec<Part> {
        let all = self.lines.iter().flat_map(|line| line.parts.iter().enumerate());
        let ordered: BTreeSet<_> = all.map(|(depth, &part)| (depth, std::cmp::Reverse(part))).collect();
        let mut parts: Vec<Part> = ordered.into_iter().map(|(_, part)| part.0).collect();
        // A variable can go only after the statements that use it.
        parts.extend(parts.clone());
        parts
    }

    /// `None` if it has no such part.
    pub fn without(&self, part: Part) -> Option<Program> {
        let lines: Vec<Line> = self.lines.iter().filter(|line| !line.parts.contains(&part)).cloned().collect();
        (lines.len() < self.lines.len()).then_some(Program { seed: self.seed, lines })
    }
}

/// One file that runs all the programs.
pub fn source(programs: &[Program]) -> String {
    let mut text = include_str!("common.cuf.in").to_owned();
    text.extend(programs.iter().flat_map(|program| &program.lines).flat_map(|line| [&line.text, "\n"]));
    text += "program main\n";
    text.extend(programs.iter().map(|Program { seed, .. }| format!("use program_{seed}, only: run_{seed} => run\n")));
    text.extend(programs.iter().map(|Program { seed, .. }| format!("print *, 'program {seed}'\ncall run_{seed}\n")));
    text + "end program\n"
}

pub fn with_cuda(source: &str) -> String {
    source.replace(['«', '»'], "").split(['‹', '›']).step_by(2).collect()
}

pub fn without_cuda(source: &str) -> String {
    source.replace(['‹', '›'], "").split(['«', '»']).step_by(2).collect()
}
