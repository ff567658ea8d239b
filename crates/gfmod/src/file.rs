//! The sections and symbols of a module file, by name in place of position.

use std::collections::HashMap;
use std::io::Read;

use crate::Error;
use crate::node::Node;

/// Far above the largest real module, once decompressed.
const LARGEST: u64 = 128 << 20;
const SIGNATURE: &str = "GFORTRAN module version '";

pub fn decompress(bytes: &[u8]) -> Result<String, Error> {
    if !bytes.starts_with(b"\x1f\x8b") {
        // gfortran's oldest formats are plain text, as are those of other compilers.
        return if bytes.is_empty() { Err(Error::Damaged) } else { Ok(String::from_utf8_lossy(bytes).into_owned()) };
    }
    let mut text = Vec::new();
    flate2::read::GzDecoder::new(bytes).take(LARGEST).read_to_end(&mut text).map_err(|_| Error::Damaged)?;
    Ok(String::from_utf8_lossy(&text).into_owned())
}

/// What follows the first line, which gives the version.
pub fn body(text: &str) -> Result<&str, Error> {
    let (version, rest) =
        text.strip_prefix(SIGNATURE).and_then(|rest| rest.split_once('\'')).ok_or(Error::OtherCompiler)?;
    match version {
        "15" | "16" => rest.split_once('\n').map(|(_, body)| body).ok_or(Error::Damaged),
        _ => Err(Error::Version(version.chars().filter(char::is_ascii_graphic).take(8).collect())),
    }
}

pub type Id = u32;

pub struct ModuleFile<'a> {
    /// The specifics of each intrinsic operator, in gfortran's order.
    pub operators: &'a [Node<'a>],
    /// Each is a name, a module, then the specifics.
    pub defined_operators: &'a [Node<'a>],
    pub generics: &'a [Node<'a>],
    symbols: HashMap<Id, Symbol<'a>>,
    /// What the module exports, with its name here.
    pub exports: Vec<(&'a str, Id)>,
}

/// A data object, a procedure, a derived type, or a component of one.
#[derive(Clone, Copy)]
pub struct Symbol<'a> {
    /// The name in its own module. That of a derived type starts in upper case.
    pub name: &'a str,
    pub module: &'a str,
    /// The kind of entity, the intent, three more fields, two numbers, then keywords.
    pub attributes: &'a Node<'a>,
    /// The basic type, its kind or derived type, an interface, three more fields, then the length.
    pub type_spec: &'a Node<'a>,
    pub shape: &'a Node<'a>,
    /// That of a parameter, or the default of a component.
    pub value: &'a Node<'a>,
    pub components: &'a [Node<'a>],
    pub dummies: &'a [Node<'a>],
    pub result: Option<Id>,
    /// Final procedures, named bindings, defined operators and intrinsic operators. Of a
    /// procedure component, how its object is passed.
    pub bindings: &'a Node<'a>,
    pub is_private: bool,
}

impl<'a> ModuleFile<'a> {
    pub fn new(sections: &'a Node<'a>) -> Option<ModuleFile<'a>> {
        let [operators, defined_operators, generics, _commons, _equivalences, _reductions, symbols, exports] =
            sections.items()
        else {
            return None;
        };
        let symbols = symbols.items().chunks(6).map(|record| Some((record.first()?.number()?, Symbol::new(record)?)));
        let exports = exports.items().chunks(3).map(|record| Some((record.first()?.str(), record.get(2)?.number()?)));
        Some(ModuleFile {
            operators: operators.items(),
            defined_operators: defined_operators.items(),
            generics: generics.items(),
            symbols: symbols.collect::<Option<_>>()?,
            exports: exports.collect::<Option<_>>()?,
        })
    }

    pub fn symbol(&self, id: Id) -> Option<Symbol<'a>> {
        self.symbols.get(&id).copied()
    }

    pub fn symbols(&self) -> impl Iterator<Item = Symbol<'a>> {
        self.symbols.values().copied()
    }
}

impl<'a> Symbol<'a> {
    fn new(record: &'a [Node<'a>]) -> Option<Symbol<'a>> {
        let [_id, name, module, _binding_label, _scope, body] = record else { return None };
        let (attributes, components) = (body.at(0), body.at(1).items());
        // Some fields are written only where they apply, and shift the later ones.
        let type_at = 2 + usize::from(!components.is_empty());
        let is_parameter = attributes.at(0).str() == "PARAMETER";
        let shape_at = type_at + 4 + usize::from(is_parameter);
        Some(Symbol {
            name: name.str(),
            module: module.str(),
            attributes,
            type_spec: body.at(type_at),
            shape: body.at(shape_at),
            value: body.at(if is_parameter { shape_at - 1 } else { usize::MAX }),
            components,
            dummies: body.at(type_at + 3).items(),
            result: body.at(shape_at + 1).number().filter(|&id| id != 0),
            bindings: body.at(shape_at + 2 + usize::from(attributes.has("CRAY_POINTEE"))),
            is_private: false,
        })
    }

    pub fn component(node: &'a Node<'a>) -> Symbol<'a> {
        Symbol {
            name: node.at(1).str(),
            module: "",
            attributes: node.at(6),
            type_spec: node.at(2),
            shape: node.at(3),
            value: node.at(8),
            components: &[],
            dummies: &[],
            result: None,
            bindings: node.at(9),
            is_private: node.at(7).str() == "PRIVATE",
        }
    }

    /// `VARIABLE`, `PARAMETER`, `PROCEDURE`, `DERIVED` and so on.
    pub fn flavour(&self) -> &'a str {
        self.attributes.at(0).str()
    }

    pub fn is(&self, keyword: &str) -> bool {
        self.attributes.items().iter().skip(7).any(|item| item.str() == keyword)
    }

    pub fn is_extension(&self) -> bool {
        self.attributes.at(6).number().is_some_and(|level| level > 0)
    }

    pub fn has_explicit_interface(&self) -> bool {
        matches!(self.attributes.at(3).str(), "DECL" | "BODY")
    }

    /// `!GCC$ attributes no_arg_check`.
    pub fn takes_anything(&self) -> bool {
        self.attributes.at(5).number().is_some_and(|mask| mask & 32 != 0)
    }
}
