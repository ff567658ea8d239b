//! How the variables that a kernel loop names reach its kernel.
//!
//! The host evaluates as much of each designator as is the same in every iteration: its *root*. A root that the
//! device can reach goes by address or descriptor, and any other by value.

use std::collections::{HashMap, HashSet};

use cufc_ir::host::{Parameter, Passed};
use cufc_sema::intrinsic::Class;
use cufc_sema::{Construct, LoopControl, StmtKind};
use cufc_sema::{
    DataAttribute, Designator, Expr, ExprKind, ScopeKind, SelectorKind, Shape, Stmt, Subscript, SymbolId, Type,
    Variable,
};
use cufc_syntax::{Diagnostic, Span};

use super::{Outline, scalar};
use crate::host::{Lowerer, Result};

/// The largest host array that is copied into a kernel's parameters, which hold 4 KiB in all.
const LARGEST_VALUE: u64 = 512;

pub(super) struct Captures {
    /// The whole loop, which tells the variables declared in it from those outside.
    pub span: Span,
    /// The variables of the mapped loops.
    pub indices: HashSet<SymbolId>,
    /// The variables outside whose values may differ between iterations.
    pub varying: HashSet<SymbolId>,
    /// The host variables that each iteration has its own copy of, as a whole.
    pub private: HashSet<SymbolId>,
    /// Whether the body calls procedures, which may use module data too.
    pub calls: bool,
    /// What stands for each root, by its variable and text.
    pub roots: HashMap<(SymbolId, String), SymbolId>,
}

impl Lowerer<'_> {
    /// The first `length` selectors of a designator.
    pub(super) fn prefix(&self, designator: &Designator, length: usize) -> Expr {
        let mut expr = self.program.reference(designator.base, designator.name);
        let mut outer_rank = 0;
        for selector in &designator.path[..length] {
            match &selector.kind {
                SelectorKind::Subscripts(all) => {
                    expr.rank =
                        all.iter().filter(|each| !matches!(each, Subscript::Index(one) if one.rank == 0)).count()
                }
                SelectorKind::Component(owner, index) => {
                    let data = &self.program[*owner].components[*index].data;
                    (outer_rank, expr.ty, expr.rank) = (outer_rank.max(expr.rank), data.ty, data.rank());
                }
                SelectorKind::Parent(parent) => expr.ty = Type::Derived(*parent),
                SelectorKind::RealPart | SelectorKind::ImaginaryPart => {
                    expr.ty = Type::Real(expr.ty.kind().unwrap_or_default())
                }
                SelectorKind::Substring(..) => {}
            }
            expr.span = selector.span;
        }
        let kind = ExprKind::Variable(Designator { path: designator.path[..length].to_vec(), ..designator.clone() });
        Expr { kind, rank: expr.rank.max(outer_rank), ..expr }
    }

    pub(super) fn is_outer(&self, captures: &Captures, symbol: SymbolId) -> bool {
        let own = &self.program[symbol];
        let inner = captures.span.contains(own.span)
            && matches!(self.program[own.scope].kind, ScopeKind::Block | ScopeKind::Construct);
        (!inner || captures.indices.contains(&symbol))
            && self.program.variable(symbol).is_some_and(|variable| !variable.parameter)
    }

    /// Whether the host can evaluate an expression once for all iterations.
    pub(super) fn is_invariant(&self, captures: &Captures, expr: &Expr) -> bool {
        !expr.any(&mut |part| match &part.kind {
            ExprKind::Variable(own) if self.program.variable(own.base).is_some_and(|base| base.parameter) => false,
            ExprKind::Variable(own) => {
                !self.is_outer(captures, own.base) || captures.varying.contains(&own.base) || self.is_reachable(part)
            }
            ExprKind::Intrinsic(intrinsic, _) => intrinsic.device_only,
            ExprKind::Call(_) | ExprKind::Thread(..) => true,
            _ => false,
        })
    }

    pub(super) fn capture_all(
        &mut self,
        outline: &mut Outline,
        captures: &mut Captures,
        block: &mut [Stmt],
    ) -> Result<()> {
        let mut result = Ok(());
        for statement in block {
            for expr in statement.expressions_mut() {
                result = result.and(self.capture(outline, captures, expr));
            }
            if let StmtKind::Construct(_, construct) = &mut statement.kind {
                result = result.and(self.capture_for_construct(outline, captures, construct));
            }
            for inner in statement.blocks_mut() {
                result = result.and(self.capture_all(outline, captures, inner));
            }
        }
        result
    }

    /// A construct names variables outside its expressions too: as a loop's counter, and in the bounds of its locals.
    fn capture_for_construct(
        &mut self,
        outline: &mut Outline,
        captures: &mut Captures,
        construct: &mut Construct,
    ) -> Result<()> {
        match construct {
            Construct::Do { control: LoopControl::Counted(range), .. } => {
                let mut counter = self.program.reference(range.variable, self.program[range.variable].span);
                self.capture(outline, captures, &mut counter)?;
                range.variable = counter.symbol().unwrap_or(range.variable);
            }
            Construct::Block { scope, .. } => {
                for symbol in self.program[*scope].symbols.clone() {
                    let Some(Shape::Explicit(mut bounds)) = self.program.variable(symbol).map(|own| own.shape.clone())
                    else {
                        continue;
                    };
                    let limits =
                        bounds.iter_mut().flat_map(|each| [&mut each.lower].into_iter().chain(&mut each.upper));
                    for limit in limits {
                        self.capture(outline, captures, limit)?;
                    }
                    if let cufc_sema::SymbolKind::Variable(variable) = &mut self.program[symbol].kind {
                        variable.shape = Shape::Explicit(bounds);
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn capture(&mut self, outline: &mut Outline, captures: &mut Captures, expr: &mut Expr) -> Result<()> {
        self.check_atomic(captures, expr)?;
        if self.is_host_inquiry(captures, expr) {
            let answer = self.capture_value(outline, expr, scalar(expr.ty))?;
            *expr = self.program.reference(answer, expr.span);
            return Ok(());
        }
        if let Some(designator) =
            expr.designator().filter(|own| self.is_outer(captures, own.base) && !self.stays_in_module(captures, own))
        {
            let known = |length: &usize| captures.roots.contains_key(&self.root_key(designator, *length));
            let length =
                (0..=designator.path.len()).find(known).unwrap_or_else(|| self.root_length(captures, designator));
            let key = self.root_key(designator, length);
            let base = match captures.roots.get(&key) {
                Some(&base) => base,
                None => self.capture_root(outline, captures, &self.prefix(designator, length))?,
            };
            captures.roots.insert(key, base);
            expr.kind = ExprKind::Variable(Designator {
                base,
                name: designator.name,
                path: designator.path[length..].to_vec(),
            });
        }
        expr.operands_mut().into_iter().try_for_each(|operand| self.capture(outline, captures, operand))
    }

    /// An atomic update of a host variable would change only the iteration's own copy.
    fn check_atomic(&mut self, captures: &Captures, expr: &Expr) -> Result<()> {
        let ExprKind::Intrinsic(intrinsic, arguments) = &expr.kind else { return Ok(()) };
        let on_host = |own: &Designator| self.is_outer(captures, own.base) && !self.program.may_be_managed(own);
        match intrinsic.argument(arguments, "mem") {
            Some(updated) if !self.is_reachable(updated) && updated.designator().is_some_and(on_host) => {
                let message = format!(
                    "`{}` needs device memory, but `{}` is in host memory",
                    intrinsic.name,
                    self.sources.text(updated.span)
                );
                self.refuse(
                    Diagnostic::error(updated.span, message).hint("give it the `device` or `managed` attribute"),
                )
            }
            _ => Ok(()),
        }
    }

    pub(super) fn root_key(&self, designator: &Designator, length: usize) -> (SymbolId, String) {
        let selectors =
            length.checked_sub(1).map(|last| Span::new(designator.name.end, designator.path[last].span.end));
        (designator.base, selectors.map(|span| self.key(span)).unwrap_or_default())
    }

    /// `present`, `allocated` and the like, and any inquiry about a host array, are the host's to answer.
    fn is_host_inquiry(&self, captures: &Captures, expr: &Expr) -> bool {
        let ExprKind::Intrinsic(intrinsic, arguments) = &expr.kind else { return false };
        let Some((Some(subject), rest)) =
            arguments.split_first().filter(|_| intrinsic.class == Class::Inquiry && expr.rank == 0)
        else {
            return false;
        };
        let about_status =
            ["present", "allocated", "associated"].contains(&intrinsic.name) || !self.is_reachable(subject);
        let is_outer = subject.designator().is_some_and(|own| self.is_outer(captures, own.base));
        about_status
            && is_outer
            && subject.operands().into_iter().chain(rest.iter().flatten()).all(|each| self.is_invariant(captures, each))
    }

    /// Kernels find module data by themselves. Passing an array instead tells LLVM that it overlaps no other, which
    /// holds only if no callee can name it.
    fn stays_in_module(&self, captures: &Captures, designator: &Designator) -> bool {
        let base = self.program.variable(designator.base).filter(|_| self.program.is_module_data(designator.base));
        let accumulated =
            (0..=designator.path.len()).any(|length| captures.roots.contains_key(&self.root_key(designator, length)));
        !accumulated
            && base.is_some_and(|own| match own.memory {
                Some(DataAttribute::Constant) => true,
                Some(DataAttribute::Pinned) | None => false,
                Some(_) => captures.calls && !own.memory_implied,
            })
    }

    fn root_length(&self, captures: &Captures, designator: &Designator) -> usize {
        if captures.private.contains(&designator.base) {
            return 0;
        }
        let is_fixed = |length: &usize| match &designator.path[*length].kind {
            SelectorKind::Subscripts(all) => all
                .iter()
                .all(|each| matches!(each, Subscript::Index(one) if one.rank == 0 && self.is_invariant(captures, one))),
            SelectorKind::Component(..) | SelectorKind::Parent(_) => self.prefix(designator, *length).rank == 0,
            _ => false,
        };
        let fixed = (0..designator.path.len()).take_while(is_fixed).count();
        let prefixes: Vec<Expr> = (0..=fixed).map(|length| self.prefix(designator, length)).collect();
        let is_dynamic = |prefix: &Expr| self.program.whole(prefix).is_some_and(|own| own.allocatable || own.pointer);
        let may_be_reached = |prefix: &Expr| {
            self.is_reachable(prefix)
                || (prefix.rank > 0 && prefix.designator().is_some_and(|own| self.program.may_be_managed(own)))
        };
        (prefixes.iter().rposition(|prefix| self.is_reachable(prefix) && is_dynamic(prefix)))
            .or(prefixes.iter().position(|prefix| may_be_reached(prefix) && !self.owns_descriptors(prefix)))
            .or(prefixes.iter().position(|prefix| self.is_reachable(prefix)))
            .unwrap_or(fixed)
    }

    fn owns_descriptors(&self, expr: &Expr) -> bool {
        self.program.has_component(expr.ty, &|part| part.allocatable || part.pointer)
    }

    fn capture_root(&mut self, outline: &mut Outline, captures: &Captures, root: &Expr) -> Result<SymbolId> {
        let declared = self.program.whole(root).cloned().unwrap_or_default();
        let Some(designator) = root.designator() else { return Err(crate::host::Refused) };
        let aliased = self
            .program
            .parts(designator)
            .any(|part| part.pointer || part.target || part.associate || part.cray_pointer.is_some())
            || designator.path.iter().any(|selector| matches!(selector.kind, SelectorKind::Subscripts(_)));
        let constant =
            Variable { shape: declared.shape.clone(), target: aliased, volatile: declared.volatile, ..scalar(root.ty) };
        let fixed_size =
            self.program.storage_layout(&constant).filter(|_| constant.rank() == root.rank).map(|(bytes, _)| bytes);
        if self.is_reachable(root) || (root.rank > 0 && self.program.may_be_managed(designator)) {
            return match fixed_size {
                Some(_) => self.capture_address(outline, root, constant),
                None => self.capture_array(outline, root, aliased),
            };
        }
        if root.rank == 0 {
            return self.capture_value(outline, root, scalar(root.ty));
        }
        if fixed_size.is_some_and(|bytes| bytes <= LARGEST_VALUE)
            && (!captures.varying.contains(&designator.base) || captures.private.contains(&designator.base))
        {
            return self.capture_value(outline, root, constant);
        }
        let problem = Diagnostic::error(
            root.span,
            format!("`{}` is in host memory, which a kernel loop cannot use", self.sources.text(root.span)),
        );
        self.refuse(
            problem
                .note(self.program[designator.base].span, "declared here")
                .hint("give it the `device` or `managed` attribute"),
        )
    }

    /// Passes a whole array with its bounds.
    pub(super) fn capture_array(&mut self, outline: &mut Outline, array: &Expr, aliased: bool) -> Result<SymbolId> {
        self.refer(array)?;
        let declared = self.program.whole(array).cloned().unwrap_or_default();
        let variable = scalar(array.ty);
        let (name, ty) = (self.text(array.span), self.dummy_type(variable.ty, array.span)?);
        if let (Shape::Explicit(mut bounds), true) = (declared.shape.clone(), declared.shape.is_assumed_size()) {
            for (each, dimension) in bounds.iter_mut().zip(1..) {
                self.capture_bound(outline, &mut each.lower, format!("lbound({name}, {dimension}, 8)"))?;
                if let Some(upper) = &mut each.upper {
                    self.capture_bound(outline, upper, format!("ubound({name}, {dimension}, 8)"))?;
                }
            }
            let shape = Shape::Explicit(bounds);
            return self.capture_address(outline, array, Variable { shape, target: aliased, ..variable });
        }
        let lower = format!("lbound({name}, kind=8)");
        let data = outline.receive(Passed::View { ty, rank: None, changed: false }, name, array.rank);
        let lower = Some(outline.receive(Passed::Numbers, lower, 1));
        outline.pass(Parameter::Array { data, lower, site: self.site(outline.place, &[array.span]) });
        let unit_stride = declared.allocatable || matches!(declared.shape, Shape::Explicit(_));
        let shape = Shape::Deferred(array.rank);
        Ok(self.dummy(
            outline,
            array.span,
            Variable { shape, unit_stride, target: aliased, volatile: declared.volatile, ..variable },
        ))
    }

    /// A bound of an assumed-size array, as it was on entry to the procedure.
    fn capture_bound(&mut self, outline: &mut Outline, bound: &mut Expr, inquiry: String) -> Result<()> {
        if bound.constant().is_none() {
            let asked = Expr::new(ExprKind::Opaque(Vec::new()), Type::Integer(8), 0, self.invent(inquiry));
            let value = self.capture_value(outline, &asked, scalar(asked.ty))?;
            *bound = self.program.reference(value, bound.span);
        }
        Ok(())
    }
}
