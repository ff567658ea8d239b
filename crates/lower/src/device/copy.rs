//! Intrinsic assignment of values that are more than their bytes.
//!
//! An allocatable component keeps its storage wherever the new value fits. That spares the device heap, and is the
//! only way to assign to a component that the host allocated, which device code cannot free.

use cufc_sema::{BindingKind, Component};

use super::descriptor::DescriptorSlot;
use super::prelude::*;
use super::record::Care;

/// The subroutine that a type binds to assignment between two of its values, if they may have this rank.
pub fn defined_assignment(program: &Program, ty: Type, rank: usize) -> Option<SymbolId> {
    let id = ty.derived()?;
    let named = |name: &str| program[id].bindings.iter().find(|binding| binding.name == name).map(|found| &found.kind);
    let BindingKind::Generic(specifics) = named("assignment(=)")? else { return None };
    specifics.iter().find_map(|name| {
        let &BindingKind::Specific { procedure: Some(procedure), .. } = named(name)? else { return None };
        let signature = program.signature(procedure)?;
        let suits = |dummy: &Variable| {
            let has_rank = dummy.rank() == rank || signature.elemental;
            has_rank && dummy.ty.derived().is_some_and(|wanted| program.extends(id, wanted))
        };
        signature.dummies.iter().all(|&dummy| program.variable(dummy).is_some_and(suits)).then_some(procedure)
    })
}

/// Whether assignment of its owner does more for a component than copy its bytes.
pub fn needs_assignment(program: &Program, component: &Variable) -> bool {
    let is_defined = || !component.pointer && defined_assignment(program, component.ty, component.rank()).is_some();
    component.allocatable || is_defined()
}

impl<'a> FunctionLowerer<'a> {
    /// Assigns to one element. The value may be that element, but no part of it.
    pub fn assign_element(&mut self, target: &View, at: &[Operand], value: Value) -> Result<()> {
        if !Care::Assign.is_needed(self.program, target.element.ty) {
            return self.store(target, at, value);
        }
        let (e, target) = (self.e, self.element_of(target, at)?);
        let Value::Record(source, _) = value else { return self.store(&target, &[], value) };
        if target.element.dynamic.is_none() {
            return self.assign_components(&target, source);
        }
        // A type that needs no care has no such binding, and then nothing says that the value was assigned.
        let done = e.builder().register(I1);
        e.assign(done, Operand::bool(false));
        let op = self.care_operation(Care::Assign, &target, &[source])?;
        e.builder().push(Some(done), op);
        self.when(e.not(done.into()), |this| this.store(&target, &[], value))
    }

    /// Assigns the value at `source` to a scalar of derived type.
    pub fn assign_components(&mut self, target: &View, source: Operand) -> Result<()> {
        let (e, program) = (self.e, self.program);
        self.check_nesting(target.element.ty)?;
        let copy_between = |start: u64, end: Operand| {
            let bytes = e.sub(end, Operand::i64(start as i64));
            let align =
                target.element.align.min(1 << (start | bytes.as_int().unwrap_or(1) as u64 | 8).trailing_zeros());
            if bytes != ZERO {
                e.copy(e.field(target.base, start), e.field(source, start), bytes, align);
            }
        };
        let mut done = 0;
        for component in self.components(target.element.ty) {
            let data = &component.data;
            if needs_assignment(program, data) || (!data.pointer && Care::Assign.is_needed(program, data.ty)) {
                copy_between(done, Operand::i64(component.offset as i64));
                self.assign_component(target, &View::scalar(source, target.element), component)?;
                done = component.offset + program.storage_layout(data).map_or(0, |(bytes, _)| bytes);
            }
        }
        copy_between(done, target.element.bytes);
        Ok(())
    }

    fn assign_component(&mut self, target: &View, source: &View, component: &'a Component) -> Result<()> {
        match (self.component(target, component)?, self.component(source, component)?) {
            (Object::DescriptorSlot(to), Object::DescriptorSlot(from)) => self.assign_allocatable(&to, &from),
            (Object::Memory(to), Object::Memory(from)) => self.assign_contents(&to, &from),
            _ => Ok(()),
        }
    }

    fn assign_allocatable(&mut self, to: &DescriptorSlot<'a>, from: &DescriptorSlot<'a>) -> Result<()> {
        let (e, old, new) = (self.e, self.contents(to), self.contents(from));
        let fits = e.and(e.test(Ne, new.base), self.has_form(&old, new.element, &new.extents())?);
        self.when(e.not(fits), |this| {
            this.discard(to)?;
            this.when(e.test(Ne, new.base), |this| this.acquire(to, &new).and_then(|fresh| this.initialise(&fresh)))
        })?;
        self.when(e.test(Ne, new.base), |this| {
            let at = this.changeable(to)?;
            this.describe_shape(at, to.data, &new);
            let target = View { base: e.load(Ptr, at), label: old.label.clone(), ..new.clone() };
            this.assign_contents(&target, &new)
        })
    }

    /// Whether there is data, with these extents and the dynamic type and length of `element`.
    pub fn has_form(&self, data: &View, element: Element, extents: &[Operand]) -> Result<Operand> {
        let e = self.e;
        let mut pairs: Vec<_> = data.extents().into_iter().zip(extents.iter().copied()).collect();
        match data.element.dynamic {
            Some(dynamic) => pairs.push((dynamic, self.dynamic_type(element)?)),
            None => pairs.push((data.element.bytes, element.bytes)),
        }
        let alike = pairs.into_iter().fold(Operand::bool(true), |all, (a, b)| e.and(all, e.compare(Eq, a, b)));
        // The bounds of what is not allocated are undefined.
        Ok(e.select(e.test(Ne, data.base), alike, Operand::bool(false)))
    }

    /// Assigns the data of one component to that of another. Both are contiguous.
    fn assign_contents(&mut self, to: &View, from: &View) -> Result<()> {
        let (program, ty) = (self.program, to.element.ty);
        if let Some(procedure) = defined_assignment(program, ty, to.dimensions.len()) {
            return self.call_assignment(procedure, to, from);
        }
        if !Care::Assign.is_needed(program, ty) {
            self.announce(&to.label);
            self.e.copy(to.base, from.base, self.e.byte_size(from), from.element.align);
            return Ok(());
        }
        self.each_index(&to.extents(), &mut |this, at| this.assign_element(to, at, this.load(from, at)?))
    }
}
