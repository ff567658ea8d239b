//! A number that the runtime works out from a launch's parameters: how much stack a thread will want.

/// One step of a formula, whose last term gives its value. Operands are the indices of earlier terms.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Term {
    pub kind: TermKind,
    pub left: u64,
    pub right: u64,
}

#[repr(u64)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TermKind {
    Unknown,
    /// `left`, as a signed number.
    Constant,
    /// The signed integer of `right` bytes at the offset `left` of the parameter block.
    Parameter,
    /// Along the axis `left`.
    BlockSize,
    GridSize,
    Add,
    Subtract,
    Multiply,
    Divide,
    /// A known operand bounds this, whatever the other is.
    Min,
    Max,
}

/// `None` if the launch does not tell.
pub fn evaluate(terms: &[Term], parameters: &[u64], grid: [u32; 3], block: [u32; 3]) -> Option<i64> {
    let mut values: Vec<Option<i64>> = Vec::with_capacity(terms.len());
    for &Term { kind, left, right } in terms {
        let operands = [left, right].map(|index| values.get(index as usize).copied().flatten());
        let apply = |operation: fn(i64, i64) -> Option<i64>| operation(operands[0]?, operands[1]?);
        values.push(match kind {
            TermKind::Unknown => None,
            TermKind::Constant => Some(left as i64),
            TermKind::Parameter => parameters.get(left as usize / 8).map(|word| {
                let spare = 64 - 8 * right;
                ((word >> (8 * (left % 8)) << spare) as i64) >> spare
            }),
            TermKind::BlockSize => Some(block[left as usize].into()),
            TermKind::GridSize => Some(grid[left as usize].into()),
            TermKind::Add => apply(i64::checked_add),
            TermKind::Subtract => apply(i64::checked_sub),
            TermKind::Multiply => apply(i64::checked_mul),
            TermKind::Divide => apply(i64::checked_div),
            TermKind::Min => operands.into_iter().flatten().min(),
            TermKind::Max => apply(|first, second| Some(first.max(second))),
        });
    }
    values.pop().flatten()
}

#[cfg(test)]
mod tests {
    use super::TermKind::*;
    use super::*;

    #[test]
    fn a_formula_reads_parameters_and_gives_up_on_the_unknown() {
        let value = |last| {
            let terms = [(Parameter, 12, 4), (BlockSize, 1, 0), (Multiply, 0, 1), (Unknown, 0, 0), (last, 2, 3)];
            let terms = terms.map(|(kind, left, right)| Term { kind, left, right });
            evaluate(&terms, &[0, (-7_i64 << 32) as u64 | 5], [1; 3], [2, 3, 4])
        };
        assert_eq!([value(Min), value(Max)], [Some(-21), None]);
    }
}
