//! FORALL, in which each statement reads all that it needs, for every index, before it stores anything.

use cufc_sema::{Concurrent, Designator, Stmt, StmtKind, walk_statements};

use super::overlap::{reads, same_designator};
use super::prelude::*;

/// The combinations of index values that are active, listed so that the body cannot change them.
struct Tuples {
    indices: Vec<SymbolId>,
    /// A column for each combination.
    values: View,
    count: Operand,
}

type Body<'b, 'a> = &'b mut dyn FnMut(&mut FunctionLowerer<'a>) -> Result<()>;

impl<'a> FunctionLowerer<'a> {
    pub fn forall(&mut self, statement: &'a Stmt, control: &'a Concurrent, body: &'a [Stmt]) -> Result<()> {
        if is_independent(self.program, statement) {
            return self.concurrent_loops(control, None, &mut |this| this.statements(body));
        }
        self.dependent_forall(None, control, body)
    }

    fn dependent_forall(&mut self, outer: Option<&Tuples>, control: &'a Concurrent, body: &'a [Stmt]) -> Result<()> {
        let tuples = self.list_tuples(outer, control)?;
        body.iter().try_for_each(|statement| {
            self.locate(statement.span);
            self.scoped(|this| match &statement.kind {
                _ if is_independent(this.program, statement) => {
                    this.each_tuple(Some(&tuples), &mut |this| this.statements(std::slice::from_ref(statement)))
                }
                StmtKind::Assign { target, value } => this.buffered_assignment(&tuples, target, value),
                StmtKind::Forall(inner, body) => this.dependent_forall(Some(&tuples), inner, body),
                _ => this.unsupported("a FORALL in which a statement of this kind reads what it changes"),
            })
        })
    }

    fn list_tuples(&mut self, outer: Option<&Tuples>, control: &'a Concurrent) -> Result<Tuples> {
        let e = self.e;
        let inherited = outer.iter().flat_map(|outer| outer.indices.iter().copied());
        let indices: Vec<SymbolId> = inherited.chain(control.ranges.iter().map(|range| range.variable)).collect();
        let each = |this: &mut Self, body: Body<'_, 'a>| {
            this.each_tuple(outer, &mut |this| this.concurrent_loops(control, None, body))
        };
        let (count, filled) = (e.variable(ZERO), e.variable(ZERO));
        each(self, &mut |_| {
            e.increase(count, ONE);
            Ok(())
        })?;
        let element = self.element(Type::Integer(8), None)?;
        let values = self.temporary(element, &[Operand::i64(indices.len() as i64), count.into()]);
        each(self, &mut |this| {
            for (row, &index) in (0..).zip(&indices) {
                let index = this.object(index)?;
                let value = this.read(&index)?;
                this.store(&values, &[Operand::i64(row), e.read(filled)], value)?;
            }
            e.increase(filled, ONE);
            Ok(())
        })?;
        Ok(Tuples { indices, values, count: count.into() })
    }

    fn each_tuple(&mut self, tuples: Option<&Tuples>, body: Body<'_, 'a>) -> Result<()> {
        let Some(tuples) = tuples else { return self.scoped(body) };
        self.repeat(tuples.count, |this, column| {
            for (row, &index) in (0..).zip(&tuples.indices) {
                let (index, value) = (this.object(index)?, this.load(&tuples.values, &[Operand::i64(row), column])?);
                this.write(&index, value)?;
            }
            body(this)
        })
    }

    /// Lists each value with the address that it is for, and then stores them all.
    fn buffered_assignment(&mut self, tuples: &Tuples, target: &'a Expr, value: &'a Expr) -> Result<()> {
        let e = self.e;
        if target.ty.is_polymorphic() {
            return self.unsupported("a FORALL that reads the polymorphic data that it assigns");
        }
        let element = self.element(target.ty, None)?;
        let (total, filled) = (e.variable(ZERO), e.variable(ZERO));
        self.each_tuple(Some(tuples), &mut |this| {
            this.target(target).map(|view| e.increase(total, e.product(&view.extents())))
        })?;
        let addresses = self.temporary(self.element(Type::Integer(8), None)?, &[total.into()]);
        let values = self.temporary(element, &[total.into()]);
        self.each_tuple(Some(tuples), &mut |this| {
            let (view, source) = (this.target(target)?, this.array(value)?);
            this.each_index(&view.extents(), &mut |this, at| {
                e.store(this.address(&addresses, &[e.read(filled)])?, this.address(&view, at)?);
                source.get(this, at).and_then(|value| this.push(&values, filled, value))
            })
        })?;
        self.own_components(&values);
        self.repeat(total.into(), |this, index| {
            let place = View::scalar(e.load(Ptr, this.address(&addresses, &[index])?), element);
            this.assign_element(&place, &[], this.load(&values, &[index])?)
        })
    }
}

/// Whether no iteration reads what another one stores, so that they may run one after another.
fn is_independent(program: &Program, statement: &Stmt) -> bool {
    let (mut targets, mut expressions): (Vec<&Expr>, Vec<&Expr>) = Default::default();
    walk_statements(std::slice::from_ref(statement), &mut |statement| {
        expressions.extend(statement.expressions());
        match &statement.kind {
            StmtKind::Assign { target, .. } | StmtKind::PointerAssign { pointer: target, .. } => targets.push(target),
            StmtKind::Call(call) => targets.extend(call.arguments.iter().flatten().next()),
            _ => {}
        }
    });
    targets.iter().all(|target| {
        target.designator().is_some_and(|target| !expressions.iter().any(|expr| reads_elsewhere(program, expr, target)))
    })
}

/// Whether an expression reads a variable other than as the very designator `target`, which is the iteration's own.
fn reads_elsewhere(program: &Program, expr: &Expr, target: &Designator) -> bool {
    match &expr.kind {
        ExprKind::Variable(source) if !same_designator(source, target) => reads(program, expr, target),
        ExprKind::Call(_) => reads(program, expr, target),
        _ => expr.operands().into_iter().any(|operand| reads_elsewhere(program, operand, target)),
    }
}
