//! The checks of subscripts that `-Mbounds` and `-fcheck=bounds` ask for.

use super::prelude::*;

impl Lowerer<'_> {
    /// Ends the kernel unless `count` subscripts, from `first` to `last`, lie within one dimension of an array.
    pub fn check_subscripts(
        &mut self,
        base: SymbolId,
        array: &View,
        position: usize,
        [first, last, count]: [Operand; 3],
    ) {
        let (e, dimension) = (self.e, &array.dimensions[position]);
        let mut inside = e.compare(Ge, e.min(first, last), dimension.lower);
        if !array.assumed_size || position + 1 < array.dimensions.len() {
            inside = e.and(inside, e.compare(Le, e.max(first, last), e.upper_bound(dimension)));
        }
        let message = format!("subscript {} of '{}' is out of bounds", position + 1, self.program[base].name);
        e.fault_unless(e.or(inside, e.test(Le, count)), message);
    }
}
