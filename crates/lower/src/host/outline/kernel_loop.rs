//! `!$cuf kernel do` loops.

use std::collections::{HashMap, HashSet};

use cufc_ir::host::{Operation, Parameter, Passed, Start, Value};
use cufc_sema::{
    BinaryOp, Expr, ExprKind, KernelLoop, LoopRange, ReductionOp, Stmt, StmtKind, SymbolId, Type, Variable,
};
use cufc_sema::{walk_expressions, walk_statements};
use cufc_syntax::{Diagnostic, Span};

use super::capture::Captures;
use super::scalars::{accumulations, definitions};
use super::{Outline, assignment, binary, scalar};
use crate::host::operand::intrinsic_type;
use crate::host::text::integer_literal;
use crate::host::{Lowerer, Result};

impl Lowerer<'_> {
    pub(in crate::host) fn kernel_loop(&mut self, nest: &KernelLoop, span: Span) -> Result<Vec<Operation>> {
        let place = nest.configuration.span;
        let mut outline = self.begin_outline("loop", nest.ranges.len(), place);
        let reductions = self.reductions(nest, &self.survey(nest, span, &[]));
        let mut captures = self.survey(nest, span, &reductions);
        let (mut body, mut trips) = (Vec::new(), Vec::new());
        for (range, counter) in nest.ranges.iter().rev().zip(outline.counters.clone()) {
            let (index, count) = self.map_range(&mut outline, &mut captures, range, counter)?;
            body.push(index);
            trips.push(count);
        }

        for (variable, op) in &reductions {
            self.capture_reduction(&mut outline, &mut captures, variable, *op)?;
        }
        self.privatise(&outline, &mut captures, nest, &reductions)?;
        let mut iteration = nest.body.clone();
        self.capture_all(&mut outline, &mut captures, &mut iteration)?;
        body.extend(iteration);
        let (symbol, arguments) = self.finish_outline(outline, body, Start::Loop(trips), Vec::new());
        Ok(vec![self.launch(&nest.configuration, Operation::Call { symbol, arguments }, place)?])
    }

    /// Whether a statement assigns to something that all iterations share: device data, or a reduction's variable.
    pub(super) fn sets_shared(&self, statement: &Stmt, reductions: &[(Expr, ReductionOp)]) -> bool {
        let StmtKind::Assign { target, .. } = &statement.kind else { return false };
        self.is_reachable(target) || reductions.iter().any(|(total, _)| self.key(total.span) == self.key(target.span))
    }

    fn survey(&self, nest: &KernelLoop, span: Span, reductions: &[(Expr, ReductionOp)]) -> Captures {
        let indices: HashSet<SymbolId> = nest.ranges.iter().map(|range| range.variable).collect();
        let mut captures = Captures {
            span,
            varying: indices.clone(),
            indices,
            private: HashSet::new(),
            calls: false,
            roots: HashMap::new(),
        };
        walk_statements(&nest.body, &mut |statement| {
            captures.calls |= matches!(statement.kind, StmtKind::Call(_));
            let shared = self.sets_shared(statement, reductions);
            captures
                .varying
                .extend(definitions(self.program, statement).into_iter().filter(|_| !shared).map(|(symbol, _)| symbol));
        });
        walk_expressions(&nest.body, &mut |expr| captures.calls |= matches!(expr.kind, ExprKind::Call(_)));
        captures
    }

    /// The statement that sets a loop's variable from its counter, and the loop's trip count in the stub.
    fn map_range(
        &mut self,
        outline: &mut Outline,
        captures: &mut Captures,
        range: &LoopRange,
        counter: SymbolId,
    ) -> Result<(Stmt, String)> {
        let span = outline.place;
        let one = Expr::from_integer(1, span);
        let (first, first_text) = self.limit(outline, &range.first, true)?;
        let (step, step_text) = self.limit(outline, range.step.as_ref().unwrap_or(&one), true)?;
        let (_, last_text) = self.limit(outline, &range.last, false)?;
        let declared = self.program[range.variable].clone();
        let index = self.local(outline, &declared.name, scalar(self.program.reference(range.variable, span).ty));
        captures.roots.insert((range.variable, String::new()), index);
        let value =
            binary(BinaryOp::Add, first, binary(BinaryOp::Multiply, self.program.reference(counter, span), step));
        Ok((
            assignment(self.program.reference(index, span), value),
            format!("max(0_8, ({last_text} - {first_text} + {step_text}) / {step_text})"),
        ))
    }

    /// A limit of a mapped loop as an `integer(8)`: for the kernel if it `needs` it, and for the stub.
    fn limit(&mut self, outline: &mut Outline, limit: &Expr, needed: bool) -> Result<(Expr, String)> {
        if let Some(value) = limit.unconverted().integer() {
            return Ok((Expr::from_integer(value, limit.span), integer_literal(value, 8)));
        }
        let text = outline.receive(Passed::Number, format!("({}) + 0_8", self.read_text(limit)?), 0).text;
        if !needed {
            return Ok((limit.clone(), text));
        }
        outline.pass(Parameter::Value {
            data: Value { text: text.clone(), ty: intrinsic_type("integer(8)"), rank: 0 },
            bytes: 8,
        });
        let dummy = self.dummy(outline, limit.span, Variable { value: true, ..scalar(Type::Integer(8)) });
        Ok((self.program.reference(dummy, limit.span), text))
    }

    /// Those that a clause names, and the scalars that the body does nothing with but accumulate into.
    fn reductions(&self, nest: &KernelLoop, captures: &Captures) -> Vec<(Expr, ReductionOp)> {
        let found = accumulations(&nest.body, &|span| self.key(span));
        let mut reductions = nest.reductions.clone();
        for candidate in &found {
            let key = self.key(candidate.variable.span);
            let Some(designator) = candidate.variable.designator().filter(|own| self.is_outer(captures, own.base))
            else {
                continue;
            };
            let alike =
                found.iter().filter(|each| self.key(each.variable.span) == key && each.op == candidate.op).count();
            let (mut mentions, mut overlapping) = (0, false);
            walk_expressions(&nest.body, &mut |expr| {
                let Some(other) = expr.designator().filter(|other| other.base == designator.base) else { return };
                let same = self.key(expr.span) == key;
                mentions += usize::from(same);
                let is_constant =
                    |own: &cufc_sema::Designator| own.operands().iter().all(|each| each.constant().is_some());
                overlapping |= !same
                    && (key.starts_with(&self.key(expr.span))
                        || !(designator.operands().is_empty()
                            || is_constant(designator) && is_constant(other) && expr.rank == 0));
            });
            let fixed = designator.operands().into_iter().all(|each| self.is_invariant(captures, each));
            let is_new = !reductions.iter().any(|(known, _)| self.key(known.span) == key);
            if mentions == 2 * alike && !overlapping && fixed && is_new {
                reductions.push((candidate.variable.clone(), candidate.op));
            }
        }
        reductions
    }

    fn capture_reduction(
        &mut self,
        outline: &mut Outline,
        captures: &mut Captures,
        variable: &Expr,
        op: ReductionOp,
    ) -> Result<()> {
        let is_number = variable.rank == 0 && (variable.ty.is_numeric() || matches!(variable.ty, Type::Logical(_)));
        let Some(designator) = variable.designator().filter(|_| is_number) else {
            return self.refuse(Diagnostic::unsupported(
                variable.span,
                "a kernel loop can reduce only into a numeric or logical scalar",
            ));
        };
        self.refer(variable)?;
        let value = self.value(variable)?;
        let address = outline.receive(Passed::Address { ty: value.ty, array: false, changed: true }, value.text, 0);
        outline.pass(Parameter::Reduction(address));
        let total = self.local(outline, &self.key(variable.span), scalar(variable.ty));
        outline.reductions.push((total, op));
        captures.roots.insert(self.root_key(designator, designator.path.len()), total);
        Ok(())
    }
}
