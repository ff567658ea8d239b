//! Writes one random program.
//!
//! The generator knows the bounds of all the data in sight, and keeps that data defined. Every number is a small whole
//! one, so results are exact in any order of operations. Each procedure is written for its one call.

mod data;
mod expression;
mod feature;
mod intrinsic;
mod kernel;
mod law;
mod object;
mod procedure;
mod special;
mod statement;
mod view;

use data::Data;
use fastrand::Rng;
pub use feature::Feature;

use crate::text::{Line, Part, Program};

/// Of a program, apart from declarations, first values and what a construct must hold.
const STATEMENTS: u32 = 9;
const DEEPEST: usize = 4;

/// Names that generated code might want for itself. A program gets only those that it has no other use for.
#[rustfmt::skip]
const AWKWARD: &[&str] = &[
    "allocated", "any", "associated", "c_loc", "c_ptr", "c_null_ptr", "free", "huge", "int", "is_contiguous", "kind",
    "lbound", "len", "loc", "max", "merge", "min", "move_alloc", "null", "present", "product", "rank", "real", "reshape",
    "shape", "size", "sizeof", "storage_size", "sum", "transfer", "trim", "ubound", "stat", "source", "block", "device",
];

/// A scope that can have declarations.
#[derive(Default)]
struct Frame {
    declarations: Vec<Line>,
    body: Vec<Line>,
}

/// A DO variable or another integer that no statement sets, with the range of its values.
#[derive(Clone)]
struct Counter {
    name: String,
    lower: i32,
    extent: i32,
}

/// What the code that is being written can see and do.
#[derive(Clone, Default)]
struct Sight {
    data: Vec<Data>,
    /// Data that may be absent or unallocated, each with the condition under which it can be used.
    guarded: Vec<(String, Data)>,
    /// Data of `class(law)`, which nothing changes.
    laws: Vec<Data>,
    counters: Vec<Counter>,
    /// Specification expressions that are no constants, with their values.
    sizes: Vec<(String, i32)>,
    on_device: bool,
    /// It is the module's own declarations.
    is_in_module: bool,
    /// It is part of a function, which may itself be in an output list.
    is_quiet: bool,
    is_in_openmp: bool,
}

/// Writes something, or gives `None` if it does not apply here.
type Choice<'a, T> = &'a dyn Fn(&mut Generator) -> Option<T>;

struct Generator {
    random: Rng,
    features: Vec<Feature>,
    sight: Sight,
    frames: Vec<Frame>,
    procedures: Vec<Line>,
    /// The parts that are being written.
    parts: Vec<Part>,
    /// The variables that have a declaration.
    declared: Vec<String>,
    numbers: u32,
    statements_left: u32,
}

fn mentions(text: &str, name: &str) -> bool {
    text.split(|c| !is_letter(c)).any(|word| word == name)
}

fn is_letter(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

pub fn program(seed: u64, allowed: &[Feature]) -> Program {
    let mut random = Rng::with_seed(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    // With fewer features each comes up more often, and so do its pairs.
    let share = random.u32(4..=10);
    let features = allowed.iter().copied().filter(|_| random.u32(..10) < share).collect();
    let mut generator = Generator {
        random,
        features,
        sight: Sight::default(),
        frames: Vec::new(),
        procedures: Vec::new(),
        parts: Vec::new(),
        declared: Vec::new(),
        numbers: 0,
        statements_left: STATEMENTS,
    };
    let mut lines = generator.module(seed);
    if generator.has(Feature::AwkwardNames) {
        generator.rename_awkwardly(&mut lines);
    }
    Program { seed, lines }
}

impl Generator {
    fn module(&mut self, seed: u64) -> Vec<Line> {
        self.frames.push(Frame::default());
        self.declare(format!("module program_{seed}\nuse common"));
        if self.has(Feature::Ieee) {
            self.declare("use ieee_arithmetic");
        }
        if !self.has(Feature::ImplicitNames) {
            self.declare("implicit none");
        }
        if self.has(Feature::ModuleData) {
            self.sight.is_in_module = true;
            self.variables(2);
            self.sight.is_in_module = false;
        }
        let module = self.frames.pop().unwrap_or_default();
        self.procedure("subroutine run".into(), |this| {
            this.frame().body = module.body;
            this.variables(5);
            while this.statements_left > 0 {
                this.statement();
            }
            this.print_all(0);
        });
        let (contains, end) = (self.new_line("contains"), self.new_line("end module"));
        [module.declarations, vec![contains], std::mem::take(&mut self.procedures), vec![end]].concat()
    }

    fn rename_awkwardly(&mut self, lines: &mut [Line]) {
        for _ in 0..self.declared.len() {
            let (old, new) = (self.pick(&self.declared.clone()), self.pick(AWKWARD));
            if lines.iter().any(|line| mentions(&line.text, new)) {
                continue;
            }
            for line in lines.iter_mut() {
                let rename = |piece: &str| match piece.strip_prefix(&old) {
                    Some(rest) if !rest.starts_with(is_letter) => format!("{new}{rest}"),
                    _ => piece.to_owned(),
                };
                line.text = line.text.split_inclusive(|c| !is_letter(c)).map(rename).collect();
            }
        }
    }

    fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    fn one_in(&mut self, cases: u32) -> bool {
        self.random.u32(..cases) == 0
    }

    fn sometimes(&mut self, feature: Feature, one_in: u32) -> bool {
        self.has(feature) && self.one_in(one_in)
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    /// Tries the weighted choices at random until one of them applies.
    fn any_of<T>(&mut self, choices: &[(u32, Choice<T>)]) -> Option<T> {
        let mut order: Vec<_> = choices.iter().flat_map(|&(weight, choice)| vec![choice; weight as usize]).collect();
        self.random.shuffle(&mut order);
        order.into_iter().find_map(|choice| choice(self))
    }

    /// `Some` if the program has the feature, and room for what would nest here.
    fn may_nest(&self, feature: Feature) -> Option<()> {
        (self.has(feature) && self.has_room()).then_some(())
    }

    fn has_room(&self) -> bool {
        self.statements_left > 0 && self.parts.len() <= DEEPEST
    }

    fn number(&mut self) -> u32 {
        self.numbers += 1;
        self.numbers
    }

    fn fresh(&mut self, stem: &str) -> String {
        format!("{stem}{}", self.number())
    }

    fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("all code is in a scope")
    }

    fn new_line(&self, text: impl Into<String>) -> Line {
        Line { text: text.into(), parts: self.parts.clone() }
    }

    fn line(&mut self, text: impl Into<String>) {
        let line = self.new_line(text);
        self.frame().body.push(line);
    }

    fn declare(&mut self, text: impl Into<String>) {
        let line = self.new_line(text);
        self.frame().declarations.push(line);
    }

    fn in_part<T>(&mut self, part: Part, write: impl FnOnce(&mut Self) -> T) -> T {
        self.parts.push(part);
        let result = write(self);
        self.parts.pop();
        result
    }

    /// What `write` changes in the sight holds only for itself.
    fn nested<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.sight.clone();
        let result = write(self);
        self.sight = outer;
        result
    }

    fn scope(&mut self, heading: String, end: &str, write: impl FnOnce(&mut Self)) -> Vec<Line> {
        self.frames.push(Frame::default());
        self.nested(write);
        let Frame { declarations, body } = self.frames.pop().unwrap_or_default();
        [vec![self.new_line(heading)], declarations, body, vec![self.new_line(end)]].concat()
    }

    fn block(&mut self, write: impl FnOnce(&mut Self)) {
        let lines = self.scope("block".into(), "end block", write);
        self.frame().body.extend(lines);
    }

    fn procedure(&mut self, heading: String, write: impl FnOnce(&mut Self)) {
        let end = if heading.contains("subroutine") { "end subroutine" } else { "end function" };
        let lines = self.scope(heading, end, write);
        self.procedures.extend(lines);
    }
}
