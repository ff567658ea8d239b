//! Intrinsic assignment in host code.

use cufc_ir::host::{Depth, HostAllocation};
use cufc_sema::offload::{
    has_elementwise_operand, has_kernel_operand, has_own_kernels, is_computed_on_device, is_selected_by_kernel,
    suits_kernels,
};

use super::frame::provided;
use super::placement::is_sized_at_run_time;
use super::prelude::*;

fn has_substring(expr: &Expr) -> bool {
    expr.designator()
        .and_then(|named| named.path.last())
        .is_some_and(|last| matches!(last.kind, SelectorKind::Substring(..)))
}

impl Rewriter<'_> {
    /// An assignment that the source does not hold.
    pub(super) fn assignment(&mut self, target: &Expr, value: &Expr, place: Span) -> Result<Vec<Operation>> {
        let reallocates = self.program.whole(target).is_some_and(|data| data.allocatable);
        self.assignment_as(target, value, reallocates, place)
    }

    pub(super) fn assignment_as(
        &mut self,
        target: &Expr,
        value: &Expr,
        reallocates: bool,
        place: Span,
    ) -> Result<Vec<Operation>> {
        self.enclosed(|this| match this.assign(target, value, reallocates, place)? {
            Some(operations) => Ok(operations),
            None => this.set(target, value, reallocates),
        })
    }

    /// Whether assigning to this may allocate or reallocate it.
    pub(super) fn is_reallocated(&self, target: &Expr) -> bool {
        self.program.whole(target).is_some_and(|data| data.allocatable) && !self.program.options.no_reallocation
    }

    /// The operations that replace `target = value`. With none, gfortran can do it once the value has been fetched.
    pub(super) fn assign(
        &mut self,
        target: &Expr,
        value: &Expr,
        reallocates: bool,
        place: Span,
    ) -> Result<Option<Vec<Operation>>> {
        if self.copies_components(target, value) {
            self.check_assignment(target, value, place)?;
            return self.assign_owner(target, value, reallocates, place).map(Some);
        }
        let program = &*self.program;
        let has_device_array = is_computed_on_device(program, value);
        let from_kernels = has_device_array || program.is_whole_managed(value);
        let is_known = target.ty != Type::Unknown && target.rank != ANY_RANK;
        if program.memory_of(target).is_none() && !(from_kernels && is_known) {
            return Ok(None);
        }
        self.check_assignment(target, value, place)?;

        let program = &*self.program;
        let (to_device, is_scattered) = (program.is_device_data(target), !program.is_plain_section(target));
        let is_variable = value.designator().is_some() || program.is_device_data(value);
        let is_copy = is_variable && value.rank > 0 && program.is_plain_section(value);
        if !self.is_plainly_copied(target.ty) {
            // gfortran 12 fails to call components' defined assignments for a section of an allocatable.
            if target.rank > 0 && !reallocates && program.memory_of(target).is_some() && !is_scattered {
                let stand_in = self.whole_stand_in(target)?;
                return Ok(Some(vec![Operation::Set { target: self.place(&stand_in)?, value: self.value(value)? }]));
            }
            return self.assign_on_host(target, value, reallocates, place);
        }
        if has_own_kernels(program, value) && value.ty == target.ty && !is_scattered {
            return self.staged_assignment(target, value, reallocates).map(Some);
        }
        let has_reachable_array = has_kernel_operand(program, value, &|operand| program.is_reachable(operand));
        let computes = !is_copy && (has_device_array || (to_device && has_reachable_array));
        if (computes || (is_scattered && (to_device || from_kernels))) && self.can_fuse(target, value) {
            return self.fused_assignment(target, value, None, reallocates, place).map(Some);
        }
        if is_scattered || is_sized_at_run_time(target.ty) || has_substring(target) {
            return self.assign_on_host(target, value, reallocates, place);
        }
        let is_ordered =
            (program.is_whole_managed(target) && (is_copy || value.rank == 0)) || program.is_whole_managed(value);
        let from_device = program.is_device_data(value) && (value.rank > 0 || value.ty.derived().is_some());
        let keeps_shape = has_elementwise_operand(program, value, &|operand| program.is_same_place(operand, target));
        // gfortran would allocate a managed or pinned array on its own heap.
        let may_allocate = reallocates && value.rank > 0 && !keeps_shape && program.memory_of(target).is_some();
        if to_device || from_device || is_ordered || may_allocate {
            return self.transfer(target, value, reallocates, place).map(Some);
        }
        self.assign_on_host(target, value, reallocates && !keeps_shape, place)
    }

    /// Whether one kernel can store each element of the value in the target.
    pub(super) fn can_fuse(&self, target: &Expr, value: &Expr) -> bool {
        let is_addressed = self.program.is_plain_section(target) || is_selected_by_kernel(self.program, target, true);
        is_addressed
            && value.rank != ANY_RANK
            && [target, value, value.unconverted()].iter().all(|side| suits_kernels(side.ty))
    }

    /// Refuses what gfortran would have refused, had it seen the statement.
    fn check_assignment(&mut self, target: &Expr, value: &Expr, place: Span) -> Result<()> {
        let is_known = |expr: &Expr| expr.ty != Type::Unknown && expr.rank != ANY_RANK;
        let alike = std::mem::discriminant(&target.ty) == std::mem::discriminant(&value.ty)
            && target.ty.derived() == value.ty.derived();
        let is_input = |data: &Variable| {
            data.intent == Some(Intent::In) && data.on_device() && !data.pointer && data.ty.derived().is_none()
        };
        let [left, right] = [target, value].map(|side| self.sources.text(side.span));
        let problem = if !is_known(target) || !is_known(value) {
            return Ok(());
        } else if value.rank > 0 && value.rank != target.rank {
            format!("`{left}` has rank {}, but `{right}` has rank {}", target.rank, value.rank)
        } else if !alike && !target.ty.is_polymorphic() && !value.ty.is_polymorphic() {
            format!("cannot convert {} to {}", self.program.type_name(value.ty), self.program.type_name(target.ty))
        } else if target.designator().and_then(|named| self.program.variable(named.base)).is_some_and(is_input) {
            format!("`{left}` has `intent(in)`, so it cannot be changed")
        } else {
            return Ok(());
        };
        self.refuse(Diagnostic::error(place, problem))
    }

    fn transfer(&mut self, target: &Expr, value: &Expr, reallocates: bool, place: Span) -> Result<Vec<Operation>> {
        let site = self.site(place, &[target.span, value.span]);
        // The host converts. gfortran describes a string wrongly unless it is a whole variable or an element, and knows
        // the types and ranks that we do not.
        let is_string = value.rank == 0 && matches!(value.ty, Type::Character { .. });
        let is_direct = !matches!(value.kind, ExprKind::Convert(_))
            && value.ty == target.ty
            && value.rank != ANY_RANK
            && !has_substring(value)
            && !(is_string && value.designator().is_none());
        let value = if is_direct { value.clone() } else { self.converted(target, value)? };
        let (target, value) = (&self.described(target)?, self.described(&value)?);
        let source = self.elements(&value)?;
        if reallocates && value.rank == target.rank {
            let keeps_bounds =
                self.program.whole(&value).is_some_and(|data| data.rank() > 0) && self.program.is_plain_section(&value);
            return Ok(vec![Operation::Assign { object: self.object(target)?, source, keeps_bounds, site }]);
        }
        Ok(vec![Operation::Transfer { destination: self.place(target)?, source, depth: Depth::Bytes, site }])
    }

    /// gfortran 12 makes no descriptor for the scalar that a function points at, but does for a pointer variable.
    fn described(&mut self, data: &Expr) -> Result<Expr> {
        if data.rank > 0 || self.program.result_of(data).is_none_or(|result| !result.pointer) {
            return Ok(data.clone());
        }
        let attributes = Variable { pointer: true, memory: self.program.memory_of(data), ..Variable::default() };
        let named = self.temporary_like(data, attributes)?;
        let point = Operation::Point { pointer: self.place(&named)?, target: self.place(data)? };
        self.frame.setup.push(point);
        Ok(named)
    }

    /// An array that the runtime can read: where it lies if a descriptor can say that, and otherwise on the host.
    pub(super) fn elements(&mut self, array: &Expr) -> Result<host::Expr> {
        self.named_type(array.ty, array.span)?;
        if self.program.is_plain_section(array) {
            return self.place(array);
        }
        // gfortran 12 fails on some such variables as arguments, but not on their values.
        let value = self.value(array)?;
        Ok(match value.kind {
            host::Kind::Written(_) => {
                host::Expr::new(host::Kind::Parenthesized(Box::new(value.clone())), value.ty, value.rank)
            }
            _ => value,
        })
    }

    /// A host temporary of the target's type that holds the value.
    fn converted(&mut self, target: &Expr, value: &Expr) -> Result<Expr> {
        let temporary = self.temporary(&Expr { rank: value.rank.min(target.rank), ..target.clone() }, None)?;
        if value.rank == ANY_RANK && target.rank > 0 {
            // The value may be a scalar.
            let objects = vec![(self.place(&temporary)?, self.place(target)?.bounds())];
            let allocate = Operation::HostAllocate(Box::new(HostAllocation { objects, ..HostAllocation::default() }));
            let presence = self.presence(target)?;
            self.frame.setup.extend(provided(presence, vec![allocate], &[]));
        }
        let operations = self.set(&temporary, value, true)?;
        self.frame.setup.extend(operations);
        Ok(temporary)
    }

    /// An assignment that gfortran carries out, in a mirror if need be. What it allocates then moves to its allocator.
    pub(super) fn assign_on_host(
        &mut self,
        target: &Expr,
        value: &Expr,
        reallocates: bool,
        place: Span,
    ) -> Result<Option<Vec<Operation>>> {
        if self.program.is_whole_managed(value) {
            self.wait(place);
        }
        let allocates = reallocates && (value.rank > 0 || target.rank == 0 || is_sized_at_run_time(target.ty));
        let is_whole_array = target.rank > 0 && self.program.whole(target).is_some_and(|data| data.rank() > 0);
        if !allocates && !is_whole_array && !self.has_deferred_length(target) && !self.program.is_device_data(target) {
            return Ok(None);
        }
        let settable = self.settable(target)?;
        let mut operations = self.set(&settable, value, allocates)?;
        if allocates {
            operations.extend(self.migration(target, place)?);
        }
        Ok(Some(operations))
    }

    /// gfortran's own assignment.
    pub(super) fn set(&mut self, target: &Expr, value: &Expr, reallocates: bool) -> Result<Vec<Operation>> {
        let change = self.located(target)?;
        let mut variable = self.changed_expression(target, change);
        // gfortran 12 counts on `realloc` to leave a polymorphic scalar where it is.
        if reallocates && target.rank == 0 && target.ty.is_polymorphic() && self.program.memory_of(target).is_some() {
            let fresh = self.temporary(target, None)?;
            let mut operations = self.set(&fresh, value, true)?;
            operations.push(Operation::MoveAllocation { from: self.place(&fresh)?, to: variable });
            return Ok(operations);
        }
        let is_converted = target.symbol().is_some_and(|symbol| self.is_converted(symbol));
        let declared =
            self.program.whole(target).filter(|data| (data.allocatable || is_converted) && !target.ty.is_polymorphic());
        let (is_allocatable, is_deferred) = (declared.is_some(), self.has_deferred_length(target));
        let value = value.unconverted();
        // An array that is allocated takes the bounds of a whole one.
        let value = if reallocates && value.rank > 0 && self.program.is_device_data(value) {
            let change = self.value_if_present(value)?;
            self.changed_expression(value, change)
        } else {
            self.value(value)?
        };
        if is_allocatable && !reallocates {
            let whole_string = vec![host::Subscript::Range(Box::default())];
            variable =
                if target.rank == 0 && is_deferred { variable.subscripted(whole_string) } else { variable.section() };
        }
        // Under -fno-realloc-lhs gfortran's assignment allocates nothing, not even a temporary.
        if reallocates && is_allocatable && self.program.options.no_reallocation {
            let allocate = HostAllocation::like(&variable, value.bounds(), &value);
            let allocate = Operation::when(variable.status("allocated").inverted(), vec![allocate]);
            return Ok(vec![allocate, Operation::Set { target: variable, value }]);
        }
        Ok(vec![Operation::Set { target: variable, value }])
    }
}
