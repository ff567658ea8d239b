//! Values known while compiling.

use std::rc::Rc;

/// A value of the type that its expression or variable has. A `real(4)` is held already rounded.
#[derive(Clone, Debug, PartialEq)]
pub enum Constant {
    Integer(i64),
    Real(f64),
    Complex(f64, f64),
    Logical(bool),
    /// One Latin-1 character for each byte.
    Character(String),
    /// One value for each component, or `None` for one that is null or has no value.
    Structure(Rc<[Option<Constant>]>),
    /// The elements are in array element order.
    Array {
        extents: Vec<i64>,
        elements: Rc<[Constant]>,
    },
}

impl Constant {
    pub fn list(elements: Vec<Constant>) -> Constant {
        Constant::Array { extents: vec![elements.len() as i64], elements: elements.into() }
    }

    pub fn integer(&self) -> Option<i64> {
        match self {
            Constant::Integer(value) => Some(*value),
            _ => None,
        }
    }

    /// The elements of an array, or a scalar by itself.
    pub fn elements(&self) -> &[Constant] {
        match self {
            Constant::Array { elements, .. } => elements,
            scalar => std::slice::from_ref(scalar),
        }
    }

    /// Empty for a scalar.
    pub fn extents(&self) -> &[i64] {
        match self {
            Constant::Array { extents, .. } => extents,
            _ => &[],
        }
    }
}
