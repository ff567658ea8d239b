//! Array expressions, as recipes for their elements.

use std::rc::Rc;

use cufc_sema::intrinsic::Class;

use super::prelude::*;

pub type Recipe<'a> = dyn Fn(&mut FunctionLowerer<'a>, &[Operand]) -> Result<Value> + 'a;

/// An expression of any rank whose scalar parts have been evaluated. Its elements are computed where they are used.
#[derive(Clone)]
pub struct Array<'a> {
    pub element: Element,
    /// Empty for a scalar, which has the same value at any index.
    pub extents: Vec<Operand>,
    pub recipe: Rc<Recipe<'a>>,
}

impl<'a> Array<'a> {
    pub fn new(
        element: Element,
        extents: Vec<Operand>,
        recipe: impl Fn(&mut FunctionLowerer<'a>, &[Operand]) -> Result<Value> + 'a,
    ) -> Array<'a> {
        Array { element, extents, recipe: Rc::new(recipe) }
    }

    pub fn uniform(element: Element, extents: Vec<Operand>, value: Value) -> Array<'a> {
        Array::new(element, extents, move |_, _| Ok(value))
    }

    pub fn stored(view: View) -> Array<'a> {
        Array::new(view.element, view.extents(), move |this, at| this.load(&view, at))
    }

    /// Writes the code for the element with these indices, which count from 0.
    pub fn get(&self, lowerer: &mut FunctionLowerer<'a>, at: &[Operand]) -> Result<Value> {
        if !self.extents.is_empty() && at.len() != self.extents.len() {
            return lowerer.invalid("the arrays here differ in rank");
        }
        (self.recipe)(lowerer, at)
    }
}

impl<'a> FunctionLowerer<'a> {
    pub fn array(&mut self, expr: &'a Expr) -> Result<Array<'a>> {
        if expr.rank == 0 {
            let value = self.scalar(expr)?;
            return self.uniform(expr.ty, value);
        }
        if let Some(object) = self.designated(expr)? {
            return self.array_of(&object);
        }
        match &expr.kind {
            ExprKind::Constant(value) => match value.elements() {
                [first, rest @ ..] if rest.iter().all(|each| identical(each, first)) => {
                    let extents = value.extents().iter().map(|&extent| Operand::i64(extent)).collect();
                    Ok(Array { extents, ..self.uniform(expr.ty, self.constant(expr.ty, first)?)? })
                }
                _ => self.table("constant", expr.ty, value).map(Array::stored),
            },
            ExprKind::Array(items) => self.construct_array(expr.ty, items).map(Array::stored),
            ExprKind::Call(call) => self.map_function(call, expr.ty),
            ExprKind::Intrinsic(intrinsic, arguments) if intrinsic.class != Class::Elemental => {
                self.intrinsic_function(expr.ty, intrinsic, arguments)
            }
            _ => self.elementwise(expr),
        }
    }

    /// A scalar.
    pub fn uniform(&self, ty: Type, value: Value) -> Result<Array<'a>> {
        Ok(Array::uniform(self.element(ty, value.parts().1)?, Vec::new(), value))
    }

    pub fn array_of(&mut self, object: &Object<'a>) -> Result<Array<'a>> {
        match object {
            Object::Registers(ty, ..) => self.read(object).and_then(|value| self.uniform(*ty, value)),
            Object::Memory(view) => self.sized(view.clone()).map(Array::stored),
            Object::DescriptorSlot(slot) => Ok(Array::stored(self.contents(slot))),
        }
    }

    pub fn sized(&self, view: View) -> Result<View> {
        if view.assumed_size {
            self.invalid("this needs the size of an array whose last bound is `*`")
        } else {
            Ok(view)
        }
    }

    /// An argument of an intrinsic, which `default` replaces if it is an optional dummy that is absent.
    pub fn array_or(&mut self, expr: &'a Expr, default: Option<Array<'a>>) -> Result<Array<'a>> {
        let Some((present, default)) = self.optional_presence(expr).zip(default) else { return self.array(expr) };
        let object = self.definable(expr)?;
        // It has no extents to offer, since they would be those of nothing when it is absent.
        Ok(Array::new(default.element, Vec::new(), move |this, at| {
            let otherwise = default.get(this, at)?;
            this.guarded(present, otherwise, |this| {
                let value = this.array_of(&object)?.get(this, at)?;
                this.convert(value, default.element.ty)
            })
        }))
    }

    /// The value of an expression in memory: where it already is, or in a temporary.
    pub fn in_memory(&mut self, expr: &'a Expr) -> Result<View> {
        let array = match (self.variable(expr)?, &expr.kind) {
            (Some(Object::Memory(view)), _) if !view.has_vector() => return self.sized(view),
            (Some(object), _) => self.array_of(&object)?,
            (None, ExprKind::Array(items)) => return self.construct_array(expr.ty, items),
            (None, ExprKind::Constant(value)) => return self.table("constant", expr.ty, value),
            (None, _) => self.array(expr)?,
        };
        self.materialise(&array)
    }

    /// An array whose elements are cheap to get more than once.
    pub fn reusable(&mut self, expr: &'a Expr) -> Result<Array<'a>> {
        let only_moves_data = match &expr.kind {
            ExprKind::Intrinsic(intrinsic, arguments) if matches!(intrinsic.name, "transpose" | "conjg") => {
                arguments.iter().flatten().all(|argument| argument.designator().is_some())
            }
            ExprKind::Convert(operand) => operand.designator().is_some(),
            _ => expr.rank == 0,
        };
        if only_moves_data { self.array(expr) } else { self.in_memory(expr).map(Array::stored) }
    }

    /// Computes all elements into a temporary, which has allocatable components of its own.
    pub fn materialise(&mut self, array: &Array<'a>) -> Result<View> {
        let copy = self.temporary(array.element, &array.extents);
        self.each_index(&array.extents, &mut |this, at| {
            let value = array.get(this, at)?;
            this.construct(&this.element_of(&copy, at)?, value)
        })?;
        self.own_components(&copy);
        Ok(copy)
    }

    /// Replaces the bits of each element.
    pub fn fill(&mut self, target: &View, source: &Array<'a>) -> Result<()> {
        self.each_index(&target.extents(), &mut |this, at| {
            source.get(this, at).and_then(|value| this.store(target, at, value))
        })
    }

    /// As [`FunctionLowerer::each_index`], for the elements where `mask` is true.
    pub fn each_selected(
        &mut self,
        extents: &[Operand],
        mask: Option<&Array<'a>>,
        body: &mut dyn FnMut(&mut Self, &[Operand]) -> Result<()>,
    ) -> Result<()> {
        self.each_index(extents, &mut |this, at| {
            let selected = mask.map_or(Ok(Value::truth(true)), |mask| mask.get(this, at))?.first();
            if selected.ty() != I1 {
                return this.invalid("a mask must be logical");
            }
            this.when(selected, |this| body(this, at))
        })
    }
}

/// Equality that tells 0 from -0.
fn identical(a: &cufc_sema::Constant, b: &cufc_sema::Constant) -> bool {
    use cufc_sema::Constant::{Integer, Logical, Real};
    match (a, b) {
        (Real(a), Real(b)) => a.to_bits() == b.to_bits(),
        (Integer(_) | Logical(_), _) => a == b,
        _ => false,
    }
}
