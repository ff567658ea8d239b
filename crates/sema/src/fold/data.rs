//! Initial values that are put together part by part, from DATA statements and from the defaults of components.

use std::collections::HashMap;
use std::rc::Rc;

use super::part::filled;
use super::{Evaluator, MOST_ELEMENTS, convert, real_from_bits, weight, wrap};
use crate::{Constant, Expr, ExprKind, Program, Selector, SelectorKind, SymbolId, Type, Variable};

/// One entry of a DATA statement's values, such as `3*1.5`.
pub(crate) struct DataItem {
    pub repeat: usize,
    /// `None` for `null()`, and for what cannot be worked out.
    pub value: Option<Constant>,
    /// Those of a BOZ constant.
    pub bits: Option<u64>,
}

impl DataItem {
    pub fn converted(&self, ty: Type) -> Option<Constant> {
        let from_bits = self.bits.and_then(|bits| match ty {
            Type::Integer(kind) => Some(Constant::Integer(wrap(bits as i64, kind))),
            _ => real_from_bits(bits, ty),
        });
        from_bits.or_else(|| convert(self.value.as_ref()?, ty))
    }
}

/// The value that a component has where a constructor leaves it out. A scalar stands for every element.
pub(crate) fn default_value(program: &Program, data: &Variable) -> Option<Constant> {
    if data.initialised || data.pointer || data.allocatable {
        return data.initial.clone();
    }
    let has_defaults = program.has_component(data.ty, &|part| part.initialised);
    let is_unknown =
        |part: &Variable| part.allocatable || (part.initialised && !part.pointer && part.initial.is_none());
    (has_defaults && !program.has_component(data.ty, &is_unknown)).then(|| blank(program, data.ty))?
}

/// The value of a scalar that no DATA statement has reached yet.
fn blank(program: &Program, ty: Type) -> Option<Constant> {
    match ty {
        Type::Derived(id) => {
            program.afford(program[id].parts)?;
            let components = program[id].components.iter();
            Some(Constant::Structure(components.map(|component| default_value(program, &component.data)).collect()))
        }
        Type::Character { .. } => convert(&Constant::Character(String::new()), ty),
        _ => convert(&Constant::Integer(0), ty),
    }
}

/// Gives a DATA statement's values to its objects.
pub(crate) struct DataWriter<'a> {
    /// Those not yet used, last first.
    items: Vec<DataItem>,
    /// The initial values so far.
    variables: &'a mut HashMap<SymbolId, Option<Constant>>,
}

impl<'a> DataWriter<'a> {
    pub fn new(items: Vec<DataItem>, variables: &'a mut HashMap<SymbolId, Option<Constant>>) -> Self {
        DataWriter { items: items.into_iter().rev().filter(|item| item.repeat > 0).collect(), variables }
    }

    /// `None` if the object or one of its values cannot be worked out.
    pub fn write(&mut self, program: &Program, object: &Expr) -> Option<()> {
        self.object(&mut Evaluator::new(program, 2 * MOST_ELEMENTS), object)
    }

    fn object(&mut self, evaluator: &mut Evaluator, object: &Expr) -> Option<()> {
        if let ExprKind::ImpliedDo(range, inner) = &object.kind {
            return evaluator
                .iterate(range, |evaluator| inner.iter().try_for_each(|item| self.object(evaluator, item)));
        }
        let designator = object.designator()?;
        let mut value = self.variables.remove(&designator.base)?;
        self.whole(evaluator, &mut value, evaluator.program.variable(designator.base)?, &designator.path)?;
        self.variables.insert(designator.base, value);
        Some(())
    }

    /// Sets a part of a variable or component, which may have no value yet.
    fn whole(
        &mut self,
        evaluator: &mut Evaluator,
        slot: &mut Option<Constant>,
        declared: &Variable,
        path: &[Selector],
    ) -> Option<()> {
        if declared.pointer {
            return self.next(|_| Some(()));
        }
        let value = match slot.take() {
            Some(value) if value.extents().len() == declared.rank() => value,
            scalar => {
                let value = filled(&scalar.or_else(|| blank(evaluator.program, declared.ty))?, declared)?;
                evaluator.program.afford(weight(&value))?;
                value
            }
        };
        self.part(evaluator, slot.insert(value), declared, path)
    }

    fn part(
        &mut self,
        evaluator: &mut Evaluator,
        value: &mut Constant,
        declared: &Variable,
        path: &[Selector],
    ) -> Option<()> {
        let rest = path.get(1..).unwrap_or_default();
        match (path.first().map(|selector| &selector.kind), value) {
            (Some(SelectorKind::Subscripts(subscripts)), Constant::Array { elements, .. }) => {
                for offset in evaluator.section(declared, subscripts)?.offsets {
                    self.part(evaluator, Rc::make_mut(elements).get_mut(offset)?, declared, rest)?;
                }
            }
            (_, Constant::Array { elements, .. }) => {
                for element in Rc::make_mut(elements) {
                    self.part(evaluator, element, declared, path)?;
                }
            }
            (None, scalar) => *scalar = self.next(|item| item.converted(declared.ty))?,
            (Some(&SelectorKind::Component(owner, index)), Constant::Structure(parts)) => {
                let component = &evaluator.program[owner].components[index].data;
                self.whole(evaluator, Rc::make_mut(parts).get_mut(index)?, component, rest)?;
            }
            (Some(SelectorKind::Parent(_)), structure) if !rest.is_empty() => {
                self.part(evaluator, structure, declared, rest)?;
            }
            (Some(SelectorKind::Parent(_)), Constant::Structure(parts)) => {
                let Constant::Structure(inherited) = self.next(|item| item.value.clone())? else { return None };
                Rc::make_mut(parts).get_mut(..inherited.len())?.clone_from_slice(&inherited);
            }
            (Some(SelectorKind::Substring(first, last)), Constant::Character(text)) => {
                let mut letters: Vec<char> = text.chars().collect();
                let range = evaluator.substring(first, last, letters.len())?;
                let ty = Type::Character { kind: 1, length: Some(range.len() as i64) };
                let Constant::Character(given) = self.next(|item| item.converted(ty))? else { return None };
                letters.splice(range, given.chars());
                *text = letters.into_iter().collect();
            }
            (Some(SelectorKind::RealPart), Constant::Complex(part, _))
            | (Some(SelectorKind::ImaginaryPart), Constant::Complex(_, part)) => {
                let ty = Type::Real(declared.ty.kind()?);
                let Constant::Real(given) = self.next(|item| item.converted(ty))? else { return None };
                *part = given;
            }
            _ => return None,
        }
        Some(())
    }

    /// Uses up one value.
    fn next<T>(&mut self, read: impl FnOnce(&DataItem) -> Option<T>) -> Option<T> {
        let item = self.items.last_mut()?;
        item.repeat -= 1;
        let value = read(item);
        self.items.pop_if(|item| item.repeat == 0);
        value
    }
}
