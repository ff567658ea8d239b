//! The C library's maths functions: their names, and what a call of one means in device code.

use std::collections::HashSet;

use crate::MathFunction::{self, *};
use crate::{BinaryOp, Module, Op, Operand, Type, UnaryOp};

/// libdevice has the C library's functions under this prefix.
const LIBDEVICE: &str = "__nv_";
const OF_ONE_REAL: &[MathFunction] = &[
    Sqrt, Rsqrt, Cbrt, Exp, Exp2, Exp10, Expm1, Log, Log2, Log10, Log1p, Sin, Cos, Tan, SinPi, CosPi, Asin, Acos, Atan,
    Sinh, Cosh, Tanh, Asinh, Acosh, Atanh, Erf, Erfc, ErfcScaled, Gamma, LogGamma, BesselJ0, BesselJ1, BesselY0,
    BesselY1, Floor, Ceil, Trunc, Round, RoundEven, Logb,
];
const OF_TWO_REALS: &[MathFunction] = &[Atan2, Pow, Hypot, CopySign, NextAfter];

/// Turns the calls of such functions into operations, unless the program has a function of that name itself.
pub fn resolve(module: &mut Module) {
    let defined: HashSet<String> = module.functions.iter().map(|function| function.name.clone()).collect();
    let blocks = module.functions.iter_mut().flat_map(|function| &mut function.blocks);
    for instruction in blocks.flat_map(|block| &mut block.instructions) {
        if let (Op::Call { callee, arguments }, Some(result)) = (&instruction.op, instruction.result)
            && !defined.contains(callee)
            && let Some(op) = operation(callee.strip_prefix(LIBDEVICE).unwrap_or(callee), arguments, result.ty())
        {
            instruction.op = op;
        }
    }
}

fn operation(name: &str, arguments: &[Operand], ty: Type) -> Option<Op> {
    let name = match ty {
        Type::F32 => name.strip_suffix('f')?,
        Type::F64 => name,
        _ => return None,
    };
    let are = |types: &[Type]| arguments.iter().map(|argument| argument.ty()).eq(types.iter().copied());
    let candidates = match (name, arguments) {
        ("fabs", &[x]) if are(&[ty]) => return Some(Op::Unary(UnaryOp::Abs, x)),
        ("fmin", &[x, y]) if are(&[ty, ty]) => return Some(Op::Binary(BinaryOp::Min, x, y)),
        ("fmax", &[x, y]) if are(&[ty, ty]) => return Some(Op::Binary(BinaryOp::Max, x, y)),
        ("fmod", &[x, y]) if are(&[ty, ty]) => return Some(Op::Binary(BinaryOp::Rem, x, y)),
        _ if are(&[ty]) => OF_ONE_REAL,
        _ if are(&[ty, ty]) => OF_TWO_REALS,
        _ if are(&[ty, ty, ty]) => &[Fma],
        _ if are(&[ty, Type::I32]) => &[Scale],
        _ if are(&[Type::I32, ty]) => &[BesselJn, BesselYn],
        _ => return None,
    };
    // Device code always rounds to nearest.
    let name = match name {
        "rint" | "nearbyint" => RoundEven.c_name(),
        "scalbn" => Scale.c_name(),
        other => other,
    };
    candidates.iter().find(|function| function.c_name() == name).map(|&function| Op::Math(function, arguments.to_vec()))
}

impl MathFunction {
    /// The name for double precision.
    pub fn c_name(self) -> &'static str {
        match self {
            Sqrt => "sqrt",
            Rsqrt => "rsqrt",
            Cbrt => "cbrt",
            Exp | FastExp => "exp",
            Exp2 => "exp2",
            Exp10 | FastExp10 => "exp10",
            Expm1 => "expm1",
            Log | FastLog => "log",
            Log2 | FastLog2 => "log2",
            Log10 | FastLog10 => "log10",
            Log1p => "log1p",
            Sin | FastSin => "sin",
            Cos | FastCos => "cos",
            Tan | FastTan => "tan",
            SinPi => "sinpi",
            CosPi => "cospi",
            Asin => "asin",
            Acos => "acos",
            Atan => "atan",
            Sinh => "sinh",
            Cosh => "cosh",
            Tanh => "tanh",
            Asinh => "asinh",
            Acosh => "acosh",
            Atanh => "atanh",
            Erf => "erf",
            Erfc => "erfc",
            ErfcScaled => "erfcx",
            Gamma => "tgamma",
            LogGamma => "lgamma",
            BesselJ0 => "j0",
            BesselJ1 => "j1",
            BesselY0 => "y0",
            BesselY1 => "y1",
            Floor => "floor",
            Ceil => "ceil",
            Trunc => "trunc",
            Round => "round",
            RoundEven => "roundeven",
            Logb => "logb",
            Atan2 => "atan2",
            Pow | FastPow => "pow",
            Hypot => "hypot",
            CopySign => "copysign",
            NextAfter => "nextafter",
            FastDivide => "fdivide",
            PowInteger => "powi",
            Scale => "ldexp",
            BesselJn => "jn",
            BesselYn => "yn",
            Fma => "fma",
        }
    }
}
