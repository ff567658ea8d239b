//! Questions about the IR. Nothing here changes it.

pub mod calls;
pub mod graph;
pub mod pointers;
pub mod registers;
