//! Parts of named constants: elements, sections, components and substrings.

use std::ops::Range;

use super::{Evaluator, broadcast, element_count, gather, progression, shaped};
use crate::{Constant, Designator, Expr, Selector, SelectorKind, Subscript, Variable};

/// The elements that subscripts choose.
pub(super) struct Section {
    extents: Vec<i64>,
    /// Their places in the whole array, in array element order.
    pub offsets: Vec<usize>,
}

/// The value of a variable or component, where a scalar stood for every element.
pub(super) fn filled(value: &Constant, declared: &Variable) -> Option<Constant> {
    match value {
        Constant::Array { .. } => Some(value.clone()),
        scalar => broadcast(scalar, &declared.shape.constant_extents()?),
    }
}

impl Evaluator<'_> {
    pub(super) fn designator(&mut self, designator: &Designator) -> Option<Constant> {
        if let Some(&(_, index)) = self.indices.iter().rev().find(|(symbol, _)| *symbol == designator.base) {
            return Some(Constant::Integer(index));
        }
        let declared = self.program.variable(designator.base).filter(|variable| variable.parameter)?;
        self.part(declared.initial.as_ref()?, declared, &designator.path)
    }

    fn part(&mut self, value: &Constant, declared: &Variable, path: &[Selector]) -> Option<Constant> {
        let Some((selector, rest)) = path.split_first() else { return Some(value.clone()) };
        let selected = match (&selector.kind, value) {
            (SelectorKind::Subscripts(subscripts), _) => {
                let Section { extents, offsets } = self.section(declared, subscripts)?;
                shaped(extents, gather(offsets.iter().map(|&offset| value.elements().get(offset).cloned()))?)
            }
            // In `p%a(1)`, all that follows the array `p` applies to each of its elements.
            (_, Constant::Array { extents, elements }) => {
                let parts = gather(elements.iter().map(|element| self.part(element, declared, path)))?;
                return Some(shaped(extents.clone(), parts));
            }
            (&SelectorKind::Component(owner, index), Constant::Structure(parts)) => {
                let component = &self.program[owner].components[index].data;
                return self.part(&filled(parts.get(index)?.as_ref()?, component)?, component, rest);
            }
            (&SelectorKind::Parent(parent), Constant::Structure(parts)) => {
                Constant::Structure(parts.get(..self.program[parent].components.len())?.into())
            }
            (SelectorKind::Substring(first, last), Constant::Character(text)) => {
                let letters: Vec<char> = text.chars().collect();
                Constant::Character(letters[self.substring(first, last, letters.len())?].iter().collect())
            }
            (SelectorKind::RealPart, &Constant::Complex(re, _)) => Constant::Real(re),
            (SelectorKind::ImaginaryPart, &Constant::Complex(_, im)) => Constant::Real(im),
            _ => return None,
        };
        self.part(&selected, declared, rest)
    }

    /// The places of a substring's letters, if they lie within `length`.
    pub(super) fn substring(
        &mut self,
        first: &Option<Expr>,
        last: &Option<Expr>,
        length: usize,
    ) -> Option<Range<usize>> {
        let (first, last) = (self.integer_or(first.as_ref(), 1)?, self.integer_or(last.as_ref(), length as i64)?);
        if last < first {
            return Some(0..0);
        }
        (1 <= first && last <= length as i64).then(|| first as usize - 1..last as usize)
    }

    pub(super) fn section(&mut self, array: &Variable, subscripts: &[Subscript]) -> Option<Section> {
        let (mut offsets, mut extents, mut stride) = (vec![0], Vec::new(), 1);
        for (subscript, (lower, upper)) in subscripts.iter().zip(array.shape.constant_bounds()?) {
            let indices: Vec<i64> = match subscript {
                Subscript::Index(index) => {
                    self.value(index)?.elements().iter().map(Constant::integer).collect::<Option<_>>()?
                }
                Subscript::Range(range) => {
                    let (first, last) =
                        (self.integer_or(range.lower.as_ref(), lower)?, self.integer_or(range.upper.as_ref(), upper)?);
                    progression(first, last, self.integer_or(range.stride.as_ref(), 1)?)?.collect()
                }
            };
            if !matches!(subscript, Subscript::Index(index) if index.rank == 0) {
                extents.push(indices.len() as i64);
            }
            element_count(&extents)?;
            if indices.iter().any(|index| !(lower..=upper).contains(index)) {
                return None;
            }
            offsets = indices
                .iter()
                .flat_map(|index| offsets.iter().map(move |offset| offset + ((index - lower) * stride) as usize))
                .collect();
            stride *= (upper - lower + 1).max(0);
        }
        Some(Section { extents, offsets })
    }
}
