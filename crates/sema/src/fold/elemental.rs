//! Elemental intrinsic functions of scalar constants.

use super::arithmetic::{compare, convert, fit, wrap};
use crate::Constant::{self, Character, Complex, Integer, Logical, Real};
use crate::Type;

/// `arguments` are those present, without the kind; `first` is the type of the first.
pub(super) fn apply(name: &str, arguments: &[&Constant], first: Type, result: Type) -> Option<Constant> {
    let value = match (name, arguments) {
        ("int" | "real" | "dble" | "logical" | "cmplx" | "dcmplx", [value]) => return convert(value, result),
        ("cmplx" | "dcmplx", [re, im]) => match (convert(re, Type::Real(8))?, convert(im, Type::Real(8))?) {
            (Real(re), Real(im)) => Complex(re, im),
            _ => return None,
        },
        ("max" | "min", [start, rest @ ..]) => {
            let better = |best: &Constant, next: &Constant| Some(compare(next, best)?.is_gt() == (name == "max"));
            rest.iter().try_fold(*start, |best, &next| Some(if better(best, next)? { next } else { best }))?.clone()
        }
        ("merge", [yes, no, Logical(mask)]) => (*if *mask { yes } else { no }).clone(),
        ("nint", [Real(x)]) => return convert(&Real(x.round()), result),
        ("ceiling", [Real(x)]) => return convert(&Real(x.ceil()), result),
        ("floor", [Real(x)]) => return convert(&Real(x.floor()), result),
        ("abs", [Complex(re, im)]) => Real(re.hypot(*im)),
        ("aimag", [Complex(_, im)]) => Real(*im),
        ("conjg", [Complex(re, im)]) => Complex(*re, -im),
        ("exp", [Complex(re, im)]) => Complex(re.exp() * im.cos(), re.exp() * im.sin()),
        ("scale", [Real(x), Integer(power)]) => Real(x * 2f64.powi(i32::try_from(*power).ok()?)),
        ("char" | "achar", [Integer(code)]) => Character(char::from(u8::try_from(*code).ok()?).into()),
        ("ichar" | "iachar", [Character(text)]) => Integer(u32::from(text.chars().next()?).into()),
        ("len_trim", [Character(text)]) => Integer(text.trim_end_matches(' ').chars().count() as i64),
        ("btest", [Integer(word), Integer(bit @ 0..64)]) => Logical(word >> bit & 1 == 1),
        (_, [Real(x)]) => Real(real_function(name)?(*x)),
        (_, [Real(x), Real(y)]) => Real(real_pair(name, *x, *y)?),
        _ => {
            let integers: Vec<i64> = arguments.iter().map(|each| each.integer()).collect::<Option<_>>()?;
            Integer(integer_function(name, &integers, first.kind()?)?)
        }
    };
    fit(value, result)
}

fn real_function(name: &str) -> Option<fn(f64) -> f64> {
    Some(match name {
        "abs" => f64::abs,
        "acos" => f64::acos,
        "acosh" => f64::acosh,
        "aint" => f64::trunc,
        "anint" => f64::round,
        "asin" => f64::asin,
        "asinh" => f64::asinh,
        "atan" => f64::atan,
        "atanh" => f64::atanh,
        "cos" => f64::cos,
        "cosh" => f64::cosh,
        "exp" => f64::exp,
        "log" => f64::ln,
        "log10" => f64::log10,
        "sin" => f64::sin,
        "sinh" => f64::sinh,
        "sqrt" => f64::sqrt,
        "tan" => f64::tan,
        "tanh" => f64::tanh,
        _ => return None,
    })
}

fn real_pair(name: &str, x: f64, y: f64) -> Option<f64> {
    Some(match name {
        "atan" | "atan2" => x.atan2(y),
        "dim" => (x - y).max(0.0),
        "dprod" => x * y,
        "hypot" => x.hypot(y),
        "mod" => x % y,
        "modulo" if x % y != 0.0 && (x < 0.0) != (y < 0.0) => x % y + y,
        "modulo" => (x % y).copysign(y),
        "sign" => x.copysign(y),
        _ => return None,
    })
}

fn integer_function(name: &str, arguments: &[i64], kind: u8) -> Option<i64> {
    let width = 8 * i64::from(Some(kind).filter(|&kind| kind <= 8)?);
    let low = |count: i64| if count >= 64 { u64::MAX } else { (1 << count) - 1 };
    let bits = |word: i64| word as u64 & low(width);
    let left = |word: i64, by: i64| wrap(word.checked_shl(by as u32).unwrap_or(0), kind);
    let right = |word: i64, by: i64| wrap(bits(word).checked_shr(by as u32).unwrap_or(0) as i64, kind);
    Some(match (name, arguments) {
        ("abs", &[a]) => a.checked_abs()?,
        ("mod", &[a, p]) => a.checked_rem(p)?,
        ("modulo", &[a, p]) => a.checked_rem(p)?.checked_add(p)?.checked_rem(p)?,
        ("sign", &[a, b]) => a.checked_abs()? * if b < 0 { -1 } else { 1 },
        ("dim", &[a, b]) => a.checked_sub(b)?.max(0),
        ("iand", &[a, b]) => a & b,
        ("ior", &[a, b]) => a | b,
        ("ieor", &[a, b]) => a ^ b,
        ("not", &[a]) => !a,
        ("ibset", &[a, bit @ 0..64]) => wrap(a | 1 << bit, kind),
        ("ibclr", &[a, bit @ 0..64]) => wrap(a & !(1 << bit), kind),
        ("ibits", &[a, start @ 0..64, count @ 0..=64]) => wrap((bits(a) >> start & low(count)) as i64, kind),
        ("ishft" | "shiftl", &[a, by @ 0..=64]) => left(a, by),
        ("ishft", &[a, by @ -64..0]) => right(a, -by),
        ("shiftr", &[a, by @ 0..=64]) => right(a, by),
        ("shifta", &[a, by @ 0..=64]) => a >> by.min(63),
        ("popcnt", &[a]) => bits(a).count_ones().into(),
        ("leadz", &[a]) => i64::from(bits(a).leading_zeros()) - (64 - width),
        ("trailz", &[a]) => i64::from(bits(a).trailing_zeros()).min(width),
        _ => return None,
    })
}
