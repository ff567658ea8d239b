//! Random expressions. Exact ones never overflow or round, so they may steer control flow. Inexact ones are well
//! conditioned, and only ever stored.

use std::collections::BTreeMap;

use crate::variables::{Extent, STORED, Storage, TYPES, Type};

pub struct Generator {
    pub random: fastrand::Rng,
    /// The variables that have been mentioned, by type and rank.
    pub used: BTreeMap<(Type, usize), Storage>,
    /// The indices of the loops around the current place. None exceeds [`STORED`].
    pub indices: Vec<String>,
}

pub struct Expression {
    pub text: String,
    /// No value, or part of a complex value, is larger in magnitude.
    bound: i64,
}

/// The forms of expressions. A letter in braces stands for an operand: see [`Generator::operand`]. The number bounds
/// the result. `K` is the kind of the result, and `D` is the `dim` that the last operand was made for.
type Forms = &'static [(&'static str, i64)];

const NUMBERS: Forms = &[
    ("({x} + {x})", 100),
    ("({x} - {x})", 100),
    ("({x} * {s})", 5000),
    ("(-{x})", 50),
    ("merge({x}, {x}, {l})", 50),
    ("sum({a}D)", 800),
    ("sum({a}D, mask={m})", 800),
];
const ORDERED: Forms = &[
    ("abs({x})", 50),
    ("max({x}, {x})", 50),
    ("min({x}, {s}, {x})", 50),
    ("dim({x}, {x})", 100),
    ("mod({x}, abs({x}) + 1_K)", 50),
    ("modulo({x}, -1_K - abs({x}))", 51),
    ("sign({x}, 1_K + 2_K * mod({x}, {7}))", 50),
    ("max(maxval({a}D, mask={m}), -{7})", 50),
    ("min(minval({a}D), {7})", 50),
];
const INTEGERS: Forms = &[
    ("({x}**2_K)", 2500),
    ("({x} / (abs({x}) + 1_K))", 50),
    ("(mod({x}, 3_K)**mod(abs({x}), 4_K))", 8),
    ("int({r}, K)", 50),
    ("int({i}, K)", 50),
    ("nint({r} / 4, K)", 50),
    ("floor({r} / 8, K)", 50),
    ("ceiling({r} / 2, K)", 50),
    ("iand({x}, not({x}))", 64),
    ("ior({x}, {x})", 64),
    ("ieor({x}, {x})", 64),
    ("mod(ishft({x}, mod({i}, 8)), 51_K)", 50),
    ("mod(ishftc({x}, mod({i}, 5), 6), 51_K)", 50),
    ("shifta({x}, modulo({i}, 8))", 50),
    ("ibits({x}, modulo({i}, 4), 4)", 16),
    ("ibset(ibclr({x}, modulo({i}, 6)), 2)", 64),
    ("mod(dshiftl({x}, {x}, modulo({i}, 8)), 51_K)", 50),
    ("merge_bits({x}, {x}, {x})", 64),
    ("int(popcnt({x}) + trailz({x}) / 2, K)", 96),
    ("int(leadz({x}), K)", 64),
    ("int(exponent({r}), K)", 7),
    ("iparity({a}D)", 64),
    ("iall({a}D, mask={m})", 64),
    ("int(count({c}D), K)", 16),
    ("int(maxloc({A}D, mask={m}), K)", 4),
    ("int(minloc({A}D, back=.true.), K)", 4),
    ("int(findloc(mod({A}, 2_K), 1_KD), K)", 4),
    ("int(blend({i}, {i}), K)", 50),
    ("int(blend({i}, bias={i}, b=3), K)", 50),
];
const REALS: Forms = &[
    ("({x}**2)", 2500),
    ("real({i}, K)", 50),
    ("real({r}, K)", 50),
    ("aint({x} / 4)", 50),
    ("anint({x} / 2)", 50),
    ("real({z}, K)", 50),
    ("real(aimag({z}), K)", 50),
    ("scale({x}, modulo({i}, 3))", 200),
    ("(64 * fraction({x}))", 64),
    ("sqrt({7}**2 + 0 * abs({x}))", 7),
];
const COMPLEX: Forms = &[
    ("({x}**2)", 5000),
    ("conjg({x})", 50),
    ("cmplx({r}, {i}, K)", 50),
    ("cmplx({z}, kind=K)", 50),
    ("({x} * {i})", 2500),
];
const LOGICALS: Forms = &[
    ("(.not. {x})", 1),
    ("({x} .and. {x})", 1),
    ("({x} .or. {s})", 1),
    ("({x} .neqv. {x})", 1),
    ("logical({i} < {r}, K)", 1),
    ("logical({i} >= {i}, K)", 1),
    ("logical({z} /= {z}, K)", 1),
    ("logical(btest({i}, modulo({i}, 32)), K)", 1),
    ("logical(bgt({i}, {i}), K)", 1),
    ("any({a}D)", 1),
    ("all({a}D)", 1),
    ("parity({a}D)", 1),
];
/// Each takes numbers from -1 to 1 and gives one, with a small slope.
const INEXACT: [&str; 20] = [
    "sin(3 * #)",
    "cos(2 * #)",
    "tan(# / 2)",
    "exp(# - 1)",
    "log(1.5 + #)",
    "log10(2 + #)",
    "sqrt(2 + #) / 2",
    "asin(# / 2)",
    "acos(# / 2) / 3",
    "atan2(#, 2 + #)",
    "sinh(# / 2)",
    "tanh(#) * cosh(#) / 2",
    "erf(#) * erfc(#) / 2",
    "gamma(2 + #) / 2",
    "hypot(#, #) / 2",
    "(2 + #)**# / 3",
    "# / (2 + #)",
    "(1.5 + # / 4)**(-3) * #",
    "aimag(sqrt(cmplx(#, 2 + #, K))) / 2",
    "real(exp(cmplx(#, #, K)) / cmplx(3, #, K))",
];

/// What the operands of one form share.
struct Context<'s> {
    ty: Type,
    shape: &'s [Extent],
    depth: u32,
    /// The shape of the array that is being reduced, and the text of the `dim` argument.
    reduced: (Vec<Extent>, String),
    /// Whether an operand has the shape of the result yet.
    shaped: bool,
}

impl Generator {
    pub fn new(seed: u64) -> Generator {
        Generator { random: fastrand::Rng::with_seed(seed), used: BTreeMap::new(), indices: Vec::new() }
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    pub fn any_type(&mut self) -> Type {
        if self.random.bool() { self.pick(&[Type::Integer(4), Type::Real(4)]) } else { self.pick(&TYPES) }
    }

    pub fn extent(&mut self) -> Extent {
        if self.random.u8(..4) == 0 { Extent::Varying } else { Extent::Known(self.random.i64(1..=4)) }
    }

    pub fn shape(&mut self, rank: usize) -> Vec<Extent> {
        (0..rank).map(|_| self.extent()).collect()
    }

    /// An expression whose values may be stored.
    pub fn small(&mut self, ty: Type, shape: &[Extent], depth: u32) -> String {
        let Expression { text, bound } = self.expression(ty, shape, depth);
        match ty {
            _ if bound <= STORED => text,
            Type::Complex(kind) => format!("fold_{kind}({text})"),
            _ => format!("mod({text}, {})", literal(ty, STORED + 1)),
        }
    }

    pub fn expression(&mut self, ty: Type, shape: &[Extent], depth: u32) -> Expression {
        if depth == 0 || self.random.u8(..8) == 0 {
            return Expression { text: self.leaf(ty, shape, depth), bound: STORED };
        }
        if self.random.u8(..3) == 0
            && let Some(rearranged) = self.array_form(ty, shape, depth - 1)
        {
            return rearranged;
        }
        let tables: &[Forms] = match ty {
            Type::Integer(_) => &[NUMBERS, ORDERED, INTEGERS],
            Type::Real(_) => &[NUMBERS, ORDERED, REALS],
            Type::Complex(_) => &[NUMBERS, COMPLEX],
            Type::Logical(_) => &[LOGICALS],
        };
        let forms = tables.iter().copied().flatten().copied();
        let fits = |&(form, bound): &(&str, i64)| bound <= ty.limit() && (shape.len() < 2 || !form.contains('D'));
        let (form, bound) = self.pick(&forms.filter(fits).collect::<Vec<_>>());
        Expression { text: self.fill(form, ty, shape, depth - 1), bound }
    }

    fn leaf(&mut self, ty: Type, shape: &[Extent], depth: u32) -> String {
        match self.random.u8(..6) {
            0 if shape.is_empty() => literal(ty, self.random.i64(-9..=9)),
            1 | 2 if shape.is_empty() && ty == Type::Integer(4) && !self.indices.is_empty() => {
                self.indices[self.random.usize(..self.indices.len())].clone()
            }
            _ => self.designator(ty, shape, depth),
        }
    }

    fn fill(&mut self, form: &str, ty: Type, shape: &[Extent], depth: u32) -> String {
        let (mut reduced, axis) = (shape.to_vec(), self.random.usize(..=shape.len()));
        // gfortran's library leaves the result of reducing an empty array along a dimension unset.
        reduced.insert(axis, if shape.is_empty() { self.extent() } else { Extent::Known(self.random.i64(1..=4)) });
        let mut dim = format!(", dim={}", axis + 1);
        if shape.is_empty() && !form.contains("{A}") && self.random.bool() {
            (reduced, dim) = (self.shape(2), String::new());
        }
        let mut context = Context { ty, shape, depth, reduced: (reduced, dim), shaped: false };
        let whole = if matches!(ty, Type::Real(_)) { form.replace("_K", "._K") } else { form.to_owned() };
        let form = whole.replace('K', &ty.kind().to_string()).replace('D', &context.reduced.1);
        let mut pieces = form.split(['{', '}']);
        let mut text = pieces.next().unwrap_or_default().to_owned();
        while let Some((letter, after)) = pieces.next().zip(pieces.next()) {
            text += &(self.operand(letter, &mut context) + after);
        }
        text
    }

    fn operand(&mut self, letter: &str, context: &mut Context) -> String {
        let (depth, kind) = (context.depth, self.pick(&[4, 8]));
        let ty = match letter {
            "7" => return literal(context.ty, 7),
            "s" => return self.small(context.ty, &[], depth),
            "a" | "A" => return self.small(context.ty, &context.reduced.0, depth),
            "m" | "c" => return self.small(Type::Logical(4), &context.reduced.0, depth),
            "i" => Type::Integer(4),
            "r" => Type::Real(kind),
            "z" => Type::Complex(kind),
            "l" => Type::Logical(4),
            _ => context.ty,
        };
        let scalar = std::mem::replace(&mut context.shaped, true) && self.random.u8(..4) == 0;
        // gfortran 12 gives `merge` the rank of the operand that a constant mask picks.
        let scalar = scalar && letter != "l";
        self.small(ty, if scalar { &[] } else { context.shape }, depth)
    }

    /// The forms that only some shapes have.
    fn array_form(&mut self, ty: Type, shape: &[Extent], depth: u32) -> Option<Expression> {
        let (inner, choice, dim) = (self.extent(), self.random.u8(..8), self.random.usize(1..=shape.len().max(1)));
        let multiplies = ty.limit() > 20_000 && !matches!(ty, Type::Logical(_));
        let known = Extent::Known(self.random.i64(1..=4));
        let (shift, mask) = (self.random.i64(-5..=5), Type::Logical(4));
        let mut of = |ty, shape: &[Extent]| self.small(ty, shape, depth);
        let product = |text| Some(Expression { text, bound: 20_000 }).filter(|_| multiplies);
        let text = match (shape, choice) {
            ([], 0) => return product(format!("dot_product({}, {})", of(ty, &[inner]), of(ty, &[inner]))),
            ([], 1) if ty == Type::Integer(4) => format!("weighted({})", of(ty, &[inner])),
            ([], 2) if ty == Type::Integer(4) => format!("size({})", of(Type::Real(4), &[inner, known])),
            ([], _) => return None,
            (_, 0) => format!("cshift({}, {shift} + n, {dim})", of(ty, shape)),
            (_, 1) => format!("eoshift({}, {shift} / 2, {}, {dim})", of(ty, shape), of(ty, &[])),
            // The parentheses spare gfortran 12's library negative strides, on which it crashes.
            (&[rows], 2) => return product(format!("matmul(({}), ({}))", of(ty, &[rows, known]), of(ty, &[known]))),
            (&[rows, columns], 2) => {
                return product(format!("matmul(({}), ({}))", of(ty, &[rows, known]), of(ty, &[known, columns])));
            }
            (&[Extent::Known(size @ 2..)], 3) => format!("[{}, {}]", of(ty, &[Extent::Known(size - 1)]), of(ty, &[])),
            ([_], 4) => format!("pack({}, {}, {})", of(ty, shape), of(mask, shape), of(ty, shape)),
            ([_], 5) => format!("unpack({}, {}, {})", of(ty, shape), of(mask, shape), of(ty, shape)),
            ([_], 6) if ty == Type::Integer(4) => format!("running({})", of(ty, shape)),
            (&[size], _) => return Some(self.implied_do(ty, size, depth)),
            (&[rows, columns], 3 | 4) => format!("transpose({})", of(ty, &[columns, rows])),
            (&[rows, columns], 5) => format!("spread({}, 2, {columns})", of(ty, &[rows])),
            (&[rows, columns], 6) => format!("spread({}, 1, {rows})", of(ty, &[columns])),
            (&[rows, columns], _) => {
                let order = if dim == 1 { "" } else { ", order=[2, 1]" };
                format!("reshape({}, [{rows}, {columns}]{order})", of(ty, &[columns, rows]))
            }
            _ => return None,
        };
        Some(Expression { text, bound: STORED })
    }

    fn implied_do(&mut self, ty: Type, size: Extent, depth: u32) -> Expression {
        let index = format!("j{}", self.indices.len());
        self.indices.push(index.clone());
        let item = self.small(ty, &[], depth);
        self.indices.pop();
        Expression { text: format!("[({item}, {index} = 1, {size})]"), bound: STORED }
    }

    /// A real from -1 to 1 that suffers rounding.
    pub fn inexact(&mut self, kind: u8, shape: &[Extent], depth: u32) -> String {
        if depth == 0 {
            return format!("({} / 51)", self.small(Type::Real(kind), shape, 0));
        }
        let form = self.pick(&INEXACT).replace('K', &kind.to_string());
        let pieces = form.split('#').map(str::to_owned);
        format!(
            "({})",
            pieces.reduce(|text, after| text + &self.inexact(kind, shape, depth - 1) + &after).unwrap_or(form)
        )
    }
}

pub fn literal(ty: Type, value: i64) -> String {
    match ty {
        Type::Integer(kind) => format!("({value}_{kind})"),
        Type::Real(kind) => format!("({value}._{kind})"),
        Type::Complex(kind) => format!("({value}._{kind}, {}._{kind})", value % 4),
        Type::Logical(kind) => format!(".{}._{kind}", value > 0),
    }
}
