//! Array and structure constructors, which are built in temporaries.

use cufc_ir::Reg;
use cufc_sema::LoopRange;

use super::descriptor::is_null;
use super::prelude::*;

impl<'a> FunctionLowerer<'a> {
    pub fn construct_array(&mut self, ty: Type, items: &'a [Expr]) -> Result<View> {
        // The items outside implied DOs are evaluated here, once, since their sizes are needed first.
        let (mut prepared, mut size) = (Vec::new(), ZERO);
        for item in items {
            let array = (!matches!(item.kind, ExprKind::ImpliedDo(..))).then(|| self.array(item)).transpose()?;
            let count = match &array {
                Some(array) => self.e.product(&array.extents),
                None => self.count(item)?,
            };
            size = self.e.add(size, count);
            prepared.push(array);
        }
        let length = prepared.iter().flatten().find_map(|array| array.element.length());
        let list = self.temporary(self.element(ty.derived().map_or(ty, Type::Derived), length)?, &[size]);
        let filled = self.e.variable(ZERO);
        for (item, array) in items.iter().zip(prepared) {
            match array {
                Some(array) => self.append_array(&list, filled, &array)?,
                None => self.append(&list, filled, item)?,
            }
        }
        self.own_components(&list);
        Ok(list)
    }

    /// How many values an item stands for.
    fn count(&mut self, item: &'a Expr) -> Result<Operand> {
        let e = self.e;
        let ExprKind::ImpliedDo(range, items) = &item.kind else {
            return if item.rank == 0 {
                Ok(ONE)
            } else {
                self.scoped(|this| Ok(e.product(&this.array(item)?.extents)))
            };
        };
        let one_pass = |this: &mut Self| items.iter().try_fold(ZERO, |sum, item| Ok(e.add(sum, this.count(item)?)));
        if !items.iter().any(|item| size_depends_on(item, range.variable)) {
            return Ok(e.mul(self.trip_count(range)?, one_pass(self)?));
        }
        let total = e.variable(ZERO);
        self.counted_loop(range, |this| one_pass(this).map(|count| e.increase(total, count)))?;
        Ok(total.into())
    }

    fn trip_count(&mut self, range: &'a LoopRange) -> Result<Operand> {
        Ok(self.e.trips(self.index(&range.first)?, self.index(&range.last)?, self.index_or(range.step.as_ref(), ONE)?))
    }

    fn append(&mut self, list: &View, filled: Reg, item: &'a Expr) -> Result<()> {
        match &item.kind {
            ExprKind::ImpliedDo(range, items) => {
                self.counted_loop(range, |this| items.iter().try_for_each(|item| this.append(list, filled, item)))
            }
            _ => self.array(item).and_then(|array| self.append_array(list, filled, &array)),
        }
    }

    fn append_array(&mut self, list: &View, filled: Reg, array: &Array<'a>) -> Result<()> {
        self.each_index(&array.extents, &mut |this, at| {
            let value = array.get(this, at)?;
            this.push(list, filled, value)
        })
    }

    /// Puts a value at the index in `filled`, and advances that.
    pub fn push(&mut self, list: &View, filled: Reg, value: Value) -> Result<()> {
        self.construct(&self.element_of(list, &[self.e.read(filled)])?, value)?;
        self.e.increase(filled, ONE);
        Ok(())
    }

    pub fn structure(&mut self, ty: Type, values: &'a [Option<Expr>]) -> Result<Value> {
        let record = self.temporary(self.element(ty, None)?, &[]);
        self.start_lifetime(&record)?;
        let components = ty.derived().into_iter().flat_map(|id| &self.program[id].components);
        for (component, value) in components.zip(values) {
            let Some(value) = value.as_ref().filter(|value| !is_null(value)) else { continue };
            match self.component(&record, component)? {
                Object::DescriptorSlot(slot) if slot.data.pointer => {
                    let target = self.target(value)?;
                    self.associate_pointer(&slot, target)?;
                }
                object => self.assign_object(object, value, false)?,
            }
        }
        Ok(Value::Record(record.base, None))
    }
}

/// Whether the number of values in an item may change with the index of an implied DO around it.
fn size_depends_on(item: &Expr, index: SymbolId) -> bool {
    let mentions = |expr: &Expr| expr.any(&mut |part| part.symbol() == Some(index));
    match &item.kind {
        ExprKind::ImpliedDo(range, items) => {
            [&range.first, &range.last].into_iter().chain(&range.step).any(mentions)
                || items.iter().any(|inner| size_depends_on(inner, index) || size_depends_on(inner, range.variable))
        }
        _ => item.rank > 0 && mentions(item),
    }
}
