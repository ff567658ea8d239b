//! Actual arguments that need work before and after their statement.
//!
//! gfortran would copy some arguments to its own heap: a part of each element of an array, an array with a vector
//! subscript, an expression, and whatever goes to a CONTIGUOUS dummy. Those copies are made here instead, in CUDA memory.

use cufc_ir::host::{Operation, Value};
use cufc_sema::{
    Call, DataAttribute, Expr, ExprKind, Intent, SelectorKind, Shape, Stmt, StmtKind, Subscript, Type, Variable,
};
use cufc_syntax::Span;

use super::expression::is_plain_section;
use super::operand::Temporaries;
use super::{Lowerer, Result};

pub(super) struct Copies {
    pub before: Temporaries,
    pub afterwards: Vec<Operation>,
    place: Span,
    /// The variable that the statement assigns to, which no copy may be written back over.
    assigned: Option<cufc_sema::SymbolId>,
}

impl Lowerer<'_> {
    /// The statement with copies in place of its arguments, if any of them needs work. Of a one-line IF, this sees
    /// only the condition.
    pub(super) fn with_copies(&mut self, statement: &Stmt) -> Result<Option<(Stmt, Copies)>> {
        use StmtKind::{Assign, Call, Host, Launch, LogicalIf, Print};
        let is_cuda_part = |part: &Expr| {
            self.has_attribute(part) || matches!(&part.kind, ExprKind::Call(call) if self.may_copy_host_data(call))
        };
        let has_cuda_data = || {
            statement.expressions().iter().any(|each| each.any(&mut |part| is_cuda_part(part)))
                || matches!(&statement.kind, Call(call) if self.may_copy_host_data(call))
        };
        if !matches!(statement.kind, Assign { .. } | Call(_) | Launch(..) | LogicalIf(..) | Print(_) | Host { .. })
            || !has_cuda_data()
        {
            return Ok(None);
        }
        let assigned =
            if let Assign { target, .. } = &statement.kind { target.designator().map(|own| own.base) } else { None };
        let mut copies =
            Copies { before: Temporaries::default(), afterwards: Vec::new(), place: statement.span, assigned };
        let mut statement = statement.clone();
        statement.expressions_mut().into_iter().try_for_each(|expr| self.copy_within(expr, &mut copies))?;
        if let Call(call) | Launch(call, _) = &mut statement.kind {
            self.copy_arguments(call, &mut copies)?;
        }
        Ok((!copies.before.setup.is_empty() || !copies.afterwards.is_empty()).then_some((statement, copies)))
    }

    /// Whether a call may need copies although no argument has a CUDA attribute.
    fn may_copy_host_data(&self, call: &Call) -> bool {
        let dummies = self.dummies(call);
        let mut pairs =
            call.arguments.iter().zip(&dummies).filter_map(|(actual, dummy)| actual.as_ref().zip(dummy.as_ref()));
        self.is_bundled(call) || pairs.any(|(actual, dummy)| must_be_managed(actual, dummy))
    }

    fn copy_within(&mut self, expr: &mut Expr, copies: &mut Copies) -> Result<()> {
        if !matches!(expr.kind, ExprKind::ImpliedDo(..)) {
            expr.operands_mut().into_iter().try_for_each(|operand| self.copy_within(operand, copies))?;
        }
        if let ExprKind::Call(call) = &mut expr.kind { self.copy_arguments(call, copies) } else { Ok(()) }
    }

    fn copy_arguments(&mut self, call: &mut Call, copies: &mut Copies) -> Result<()> {
        let signature = self.program.signature(call.procedure).cloned().unwrap_or_default();
        let dummies = self.dummies(call);
        if self.is_bundled(call) {
            self.convert_outputs(call, &dummies, copies)?;
        }
        for (actual, dummy) in call.arguments.iter_mut().zip(dummies).filter(|_| !signature.elemental) {
            let dummy = dummy.unwrap_or_default();
            let needs_work = |actual: &&mut Expr| self.has_attribute(actual) || must_be_managed(actual, &dummy);
            let Some(actual) = actual.as_mut().filter(needs_work) else { continue };
            let memory = dummy
                .memory
                .filter(|own| *own != DataAttribute::Pinned)
                .or(signature.target.is_kernel().then_some(DataAttribute::Device));
            let memory = if self.program.is_device_data(actual) { Some(DataAttribute::Device) } else { memory };
            let wants_contiguous =
                dummy.contiguous && !dummy.pointer && signature.target.on_host() && !self.is_contiguous(actual);
            if must_be_managed(actual, &dummy)
                || (actual.rank > 0 && memory.is_some() && !is_plain_section(self, actual))
            {
                let copy = self.temporary(&mut copies.before, actual, memory)?;
                let (there, back) = self.round_trip(actual, &copy, &dummy, copies)?;
                copies.before.setup.extend(there);
                copies.afterwards.extend(back);
                self.stand_in(actual, copy);
            } else if actual.rank > 0 && memory.is_some() && wants_contiguous && actual.ty.kind().is_some() {
                self.copy_unless_contiguous(actual, &dummy, memory, copies)?;
            } else if dummy.allocatable
                && dummy.memory.is_none()
                && dummy.intent != Some(Intent::In)
                && signature.target.on_host()
            {
                // The callee allocates from gfortran's heap.
                self.refer(actual)?;
                let rehome = Operation::Rehome {
                    object: self.object(actual)?,
                    status: None,
                    site: self.site(copies.place, &[actual.span]),
                };
                let optional = self.is_optional(actual).then(|| format!("present({})", self.text(actual.span)));
                copies
                    .afterwards
                    .extend(when(optional, when(Some(format!("allocated({})", self.text(actual.span))), vec![rehome])));
            }
        }
        Ok(())
    }

    /// cufc's own procedures set numbers of one kind, and take a variable of a wider one.
    fn convert_outputs(&mut self, call: &mut Call, dummies: &[Option<Variable>], copies: &mut Copies) -> Result<()> {
        for (actual, dummy) in
            call.arguments.iter_mut().zip(dummies).filter_map(|(actual, dummy)| actual.as_mut().zip(dummy.as_ref()))
        {
            if dummy.ty.is_numeric()
                && actual.ty.is_numeric()
                && actual.ty != dummy.ty
                && dummy.rank() == 0
                && !dummy.value
                && !dummy.ignore.contains(['t', 'k'])
            {
                let copy = self.temporary(&mut copies.before, &Expr { ty: dummy.ty, ..actual.clone() }, None)?;
                let (there, back) = self.round_trip(actual, &copy, dummy, copies)?;
                copies.before.setup.extend(there);
                copies.afterwards.extend(back);
                self.stand_in(actual, copy);
            }
        }
        Ok(())
    }

    /// The operations that fill a copy, and those that write it back.
    fn round_trip(
        &mut self,
        actual: &Expr,
        copy: &Expr,
        dummy: &Variable,
        copies: &Copies,
    ) -> Result<(Vec<Operation>, Vec<Operation>)> {
        let there = self.assignment(copy, actual, copies.place)?;
        let unchanged = dummy.intent == Some(Intent::In)
            || actual.designator().is_none_or(|own| {
                own.has_vector_subscript() || (dummy.intent.is_none() && copies.assigned == Some(own.base))
            })
            || actual
                .designator()
                .and_then(|own| self.program.variable(own.base))
                .is_some_and(|own| own.intent == Some(Intent::In) && !own.pointer);
        Ok((there, if unchanged { Vec::new() } else { self.assignment(actual, copy, copies.place)? }))
    }

    /// Passes a pointer, to the argument itself if it turns out to be contiguous. A null pointer is an absent argument.
    fn copy_unless_contiguous(
        &mut self,
        actual: &mut Expr,
        dummy: &Variable,
        memory: Option<DataAttribute>,
        copies: &mut Copies,
    ) -> Result<()> {
        let model = Variable { ty: actual.ty, shape: Shape::Deferred(actual.rank), memory, ..Variable::default() };
        let copy = self.declare_temporary(
            &mut copies.before,
            Variable { allocatable: true, target: true, ..model.clone() },
            actual.span,
        )?;
        let pointer = self.declare_temporary(&mut copies.before, Variable { pointer: true, ..model }, actual.span)?;
        let (mut there, back) = self.round_trip(actual, &copy, dummy, copies)?;
        let (address, name): (Value, String) = (self.value(actual)?, self.text(pointer.span));
        there.push(Operation::Fortran(format!("{name} => {}", self.text(copy.span))));
        let object = cufc_ir::host::Object { allocator: cufc_abi::Allocator::Default, ..self.object(&pointer)? };
        let (condition, extents) = (format!("is_contiguous({})", address.text), Some(self.extents(actual).join(", ")));
        let present = self.is_optional(actual).then(|| format!("present({})", address.text));
        let associated =
            self.program.whole(actual).is_some_and(|own| own.pointer).then(|| format!("associated({})", address.text));
        let choice =
            Operation::If { condition, then: vec![Operation::Borrow { object, address, extents }], otherwise: there };
        copies.before.setup.push(Operation::Fortran(format!("nullify({name})")));
        copies.before.setup.extend(when(present, when(associated, vec![choice])));
        copies.afterwards.extend(when(Some(format!("allocated({})", self.text(copy.span))), back));
        self.stand_in(actual, pointer);
        Ok(())
    }

    fn stand_in(&mut self, actual: &mut Expr, copy: Expr) {
        self.splice(actual.span, self.text(copy.span));
        *actual = Expr { span: actual.span, ..copy };
    }

    fn is_optional(&self, actual: &Expr) -> bool {
        actual.symbol().and_then(|symbol| self.program.variable(symbol)).is_some_and(|own| own.optional)
    }

    /// Whether an array is contiguous by its declaration and subscripts alone.
    pub(super) fn is_contiguous(&self, array: &Expr) -> bool {
        let Some(designator) = array.designator() else { return true };
        let declared = self.program.parts(designator).last();
        let whole = declared.is_some_and(|own| {
            own.allocatable || matches!(own.shape, Shape::Explicit(_)) || (own.contiguous && own.pointer)
        });
        let Some(SelectorKind::Subscripts(subscripts)) = designator.path.last().map(|last| &last.kind) else {
            return whole;
        };
        let is_full = |each: &&Subscript| matches!(each, Subscript::Range(own) if own.lower.is_none() && own.upper.is_none() && own.stride.is_none());
        let mut rest = subscripts.iter().skip_while(is_full);
        whole
            && rest.next().is_none_or(|each| !matches!(each, Subscript::Range(own) if own.stride.is_some()))
            && rest.all(|each| matches!(each, Subscript::Index(_)))
    }
}

/// Whether an argument is an expression, whose value the callee may use on the device.
pub(super) fn must_be_managed(actual: &Expr, dummy: &Variable) -> bool {
    matches!(dummy.memory, Some(DataAttribute::Managed | DataAttribute::Unified))
        && !(dummy.memory_implied || dummy.value || dummy.pointer || dummy.ignore.contains('d'))
        && actual.designator().is_none()
        && actual.ty != Type::Unknown
        && !matches!(actual.kind, ExprKind::Intrinsic(intrinsic, _) if intrinsic.name == "null")
}

fn when(condition: Option<String>, then: Vec<Operation>) -> Vec<Operation> {
    match condition {
        Some(condition) => vec![Operation::If { condition, then, otherwise: Vec::new() }],
        None => then,
    }
}
