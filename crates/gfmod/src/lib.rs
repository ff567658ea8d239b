//! Reads gfortran's own module files, so that cufc knows the modules that it did not compile.
//!
//! The result is Fortran: a module with only a specification part, which analysis reads like any
//! other. It has the parameters with their values, the variables, the derived types with their
//! layout, defaults and bindings, the interfaces of procedures, and the generics. What cannot be
//! expressed is left out, or declared without its value. It is never compiled.
//!
//! A module file repeats the entities of the modules that it uses. Those of modules that cufc knows better come by
//! USE. Inside the copy of a derived type, `!dir$ cufc_origin module name` says which type it really is.

mod constant;
mod declare;
mod file;
mod node;
mod origin;
mod procedure;
mod types;
mod writer;

use std::collections::BTreeSet;
use std::fmt;

/// Why a module file cannot be read. It prints as what follows the file's name.
#[derive(Debug, PartialEq, Eq)]
pub enum Error {
    OtherCompiler,
    Version(String),
    Damaged,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::OtherCompiler => f.write_str("was written by a compiler other than cufc and gfortran"),
            Error::Version(version) => {
                write!(f, "is in version {version} of gfortran's format, and cufc reads 15 and 16")
            }
            Error::Damaged => f.write_str("is damaged"),
        }
    }
}

impl std::error::Error for Error {}

pub struct Module<'a>(file::ModuleFile<'a>);

/// Gives the contents of a module file to a function.
pub fn read<T>(bytes: &[u8], reader: impl FnOnce(&Module) -> T) -> Result<T, Error> {
    let text = file::decompress(bytes)?;
    let sections = node::parse(file::body(&text)?).ok_or(Error::Damaged)?;
    Ok(reader(&Module(file::ModuleFile::new(&sections).ok_or(Error::Damaged)?)))
}

impl<'a> Module<'a> {
    /// The text of the module `name`, or of the submodule `ancestor@name`. What it passes on from the `known` modules
    /// and the intrinsic ones is taken from those.
    pub fn to_fortran(&self, name: &str, known: &[&str]) -> String {
        writer::Writer::new(name, &self.0, known).module()
    }

    /// The modules that its entities belong to, its own included.
    pub fn origins(&self) -> BTreeSet<&'a str> {
        self.0.origins()
    }

    /// The name of an entity that it has from the module `origin`, and that is not so in `current`, that module's file.
    pub fn outdated_copy(&self, origin: &str, current: &Module) -> Option<String> {
        self.0.outdated_copy(origin, &current.0)
    }
}
