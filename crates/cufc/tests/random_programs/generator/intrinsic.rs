//! References to intrinsic functions.

use super::data::Type;
use super::expression::{Value, literal, value};
use super::view::{Purpose, fitting_axes};
use super::{Feature, Generator};

/// Functions of an integer `#` whose results are small.
const OF_INTEGERS: &[&str] = &["iand(#, 29)", "popcnt(#)", "trailz(#)", "leadz(#)", "ibits(#, 1, 4)", "modulo(#, 7)"];

impl Generator {
    pub(super) fn elemental(&mut self, ty: Type, shape: &[i32], depth: u32) -> Option<Value> {
        let x = self.operand(ty, shape, depth);
        if self.sometimes(Feature::Intrinsics, 3) {
            let forms: &[&str] = match ty {
                Type::Real | Type::Double => {
                    &["aint(# / 2)", "anint(# / 4)", "(scale(#, -1) * 2)", "aint(sqrt(abs(#)))"]
                }
                Type::Integer => &["(# / 3)", "shifta(#, 1)", "nint(# / 4.0)", "floor(# / 2d0)", "ceiling(# / 8.0)"],
                _ => &["(# / 3)", "shifta(#, 2)", "ibclr(abs(#), 1)", "sign(#, -1_8)"],
            };
            return value(self.pick(forms).replace('#', &x.text), x.bound);
        }
        let y = self.conforming(ty, shape, depth);
        let larger = x.bound.max(y.bound);
        match self.random.u32(..6) {
            0 => value(format!("abs({})", x.text), x.bound),
            1 => value(format!("(-{})", x.text), x.bound),
            2 => value(format!("dim({}, {})", x.text, y.text), x.bound + y.bound),
            3 => value(format!("merge({}, {}, {})", x.text, y.text, self.condition(shape, 0)), larger),
            _ => value(format!("{}({}, {})", self.pick(&["max", "min"]), x.text, y.text), larger),
        }
    }

    pub(super) fn of_bits(&mut self, shape: &[i32], depth: u32) -> Option<String> {
        self.has(Feature::Intrinsics).then_some(())?;
        Some(self.pick(OF_INTEGERS).replace('#', &self.operand(Type::Integer, shape, depth).text))
    }

    pub(super) fn ieee(&mut self, ty: Type, shape: &[i32], depth: u32) -> Option<Value> {
        (self.has(Feature::Ieee) && ty.is_real() && !self.sight.on_device).then_some(())?;
        let x = self.operand(ty, shape, depth);
        match self.random.u32(..4) {
            0 => value(format!("ieee_copy_sign({}, {} + 0.5)", x.text, self.conforming(ty, shape, 0).text), x.bound),
            1 => value(format!("ieee_scalb({}, 1)", x.text), 2 * x.bound),
            2 => value(format!("ieee_rem({}, {})", x.text, literal(ty, 7)), 7),
            _ => value(format!("ieee_rint({})", x.text), x.bound),
        }
    }

    /// The shape of some array in sight, or of a section of one.
    pub(super) fn some_shape(&mut self) -> Option<Vec<i32>> {
        let mut shape = self.some_data(|data| !data.axes.is_empty() && data.ty != Type::Text)?.shape();
        if self.one_in(2) {
            shape.truncate(1);
            shape[0] = self.random.i32(1..=shape[0]);
        }
        Some(shape)
    }

    /// What reduces to this shape, and the `dim=` that does it.
    fn reducible(&mut self, shape: &[i32]) -> Option<(Vec<i32>, String)> {
        if shape.is_empty() {
            return Some((self.some_shape()?, String::new()));
        }
        let (mut whole, axis) = (shape.to_vec(), self.random.usize(..=shape.len()));
        whole.insert(axis, self.random.i32(2..=3));
        let dim = if self.one_in(6) { self.disguised(axis as i32 + 1) } else { (axis + 1).to_string() };
        self.some_data(|data| !fitting_axes(data, &whole).is_empty()).map(|_| (whole, format!(", dim={dim}")))
    }

    pub(super) fn reduction(&mut self, ty: Type, shape: &[i32], depth: u32) -> Option<Value> {
        self.has(Feature::Reductions).then_some(())?;
        let (whole, dim) = self.reducible(shape)?;
        let (x, count) = (self.operand(ty, &whole, depth), i64::from(whole.iter().product::<i32>()));
        if let Some(mask) = self.optional_dummy(Type::Logical, &whole) {
            return value(format!("sum({}{dim}, mask={mask})", x.text), count * x.bound);
        }
        match self.random.u32(..8) {
            0 | 1 => value(format!("{}({}{dim})", self.pick(&["maxval", "minval"]), x.text), x.bound),
            2 if whole.len() == 1 => {
                let y = self.operand(ty, &whole, 0);
                value(format!("dot_product({}, {})", x.text, y.text), count * x.bound * y.bound)
            }
            3 => value(format!("sum({}{dim}, mask={})", x.text, self.condition(&whole, 0)), count * x.bound),
            4 if count <= 16 => value(format!("product(mod({}, {}){dim})", x.text, literal(ty, 3)), 1 << count),
            5 if !ty.is_real() => {
                value(format!("{}({}{dim})", self.pick(&["iall", "iany", "iparity"]), x.text), 2 * x.bound + 1)
            }
            _ => value(format!("sum({}{dim})", x.text), count * x.bound),
        }
    }

    pub(super) fn rearrangement(&mut self, ty: Type, shape: &[i32], depth: u32) -> Option<Value> {
        self.has(Feature::Intrinsics).then_some(())?;
        let (size, shift) = (shape.iter().product::<i32>(), self.random.i32(-2..3));
        let dim = self.random.usize(1..=shape.len().max(1));
        let (text, x) = match (shape, self.random.u32(..8)) {
            ([], 0 | 1) => {
                let whole = self.some_shape()?;
                let (x, mask) = (self.operand(ty, &whole, depth), self.condition(&whole, 0));
                let bound = x.bound * i64::from(whole.iter().product::<i32>());
                return value(format!("sum(pack({}, {mask}))", x.text), bound);
            }
            ([], 2 | 3) if ty == Type::Real && !self.sight.on_device => return self.defined_operation(),
            ([], 4) => (format!("transfer(#, {})", literal(ty, 1)), self.operand(ty, shape, depth)),
            ([], _) => return None,
            (_, 0) => (format!("cshift(#, {shift}, {dim})"), self.operand(ty, shape, depth)),
            (_, 1) => (format!("eoshift(#, {shift}, {}, {dim})", literal(ty, 1)), self.operand(ty, shape, depth)),
            (_, 2) => {
                // gfortran fails to spread some scalar expressions.
                let (mut rest, depth) = (shape.to_vec(), if shape.len() == 1 { 0 } else { depth });
                (format!("spread(#, {dim}, {})", rest.remove(dim - 1)), self.operand(ty, &rest, depth))
            }
            ([rows, columns @ ..], 3) if columns.len() < 2 => {
                let (left, right) =
                    (self.operand(ty, &[*rows, 2], 0), self.operand(ty, &[&[2], columns].concat(), depth));
                // gfortran's own crashes on a negative stride, so it gets copies.
                let copy = if self.sight.on_device { "‹0 + ›" } else { "0 + " };
                let text = format!("matmul({copy}{}, {copy}{})", left.text, right.text);
                return value(text, 2 * left.bound * right.bound);
            }
            (&[count @ (2..)], 4) => {
                let (first, rest) = (self.operand(ty, &[], 0), self.operand(ty, &[count - 1], depth));
                return value(format!("[{}, {}]", first.text, rest.text), first.bound.max(rest.bound));
            }
            (&[rows, columns], 4) => ("transpose(#)".into(), self.operand(ty, &[columns, rows], depth)),
            ([_, _], 5) => (format!("reshape(#, {shape:?}, order=[2, 1])"), self.operand(ty, &[size], depth)),
            (_, 6) => {
                let mask = self.condition(shape, 0);
                (format!("unpack(#, {mask}, {})", literal(ty, 1)), self.operand(ty, &[size], depth))
            }
            _ => (format!("reshape(#, {shape:?})"), self.operand(ty, &[size], depth)),
        };
        value(text.replace('#', &x.text), x.bound)
    }

    pub(super) fn inquiry(&mut self) -> Option<String> {
        let view = self.some_view(Purpose::Alias, |data| !data.axes.is_empty()).filter(|view| !view.axes.is_empty())?;
        let dim = self.random.usize(1..=view.axes.len());
        Some(match self.pick(&["size", "lbound", "ubound", "shape"]) {
            "size" if self.one_in(2) => format!("size({})", view.text),
            "shape" => format!("sum(shape({}))", view.text),
            // gfortran gives a section of such an array the bounds of the whole.
            _ if view.is_assumed_size => format!("size({}, {dim})", view.text),
            name => format!("{name}({}, {dim})", view.text),
        })
    }

    pub(super) fn search(&mut self, shape: &[i32], depth: u32) -> Option<String> {
        self.has(Feature::Reductions).then_some(())?;
        let ((whole, dim), ty) = (self.reducible(shape)?, self.numeric_type());
        if self.one_in(3) {
            return Some(format!("count({}{dim})", self.condition(&whole, depth)));
        }
        let mut arguments = self.operand(ty, &whole, depth).text;
        let name = if self.sometimes(Feature::Intrinsics, 3) { "findloc" } else { self.pick(&["maxloc", "minloc"]) };
        if name == "findloc" {
            arguments += &format!(", {}", literal(ty, self.random.i32(0..9)));
        }
        if self.one_in(4) {
            arguments += &format!(", mask={}", self.condition(&whole, 0));
        }
        if self.one_in(4) {
            arguments += ", back=.true.";
        }
        Some(match whole.len() {
            1 => format!("{name}({arguments}, dim=1)"),
            _ if shape.is_empty() => format!("sum({name}({arguments}))"),
            _ => format!("{name}({arguments}{dim})"),
        })
    }

    pub(super) fn about_text(&mut self, shape: &[i32]) -> Option<String> {
        let data = self.some_data(|data| data.ty == Type::Text && !fitting_axes(data, shape).is_empty())?;
        let (text, place) = (self.subscripted(&data, shape, Purpose::Read)?, self.random.i32(1..=4));
        Some(match self.random.u32(..7) {
            0 => format!("len_trim({text}({place}:))"),
            1 => format!("index({text}, 'b')"),
            2 => format!("{}({text}(:{place}), 'abz')", self.pick(&["scan", "verify"])),
            3 => format!("merge(1, 2, {text} < 'db')"),
            4 => format!("index(adjustr({text}), 'b')"),
            _ => format!("(iachar({text}({place}:{place})) - 60)"),
        })
    }
}
