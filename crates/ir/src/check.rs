//! What lowering tells code generation so that it can check a program, and name what it finds.
//!
//! A *text* may hold `{}`, each of which stands for the next of its values. Those are `I64`.

use serde::{Deserialize, Serialize};

use crate::Operand;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Check {
    /// Gives its result, a local variable, no value.
    Unset,
    /// The variable in this register must have been assigned since its `Unset`, if it has one.
    IsSet(Operand, String),
    /// The text and values that name what the block's next load, store, atomic, copy or fill acts on, as in `a({},{})`.
    Name(String, Vec<Operand>),
    /// The values for the message of the `Stop` that ends this block.
    Details(Vec<Operand>),
}
