//! How `transpose`, `spread` and `reshape` describe an operand anew, without moving its elements.

use cufc_abi::entry::rearrangement;

use crate::support::error::{Result, invalid};
use crate::support::fortran::Numbers;
use crate::support::section::{Axis, Section, shape_text};

#[derive(Clone)]
pub enum Step {
    Transpose,
    Spread {
        axis: usize,
        copies: usize,
    },
    /// Right only for a contiguous section.
    Reshape(Vec<usize>),
    /// Likewise.
    Flatten,
    /// The kernel itself reads the elements in another order.
    Shift,
}

impl Step {
    /// `before` is the operand ahead of those that change.
    pub fn new(how: i64, axis: usize, numbers: Numbers, before: Option<&Section>) -> Result<Step> {
        let numbers = |count| numbers.take(count).unwrap_or_default();
        Ok(match how {
            rearrangement::TRANSPOSE => Step::Transpose,
            rearrangement::SPREAD => Step::Spread { axis, copies: numbers(1)[0].max(0) as usize },
            rearrangement::REPEAT => Step::Spread { axis, copies: before.map_or(0, |model| model.axes[axis].extent) },
            rearrangement::RESHAPE => match numbers(axis).iter().map(|&extent| usize::try_from(extent)).collect() {
                Ok(extents) => Step::Reshape(extents),
                Err(_) => return invalid("the shape in `reshape` has a negative extent".to_owned()),
            },
            rearrangement::FLATTEN => Step::Flatten,
            _ => Step::Shift,
        })
    }

    pub fn apply(&self, section: &mut Section) -> Result {
        match self {
            Step::Transpose => section.axes.reverse(),
            &Step::Spread { axis, copies } => section.axes.insert(axis, Axis { extent: copies, stride: 0 }),
            Step::Reshape(extents) => {
                if extents.iter().fold(1, |count: usize, &extent| count.saturating_mul(extent)) > section.count() {
                    let (count, shape) = (section.count(), shape_text(extents.iter().copied()));
                    return invalid(format!("`reshape` cannot make the shape {shape} from {count} elements"));
                }
                *section = Section::packed(section.base, section.element_bytes, extents.iter().copied());
            }
            Step::Flatten => *section = Section::packed(section.base, section.element_bytes, [section.count()]),
            Step::Shift => {}
        }
        Ok(())
    }
}
