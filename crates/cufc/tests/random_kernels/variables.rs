//! The variables of a random kernel, and random references to their parts.

use crate::expression::Generator;

/// Every stored number is whole and at most this in magnitude, so that arithmetic on reals is exact.
pub const STORED: i64 = 50;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Type {
    Integer(u8),
    Real(u8),
    Complex(u8),
    Logical(u8),
}

pub const TYPES: [Type; 10] = [
    Type::Integer(1),
    Type::Integer(2),
    Type::Integer(4),
    Type::Integer(8),
    Type::Real(4),
    Type::Real(8),
    Type::Complex(4),
    Type::Complex(8),
    Type::Logical(1),
    Type::Logical(4),
];

impl Type {
    fn parts(self) -> (&'static str, u8) {
        match self {
            Type::Integer(kind) => ("integer", kind),
            Type::Real(kind) => ("real", kind),
            Type::Complex(kind) => ("complex", kind),
            Type::Logical(kind) => ("logical", kind),
        }
    }

    pub fn kind(self) -> u8 {
        self.parts().1
    }

    pub fn spelling(self) -> String {
        format!("{}({})", self.parts().0, self.kind())
    }

    /// The start of the names of its variables.
    pub fn prefix(self) -> String {
        format!("{}{}", &self.parts().0[..1], self.kind())
    }

    /// The greatest magnitude that is safe from overflow and rounding.
    pub fn limit(self) -> i64 {
        match self {
            Type::Integer(1) => i8::MAX.into(),
            Type::Integer(2) => i16::MAX.into(),
            _ => 1 << 22,
        }
    }
}

/// The extent of one dimension of an expression.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// From 1 to 4.
    Known(i64),
    /// The variable `n`, from 0 to 4, which differs between threads.
    Varying,
}

impl std::fmt::Display for Extent {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Extent::Known(extent) => write!(out, "{extent}"),
            Extent::Varying => write!(out, "n"),
        }
    }
}

/// The state has a component of each type in each of these shapes: a suffix, and lower and upper bounds.
pub const SHAPES: [(&str, &[(i64, i64)]); 3] = [("s", &[]), ("v", &[(-1, 7)]), ("m", &[(1, 4), (0, 3)])];

/// How a kernel reaches a component of its state.
#[derive(Clone, Copy)]
pub enum Storage {
    Component,
    Local,
    Automatic,
    Allocatable,
    Pointer,
}

pub fn bounds_text(bounds: &[(i64, i64)], extra: &str) -> String {
    let each: Vec<_> = bounds.iter().map(|(lower, upper)| format!("{lower}:{upper}{extra}")).collect();
    if each.is_empty() { String::new() } else { format!("({})", each.join(", ")) }
}

impl Generator {
    /// The name of the variable with this type and rank.
    pub fn name(&mut self, ty: Type, rank: usize) -> String {
        use Storage::{Allocatable, Automatic, Component, Local, Pointer};
        let rare = self.pick(&[Local, Local, Automatic, Allocatable, Pointer]);
        let fresh = self.pick(&[Component, Component, Component, rare]);
        let owner = if let Component = self.used.entry((ty, rank)).or_insert(fresh) { "s%" } else { "" };
        format!("{owner}{}{}", ty.prefix(), SHAPES[rank].0)
    }

    /// A variable or a part of one with this shape. No element occurs twice.
    pub fn designator(&mut self, ty: Type, shape: &[Extent], depth: u32) -> String {
        let rank = self.random.usize(shape.len()..SHAPES.len());
        let (name, bounds) = (self.name(ty, rank), SHAPES[rank].1);
        if rank == 0 || (shape == [Extent::Known(4); 2] && self.random.bool()) {
            return name;
        }
        let mut extents: Vec<Option<Extent>> = shape.iter().copied().map(Some).collect();
        while extents.len() < rank {
            extents.insert(self.random.usize(..=extents.len()), None);
        }
        let subscripts = extents.iter().zip(bounds).map(|(extent, &bounds)| match extent {
            Some(extent) => self.range(*extent, bounds),
            None => self.subscript(bounds, depth),
        });
        format!("{name}({})", subscripts.collect::<Vec<_>>().join(", "))
    }

    /// An integer from `lower` to `upper`.
    pub fn subscript(&mut self, (lower, upper): (i64, i64), depth: u32) -> String {
        if depth == 0 || self.random.bool() {
            return self.random.i64(lower..=upper).to_string();
        }
        format!("{lower} + modulo({}, {})", self.expression(Type::Integer(4), &[], depth - 1).text, upper - lower + 1)
    }

    fn range(&mut self, extent: Extent, (lower, upper): (i64, i64)) -> String {
        let most = if let Extent::Known(extent) = extent { extent } else { 4 };
        let size = self.random.i64(1..=2).min((upper - lower) / (most - 1).max(1));
        let low = self.random.i64(lower..=upper - size * (most - 1));
        let high = low + size * (most - 1);
        match (self.random.u8(..5), extent) {
            (0, Extent::Known(extent)) => {
                let mut all: Vec<String> = (lower..=upper).map(|index| index.to_string()).collect();
                self.random.shuffle(&mut all);
                format!("[{}]", all[..extent as usize].join(", "))
            }
            (1, Extent::Known(_)) => format!("{high}:{low}:-{size}"),
            (1, Extent::Varying) => format!("{high}:{high} - {size} * (n - 1):-{size}"),
            (_, Extent::Varying) => format!("{low}:{low} + {size} * (n - 1):{size}"),
            _ if (low, high, size) == (lower, upper, 1) => ":".to_owned(),
            _ if size == 1 => format!("{low}:{high}"),
            _ => format!("{low}:{high}:{size}"),
        }
    }
}
