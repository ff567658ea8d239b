//! ALLOCATE and DEALLOCATE, explicit and automatic, as CUF operations.

use cufc_sema::{Allocate, Allocation, Constant};

use super::data::attribute;
use super::descriptor::DescriptorSlot;
use super::prelude::*;
use super::record::Care;

/// More than any heap holds, yet safe to round up: what a size that overflows turns into.
const IMPOSSIBLE_SIZE: i64 = 1 << 62;

impl<'a> FunctionLowerer<'a> {
    pub fn allocate(&mut self, statement: &'a Allocate) -> Result<()> {
        let e = self.e;
        let status = statement.stat.as_ref().map(|_| e.variable(Operand::i32(0)));
        let model = match statement.source.as_ref().or(statement.mold.as_ref()) {
            Some(model) => Some(self.value_with_bounds(model)?),
            None => None,
        };
        for allocation in &statement.objects {
            let slot = self.descriptor_slot(&allocation.object)?;
            let element = match (statement.ty, &model) {
                _ if slot.data.deferred_length => return self.unsupported("allocating characters of deferred length"),
                _ if !slot.data.ty.is_polymorphic() => slot.element,
                (Some(ty), _) => self.element(ty, None)?,
                (None, Some((model, _))) => model.element,
                (None, None) => self.element(slot.data.ty.derived().map_or(Type::Unknown, Type::Derived), None)?,
            };
            let shape = self.requested_shape(&slot, element, allocation, model.as_ref())?;
            let (at, op) = self.allocation(&slot, &shape)?;
            let failure = status.map(|_| e.value(I32, op.clone()));
            match status.zip(failure) {
                Some((status, failure)) => e.assign(status, e.select(e.test(Ne, failure), failure, status.into())),
                None => e.effect(op),
            }
            self.when(failure.map_or(Operand::bool(true), |failure| e.test(Eq, failure)), |this| {
                this.describe_shape(at, slot.data, &shape);
                this.describe_type(at, slot.data, element)?;
                let view = View { base: e.load(Ptr, at), ..shape };
                let Some((source, _)) = model.as_ref().filter(|_| statement.source.is_some()) else {
                    return this.initialise(&view);
                };
                this.each_index(&view.extents(), &mut |this, at| {
                    let value = source.get(this, at)?;
                    this.construct(&this.element_of(&view, at)?, value)
                })
            })?;
        }
        if let Some(pinned) = &statement.pinned {
            self.set(pinned, Value::truth(false))?;
        }
        self.report(status, statement.stat.as_ref(), statement.errmsg.as_ref(), "Allocation on the device heap failed")
    }

    fn requested_shape(
        &mut self,
        slot: &DescriptorSlot,
        element: Element,
        allocation: &'a Allocation,
        model: Option<&(Array, Vec<Operand>)>,
    ) -> Result<View> {
        let mut bounds = Vec::new();
        for (lower, upper) in &allocation.bounds {
            let lower = self.index_or(lower.as_ref(), ONE)?;
            bounds.push((lower, self.e.trips(lower, self.index(upper)?, ONE)));
        }
        if let Some((array, lower)) = model.filter(|_| bounds.is_empty()) {
            bounds.extend(lower.iter().copied().zip(array.extents.iter().copied()));
        }
        if bounds.len() != slot.data.rank() {
            return self.invalid(format!("the bounds do not match the rank of `{}`", slot.name));
        }
        Ok(self.e.dense(Operand::Null, element, &bounds))
    }

    /// The address of the descriptor, and the operation that gives it storage for `shape`.
    fn allocation(&self, slot: &DescriptorSlot, shape: &View) -> Result<(Operand, Op)> {
        let (e, at) = (self.e, self.changeable(slot)?);

        // The product of floats cannot wrap round to a size that would fit.
        let factors = shape.extents().into_iter().chain([shape.element.bytes]);
        let estimate =
            factors.clone().fold(Operand::float(F32, 1.0), |size, factor| e.mul(size, e.convert(F32, factor)));
        let exact = factors.fold(ONE, |size, factor| e.binary(ir::BinaryOp::WrappingMul, size, factor));
        let fits = e.compare(Lt, estimate, like(estimate, IMPOSSIBLE_SIZE));
        let bytes = e.select(fits, exact, Operand::i64(IMPOSSIBLE_SIZE));
        let (name, attribute) = (slot.name.to_owned(), attribute(slot.data.memory));
        Ok((at, Op::Allocate { name, attribute, slot: at, bytes, pointer: slot.data.pointer }))
    }

    /// Allocates with the bounds of the contiguous `shape`, without giving the elements any value.
    pub fn acquire(&mut self, slot: &DescriptorSlot, shape: &View) -> Result<View> {
        let (at, op) = self.allocation(slot, shape)?;
        self.e.effect(op);
        self.describe_shape(at, slot.data, shape);
        self.describe_type(at, slot.data, shape.element)?;
        Ok(View { base: self.e.load(Ptr, at), ..shape.clone() })
    }

    pub fn deallocate(&mut self, objects: &'a [Expr], stat: Option<&'a Expr>, errmsg: Option<&'a Expr>) -> Result<()> {
        let e = self.e;
        let status = stat.map(|_| e.variable(Operand::i32(0)));
        for object in objects {
            let slot = self.descriptor_slot(object)?;
            let op = self.deallocation(&slot)?;
            match status {
                Some(status) => e.assign(status, e.max(status.into(), e.value(I32, op))),
                None => e.effect(op),
            }
        }
        self.report(status, stat, errmsg, "Attempt to deallocate an unallocated object")
    }

    /// Deallocates the components, and gives the operation that deallocates the object itself.
    fn deallocation(&mut self, slot: &DescriptorSlot) -> Result<Op> {
        if Care::Release.is_needed(self.program, slot.element.ty) {
            let contents = self.contents(slot);
            self.when(self.e.test(Ne, contents.base), |this| this.finish(&contents))?;
        }
        let (name, attribute) = (slot.name.to_owned(), attribute(slot.data.memory));
        Ok(Op::Deallocate { name, attribute, slot: self.changeable(slot)? })
    }

    /// Deallocates an allocatable if it is allocated.
    pub fn discard(&mut self, slot: &DescriptorSlot) -> Result<()> {
        let is_allocated = self.e.test(Ne, self.e.load(Ptr, self.changeable(slot)?));
        self.when(is_allocated, |this| this.deallocation(slot).map(|op| this.e.effect(op)))
    }

    pub fn move_allocation(&mut self, from: &'a Expr, to: &'a Expr) -> Result<()> {
        let (from, to) = (self.descriptor_slot(from)?, self.descriptor_slot(to)?);
        self.discard(&to)?;
        let (source, target) = (self.changeable(&from)?, self.changeable(&to)?);
        self.e.copy(target, source, Operand::i64(self.descriptor_bytes(from.data) as i64), 8);
        if from.data.ty != to.data.ty {
            self.describe_type(target, to.data, self.contents(&from).element)?;
        }
        self.e.store(source, Operand::Null);
        Ok(())
    }

    fn report(
        &mut self,
        status: Option<ir::Reg>,
        stat: Option<&'a Expr>,
        errmsg: Option<&'a Expr>,
        message: &str,
    ) -> Result<()> {
        let Some((status, stat)) = status.zip(stat) else { return Ok(()) };
        self.set(stat, Value::Simple(status.into()))?;
        let Some(errmsg) = errmsg else { return Ok(()) };
        let ty = Type::Character { kind: 1, length: None };
        let message = self.constant(ty, &Constant::Character(message.to_owned()))?;
        self.when(self.e.test(Ne, status.into()), |this| this.set(errmsg, message))
    }
}
