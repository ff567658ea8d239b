//! Intrinsic procedures: their names and keywords, and the type and rank of their results.

mod table;

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::Type;

#[derive(Debug)]
pub struct Intrinsic {
    /// The generic name, whichever was written: `sqrt` for `dsqrt`.
    pub name: &'static str,
    /// Separated by blanks. An optional one ends in `?`, and `...` stands for any number of further arguments.
    keywords: &'static str,
    pub class: Class,
    result: Result,
    /// One of CUDA's, which only device code knows.
    pub device_only: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Elemental,
    /// It does not read the values of its first argument.
    Inquiry,
    Transformational,
    Subroutine,
}

/// How the type of the result is found. A `kind` argument sets the kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Result {
    /// That of the first argument.
    Same,
    /// That of an arithmetic operation on the arguments, which are converted to it.
    Promoted,
    /// That of the first argument, but real for a complex one.
    Magnitude,
    Integer,
    /// A kind, which is a default integer.
    IntegerKind,
    Real,
    DoublePrecision,
    Complex,
    Logical,
    Character,
    Fixed(Type),
    Special,
}

impl Intrinsic {
    pub fn named(name: &str) -> Option<&'static Intrinsic> {
        static BY_NAME: LazyLock<HashMap<&str, &Intrinsic>> = LazyLock::new(|| {
            let all = table::FORTRAN.iter().chain(table::CUDA).chain(table::ROUNDED);
            let mut by_name: HashMap<&str, &Intrinsic> = all.map(|intrinsic| (intrinsic.name, intrinsic)).collect();
            for (generic, synonyms) in table::SYNONYMS {
                let intrinsic = by_name[generic];
                by_name.extend(synonyms.split(' ').map(|synonym| (synonym, intrinsic)));
            }
            by_name
        });
        BY_NAME.get(name).copied()
    }

    /// Where the argument with this keyword stands in a reference's arguments.
    pub fn position(&self, keyword: &str) -> Option<usize> {
        self.keywords.split(' ').position(|each| each.trim_end_matches('?') == keyword)
    }

    /// The argument with this keyword, if it was given.
    pub fn argument<'a, T>(&self, arguments: &'a [Option<T>], keyword: &str) -> Option<&'a T> {
        arguments.get(self.position(keyword)?)?.as_ref()
    }
}
