//! Reads gfortran's own module files, so that cufc knows the modules that it did not compile.
//!
//! The result is Fortran: a module with only a specification part, which analysis reads like any
//! other. It has the parameters with their values, the variables, the derived types with their
//! layout, defaults and bindings, the interfaces of procedures, and the generics. What cannot be
//! expressed is left out, or declared without its value. It is never compiled.
//!
//! A module file repeats the entities of the modules that it uses. Inside such a derived type,
//! `!dir$ cufc_origin module name` says which type it really is.

mod constant;
mod declare;
mod file;
mod node;
mod procedure;
mod types;
mod writer;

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

/// The text of the module `name`, or of the submodule `ancestor@name`, from the bytes of its file.
pub fn to_fortran(name: &str, bytes: &[u8]) -> Result<String, Error> {
    let text = file::decompress(bytes)?;
    let sections = node::parse(file::body(&text)?).ok_or(Error::Damaged)?;
    let file = file::ModuleFile::new(&sections).ok_or(Error::Damaged)?;
    Ok(writer::Writer::new(name, &file).module())
}
