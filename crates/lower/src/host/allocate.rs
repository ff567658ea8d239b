//! ALLOCATE and DEALLOCATE.
//!
//! The runtime fills the descriptor of an object whose size is known. A polymorphic object or one of deferred length
//! is allocated by gfortran, which knows its size, and then moved to its allocator.

use cufc_ir::host::{Allocator, Operation, Passed, ResultShape, Status};
use cufc_sema::{Allocate, Allocation, Expr, Type};
use cufc_syntax::{Diagnostic, Span};

use super::expression::is_plain_section;
use super::operand::{Temporaries, intrinsic_type};
use super::{Lowerer, Result};

impl Lowerer<'_> {
    pub(super) fn allocate(&mut self, statement: &Allocate, place: Span) -> Result<Option<Vec<Operation>>> {
        let Allocate { objects, source, mold, stat, errmsg, pinned, stream, .. } = statement;
        for Allocation { object, bounds, .. } in objects {
            self.refer(object)?;
            bounds
                .iter()
                .flat_map(|(lower, upper)| lower.iter().chain([upper]))
                .try_for_each(|bound| self.read(bound))?;
        }
        let status = self.status(stat.as_ref(), errmsg.as_ref())?;
        let copies_cuda_data = |source: &Expr| {
            self.program.is_device_data(source) || objects.iter().any(|each| self.needs_deep_copy(&each.object, source))
        };
        if objects.iter().all(|each| self.memory_of(&each.object).is_none())
            && !source.iter().any(copies_cuda_data)
            && pinned.is_none()
            && stream.is_none()
        {
            source.iter().try_for_each(|source| self.read(source))?;
            return mold.iter().try_for_each(|mold| self.refer(mold)).map(|()| None);
        }
        let mut temporaries = Temporaries::default();
        let model =
            source.as_ref().or(mold.as_ref()).map(|model| self.stable(&mut temporaries, model, place)).transpose()?;
        let mut steps: Vec<Vec<Operation>> = Vec::new();
        if let Some(pinned) = pinned {
            self.set_on_host(pinned)?;
            temporaries.setup.push(Operation::Fortran(format!("{} = .true.", self.text(pinned.span))));
        }
        for allocation in objects {
            steps.extend(self.allocate_one(statement, allocation, model.as_ref(), status.as_ref(), place)?);
            if let Some(source) = model.as_ref().filter(|_| source.is_some()) {
                steps.push(self.fill(&allocation.object, source, place)?);
            }
        }
        Ok(Some(temporaries.around(until_failure(steps, status.as_ref()))))
    }

    fn status(&mut self, stat: Option<&Expr>, errmsg: Option<&Expr>) -> Result<Option<Status>> {
        stat.into_iter().chain(errmsg).try_for_each(|variable| self.set_on_host(variable))?;
        Ok(stat.map(|stat| Status { stat: self.text(stat.span), errmsg: errmsg.map(|errmsg| self.text(errmsg.span)) }))
    }

    /// An expression that can be named several times, and asked for its bounds.
    pub(super) fn stable(&mut self, temporaries: &mut Temporaries, expr: &Expr, place: Span) -> Result<Expr> {
        if expr.designator().is_some() && is_plain_section(self, expr) {
            return self.refer(expr).map(|()| expr.clone());
        }
        self.evaluate(temporaries, expr, place)
    }

    /// The steps that allocate one object, each of which may fail.
    fn allocate_one(
        &mut self,
        statement: &Allocate,
        allocation: &Allocation,
        model: Option<&Expr>,
        status: Option<&Status>,
        place: Span,
    ) -> Result<Vec<Vec<Operation>>> {
        let target = &allocation.object;
        if self.program.whole(target).is_some_and(|own| !own.allocatable && !own.pointer) {
            return self.refuse(Diagnostic::error(
                target.span,
                format!("`{}` is neither allocatable nor a pointer", self.sources.text(target.span)),
            ));
        }
        let site = self.site(place, &[target.span]);
        let by_gfortran = self.memory_of(target).is_none()
            || target.ty.is_polymorphic()
            || matches!(target.ty, Type::Character { length: None, .. });
        if by_gfortran {
            let mut steps = vec![vec![self.plain_allocate(statement, allocation, model, status)]];
            if self.memory_of(target).is_some() {
                steps.push(vec![Operation::Rehome { object: self.object(target)?, status: status.cloned(), site }]);
            }
            return Ok(steps);
        }
        let (object, bounds) = (self.object(target)?, self.allocation_bounds(allocation, model)?);
        let pinned = statement
            .pinned
            .as_ref()
            .filter(|_| object.allocator == Allocator::Pinned)
            .map(|pinned| self.text(pinned.span));
        let stream = statement.stream.as_ref().map(|stream| self.read_text(stream)).transpose()?;
        let mut afterwards = self.give_default_value(target, place)?;
        if let Some(pinned) = &pinned {
            let data =
                (Passed::View { ty: object.value.ty.clone(), rank: None, changed: false }, object.value.text.clone());
            let kind = self.function_reference(
                cufc_abi::entry::MEMORY_KIND.name,
                vec![data],
                (intrinsic_type("integer(4)"), ResultShape::Scalar),
            );
            afterwards
                .push(Operation::Fortran(format!("if ({kind} /= {}) {pinned} = .false.", Allocator::Pinned.index())));
        }
        Ok(vec![
            vec![Operation::Allocate { object, bounds, status: status.cloned(), pinned, stream, site }],
            afterwards,
        ])
    }

    pub(super) fn plain_allocate(
        &self,
        statement: &Allocate,
        allocation: &Allocation,
        model: Option<&Expr>,
        status: Option<&Status>,
    ) -> Operation {
        let object = &allocation.object;
        // gfortran 16 gives the declared type to a polymorphic object whose MOLD= is not polymorphic.
        let fixed =
            model.and_then(|own| own.ty.derived().filter(|_| object.ty.is_polymorphic() && !own.ty.is_polymorphic()));
        let named = fixed.and_then(|id| self.program.name_of_type(self.scope, id));
        let ty =
            statement.type_text.map(|span| self.text(span)).or(named).map(|ty| format!("{ty} :: ")).unwrap_or_default();
        let takes_type = object.ty.is_polymorphic() || matches!(object.ty, Type::Character { length: None, .. });
        let mold = model
            .filter(|_| ty.is_empty() && (takes_type || object.ty == Type::Unknown))
            .map(|model| format!(", mold={}", self.text(model.span)));
        let shape = match model.filter(|model| allocation.bounds.is_empty() && model.rank > 0) {
            Some(model) => format!(
                "({})",
                self.bounds_of(model).chunks(2).map(|pair| pair.join(":")).collect::<Vec<_>>().join(", ")
            ),
            None => String::new(),
        };
        Operation::Fortran(format!(
            "allocate({ty}{}{shape}{}{})",
            self.text(allocation.span),
            mold.unwrap_or_default(),
            options(status)
        ))
    }

    fn allocation_bounds(&mut self, allocation: &Allocation, model: Option<&Expr>) -> Result<Vec<String>> {
        let written = allocation.bounds.iter().flat_map(|(lower, upper)| {
            [lower.as_ref().map_or("1".to_owned(), |own| self.text(own.span)), self.text(upper.span)]
        });
        let bounds: Vec<String> = model
            .filter(|_| allocation.bounds.is_empty())
            .map_or_else(|| written.collect(), |model| self.bounds_of(model));
        if bounds.len() == 2 * allocation.object.rank {
            return Ok(bounds);
        }
        let (name, rank) = (self.sources.text(allocation.object.span), allocation.object.rank);
        self.refuse(Diagnostic::error(
            allocation.span,
            format!("`{name}` has rank {rank}, but is given {} dimensions", bounds.len() / 2),
        ))
    }

    pub(super) fn bounds_of(&self, model: &Expr) -> Vec<String> {
        let text = self.text(model.span);
        (1..=model.rank)
            .flat_map(|dimension| ["lbound", "ubound"].map(|bound| format!("{bound}({text}, {dimension}, 8)")))
            .collect()
    }

    /// Copies SOURCE= into an object that has its shape and type already.
    fn fill(&mut self, object: &Expr, source: &Expr, place: Span) -> Result<Vec<Operation>> {
        if object.ty.is_polymorphic() || self.needs_deep_copy(object, source) {
            return self.copy_into(object, source, place);
        }
        let outer = std::mem::replace(&mut self.program.options.no_reallocation, true);
        let operations = self.assign(object, source, place);
        self.program.options.no_reallocation = outer;
        let whole = format!("{}{}", self.text(object.span), super::text::colons(object.rank));
        Ok(operations?.unwrap_or_else(|| vec![Operation::Fortran(format!("{whole} = {}", self.text(source.span)))]))
    }

    pub(super) fn deallocate(
        &mut self,
        objects: &[Expr],
        stat: Option<&Expr>,
        errmsg: Option<&Expr>,
        place: Span,
    ) -> Result<Option<Vec<Operation>>> {
        objects.iter().try_for_each(|object| self.refer(object))?;
        let status = self.status(stat, errmsg)?;
        if !objects.iter().any(|object| self.is_freed_directly(object)) {
            return Ok(None);
        }
        let mut steps = Vec::new();
        for target in objects {
            steps.push(vec![if self.is_freed_directly(target) {
                Operation::Deallocate {
                    object: self.object(target)?,
                    status: status.clone(),
                    site: self.site(place, &[target.span]),
                }
            } else {
                Operation::Fortran(format!("deallocate({}{})", self.text(target.span), options(status.as_ref())))
            }]);
        }
        Ok(Some(until_failure(steps, status.as_ref())))
    }

    /// Whatever has components to free or finalise is left to gfortran, whose `free` reaches the runtime.
    fn is_freed_directly(&self, object: &Expr) -> bool {
        let has_final = |ty: Type| ty.derived().is_some_and(|id| self.program[id].has_final);
        let plain = !has_final(object.ty)
            && !self.program.has_component(object.ty, &|part| part.allocatable || has_final(part.ty));
        let dynamic = self.program.whole(object).is_some_and(|own| own.allocatable || own.pointer);
        self.memory_of(object).is_some() && plain && dynamic && !object.ty.is_polymorphic()
    }
}

fn options(status: Option<&Status>) -> String {
    let errmsg = status.and_then(|own| own.errmsg.as_ref()).map(|errmsg| format!(", errmsg={errmsg}"));
    status.map(|own| format!(", stat={}{}", own.stat, errmsg.unwrap_or_default())).unwrap_or_default()
}

/// Takes each step only while STAT= shows no failure.
fn until_failure(steps: Vec<Vec<Operation>>, status: Option<&Status>) -> Vec<Operation> {
    let Some(status) = status else { return steps.concat() };
    let mut steps = steps.into_iter().filter(|step| !step.is_empty());
    let first = steps.next().unwrap_or_default();
    first
        .into_iter()
        .chain(steps.map(|then| Operation::If {
            condition: format!("{} == 0", status.stat),
            then,
            otherwise: Vec::new(),
        }))
        .collect()
}
