//! `sum`, `maxloc` and the other reductions of device arrays, as functions that run a kernel.

use cufc_abi::entry;
use cufc_ir::host::{Operation, Parameter, Passed, ResultShape, Value};
use cufc_sema::intrinsic::Intrinsic;
use cufc_sema::{BinaryOp, Constant, Expr, ExprKind, ReductionOp, Type};
use cufc_syntax::Span;

use super::array::Fusion;
use super::{assignment, binary, converted, guarded, intrinsic, scalar};
use crate::host::operand::intrinsic_type;
use crate::host::{Lowerer, Result};

/// Squares of `real(8)` are also summed scaled down and up by this power of two, in case they overflow or underflow.
const NORM_SCALE: i32 = 600;

/// A reference to a reduction intrinsic.
struct Reduction<'a> {
    expr: &'a Expr,
    intrinsic: &'static Intrinsic,
    arguments: &'a [Option<Expr>],
    array: &'a Expr,
}

impl Reduction<'_> {
    fn get(&self, keyword: &str) -> Option<&Expr> {
        self.intrinsic.argument(self.arguments, keyword)
    }

    /// The MASK that selects elements, which in `any`, `all` and `count` is the array itself.
    fn mask(&self) -> Option<&Expr> {
        self.get("mask").filter(|_| self.intrinsic.position("mask") != Some(0))
    }
}

impl Lowerer<'_> {
    /// Rewrites a reduction of device data. Gives false for any other expression, and for forms that the host must do.
    pub(in crate::host) fn reduce_on_device(&mut self, expr: &Expr) -> Result<bool> {
        const NAMES: &str =
            "sum product maxval minval iall iany iparity count any all parity norm2 dot_product maxloc minloc";
        let ExprKind::Intrinsic(intrinsic, arguments) = &expr.kind else { return Ok(false) };
        let Some(Some(array)) = arguments.first().filter(|_| NAMES.split(' ').any(|name| name == intrinsic.name))
        else {
            return Ok(false);
        };
        let reduction = Reduction { expr, intrinsic, arguments, array };
        let on_device =
            arguments.iter().flatten().any(|each| self.has_array_on_device(each)) || self.is_whole_managed(array);
        let supported = array.ty.kind().is_some_and(|kind| kind <= 8)
            && !matches!(array.ty, Type::Character { .. })
            && expr.ty != Type::Unknown;
        if !on_device || !supported || !(1..=15).contains(&array.rank) || reduction.get("back").is_some() {
            return Ok(false);
        }
        match reduction.get("dim").filter(|_| array.rank > 1).map(Expr::integer) {
            Some(Some(dimension))
                if (1..=array.rank as i64).contains(&dimension) && reduction.get("stream").is_none() =>
            {
                self.reduce_lines(&reduction, dimension as usize)?
            }
            Some(_) => return Ok(false),
            None if intrinsic.name.ends_with("loc") => self.locate(&reduction)?,
            None => {
                let reference = self.reduce_all(&reduction, intrinsic.name, expr.ty)?;
                self.splice(expr.span, reference);
            }
        }
        Ok(true)
    }

    /// With DIM, each iteration applies the intrinsic to one line of the array.
    fn reduce_lines(&mut self, reduction: &Reduction, dimension: usize) -> Result<()> {
        self.array_function(reduction.intrinsic.name, reduction.expr, Some(dimension), |this, fusion| {
            let mut arguments = reduction.arguments.to_vec();
            for (place, argument) in arguments.iter_mut().enumerate() {
                if let Some(own) = argument {
                    *own = if reduction.intrinsic.position("dim") == Some(place) {
                        Expr::from_integer(1, own.span)
                    } else {
                        this.fuse(fusion, own)?
                    };
                }
            }
            Ok(Expr { kind: ExprKind::Intrinsic(reduction.intrinsic, arguments), rank: 0, ..reduction.expr.clone() })
        })
    }

    /// The text of a reference that reduces the whole array as the intrinsic `name` does.
    fn reduce_all(&mut self, reduction: &Reduction, name: &str, ty: Type) -> Result<String> {
        let span = reduction.expr.span;
        let mut fusion = self.begin_fusion(name, reduction.array.rank, None, span);
        let element = self.fuse(&mut fusion, reduction.array)?;
        let mask = reduction.mask().map(|mask| self.fuse(&mut fusion, mask)).transpose()?;
        let logical = matches!(ty, Type::Logical(_));
        let (op, start, terms) = match name {
            "product" => (ReductionOp::Product, "1", vec![element]),
            // No real start tells an empty array from one of NaNs or of infinities, so these reduce ordinals.
            "maxval" | "minval" if matches!(ty, Type::Real(_)) => {
                let kind = ty.kind().unwrap_or_default();
                let negated = Expr { kind: ExprKind::Negate(Box::new(element.clone())), ..element.clone() };
                let value = if name == "maxval" { element } else { negated };
                (
                    ReductionOp::Max,
                    "-huge(r1) - 1",
                    vec![intrinsic("cufc_ordinal", vec![value], Type::Integer(kind), span)],
                )
            }
            "maxval" => (ReductionOp::Max, "-huge(r1) - 1", vec![element]),
            "minval" => (ReductionOp::Min, "huge(r1)", vec![element]),
            "all" | "iall" => (ReductionOp::And, if logical { ".true." } else { "-1" }, vec![element]),
            "any" | "iany" => (ReductionOp::Or, if logical { ".false." } else { "0" }, vec![element]),
            "parity" | "iparity" => (ReductionOp::Xor, if logical { ".false." } else { "0" }, vec![element]),
            "norm2" => (ReductionOp::Sum, "0", squares(element)),
            "dot_product" => {
                let other = reduction
                    .get("vector_b")
                    .map(|other| self.fuse(&mut fusion, other))
                    .transpose()?
                    .unwrap_or(element.clone());
                let first =
                    if matches!(ty, Type::Complex(_)) { intrinsic("conjg", vec![element], ty, span) } else { element };
                if logical {
                    (ReductionOp::Or, ".false.", vec![binary(BinaryOp::And, first, other)])
                } else {
                    (ReductionOp::Sum, "0", vec![binary(BinaryOp::Multiply, first, other)])
                }
            }
            _ => (ReductionOp::Sum, "0", vec![converted(element, ty)]),
        };
        let finish = match (name, terms.len()) {
            ("norm2", 1) => vec!["cufc_result = sqrt(r1)".to_owned()],
            ("norm2", _) => vec![
                "cufc_result = sqrt(r1)".to_owned(),
                format!("if (r1 > huge(r1)) cufc_result = scale(sqrt(r2), {NORM_SCALE})"),
                format!("if (r1 < scale(1d0, -{NORM_SCALE})) cufc_result = scale(sqrt(r3), -{NORM_SCALE})"),
            ],
            ("maxval" | "minval", _) if matches!(ty, Type::Real(_)) => vec![
                "cufc_result = transfer(merge(ieor(r1, huge(r1)), r1, r1 < 0), cufc_result)".to_owned(),
                "if (r1 < -huge(r1)) cufc_result = -huge(cufc_result)".to_owned(),
                format!("cufc_result = {}cufc_result", if name == "minval" { "-" } else { "" }),
            ],
            _ => vec!["cufc_result = r1".to_owned()],
        };
        let body = terms
            .into_iter()
            .map(|term| guarded(mask.clone(), self.accumulate(&mut fusion, op, start, term)))
            .collect();
        if let Some(stream) = reduction.get("stream") {
            self.await_stream(&mut fusion, stream)?;
        }
        let result = self.program.type_name(ty);
        fusion.outline.routine.result = Some(result.clone());
        let (symbol, arguments) = self.finish_fusion(fusion, body, finish);
        Ok(self.function_reference(&symbol, arguments, (intrinsic_type(&result), ResultShape::Scalar)))
    }

    /// The host needs the result at once, so `stream=` is a wait, made while the stub's arguments are evaluated.
    fn await_stream(&mut self, fusion: &mut Fusion, stream: &Expr) -> Result<()> {
        let wide = intrinsic_type("integer(8)");
        let arguments = vec![
            (Passed::ByValue(wide.clone()), format!("({}) + 0_8", self.value(stream)?.text)),
            (Passed::Text, self.site(stream.span, &[]).literal()),
        ];
        let wait = self.function_reference(entry::AWAIT_STREAM.name, arguments, (wide.clone(), ResultShape::Scalar));
        fusion.outline.routine.dummies.push("awaited".into());
        fusion.outline.arguments.push((Passed::ByValue(wide), wait));
        Ok(())
    }

    /// Adds a reduction into a variable of the stub, which are named `r1`, `r2` and so on.
    fn accumulate(&mut self, fusion: &mut Fusion, op: ReductionOp, start: &str, term: Expr) -> cufc_sema::Stmt {
        let outline = &mut fusion.outline;
        let (name, ty) = (format!("r{}", outline.reductions.len() + 1), self.program.type_name(term.ty));
        let total = self.local(outline, &name, scalar(term.ty));
        outline.reductions.push((total, op));
        outline.routine.declarations.push((name.clone(), format!("{ty}, target :: {name}")));
        outline.routine.body.push(Operation::Fortran(format!("{name} = {start}")));
        outline.pass(Parameter::Reduction(Value { text: name, ty: intrinsic_type(&ty), rank: 0 }));
        assignment(self.program.reference(total, term.span), term)
    }

    /// `maxloc` and `minloc` take two passes: one for the extreme value, and one for the first place that has it.
    fn locate(&mut self, reduction: &Reduction) -> Result<()> {
        let (array, span) = (reduction.array, reduction.expr.span);
        let extreme = self.reduce_all(reduction, &reduction.intrinsic.name.replace("loc", "val"), array.ty)?;
        let extreme = Expr::new(ExprKind::Opaque(Vec::new()), array.ty, 0, self.invent(extreme));
        let mut fusion = self.begin_fusion(reduction.intrinsic.name, array.rank, None, span);
        fusion.keeps_shape = true;
        let element = self.fuse(&mut fusion, array)?;
        let mask = reduction.mask().map(|mask| self.fuse(&mut fusion, mask)).transpose()?;
        let is_extreme =
            Expr { ty: Type::Logical(4), ..binary(BinaryOp::Eq, element, self.fuse(&mut fusion, &extreme)?) };
        let offset = self.element_offset(&fusion, span);
        // If every value is a NaN, none equals the extreme, and the first element counts.
        let found =
            guarded(Some(is_extreme), self.accumulate(&mut fusion, ReductionOp::Min, "huge(r1)", offset.clone()));
        let any = self.accumulate(&mut fusion, ReductionOp::Min, "huge(r2)", offset);
        let body = [found, any].map(|action| guarded(mask.clone(), action)).into();

        let model = format!("a{}", fusion.model.unwrap_or_default() + 1);
        let (ty, routine) = (self.program.type_name(reduction.expr.ty), &mut fusion.outline.routine);
        let (result, shape) = if reduction.expr.rank == 0 {
            (format!("{ty} :: place(1)"), ResultShape::Scalar)
        } else {
            (format!("{ty} :: place(:)"), ResultShape::List(array.rank))
        };
        routine
            .declarations
            .extend([(model.clone(), format!("type(*), target :: {model}(..)")), ("place".to_owned(), result)]);
        for operation in &mut routine.body {
            if let Operation::Pass(Parameter::Operand { data, .. }) = operation
                && data.text == model
            {
                data.ty = intrinsic_type("type(*)");
            }
        }
        let mut finish = vec![
            "if (r1 == huge(r1)) r1 = r2".to_owned(),
            "place = 0".to_owned(),
            "if (r1 /= huge(r1)) then".to_owned(),
        ];
        finish.extend((1..=array.rank).flat_map(|at| {
            [format!("place({at}) = mod(r1, size({model}, {at}, 8)) + 1"), format!("r1 = r1 / size({model}, {at}, 8)")]
        }));
        finish.push("end if".into());
        if reduction.expr.rank == 0 {
            routine.result = Some(ty.clone());
            finish.push("cufc_result = place(1)".into());
        } else {
            routine.dummies.insert(0, "place".into());
        }
        let (symbol, arguments) = self.finish_fusion(fusion, body, finish);
        let reference = self.function_reference(&symbol, arguments, (intrinsic_type(&ty), shape));
        self.splice(span, reference);
        Ok(())
    }

    /// How many elements come before this iteration's, in array element order.
    fn element_offset(&self, fusion: &Fusion, span: Span) -> Expr {
        let operand = fusion
            .outline
            .dummies
            .iter()
            .map(|&dummy| self.program.reference(dummy, span))
            .find(|dummy| dummy.rank == fusion.outline.counters.len());
        let counters = fusion.outline.counters.iter().zip(1..).collect::<Vec<_>>();
        counters.into_iter().rev().fold(Expr::from_integer(0, span), |outer, (&counter, dimension)| {
            let extent = intrinsic(
                "size",
                operand.iter().cloned().chain([Expr::from_integer(dimension, span)]).collect(),
                Type::Integer(8),
                span,
            );
            binary(BinaryOp::Add, binary(BinaryOp::Multiply, outer, extent), self.program.reference(counter, span))
        })
    }
}

/// The terms of `norm2`. A `real(8)` holds the square of any `real(4)`.
fn squares(element: Expr) -> Vec<Expr> {
    let scales = if element.ty == Type::Real(8) { &[0, -NORM_SCALE, NORM_SCALE][..] } else { &[0] };
    let square = |&power: &i32| {
        let factor = Expr::from_constant(Constant::Real(2f64.powi(power)), Type::Real(8), element.span);
        let scaled = binary(BinaryOp::Multiply, factor, element.clone());
        binary(BinaryOp::Multiply, scaled.clone(), scaled)
    };
    scales.iter().map(square).collect()
}
