//! Constant expressions. Whatever overflows, is undefined or is too large stays unfolded.

mod arithmetic;
mod array;
mod data;
mod elemental;
mod part;
mod transform;

pub(crate) use arithmetic::{convert, real_from_bits, wrap};
pub use array::constant_shape;
pub(crate) use data::{DataItem, DataWriter, default_value};

use cufc_syntax::limits;

use crate::intrinsic::Class;
use crate::{Constant, Expr, ExprKind, LoopRange, Program, SymbolId, Type};

pub(crate) const MOST_ELEMENTS: usize = limits::CONSTANT_ELEMENTS;

pub(crate) fn element_count(extents: &[i64]) -> Option<usize> {
    let count = extents.iter().try_fold(1usize, |total, &extent| total.checked_mul(usize::try_from(extent).ok()?))?;
    (count <= MOST_ELEMENTS).then_some(count)
}

/// The room that a value takes, in elements.
pub(crate) fn weight(value: &Constant) -> usize {
    match value {
        Constant::Character(text) => 1 + text.len() / size_of::<Constant>(),
        Constant::Array { elements, .. } => elements.len() * elements.first().map_or(0, weight),
        _ => 1,
    }
}

/// The elements of an array, unless one is missing or they grow too large.
pub(crate) fn gather(elements: impl Iterator<Item = Option<Constant>>) -> Option<Vec<Constant>> {
    let mut room = MOST_ELEMENTS;
    let admit = |element: Option<Constant>| {
        room = room.checked_sub(weight(element.as_ref()?))?;
        element
    };
    elements.map(admit).collect()
}

impl Program {
    /// Counts work against the limit for a file. A single value is free, so that kinds and bounds always fold.
    pub(crate) fn afford(&self, elements: usize) -> Option<()> {
        let total = self.folded_elements.get().saturating_add(elements.saturating_sub(1));
        self.folded_elements.set(total);
        (elements <= 1 || total <= limits::FOLDED_ELEMENTS).then_some(())
    }
}

/// An array of this shape, or the one element for no dimensions.
pub(crate) fn shaped(extents: Vec<i64>, mut elements: Vec<Constant>) -> Constant {
    match elements.len() {
        1 if extents.is_empty() => elements.remove(0),
        _ => Constant::Array { extents, elements: elements.into() },
    }
}

pub(crate) fn broadcast(value: &Constant, extents: &[i64]) -> Option<Constant> {
    Some(shaped(extents.to_vec(), gather(std::iter::repeat_n(Some(value.clone()), element_count(extents)?))?))
}

/// Applies `operation` to the corresponding elements of conformable operands.
fn elementwise(operands: &[&Constant], operation: &dyn Fn(&[&Constant]) -> Option<Constant>) -> Option<Constant> {
    let Some(array) = operands.iter().find(|operand| !operand.extents().is_empty()) else { return operation(operands) };
    if operands.iter().any(|operand| !operand.extents().is_empty() && operand.extents() != array.extents()) {
        return None;
    }
    let element = |index: usize| {
        let each = operands.iter().map(|&all| if all.extents().is_empty() { all } else { &all.elements()[index] });
        operation(&each.collect::<Vec<_>>())
    };
    Some(shaped(array.extents().to_vec(), gather((0..array.elements().len()).map(element))?))
}

pub(crate) struct Evaluator<'a> {
    program: &'a Program,
    /// The variables of the implied DOs that are being expanded.
    indices: Vec<(SymbolId, i64)>,
    /// How many more iterations of implied DOs may run.
    budget: usize,
}

impl<'a> Evaluator<'a> {
    pub fn new(program: &'a Program, budget: usize) -> Self {
        Evaluator { program, indices: Vec::new(), budget }
    }

    pub fn value(&mut self, expr: &Expr) -> Option<Constant> {
        if expr.rank > 0 {
            self.program.afford(2)?;
        }
        let value = self.compute(expr)?;
        self.program.afford(weight(&value)).map(|()| value)
    }

    fn compute(&mut self, expr: &Expr) -> Option<Constant> {
        match &expr.kind {
            ExprKind::Constant(value) => Some(value.clone()),
            ExprKind::Variable(designator) => self.designator(designator),
            ExprKind::Convert(operand) => convert(&self.value(operand)?, expr.ty),
            ExprKind::Parenthesized(operand) => self.value(operand),
            ExprKind::Negate(operand) | ExprKind::Not(operand) => {
                elementwise(&[&self.value(operand)?], &|each| arithmetic::negate(each[0], expr.ty))
            }
            ExprKind::Binary(op, left, right) => {
                let (left, right) = (self.value(left)?, self.value(right)?);
                elementwise(&[&left, &right], &|each| arithmetic::binary(*op, each[0], each[1], expr.ty))
            }
            ExprKind::Intrinsic(intrinsic, arguments) if intrinsic.class == Class::Inquiry => {
                self.inquiry(intrinsic, arguments, expr.ty)
            }
            ExprKind::Intrinsic(intrinsic, arguments) => {
                let values = self.optional_values(arguments)?;
                let first = arguments.iter().flatten().next().map_or(Type::Unknown, |first| first.ty);
                if intrinsic.class != Class::Elemental {
                    return array::transformational(intrinsic, &values, first, expr.ty);
                }
                let kind = intrinsic.position("kind");
                let given = values.iter().enumerate().filter(|(index, _)| Some(*index) != kind);
                let given: Vec<&Constant> = given.filter_map(|(_, value)| value.as_ref()).collect();
                elementwise(&given, &|each| elemental::apply(intrinsic.name, each, first, expr.ty))
            }
            ExprKind::Array(items) => {
                let mut elements = Vec::new();
                self.expand(items, &mut elements)?;
                Some(Constant::list(elements))
            }
            ExprKind::Structure(values) => Some(Constant::Structure(self.optional_values(values)?.into())),
            ExprKind::Thread(..)
            | ExprKind::Call(_)
            | ExprKind::ImpliedDo(..)
            | ExprKind::Procedure(_)
            | ExprKind::Opaque(_) => None,
        }
    }

    fn optional_values(&mut self, all: &[Option<Expr>]) -> Option<Vec<Option<Constant>>> {
        let is_null = |expr: &&Expr| matches!(expr.kind, ExprKind::Intrinsic(intrinsic, _) if intrinsic.name == "null");
        let mut value = |each: &Option<Expr>| match each.as_ref().filter(|expr| !is_null(expr)) {
            Some(expr) => self.value(expr).map(Some),
            None => Some(None),
        };
        all.iter().map(&mut value).collect()
    }

    fn integer(&mut self, expr: &Expr) -> Option<i64> {
        self.value(expr)?.integer()
    }

    fn integer_or(&mut self, expr: Option<&Expr>, default: i64) -> Option<i64> {
        expr.map_or(Some(default), |expr| self.integer(expr))
    }

    /// Runs `body` for each value of an implied DO's variable.
    fn iterate(&mut self, range: &LoopRange, mut body: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        let LoopRange { variable, first, last, step } = range;
        for index in progression(self.integer(first)?, self.integer(last)?, self.integer_or(step.as_ref(), 1)?)? {
            self.budget = self.budget.checked_sub(1)?;
            self.program.afford(2)?;
            self.indices.push((*variable, index));
            let outcome = body(self);
            self.indices.pop();
            outcome?;
        }
        Some(())
    }

    fn expand(&mut self, items: &[Expr], elements: &mut Vec<Constant>) -> Option<()> {
        for item in items {
            match &item.kind {
                ExprKind::ImpliedDo(range, inner) => self.iterate(range, |this| this.expand(inner, elements))?,
                _ => elements.extend_from_slice(self.value(item)?.elements()),
            }
        }
        (elements.len() <= MOST_ELEMENTS).then_some(())
    }
}

fn trip_count(first: i64, last: i64, step: i64) -> Option<i64> {
    Some(last.checked_sub(first)?.checked_add(step)?.checked_div(step)?.max(0))
}

fn progression(first: i64, last: i64, step: i64) -> Option<impl Iterator<Item = i64>> {
    let count = element_count(&[trip_count(first, last, step)?])?;
    Some((0..count as i64).map(move |index| first + index * step))
}
