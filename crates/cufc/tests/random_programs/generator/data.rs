//! Variables: their types, declarations and first values.

use super::view::plus;
use super::{Feature, Generator, mentions};
use crate::text::Part;

#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    /// Only data has this type: expressions would overflow it.
    Byte,
    Integer,
    Long,
    Logical,
    Real,
    Double,
    Complex,
    Text,
    Point,
    Law,
}

impl Type {
    pub fn spec(self) -> &'static str {
        match self {
            Type::Byte => "integer(1)",
            Type::Integer => "integer",
            Type::Long => "integer(8)",
            Type::Logical => "logical",
            Type::Real => "real",
            Type::Double => "real(8)",
            Type::Complex => "«complex»‹type(pair)›",
            Type::Text => "character(4)",
            Type::Point => "type(point)",
            Type::Law => "class(law)",
        }
    }

    pub fn is_numeric(self) -> bool {
        matches!(self, Type::Integer | Type::Long | Type::Real | Type::Double)
    }

    pub fn is_real(self) -> bool {
        matches!(self, Type::Real | Type::Double)
    }

    pub fn holds_numbers(self) -> bool {
        !matches!(self, Type::Logical | Type::Text)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Memory {
    Host,
    Pinned,
    Device,
    Managed,
}

impl Memory {
    pub fn attribute(self) -> &'static str {
        match self {
            Memory::Host => "",
            Memory::Pinned => "«, pinned»",
            Memory::Device => "«, device»",
            Memory::Managed => "«, managed»",
        }
    }

    /// That of a dummy or pointer for data in this memory.
    pub fn of_alias(self) -> Memory {
        if self == Memory::Pinned { Memory::Host } else { self }
    }

    pub fn is_seen_by_device(self) -> bool {
        matches!(self, Memory::Device | Memory::Managed)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Axis {
    pub lower: i32,
    pub extent: i32,
}

impl Axis {
    pub fn upper(self) -> i32 {
        self.lower + self.extent - 1
    }
}

/// A variable, or a part of one.
#[derive(Clone)]
pub struct Data {
    pub text: String,
    /// The name that `text` starts with.
    pub name: String,
    pub ty: Type,
    pub axes: Vec<Axis>,
    pub memory: Memory,
    /// The same for all data that may overlap.
    pub storage: Part,
    pub is_writable: bool,
    pub is_target: bool,
    pub is_pointer: bool,
    pub is_rank_selected: bool,
    pub is_assumed_size: bool,
    pub is_associate_name: bool,
    pub is_in_module: bool,
    /// It is a small variable of constant shape.
    pub is_small: bool,
    /// Its elements are parts of larger ones, as in `p%x`.
    pub is_scattered: bool,
}

impl Data {
    pub fn new(name: &str, ty: Type, axes: Vec<Axis>, memory: Memory, storage: Part) -> Data {
        Data {
            text: name.to_owned(),
            name: name.split(['%', '(']).next().unwrap_or(name).to_owned(),
            ty,
            axes,
            memory,
            storage,
            is_writable: true,
            is_target: false,
            is_pointer: false,
            is_rank_selected: false,
            is_assumed_size: false,
            is_associate_name: false,
            is_in_module: false,
            is_small: false,
            is_scattered: false,
        }
    }

    /// The same data under another name.
    pub fn named(&self, name: &str) -> Data {
        Data {
            text: name.to_owned(),
            name: name.to_owned(),
            is_in_module: false,
            is_small: false,
            is_pointer: false,
            is_rank_selected: false,
            is_assumed_size: false,
            ..self.clone()
        }
    }

    pub fn shape(&self) -> Vec<i32> {
        self.axes.iter().map(|axis| axis.extent).collect()
    }

    /// An array specification, with this text for each axis.
    pub fn spec(&self, axis: impl Fn(&Axis) -> String) -> String {
        let axes: Vec<_> = self.axes.iter().map(axis).collect();
        if axes.is_empty() { String::new() } else { format!("({})", axes.join(", ")) }
    }

    pub fn explicit_spec(&self) -> String {
        self.spec(|axis| format!("{}:{}", axis.lower, axis.upper()))
    }

    pub fn deferred_spec(&self) -> String {
        self.spec(|_| ":".into())
    }
}

fn shaped(list: String, shape: &[i32]) -> String {
    if shape.len() == 1 { list } else { format!("reshape({list}, {shape:?})") }
}

pub fn from_one(shape: &[i32]) -> Vec<Axis> {
    shape.iter().map(|&extent| Axis { lower: 1, extent }).collect()
}

impl Generator {
    pub(super) fn numeric_type(&mut self) -> Type {
        if self.sometimes(Feature::Kinds, 5) {
            Type::Long
        } else {
            self.pick(&[Type::Integer, Type::Real, Type::Double])
        }
    }

    pub(super) fn some_axes(&mut self, rank: usize) -> Vec<Axis> {
        let extents = [3..=8, 3..=4, 2..=3][rank.max(1) - 1].clone();
        (0..rank).map(|_| Axis { lower: self.lower_bound(), extent: self.random.i32(extents.clone()) }).collect()
    }

    /// An expression of this value that is known only at run time.
    pub(super) fn disguised(&mut self, number: i32) -> String {
        match self.random.choice(self.sight.sizes.clone()) {
            Some((size, value)) => plus(&size, number - value),
            None => format!("opaque({number})"),
        }
    }

    pub(super) fn lower_bound(&mut self) -> i32 {
        self.pick(&[1, 1, 1, 0, -2, 3])
    }

    /// A name for something new in a scope of its own. If it hides data, that leaves the sight.
    pub(super) fn inner_name(&mut self) -> String {
        let own: Vec<_> = self.frames.last().iter().flat_map(|own| own.declarations.iter().chain(&own.body)).collect();
        let is_free = |data: &&Data| data.text == data.name && !own.iter().any(|line| mentions(&line.text, &data.name));
        let names: Vec<String> = self.sight.data.iter().filter(is_free).map(|data| data.name.clone()).collect();
        if names.is_empty() || !self.sometimes(Feature::Shadowing, 2) {
            let name = self.fresh("a");
            self.declared.push(name.clone());
            return name;
        }
        let name = self.pick(&names);
        self.hide(&name);
        name
    }

    pub(super) fn hide(&mut self, name: &str) {
        self.sight.data.retain(|data| !mentions(&data.text, name));
        self.sight.guarded.retain(|(guard, data)| !mentions(guard, name) && !mentions(&data.text, name));
        self.sight.laws.retain(|law| law.name != name);
        self.sight.sizes.retain(|(size, _)| !mentions(size, name));
    }

    /// A scalar on the host, or local to device code, without a value. It may have no declaration.
    pub(super) fn scratch_scalar(&mut self, ty: Type) -> Data {
        let name = self.fresh(if ty == Type::Integer { "i" } else { "x" });
        if !(matches!(ty, Type::Integer | Type::Real) && self.has(Feature::ImplicitNames) && !self.one_in(4)) {
            self.declare(format!("{} :: {name}", ty.spec()));
            self.declared.push(name.clone());
        }
        Data::new(&name, ty, Vec::new(), Memory::Host, self.numbers)
    }

    /// Declares variables at the start of a scope, and gives them values.
    pub(super) fn variables(&mut self, count: u32) {
        for index in 0..count {
            let part = self.number();
            // The first is one that most statements can use.
            let data = self.in_part(part, |this| this.variable(part, index == 0 && count > 1));
            self.sight.data.push(data);
        }
    }

    fn variable(&mut self, storage: Part, is_usual: bool) -> Data {
        let mut types = vec![Type::Integer, Type::Real, self.numeric_type(), self.numeric_type()];
        for (feature, ty) in [
            (Feature::Kinds, self.pick(&[Type::Byte, Type::Logical, Type::Logical])),
            (Feature::Components, Type::Point),
            (Feature::ComplexParts, Type::Complex),
            (Feature::Substrings, Type::Text),
        ] {
            types.extend((self.has(feature) && !is_usual).then_some(ty));
        }
        let (ty, rank) = (self.pick(&types), self.pick(&[1, 1, 1, 1, 2, 2, 2, 3, usize::from(is_usual)]));
        let memory = match self.random.u32(..8) {
            _ if self.sight.on_device => Memory::Host,
            // Parts of complex arrays elsewhere are left to gfortran, which loses their strides.
            _ if ty == Type::Complex && rank > 0 => Memory::Device,
            0 | 1 if self.has(Feature::Managed) => Memory::Managed,
            2 if self.has(Feature::Managed) && rank > 0 && !is_usual => Memory::Pinned,
            2 | 3 if !is_usual => Memory::Host,
            4 | 5 if rank == 0 => Memory::Host,
            _ => Memory::Device,
        };
        let axes = self.some_axes(rank);
        let mut data = Data::new(&self.inner_name(), ty, axes, memory, storage);
        data.is_in_module = self.sight.is_in_module;
        data.is_target = self.has(Feature::Pointers) && !self.one_in(3);
        let start = format!("{}{}{}", ty.spec(), memory.attribute(), if data.is_target { ", target" } else { "" });
        let (name, value) = (&data.name, self.first_value(ty, &data.shape()));
        if memory == Memory::Pinned || self.one_in(if self.sight.on_device { 6 } else { 3 }) {
            self.declare(format!("{start}, allocatable :: {name}{}", data.deferred_spec()));
            self.line(format!("allocate({name}{})", data.explicit_spec()));
        } else if rank > 0 && !self.sight.is_in_module && self.sometimes(Feature::Automatic, 2) {
            let axis = |axis: &Axis| format!("{}:{}", axis.lower, self.disguised(axis.upper()));
            let bounds = data.axes.iter().map(axis).collect::<Vec<_>>().join(", ");
            self.declare(format!("{start} :: {name}({bounds})"));
        } else {
            self.declare(format!("{start} :: {name}{}", data.explicit_spec()));
            data.is_small = ty != Type::Point;
        }
        self.line(format!("{name} = {value}"));
        data
    }

    /// A value that depends on no variable.
    pub(super) fn first_value(&mut self, ty: Type, shape: &[i32]) -> String {
        let (start, size) = (self.random.i32(1..20), shape.iter().product::<i32>());
        let list = match ty {
            _ if shape.is_empty() || (self.sight.on_device && (!ty.is_numeric() || self.one_in(2))) => {
                return match ty {
                    Type::Complex => format!("cmplx({start}.0, 2.0)"),
                    Type::Logical => format!("({start} > 9)"),
                    Type::Text => format!("'t{start}'"),
                    Type::Point => format!("point({start}, 2, [3, 4, 5])"),
                    _ => start.to_string(),
                };
            }
            Type::Complex => format!("cmplx(real(ramp({start}, {size})), real(ramp({size}, {size})))"),
            Type::Logical => format!("(ramp({start}, {size}) > 0)"),
            Type::Text => format!("words({start}, {size})"),
            Type::Point => format!("points({start}, {size})"),
            _ => return self.ramp(shape),
        };
        shaped(list, shape)
    }

    /// Integers that are no constant, since gfortran folds some reductions of those wrongly.
    pub(super) fn ramp(&mut self, shape: &[i32]) -> String {
        shaped(format!("ramp({}, {})", self.random.i32(1..20), shape.iter().product::<i32>()), shape)
    }

    /// Prints the data in sight whose storage is at least this new.
    pub(super) fn print_all(&mut self, oldest: Part) {
        for data in self.sight.data.clone().iter().filter(|data| data.storage >= oldest) {
            self.in_part(data.storage, |this| this.print(&data.text));
        }
    }

    pub(super) fn print(&mut self, items: &str) {
        if !self.sight.is_quiet && !self.sight.on_device {
            let number = self.number();
            self.line(format!("print *, '{number}:', {items}"));
        }
    }
}
