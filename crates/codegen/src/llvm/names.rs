//! Symbols for the program's names, which may be any text.

use std::collections::{HashMap, HashSet};

use crate::kernel::general_name;
use crate::program::Program;

/// Symbols are valid in PTX, and readable in a profiler. The final underscore, which other Fortran compilers add too,
/// keeps them apart from PTX's keywords and from the C library.
#[derive(Default)]
pub struct Names {
    symbols: HashMap<String, String>,
    taken: HashSet<String>,
}

impl Names {
    /// Kernels and variables are named first, so that their symbols are the same for both devices.
    pub fn of(program: &Program) -> Names {
        let mut names = Names::default();
        let kernels = program.kernels.iter().map(|kernel| &kernel.name);
        let general: Vec<String> = kernels.clone().map(|name| general_name(name)).collect();
        kernels
            .chain(&general)
            .chain(program.variables.iter().map(|variable| &variable.name))
            .for_each(|name| drop(names.public(name)));
        names
    }

    /// The symbol of a variable or an entry.
    pub fn public(&mut self, name: &str) -> String {
        if let Some(symbol) = self.symbols.get(name) {
            return symbol.clone();
        }
        let words: Vec<&str> =
            name.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let lead = if words.first().is_some_and(|word| word.starts_with(char::is_alphabetic)) { "" } else { "x" };
        let mut symbol = format!("{lead}{}_", words.join("_"));
        if !self.taken.insert(symbol.clone()) {
            symbol += &format!("_{}", self.symbols.len());
        }
        self.symbols.insert(name.to_owned(), symbol.clone());
        symbol
    }

    /// The symbol of the function that combines the partial results of the kernel with this symbol.
    pub fn combine(kernel: &str) -> String {
        format!("{kernel}$combine")
    }

    /// The symbol of a device function, or of a kernel's body.
    pub fn inner(&mut self, name: &str) -> String {
        self.public(name) + "$code"
    }
}
