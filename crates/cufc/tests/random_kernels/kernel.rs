//! Random statements, and the procedure around them.

use crate::expression::{Generator, literal};
use crate::variables::{Extent, SHAPES, STORED, Storage, Type, bounds_text};

const STATEMENTS: usize = 2;
const NESTING: u32 = 2;
const DEPTH: u32 = 2;
const INTEGER: Type = Type::Integer(4);
const LOGICAL: Type = Type::Logical(4);

/// The declarations and statements of a subroutine whose dummies are the state `s`, `n` and `zero`.
pub fn body(seed: u64) -> String {
    let mut generator = Generator::new(seed);
    let mut labels = 0;
    let statements: String = (0..STATEMENTS).map(|_| generator.statement(NESTING, &mut labels)).collect();
    let (mut declarations, mut before, mut after) = (String::new(), String::new(), String::new());
    for (&(ty, rank), storage) in &generator.used {
        let (name, bounds) = (ty.prefix() + SHAPES[rank].0, SHAPES[rank].1);
        let deferred = ["", "(:)", "(:,:)"][rank];
        let (declared, start) = match storage {
            Storage::Component => continue,
            Storage::Local => (format!(":: {name}{}", bounds_text(bounds, "")), "="),
            Storage::Automatic => (format!(":: {name}{}", bounds_text(bounds, " + zero")), "="),
            Storage::Allocatable => (format!(", allocatable :: {name}{deferred}"), "="),
            Storage::Pointer => (format!(", pointer :: {name}{deferred}"), "=>"),
        };
        declarations += &format!("{} {declared}\n", ty.spelling());
        before += &format!("{name} {start} s%{name}\n");
        after += &format!("s%{name} = {name}\n");
    }
    let fixed = "type(state), target :: s\ninteger, intent(in) :: n, zero\ninteger :: j0, j1, j2, j3, j4, j5, j6\n";
    [fixed, &declarations, &before, &statements, &after].concat()
}

impl Generator {
    fn statement(&mut self, nesting: u32, labels: &mut u32) -> String {
        match self.random.u8(..if nesting == 0 { 14 } else { 20 }) {
            0 => self.named_constant(),
            1..=7 => {
                let rank = self.random.usize(..3);
                let shape = self.shape(rank);
                self.assignment(&shape)
            }
            8 | 9 => {
                let (kind, extent) = (self.pick(&[4, 8]), self.extent());
                format!("s%rounded{kind}(:{extent}) = {}\n", self.inexact(kind, &[extent], DEPTH))
            }
            10 => self.where_construct(),
            11 => self.forall(),
            12 => self.call(),
            13 => self.associate(),
            _ => self.control(nesting - 1, labels),
        }
    }

    fn assignment(&mut self, shape: &[Extent]) -> String {
        let ty = self.any_type();
        let shape_of_value = if self.random.u8(..10) == 0 { &[] } else { shape };
        format!("{} = {}\n", self.designator(ty, shape, 1), self.small(ty, shape_of_value, DEPTH))
    }

    /// Stores an expression of named constants. The lines that only cufc reads insist that it is folded.
    fn named_constant(&mut self) -> String {
        let (ty, rank) = (self.any_type(), self.random.usize(..3));
        let shape: Vec<Extent> = (0..rank).map(|_| Extent::Known(self.random.i64(1..=4))).collect();
        let (value, used) = loop {
            let mut inner = Generator::new(self.random.u64(..));
            let value = inner.small(ty, &shape, DEPTH).replace("s%", "");
            if !["blend", "fold_", "weighted", "running"].iter().any(|function| value.contains(function)) {
                break (value, inner.used);
            }
        };
        let constants: String = used.into_keys().map(|(ty, rank)| self.constant_declaration(ty, rank)).collect();
        let extents = shape.iter().map(Extent::to_string).collect::<Vec<_>>().join(", ");
        let (declared, corner) = match rank {
            0 => (String::new(), String::new()),
            _ => (format!("({extents})"), format!("(1:{})", extents.replace(", ", " , 0:-1 + "))),
        };
        let (spelling, target) = (ty.spelling(), format!("s%{}{}{corner}", ty.prefix(), SHAPES[rank].0));
        format!(
            "block\ninteger, parameter :: n = 3\n{constants}!@cuf {spelling}, parameter :: folded{declared} = {value}\n\
             {target} = {value}\n!@cuf {target} = folded\nend block\n"
        )
    }

    fn constant_declaration(&mut self, ty: Type, rank: usize) -> String {
        let (suffix, bounds) = SHAPES[rank];
        let extents: Vec<i64> = bounds.iter().map(|(lower, upper)| upper - lower + 1).collect();
        let values: Vec<String> =
            (0..extents.iter().product()).map(|_| literal(ty, self.random.i64(-STORED..=STORED))).collect();
        let value = if rank == 0 { values.concat() } else { format!("reshape([{}], {extents:?})", values.join(", ")) };
        format!("{}, parameter :: {}{suffix}{} = {value}\n", ty.spelling(), ty.prefix(), bounds_text(bounds, ""))
    }

    fn where_construct(&mut self) -> String {
        let rank = self.random.usize(1..3);
        let shape = self.shape(rank);
        let mut mask = || self.small(LOGICAL, &shape, 1);
        let (first, second) = (mask(), mask());
        // gfortran evaluates a function under the mask again for each element, after earlier ones are stored.
        let mut assignment = || {
            let ty = self.any_type();
            format!("{} = {}\n", self.designator(ty, &shape, 0), self.designator(ty, &shape, 0))
        };
        let (a, b, c) = (assignment(), assignment(), assignment());
        match self.random.u8(..3) {
            0 => format!("where ({first}) {a}"),
            1 => format!("where ({first})\n{a}elsewhere ({second})\n{b}elsewhere\n{c}end where\n"),
            _ => format!("where ({first})\n{a}where ({second}) {b}{c}end where\n"),
        }
    }

    fn forall(&mut self) -> String {
        let (ty, index, last) = (self.any_type(), format!("j{}", self.indices.len()), self.extent());
        let (vector, step, shift) = (self.name(ty, 1), self.random.i64(1..=2), self.random.i64(-2..=3));
        self.indices.push(index.clone());
        let (mask, other) = (self.small(LOGICAL, &[], 1), self.designator(ty, &[], 0));
        self.indices.pop();
        let value = format!("merge({vector}({index} + ({shift})), {other}, {index} /= 3)");
        format!("forall ({index} = 1:{last}:{step}, {mask}) {vector}({index}) = {value}\n")
    }

    /// A section that may be defined through another name, which one with a vector subscript may not.
    fn section(&mut self, ty: Type, extent: Extent) -> String {
        std::iter::repeat_with(|| self.designator(ty, &[extent], 0))
            .find(|text| !text.contains('['))
            .unwrap_or_default()
    }

    fn call(&mut self) -> String {
        let extent = self.extent();
        let section = self.section(INTEGER, extent);
        if self.random.bool() {
            format!("call reverse({section}, {extent})\n")
        } else {
            format!("call number({section})\n")
        }
    }

    fn associate(&mut self) -> String {
        let (ty, extent) = (self.any_type(), self.extent());
        let (part, value) = (self.section(ty, extent), self.small(ty, &[], 1));
        format!("associate (part => {part}, frozen => ({value}))\npart(2::2) = frozen\nend associate\n")
    }

    fn control(&mut self, nesting: u32, labels: &mut u32) -> String {
        let (choice, index) = (self.random.u8(..6), format!("j{}", self.indices.len()));
        let (condition, selector) = (self.small(LOGICAL, &[], DEPTH), self.small(INTEGER, &[], 1));
        let is_loop = choice >= 3;
        self.indices.extend(is_loop.then(|| index.clone()));
        let (first, second) = (self.statement(nesting, labels), self.statement(nesting, labels));
        if is_loop {
            self.indices.pop();
        }
        *labels += 1;
        let leave = self.pick(&["exit", "cycle"]);
        match choice {
            0 => format!("if ({condition}) then\n{first}else if ({selector} > 0) then\n{second}end if\n"),
            1 => format!(
                "select case ({selector})\ncase (:-20, 3)\n{first}case (4:9)\ncase default\n{second}end select\n"
            ),
            2 => format!("{first}if ({condition}) goto {labels}\n{second}{labels} continue\n"),
            3 => format!(
                "do {index} = n, mod({selector}, 5), 2 - 3 * mod(n, 2)\n{first}{second}end do\ns%last = {index}\n"
            ),
            4 => format!("do {index} = 1, n\n{first}if ({condition}) {leave}\n{second}end do\n"),
            _ => {
                format!("{index} = 0\ndo while ({index} < 3 .and. {condition})\n{index} = {index} + 1\n{first}end do\n")
            }
        }
    }
}
