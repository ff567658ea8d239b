//! Pointer assignment.

use cufc_ir::host::Replacement;
use cufc_sema::Range;

use super::prelude::*;

impl Rewriter<'_> {
    pub(super) fn pointer_assignment(
        &mut self,
        pointer: &Expr,
        bounds: &[Range],
        target: &Expr,
        place: Span,
    ) -> Result<Vec<Patch>> {
        self.check_memories(pointer, target, place)?;
        let mut patches = self.refer(pointer)?;
        patches.extend(self.read_all(bounds.iter().flat_map(|range| range.lower.iter().chain(&range.upper)))?);
        let mut change = self.pointer_target(target)?;
        if bounds.iter().any(|range| range.upper.is_some()) {
            change = self.remapped(target, change, place)?;
        }
        patches.extend(change.patches(target.span, Replacement::Place));
        Ok(patches)
    }

    fn check_memories(&mut self, pointer: &Expr, target: &Expr, place: Span) -> Result<()> {
        let (program, name) = (&*self.program, self.sources.text(pointer.span));
        if program.is_device_data(target) && program.memory_of(pointer).is_none() && pointer.ty != Type::Unknown {
            let problem =
                Diagnostic::error(place, format!("`{name}` is a host pointer, but its target is in device memory"));
            return self.refuse(problem.hint("give the pointer the `device` attribute"));
        }
        let may_be_reachable =
            |named| program.may_be_cuda_data(named) || program.parts(named).any(|part| part.pointer || part.dummy);
        if program.is_device_data(pointer) && target.designator().is_some_and(|named| !may_be_reachable(named)) {
            let message = format!("`{name}` is a device pointer, but its target is in host memory");
            self.diagnostics.push(Diagnostic::warning(place, message).hint("give the target the `device` attribute"));
        }
        Ok(())
    }

    /// What a pointer or an associate name is to be aimed at. If that were `p%x` as it is written, gfortran would make a
    /// copy on the host wherever the name is passed on.
    pub(super) fn pointer_target(&mut self, target: &Expr) -> Result<Change> {
        let is_cuda_data = self.program.is_reachable(target) && self.program.has_attribute(target);
        if is_cuda_data && self.is_parts(target) && self.has_whole_strides(target) {
            return self.view_of(target).map(Change::Whole);
        }
        if self.program.is_device_data(target) && !self.program.is_plain_section(target) {
            let message = "a name for device data whose elements are no whole number of their own size apart";
            return self.refuse(Diagnostic::unsupported(target.span, message).hint("copy it to a device array"));
        }
        self.located(target)
    }

    /// gfortran gives a new shape only to a target that is contiguous by its declaration, which no dummy in device memory
    /// is any longer. So the target goes by way of a pointer that is.
    fn remapped(&mut self, target: &Expr, change: Change, place: Span) -> Result<Change> {
        let is_plain = target.ty.is_numeric() || matches!(target.ty, Type::Logical(_) | Type::Derived(_));
        if !is_plain
            || !(2..ANY_RANK).contains(&target.rank)
            || self.program.is_contiguous(target)
            || !self.is_steady(target)
        {
            return Ok(change);
        }
        let attributes =
            Variable { pointer: true, contiguous: true, memory: self.program.memory_of(target), ..Variable::default() };
        let between = self.temporary_like(target, attributes)?;
        let (pointer, data) = (self.place(&between)?, self.changed_expression(target, change));
        let arguments = vec![Argument::view(data.clone(), false), Argument::site(&self.site(place, &[target.span]))];
        self.frame.setup.push(Operation::Call(Callee::Runtime(entry::CHECK_REMAPPING).call(arguments)));
        self.frame.setup.push(Operation::Point { pointer: pointer.clone(), target: data });
        Ok(Change::Whole(pointer))
    }
}
