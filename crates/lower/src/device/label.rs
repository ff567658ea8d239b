//! How the source names a piece of data, with the values of its subscripts, for the reports of checked code.

use std::rc::Rc;

use cufc_abi::device::MAX_DETAILS;
use cufc_ir::Check;

use super::prelude::*;

/// Leaves room for the two bounds that a report may add.
const MAX_VALUES: usize = MAX_DETAILS - 2;

/// Empty where nothing is checked, and for data that the source does not name.
#[derive(Clone, Debug, Default)]
pub struct Label(Option<Rc<Vec<Piece>>>);

#[derive(Clone, Debug)]
pub enum Piece {
    Text(String),
    Value(Operand),
    /// The subscript that the next dimension of a view stands for: its first value, and its step.
    Axis(Operand, Operand),
}

impl Label {
    pub fn new(name: &str) -> Label {
        Label(Some(Rc::new(vec![Piece::Text(name.to_owned())])))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    fn extended(&self, more: impl IntoIterator<Item = Piece>) -> Label {
        Label(self.0.as_ref().map(|pieces| Rc::new(pieces.iter().cloned().chain(more).collect())))
    }

    pub fn with_part(&self, name: &str) -> Label {
        if self.is_empty() { Label::default() } else { self.extended([Piece::Text(format!("%{name}"))]) }
    }

    /// Each subscript is one piece, or the two ends of a range.
    pub fn with_subscripts<S: IntoIterator<Item = Piece>>(&self, subscripts: impl IntoIterator<Item = S>) -> Label {
        if self.is_empty() {
            return Label::default();
        }
        let mut pieces = Vec::new();
        for subscript in subscripts {
            for (position, piece) in subscript.into_iter().enumerate() {
                let mark = match position {
                    _ if pieces.is_empty() => "(",
                    0 => ",",
                    _ => ":",
                };
                pieces.extend([Piece::Text(mark.to_owned()), piece]);
            }
        }
        let end = (!pieces.is_empty()).then(|| Piece::Text(")".to_owned()));
        self.extended(pieces.into_iter().chain(end))
    }

    /// For all of an array that has no subscripts in the source.
    pub fn with_all(&self, dimensions: &[Dimension]) -> Label {
        self.with_subscripts(dimensions.iter().map(|dimension| [Piece::Axis(dimension.lower, ONE)]))
    }

    /// The label of one element, given its indices, which count from 0.
    pub fn at(&self, e: &Emitter, indices: &[Operand]) -> Label {
        let mut indices = indices.iter();
        let mut fix = |piece: &Piece| match *piece {
            Piece::Axis(first, step) => {
                indices.next().map_or(piece.clone(), |&index| Piece::Value(e.add(first, e.mul(index, step))))
            }
            _ => piece.clone(),
        };
        Label(self.0.as_ref().map(|pieces| Rc::new(pieces.iter().map(&mut fix).collect())))
    }

    /// The text and its values, as a [`Check`] takes them.
    pub fn render(&self) -> (String, Vec<Operand>) {
        let (mut text, mut values) = (String::new(), Vec::new());
        for piece in self.0.iter().flat_map(|pieces| pieces.iter()) {
            match piece {
                Piece::Text(part) => text += part,
                Piece::Value(value) if values.len() < MAX_VALUES => {
                    text += "{}";
                    values.push(*value);
                }
                Piece::Value(_) | Piece::Axis(..) => text.push(':'),
            }
        }
        (text, values)
    }
}

impl FunctionLowerer<'_> {
    /// The label of a variable, if there is a use for it.
    pub fn label(&self, name: &str) -> Label {
        if self.program.options.check_bounds { Label::new(name) } else { Label::default() }
    }

    /// Names the access that comes next.
    pub fn announce(&self, label: &Label) {
        if self.program.options.check_all && !label.is_empty() {
            let (text, values) = label.render();
            self.e.effect(Op::Check(Check::Name(text, values)));
        }
    }
}
