//! Intrinsic assignment in host code.

use cufc_ir::host::{Depth, Operation};
use cufc_sema::intrinsic::Class;
use cufc_sema::{DataAttribute, Expr, ExprKind, Type};
use cufc_syntax::{Diagnostic, Span};

use super::expression::is_plain_section;
use super::operand::Temporaries;
use super::text::colons;
use super::{Lowerer, Result};

impl Lowerer<'_> {
    /// The operations that replace `target = value`. With none, the statement is safe as it now reads.
    pub(super) fn assign(&mut self, target: &Expr, value: &Expr, place: Span) -> Result<Option<Vec<Operation>>> {
        if self.needs_deep_copy(target, value) {
            return self.deep_assignment(target, value, place);
        }
        let to_device = self.program.is_device_data(target);
        if !to_device
            && self.memory_of(target).is_none()
            && !self.has_array_on_device(value)
            && !self.is_whole_managed(value)
        {
            return self.refer(target).and_then(|()| self.read(value)).map(|()| None);
        }
        self.check_assignment(target, value, place)?;
        let scattered = target.rank > 0 && !is_plain_section(self, target);
        let from_kernels = self.has_array_on_device(value) || self.is_whole_managed(value);
        if scattered && from_kernels && !self.is_reachable(target) {
            // gfortran would pass a copy of the left side, and for a vector subscript would not copy it back.
            let mut temporaries = Temporaries::default();
            let fetched = self.evaluate(&mut temporaries, value, place)?;
            self.refer(target)?;
            return Ok(Some(temporaries.around(vec![self.plain_assignment(target, &fetched)])));
        }
        let is_copy = value.designator().is_some() && value.rank > 0 && is_plain_section(self, value);
        let gathered = to_device && value.rank > 0 && self.is_reachable(value);
        let computes =
            ((self.has_array_on_device(value) || gathered) && !is_copy) || (scattered && (to_device || from_kernels));
        if computes {
            return self.fused_assignment(target, value, None, place).map(|operation| Some(vec![operation]));
        }
        let ordered = self.is_whole_managed(target) && (is_copy || value.rank == 0) || self.is_whole_managed(value);
        let from_device = self.program.is_device_data(value) && (value.rank > 0 || value.ty.derived().is_some());
        if to_device || from_device || ordered {
            self.transfer(target, value, place).map(Some)
        } else {
            self.host_assignment(target, value, place)
        }
    }

    /// Refuses what gfortran would have refused, had it seen the statement.
    fn check_assignment(&mut self, target: &Expr, value: &Expr, place: Span) -> Result<()> {
        let known = |expr: &Expr| expr.ty != Type::Unknown && expr.rank != cufc_sema::ANY_RANK;
        let alike = std::mem::discriminant(&target.ty) == std::mem::discriminant(&value.ty)
            && target.ty.derived() == value.ty.derived();
        let [left, right] = [target, value].map(|side| self.sources.text(side.span));
        let problem = if !known(target) || !known(value) {
            return Ok(());
        } else if value.rank > 0 && value.rank != target.rank {
            format!("`{left}` has rank {}, but `{right}` has rank {}", target.rank, value.rank)
        } else if !alike && !target.ty.is_polymorphic() && !value.ty.is_polymorphic() {
            format!("cannot convert {} to {}", self.program.type_name(value.ty), self.program.type_name(target.ty))
        } else if target.designator().and_then(|own| self.program.variable(own.base)).is_some_and(|own| {
            own.intent == Some(cufc_sema::Intent::In) && own.on_device() && !own.pointer && own.ty.derived().is_none()
        }) {
            format!("`{left}` has `intent(in)`, so it cannot be changed")
        } else {
            return Ok(());
        };
        self.refuse(Diagnostic::error(place, problem))
    }

    /// Whether an array expression has an operand in device memory that a kernel would take element by element.
    pub(super) fn has_array_on_device(&self, expr: &Expr) -> bool {
        self.has_elementwise_operand(expr, &|operand| self.program.is_device_data(operand))
    }

    pub(super) fn has_elementwise_operand(&self, expr: &Expr, test: &dyn Fn(&Expr) -> bool) -> bool {
        expr.rank > 0
            && (test(expr)
                || (self.is_elementwise(expr)
                    && expr.operands().into_iter().any(|each| self.has_elementwise_operand(each, test))))
    }

    /// Whether the device can apply an operation to each element by itself.
    pub(super) fn is_elementwise(&self, expr: &Expr) -> bool {
        match &expr.kind {
            ExprKind::Convert(_)
            | ExprKind::Parenthesized(_)
            | ExprKind::Negate(_)
            | ExprKind::Not(_)
            | ExprKind::Binary(..) => true,
            ExprKind::Intrinsic(intrinsic, _) => intrinsic.class == Class::Elemental,
            ExprKind::Call(call) => {
                self.program.signature(call.procedure).is_some_and(|own| own.elemental && own.target.on_device())
            }
            _ => false,
        }
    }

    /// As under nvfortran, copying the whole of a managed array is ordered after earlier kernels.
    pub(super) fn is_whole_managed(&self, expr: &Expr) -> bool {
        let managed = matches!(self.memory_of(expr), Some(DataAttribute::Managed | DataAttribute::Unified));
        managed
            && expr.rank > 0
            && expr.ty.kind().is_some()
            && self.has_attribute(expr)
            && self.program.whole(expr).is_some_and(|own| own.rank() > 0)
    }

    /// Whether assigning to this may allocate or reallocate it.
    pub(super) fn is_reallocated(&self, target: &Expr) -> bool {
        self.program.whole(target).is_some_and(|own| own.allocatable) && !self.program.options.no_reallocation
    }

    fn transfer(&mut self, target: &Expr, value: &Expr, place: Span) -> Result<Vec<Operation>> {
        let mut temporaries = Temporaries::default();
        let site = self.site(place, &[target.span, value.span]);
        self.refer(target)?;
        // The host converts, and gfortran takes care of whatever has a type or a rank that we do not know.
        let source = if matches!(value.kind, ExprKind::Convert(_))
            || value.ty != target.ty
            || value.rank == cufc_sema::ANY_RANK
        {
            let temporary =
                self.temporary(&mut temporaries, &Expr { rank: value.rank.min(target.rank), ..target.clone() }, None)?;
            if value.rank == cufc_sema::ANY_RANK && target.rank > 0 {
                temporaries.setup.push(self.shape_like(&temporary, target));
            }
            self.read(value)?;
            temporaries.setup.push(self.plain_assignment(&temporary, value));
            temporary
        } else {
            self.refer(value)?;
            value.clone()
        };
        let keeps_bounds = source.rank > 0 && self.program.whole(&source).is_some_and(|own| own.rank() > 0);
        let reallocates = self.is_reallocated(target) && source.rank == target.rank && !target.ty.is_polymorphic();
        let source = self.value(&source)?;
        let operation = if reallocates {
            Operation::Assign { object: self.object(target)?, source, keeps_bounds, site }
        } else {
            Operation::Transfer { destination: self.value(target)?, source, depth: Depth::Bytes, site }
        };
        Ok(temporaries.around(vec![operation]))
    }

    /// Gives a temporary the shape of `model`, so that a scalar may be assigned to it too.
    fn shape_like(&self, temporary: &Expr, model: &Expr) -> Operation {
        let (temporary, text) = (self.text(temporary.span), self.text(model.span));
        let extents: Vec<String> = self.extents(model);
        let guard = if self.is_reallocated(model) { format!("if (allocated({text})) ") } else { String::new() };
        Operation::Fortran(format!("{guard}allocate({temporary}({}))", extents.join(", ")))
    }

    /// An assignment that the host carries out, to managed or pinned data. gfortran must not allocate its left side.
    fn host_assignment(&mut self, target: &Expr, value: &Expr, place: Span) -> Result<Option<Vec<Operation>>> {
        let fixed = target.symbol().is_some_and(|symbol| self.is_converted(symbol));
        let keeps_shape =
            fixed || self.has_elementwise_operand(value, &|operand| self.key(operand.span) == self.key(target.span));
        let sized_at_run_time = target.ty.is_polymorphic() || matches!(target.ty, Type::Character { length: None, .. });
        let allocates = self.is_reallocated(target) && (value.rank > 0 || target.rank == 0);
        if allocates
            && !keeps_shape
            && !sized_at_run_time
            && target.rank > 0
            && !self.program.has_component(target.ty, &|part| part.allocatable)
        {
            return self.transfer(target, value, place).map(Some);
        }
        self.refer(target)?;
        self.read(value)?;
        if keeps_shape && target.rank > 0 && self.program.whole(target).is_some_and(|own| own.rank() > 0) {
            return Ok(Some(vec![Operation::Fortran(format!(
                "{}{} = {}",
                self.text(target.span),
                colons(target.rank),
                self.text(value.span)
            ))]));
        }
        if !allocates {
            return Ok(None);
        }
        let rehome =
            Operation::Rehome { object: self.object(target)?, status: None, site: self.site(place, &[target.span]) };
        Ok(Some(vec![self.plain_assignment(target, value), rehome]))
    }
}
