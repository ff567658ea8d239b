//! The pieces of a designator, and how the elements of the array that it names lie in memory.

use super::{Designator, Expr, ExprKind, Program, SelectorKind, Shape, Subscript, Type};

impl Subscript {
    pub fn is_scalar(&self) -> bool {
        matches!(self, Subscript::Index(index) if index.rank == 0)
    }
}

impl Program {
    /// The first `length` selectors of a designator.
    pub fn prefix(&self, designator: &Designator, length: usize) -> Expr {
        let mut expr = self.reference(designator.base, designator.name);
        let mut outer_rank = 0;
        for selector in &designator.path[..length] {
            match &selector.kind {
                SelectorKind::Subscripts(all) => expr.rank = all.iter().filter(|one| !one.is_scalar()).count(),
                SelectorKind::Component(owner, index) => {
                    let data = &self[*owner].components[*index].data;
                    (outer_rank, expr.ty, expr.rank) = (outer_rank.max(expr.rank), data.ty, data.rank());
                }
                SelectorKind::Parent(parent) => expr.ty = Type::Derived(*parent),
                SelectorKind::RealPart | SelectorKind::ImaginaryPart => {
                    expr.ty = Type::Real(expr.ty.kind().unwrap_or_default())
                }
                SelectorKind::Substring(..) => {
                    expr.ty = Type::Character { kind: expr.ty.kind().unwrap_or(1), length: None }
                }
            }
            expr.span = selector.span;
        }
        let path = designator.path[..length].to_vec();
        let kind = ExprKind::Variable(Designator { base: designator.base, name: designator.name, path });
        Expr { kind, rank: expr.rank.max(outer_rank), ..expr }
    }

    /// Whether data lies in its variable's own storage, and not behind an allocatable or pointer component.
    pub fn lies_in_variable(&self, designator: &Designator) -> bool {
        !self.parts(designator).skip(1).any(|part| part.allocatable || part.pointer)
    }

    /// How many selectors of an array designator make its array. Any after them pick a part of each element, as in
    /// `p(2:)%v(1)` and `z%im`.
    pub fn array_length(&self, designator: &Designator) -> usize {
        let mut rank = self.variable(designator.base).map_or(0, |base| base.rank());
        for (index, selector) in designator.path.iter().enumerate() {
            match &selector.kind {
                SelectorKind::Subscripts(all) => rank = all.iter().filter(|one| !one.is_scalar()).count(),
                _ if rank > 0 => return index,
                SelectorKind::Component(owner, at) => rank = self[*owner].components[*at].data.rank(),
                _ => {}
            }
        }
        designator.path.len()
    }

    /// Whether an expression is no more than a section: it has no vector subscript, and takes its elements whole.
    /// gfortran describes such an array where it lies, and would copy any other on the host.
    pub fn is_plain_section(&self, expr: &Expr) -> bool {
        expr.designator()
            .is_none_or(|named| !named.has_vector_subscript() && self.array_length(named) == named.path.len())
    }

    /// Whether an array is contiguous by its declaration and subscripts alone.
    pub fn is_contiguous(&self, array: &Expr) -> bool {
        let Some(designator) = array.designator() else {
            return self.result_of(array).is_none_or(|result| !result.pointer || result.contiguous);
        };
        let declared = self.parts(designator).last().is_some_and(|data| {
            data.allocatable || matches!(data.shape, Shape::Explicit(_)) || (data.contiguous && data.pointer)
        });
        if !declared || !self.is_plain_section(array) {
            return false;
        }
        let Some(SelectorKind::Subscripts(subscripts)) = designator.path.last().map(|last| &last.kind) else {
            return true;
        };
        let is_full = |subscript: &&Subscript| matches!(subscript, Subscript::Range(range) if range.lower.is_none() && range.upper.is_none() && range.stride.is_none());
        let mut rest = subscripts.iter().skip_while(is_full);
        rest.next().is_none_or(|first| !matches!(first, Subscript::Range(range) if range.stride.is_some()))
            && rest.all(Subscript::is_scalar)
    }
}
