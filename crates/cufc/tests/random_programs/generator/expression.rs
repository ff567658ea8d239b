//! Expressions, each with a bound on its value.

use super::data::{Axis, Data, Memory, Type};
use super::view::{Purpose, fitting_axes};
use super::{Feature, Generator};

/// No variable holds a number beyond this.
pub const STORED: i64 = 99;
/// Sums of products of such numbers are exact in single precision.
const OPERAND: i64 = 400;

pub struct Value {
    pub text: String,
    pub bound: i64,
}

pub fn value(text: String, bound: i64) -> Option<Value> {
    Some(Value { text, bound })
}

pub fn literal(ty: Type, number: i32) -> String {
    match ty {
        Type::Integer => number.to_string(),
        Type::Long => format!("{number}_8"),
        Type::Double => format!("{number}d0"),
        _ => format!("{number}.0"),
    }
}

fn converted(text: String, from: Type, to: Type) -> String {
    match to {
        _ if from == to => text,
        Type::Integer => format!("int({text})"),
        Type::Long => format!("int({text}, 8)"),
        Type::Double => format!("dble({text})"),
        _ => format!("real({text})"),
    }
}

impl Value {
    fn within(self, limit: i64, ty: Type) -> Value {
        if self.bound <= limit {
            self
        } else {
            Value { text: format!("mod({}, {})", self.text, literal(ty, 89)), bound: 89 }
        }
    }

    pub fn storable(self, ty: Type) -> String {
        self.within(STORED, ty).text
    }
}

impl Generator {
    /// A value that a variable of any type can be given.
    pub(super) fn storable(&mut self, ty: Type, shape: &[i32]) -> String {
        let depth = self.pick(&[0, 1, 1, 2, 2, 3]);
        if ty.is_numeric() {
            return self.numbers(ty, shape, depth).storable(ty);
        }
        let same = self.some_data(|data| data.ty == ty && !fitting_axes(data, shape).is_empty());
        let same = same.and_then(|data| match ty {
            Type::Text => self.subscripted(&data, shape, Purpose::Read),
            _ => self.section(&data, shape, Purpose::Read).map(|view| view.text),
        });
        match (ty, same.filter(|_| !self.one_in(3))) {
            (Type::Complex, Some(same)) if self.one_in(2) => format!("conjg({same})"),
            (Type::Text, Some(same)) if self.one_in(2) => format!("{same}(2:3) // 'z'"),
            (Type::Logical, _) if self.one_in(2) => self.condition(shape, depth),
            (_, Some(same)) => same,
            (Type::Byte, None) => self.storable(Type::Integer, shape),
            (Type::Complex, None) => {
                format!("cmplx({}, {})", self.storable(Type::Real, shape), self.storable(Type::Real, &[]))
            }
            (Type::Point, None) => {
                format!("point({}, {}, 1)", self.storable(Type::Integer, &[]), self.storable(Type::Real, &[]))
            }
            _ => self.first_value(ty, &[]),
        }
    }

    /// An expression of this type and shape.
    pub(super) fn numbers(&mut self, ty: Type, shape: &[i32], depth: u32) -> Value {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(ty, shape) };
        let found = self.any_of(&[
            (8, &|this| this.arithmetic(ty, shape, depth)),
            (4, &|this| this.elemental(ty, shape, depth)),
            (1, &|this| this.ieee(ty, shape, depth)),
            (4, &|this| this.reduction(ty, shape, depth)),
            (3, &|this| this.rearrangement(ty, shape, depth)),
            (3, &|this| {
                this.integers(shape, depth)
                    .map(|found| Value { text: converted(found.text, Type::Integer, ty), ..found })
            }),
            (3, &|this| this.function_reference(ty, shape).map(|text| Value { text, bound: STORED })),
        ]);
        found.expect("arithmetic always applies")
    }

    pub(super) fn operand(&mut self, ty: Type, shape: &[i32], depth: u32) -> Value {
        self.numbers(ty, shape, depth).within(OPERAND, ty)
    }

    /// An operand that conforms to the shape, and may be a scalar.
    pub(super) fn conforming(&mut self, ty: Type, shape: &[i32], depth: u32) -> Value {
        let (shape, depth) = (if self.one_in(3) { &[] } else { shape }, self.random.u32(..=depth));
        if shape.is_empty() && self.one_in(3) {
            return Value { text: literal(ty, self.random.i32(1..6)), bound: 5 };
        }
        self.operand(ty, shape, depth)
    }

    fn leaf(&mut self, ty: Type, shape: &[i32]) -> Value {
        let counter = self.random.choice(self.sight.counters.clone()).filter(|_| shape.is_empty() && self.one_in(4));
        let (text, from) = match (counter, self.numeric_view(shape)) {
            (Some(counter), _) => (counter.name, Type::Integer),
            (_, Some(view)) => (view.text, view.ty),
            _ if shape.is_empty() => (self.random.i32(1..10).to_string(), Type::Integer),
            _ => (self.ramp(shape), Type::Integer),
        };
        Value { text: converted(text, from, ty), bound: STORED }
    }

    fn arithmetic(&mut self, ty: Type, shape: &[i32], depth: u32) -> Option<Value> {
        let (mut left, mut right) = (self.operand(ty, shape, depth), self.conforming(ty, shape, depth));
        if self.one_in(2) {
            std::mem::swap(&mut left, &mut right);
        }
        let operator = self.pick(&["+", "+", "-", "*"]);
        let bound = if operator == "*" { left.bound * right.bound } else { left.bound + right.bound };
        value(format!("({} {operator} {})", left.text, right.text), bound)
    }

    pub(super) fn defined_operation(&mut self) -> Option<Value> {
        let mut operand = || {
            let data = self.some_data(|data| data.ty == Type::Real && data.memory == Memory::Device)?;
            self.section(&data, &[2], Purpose::Alias)
        };
        value(format!("({} .dot. {})", operand()?.text, operand()?.text), 2 * STORED * STORED)
    }

    /// What gives integers whatever it takes.
    fn integers(&mut self, shape: &[i32], depth: u32) -> Option<Value> {
        let text = self.any_of(&[
            (1, &|this| {
                let x = this.operand(Type::Integer, shape, depth).text;
                Some(match this.random.u32(..3) {
                    0 if !this.sight.on_device => format!("host_only({x})"),
                    1 => format!("blend({x}, {})", this.conforming(Type::Integer, shape, 0).text),
                    _ => format!("blend({x})"),
                })
            }),
            (1, &|this| this.inquiry().filter(|_| shape.is_empty())),
            (1, &|this| this.search(shape, depth)),
            (2, &|this| this.about_text(shape)),
            (1, &|this| this.of_bits(shape, depth)),
            (4, &|this| {
                let dummy = this.optional_dummy(Type::Integer, shape)?;
                Some(format!("blend({}, {dummy})", this.operand(Type::Integer, shape, depth).text))
            }),
            (1, &|this| this.implied_do(shape, depth)),
            (6, &|this| {
                let law = this.some_law().filter(|_| shape.is_empty())?;
                Some(format!(
                    "{law}%{}({})",
                    this.pick(&["apply", "twice"]),
                    this.operand(Type::Integer, &[], depth).text
                ))
            }),
        ])?;
        value(text, STORED)
    }

    /// One that has this type and shape, and may be absent.
    pub(super) fn optional_dummy(&mut self, ty: Type, shape: &[i32]) -> Option<String> {
        let is_dummy = |(guard, data): &&(String, Data)| *guard == format!("present({})", data.text);
        let mut dummies = self.sight.guarded.iter().filter(is_dummy).map(|(_, data)| data);
        dummies.find(|dummy| dummy.ty == ty && dummy.shape() == shape).map(|dummy| dummy.text.clone())
    }

    fn implied_do(&mut self, shape: &[i32], depth: u32) -> Option<String> {
        let &[extent] = shape else { return None };
        let axis = Axis { lower: self.lower_bound(), extent };
        self.nested(|this| {
            let counter = this.counter(axis);
            let item = this.numbers(Type::Integer, &[], depth).storable(Type::Integer);
            Some(format!("[({item}, {counter} = {}, {})]", axis.lower, axis.upper()))
        })
    }

    /// A section that a substring range can follow.
    pub(super) fn subscripted(&mut self, data: &Data, shape: &[i32], purpose: Purpose) -> Option<String> {
        let view = self.section(data, shape, purpose)?;
        Some(if view.text == data.text { view.text + &data.deferred_spec() } else { view.text })
    }

    pub(super) fn condition(&mut self, shape: &[i32], depth: u32) -> String {
        let ty = self.numeric_type();
        if let Some(flags) = self.some_data(|data| data.ty == Type::Logical && !fitting_axes(data, shape).is_empty())
            && self.one_in(2)
            && let Some(flags) = self.section(&flags, shape, Purpose::Read)
        {
            return flags.text;
        }
        match self.random.u32(..8) {
            0 if depth > 0 => {
                let (left, right) = (self.condition(shape, depth - 1), self.condition(shape, 0));
                format!("({left} {} {right})", self.pick(&[".and.", ".or.", ".neqv."]))
            }
            1 if depth > 0 && shape.is_empty() && self.has(Feature::Reductions) => {
                let whole = self.some_shape().unwrap_or(vec![2]);
                format!("{}({})", self.pick(&["any", "all", "any", "all", "parity"]), self.condition(&whole, depth - 1))
            }
            2 if self.has(Feature::Ieee) => format!("ieee_is_finite({})", self.operand(Type::Real, shape, depth).text),
            3 if self.has(Feature::Intrinsics) && self.one_in(2) => {
                format!("(.not. btest({}, 1))", self.operand(Type::Integer, shape, depth).text)
            }
            _ => {
                let (left, right) = (self.operand(ty, shape, depth), self.conforming(ty, shape, 0));
                format!("({} {} {})", left.text, self.pick(&["<", ">", ">=", "/="]), right.text)
            }
        }
    }
}
