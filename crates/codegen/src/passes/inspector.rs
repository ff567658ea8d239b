//! Verifies the IR between passes, and lists what each pass made of it.

use cufc_ir::{Function, verify_functions};

use crate::Error;

/// Looks at the functions after each pass. An optimised build of cufc verifies only what goes to LLVM, unless it lists.
#[derive(Default)]
pub struct Inspector {
    listing: Option<Listing>,
}

#[derive(Default)]
struct Listing {
    text: String,
    /// The functions as the last pass left them.
    previous: Vec<Function>,
}

impl Inspector {
    pub fn listing() -> Inspector {
        Inspector { listing: Some(Listing::default()) }
    }

    pub fn after(&mut self, pass: &str, functions: &[Function]) -> Result<(), Error> {
        if cfg!(debug_assertions) || self.listing.is_some() { self.after_last(pass, functions) } else { Ok(()) }
    }

    pub fn after_last(&mut self, pass: &str, functions: &[Function]) -> Result<(), Error> {
        if let Some(Listing { text, previous }) = &mut self.listing {
            text.push_str(&format!("; after {pass}\n\n"));
            for changed in functions.iter().filter(|function| !previous.contains(function)) {
                text.push_str(&format!("{changed}\n"));
            }
            *previous = functions.to_vec();
        }
        verify_functions(functions).map_err(|error| Error::Internal(format!("after {pass}: {error}")))
    }

    /// A heading for each pass, with the functions that it changed or added.
    pub fn into_text(self) -> String {
        self.listing.unwrap_or_default().text
    }
}

#[cfg(test)]
mod tests {
    use cufc_ir::{Builder, FunctionKind, Operand};

    use super::*;

    fn returning(name: &str, value: Option<Operand>) -> Function {
        let mut b = Builder::new(name.to_owned(), FunctionKind::Device);
        b.ret(value);
        Function { result: None, ..b.finish() }
    }

    #[test]
    fn a_fault_names_the_pass() {
        let broken = [returning("f", Some(Operand::i32(1)))];
        let error = Inspector::default().after_last("inlining", &broken).expect_err("it has no result to return");
        assert!(error.to_string().starts_with("after inlining: malformed IR in `f`"), "{error}");
    }

    #[test]
    fn only_changed_functions_are_listed() -> Result<(), Error> {
        let (old, new) = (returning("old", None), returning("new", None));
        let expected = format!("; after one\n\n{old}\n; after two\n\n{new}\n");
        let mut inspector = Inspector::listing();
        inspector.after("one", std::slice::from_ref(&old))?;
        inspector.after("two", &[old, new])?;
        assert_eq!(inspector.into_text(), expected);
        Ok(())
    }
}
