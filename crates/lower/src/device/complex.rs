//! Complex arithmetic and functions, in terms of real ones.

use cufc_ir::MathFunction::{Asinh, Atan2, CopySign, Cos, Cosh, Exp, Hypot, Log, Log1p, Sin, Sinh, Sqrt, Tan, Tanh};

use super::prelude::*;

/// A real and an imaginary part.
type Pair = (Operand, Operand);

fn pair(value: Value) -> Pair {
    let (real, imaginary) = value.parts();
    (real, imaginary.unwrap_or(like(real, 0)))
}

fn complex((real, imaginary): Pair) -> Value {
    Value::Complex(real, imaginary)
}

/// A real operand that was converted has a constant zero as its imaginary part, and gfortran skips that too.
fn is_zero(part: Operand) -> bool {
    part == like(part, 0)
}

impl Emitter {
    pub fn complex_product(&self, (a, b): Pair, (c, d): Pair) -> Value {
        complex(match (is_zero(b), is_zero(d)) {
            (_, true) => (self.mul(a, c), self.mul(b, c)),
            (true, _) => (self.mul(a, c), self.mul(a, d)),
            _ => (self.sub(self.mul(a, c), self.mul(b, d)), self.add(self.mul(a, d), self.mul(b, c))),
        })
    }

    /// Smith's method, which does not overflow where the quotient does not.
    pub fn complex_quotient(&self, (a, b): Pair, (c, d): Pair) -> Value {
        if is_zero(d) {
            return Value::Complex(self.div(a, c), self.div(b, c));
        }
        let swapped = self.compare(Lt, self.abs(c), self.abs(d));
        let order = |x, y| (self.select(swapped, y, x), self.select(swapped, x, y));
        let ((large, small), (p, q)) = (order(c, d), order(a, b));
        let ratio = self.div(small, large);
        let divisor = self.add(self.mul(small, ratio), large);
        let imaginary = self.div(self.sub(q, self.mul(p, ratio)), divisor);
        let real = self.div(self.add(self.mul(q, ratio), p), divisor);
        Value::Complex(real, self.select(swapped, self.negate(imaginary), imaginary))
    }

    pub fn complex_power(&self, base: Pair, exponent: Pair) -> Value {
        let power = complex(self.exp(pair(self.complex_product(self.log(base), exponent))));
        let vanishes = self.and(self.test(Eq, base.0), self.test(Eq, base.1));
        self.select_value(vanishes, complex(base), power)
    }

    /// The elemental function with this name, if it takes a complex argument and gives a complex result.
    pub fn complex_function(&self, name: &str, z: Pair) -> Option<Value> {
        let times_i = |(x, y): Pair| (self.negate(y), x);
        let over_i = |(x, y): Pair| (y, self.negate(x));
        Some(complex(match name {
            "conjg" => (z.0, self.negate(z.1)),
            "sqrt" => self.sqrt(z),
            "exp" => self.exp(z),
            "log" => self.log(z),
            "sinh" => self.sinh(z),
            "cosh" => self.cosh(z),
            "tanh" => self.tanh(z),
            "sin" => over_i(self.sinh(times_i(z))),
            "cos" => self.cosh(times_i(z)),
            "tan" => over_i(self.tanh(times_i(z))),
            "asin" => self.asin(z),
            "asinh" => over_i(self.asin(times_i(z))),
            "acos" => self.acos(z),
            "acosh" => {
                let (x, y) = self.acos(z);
                (self.abs(y), self.math(CopySign, &[x, z.1]))
            }
            "atanh" => self.atanh(z),
            "atan" => over_i(self.atanh(times_i(z))),
            _ => return None,
        }))
    }

    fn real(&self, function: MathFunction, x: Operand) -> Operand {
        self.math(function, &[x])
    }

    fn halve(&self, x: Operand) -> Operand {
        self.mul(x, Operand::float(x.ty(), 0.5))
    }

    fn sqrt(&self, (x, y): Pair) -> Pair {
        let large = self.real(Sqrt, self.add(self.halve(self.math(Hypot, &[x, y])), self.halve(self.abs(x))));
        let small = self.select(self.test(Eq, large), large, self.halve(self.div(self.abs(y), large)));
        let left = self.test(Lt, x);
        (self.select(left, small, large), self.math(CopySign, &[self.select(left, large, small), y]))
    }

    fn exp(&self, (x, y): Pair) -> Pair {
        let radius = if is_zero(x) { like(x, 1) } else { self.real(Exp, x) };
        (self.mul(radius, self.real(Cos, y)), self.mul(radius, self.real(Sin, y)))
    }

    fn log(&self, (x, y): Pair) -> Pair {
        (self.real(Log, self.math(Hypot, &[x, y])), self.math(Atan2, &[y, x]))
    }

    fn sinh(&self, (x, y): Pair) -> Pair {
        (self.mul(self.real(Sinh, x), self.real(Cos, y)), self.mul(self.real(Cosh, x), self.real(Sin, y)))
    }

    fn cosh(&self, (x, y): Pair) -> Pair {
        (self.mul(self.real(Cosh, x), self.real(Cos, y)), self.mul(self.real(Sinh, x), self.real(Sin, y)))
    }

    /// By the addition theorem, since the quotient of `sinh` and `cosh` overflows early.
    fn tanh(&self, (x, y): Pair) -> Pair {
        let (a, b) = (self.real(Tanh, x), self.real(Tan, y));
        pair(self.complex_quotient((a, b), (like(x, 1), self.mul(a, b))))
    }

    /// The square roots of `1 - z` and `1 + z`, from which Kahan's formulas keep to the branch cuts.
    fn roots_about_one(&self, (x, y): Pair) -> (Pair, Pair) {
        (self.sqrt((self.sub(like(x, 1), x), self.negate(y))), self.sqrt((self.add(like(x, 1), x), y)))
    }

    fn asin(&self, z: Pair) -> Pair {
        let ((a, b), (c, d)) = self.roots_about_one(z);
        let real = self.math(Atan2, &[z.0, self.sub(self.mul(a, c), self.mul(b, d))]);
        (real, self.real(Asinh, self.sub(self.mul(a, d), self.mul(b, c))))
    }

    fn acos(&self, z: Pair) -> Pair {
        let ((a, b), (c, d)) = self.roots_about_one(z);
        let angle = self.math(Atan2, &[a, c]);
        (self.add(angle, angle), self.real(Asinh, self.sub(self.mul(c, b), self.mul(d, a))))
    }

    fn atanh(&self, (x, y): Pair) -> Pair {
        let (one, size, y_squared) = (like(x, 1), self.abs(x), self.mul(y, y));
        let below = self.sub(one, size);
        let ratio = self.div(self.mul(like(x, 4), size), self.add(self.mul(below, below), y_squared));
        let real = self.math(CopySign, &[self.halve(self.halve(self.real(Log1p, ratio))), x]);
        let cosine = self.sub(self.mul(below, self.add(one, size)), y_squared);
        (real, self.halve(self.math(Atan2, &[self.add(y, y), cosine])))
    }
}
