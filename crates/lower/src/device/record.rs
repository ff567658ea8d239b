//! What values of derived type need besides their bytes: default values, and care for allocatable components.

use cufc_sema::Component;

use super::descriptor::{DescriptorSlot, has_descriptor};
use super::prelude::*;

/// How deep allocatable components may nest. Only a recursive type gets this far.
const NESTING_LIMIT: usize = 12;

impl<'a> FunctionLowerer<'a> {
    fn components(&self, ty: Type) -> &'a [Component] {
        ty.derived().map_or(&[], |id| &self.program[id].components)
    }

    /// Whether a type has allocatable components, at any depth.
    pub fn owns_storage(&self, ty: Type) -> bool {
        self.program.has_component(ty, &|data| data.allocatable)
    }

    /// Gives a new variable its default value, and its allocatable components an end.
    pub fn start_lifetime(&mut self, view: &View) -> Result<()> {
        if view.element.ty.derived().is_some_and(|id| self.program[id].has_final) {
            return self.unsupported("a variable of a type with a FINAL procedure");
        }
        self.initialise(view)?;
        self.own_components(view);
        Ok(())
    }

    /// Deallocates the components of `view` at the end of the current scope.
    pub fn own_components(&mut self, view: &View) {
        if self.owns_storage(view.element.ty) {
            self.cleanups.push(Cleanup::Components(view.clone()));
        }
    }

    /// Default initialisation.
    pub fn initialise(&mut self, view: &View) -> Result<()> {
        let has_default = |data: &Variable| data.initialised || data.initial.is_some() || data.allocatable;
        let program = self.program;
        let wanted =
            |data: &Variable| has_default(data) || (!data.pointer && program.has_component(data.ty, &has_default));
        self.each_component(view, &wanted, &mut |this, owner, component| {
            let data = &component.data;
            if has_descriptor(data) {
                this.e.store(this.e.field(owner.base, component.offset), Operand::Null);
                return Ok(());
            }
            let Object::Memory(part) = this.component(owner, component)? else { return Ok(()) };
            match &data.initial {
                Some(value) if value.extents().is_empty() => {
                    this.fill(&part, &this.uniform(data.ty, this.constant(data.ty, value)?)?)
                }
                Some(value) => this.fill(&part, &Array::stored(this.table(&component.name, data.ty, value)?)),
                None if data.initialised => this.unsupported(format!("the default value of `{}`", component.name)),
                None => this.initialise(&part),
            }
        })
    }

    fn each_component(
        &mut self,
        view: &View,
        wanted: &dyn Fn(&Variable) -> bool,
        visit: &mut dyn FnMut(&mut Self, &View, &'a Component) -> Result<()>,
    ) -> Result<()> {
        let components: Vec<_> = self.components(view.element.ty).iter().filter(|each| wanted(&each.data)).collect();
        if components.is_empty() {
            return Ok(());
        }
        self.each_index(&view.extents(), &mut |this, at| {
            let owner = this.element_of(view, at)?;
            components.iter().try_for_each(|component| visit(this, &owner, component))
        })
    }

    /// Visits the allocatable components of each element, but not those inside other allocatables.
    fn each_allocatable(
        &mut self,
        view: &View,
        visit: &mut dyn FnMut(&mut Self, DescriptorSlot<'a>) -> Result<()>,
    ) -> Result<()> {
        let (program, ty) = (self.program, view.element.ty);
        if nests_deeper(program, ty, NESTING_LIMIT) {
            return self.unsupported(format!("copying or ending a value of the recursive {}", program.type_name(ty)));
        }
        let owns = |data: &Variable| !data.pointer && program.has_component(data.ty, &|inner| inner.allocatable);
        self.each_component(view, &|data| data.allocatable || owns(data), &mut |this, owner, component| match this
            .component(owner, component)?
        {
            Object::DescriptorSlot(slot) => visit(this, slot),
            Object::Memory(part) => this.each_allocatable(&part, visit),
            Object::Registers(..) => Ok(()),
        })
    }

    pub fn release_components(&mut self, view: &View) -> Result<()> {
        self.each_allocatable(view, &mut |this, slot| this.discard(&slot))
    }

    /// Gives a value that was copied bit by bit allocatable components of its own.
    fn duplicate_components(&mut self, view: &View) -> Result<()> {
        self.each_allocatable(view, &mut |this, slot| {
            let (e, original) = (this.e, this.contents(&slot));
            this.when(e.test(Ne, original.base), |this| {
                e.store(this.changeable(&slot)?, Operand::Null);
                let copy = this.acquire(&slot, &original)?;
                e.copy(copy.base, original.base, e.byte_size(&original), original.element.align);
                this.duplicate_components(&copy)
            })
        })
    }

    /// Puts a value into a scalar that holds none yet.
    pub fn construct(&mut self, target: &View, value: Value) -> Result<()> {
        self.store(target, &[], value)?;
        self.duplicate_components(target)
    }

    /// Intrinsic assignment to one element. The value may be, or lie in, that element.
    pub fn assign_element(&mut self, target: &View, at: &[Operand], value: Value) -> Result<()> {
        if !self.owns_storage(target.element.ty) {
            return self.store(target, at, value);
        }
        let (copy, target) = (self.temporary(target.element, &[]), self.element_of(target, at)?);
        self.construct(&copy, value)?;
        self.release_components(&target)?;
        self.store(&target, &[], Value::Record(copy.base))
    }
}

fn nests_deeper(program: &Program, ty: Type, limit: usize) -> bool {
    let mut inner = ty.derived().into_iter().flat_map(|id| &program[id].components).map(|component| &component.data);
    inner.any(|data| !data.pointer && (limit == 0 || nests_deeper(program, data.ty, limit - 1)))
}
