//! Reductions with DIM and `matmul`, whose results stay on the device.

use cufc_abi::entry::along::FEW_PARTS;
use cufc_sema::offload::{Destination, Staged, is_computed_on_device};

use crate::rewrite::prelude::*;

/// The runtime's choice of parts leaves few enough after so many further passes.
const PASSES: i64 = 3;

impl Rewriter<'_> {
    /// `target = value`, for a plain section of the value's type.
    pub(in crate::rewrite) fn staged_assignment(
        &mut self,
        target: &Expr,
        value: &Expr,
        reallocates: bool,
    ) -> Result<Vec<Operation>> {
        let last = Destination::Variable { target, reallocates };
        let Some(combination) = Staged::of(self.program, value).and_then(|staged| staged.combination()) else {
            return self.stage(value, last);
        };
        self.enclosed(|this| {
            let model = Expr { rank: value.rank + 1, ..value.clone() };
            let mut temporary = || this.temporary(&model, Some(DataAttribute::Device));
            let (partial, fewer) = (temporary()?, temporary()?);
            let combined = combination.of(&partial, value.span);
            let mut operations = this.stage(value, Destination::Parts(&partial))?;

            let (mut pass, parts) = (this.stage(&combined, Destination::Parts(&fewer))?, this.place(&partial)?);
            let count = parts.measure("size", Some(combination.dimension));
            pass.push(Operation::MoveAllocation { from: this.place(&fewer)?, to: parts });
            let are_many = host::Expr::integer(FEW_PARTS as i64).compare(Operator::LESS, count);
            let (index, body) = (this.local(host::WIDE), vec![Operation::when(are_many, pass)]);
            operations.push(Operation::Do { index, count: host::Expr::integer(PASSES), body });

            operations.extend(this.stage(&combined, last)?);
            Ok(operations)
        })
    }

    fn stage(&mut self, value: &Expr, to: Destination) -> Result<Vec<Operation>> {
        let Some(staged) = Staged::of(self.program, value) else {
            return self.refuse(Diagnostic::internal(value.span, "no-stages"));
        };
        self.enclosed(|this| {
            let region = this.outline(|program, sources, scope| staged.region(program, sources, scope, to))?;
            Ok(vec![this.run(&region)?])
        })
    }

    /// A device temporary that gets an array's value ahead of the statement, if kernels can work that out then.
    pub(in crate::rewrite) fn computed_ahead(&mut self, array: &Expr) -> Result<Option<Expr>> {
        let is_computed = !self.program.is_device_data(array) && is_computed_on_device(self.program, array);
        if !is_computed || !self.varying.is_empty() || self.frame.is_masked {
            return Ok(None);
        }
        self.evaluate(array, Some(DataAttribute::Device)).map(Some)
    }
}
