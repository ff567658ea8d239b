//! Chooses what to write and under which names, and puts the parts of the module in order.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::file::{Id, ModuleFile, Symbol};
use crate::node::Node;

/// gfortran's intrinsic operators, in its order. The relations have two spellings each.
#[rustfmt::skip]
const OPERATORS: &[&str] = &[
    "+", "-", "+", "-", "*", "/", "**", "//", ".and.", ".or.", ".eqv.", ".neqv.",
    "==", "==", "/=", "/=", ">", ">", ">=", ">=", "<", "<", "<=", "<=", ".not.",
];

/// The generic specification at this place in gfortran's order. Assignment follows the operators.
pub fn intrinsic_operator(index: usize) -> String {
    OPERATORS.get(index).map_or("assignment(=)".into(), |operator| format!("operator({operator})"))
}

/// Whether this is a name from the source, and not one of gfortran's own.
pub fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_$".contains(c))
}

pub struct Writer<'a> {
    pub name: &'a str,
    pub file: &'a ModuleFile<'a>,
    /// The modules whose own declarations serve better than the copies in this file.
    known: &'a [&'a str],
    /// The name here of each type and procedure, by its own module and name: one entity can be in
    /// the file several times.
    names: HashMap<(&'a str, &'a str), String>,
    /// What has been named but not yet written.
    pending: Vec<(String, Symbol<'a>)>,
    hidden: Vec<String>,
    uses: BTreeSet<String>,
}

impl<'a> Writer<'a> {
    pub fn new(name: &'a str, file: &'a ModuleFile<'a>, known: &'a [&'a str]) -> Writer<'a> {
        Writer {
            name,
            file,
            known,
            names: HashMap::new(),
            pending: Vec::new(),
            hidden: Vec::new(),
            uses: BTreeSet::new(),
        }
    }

    pub fn module(mut self) -> String {
        let data = self.name_exports();
        let data: String = data.iter().filter_map(|(name, symbol)| self.declaration(name, *symbol)).collect();
        let generics = self.generics();
        let (mut types, mut procedures) = (Vec::new(), String::new());
        while let Some((name, symbol)) = self.pending.pop() {
            if let Some(module) = symbol.intrinsic_module() {
                let lost = symbol.has_lost_its_name().then(|| self.file.c_binding_name(symbol)).flatten();
                self.take_from(module, &name, lost.unwrap_or(symbol.name));
            } else if symbol.flavour() == "DERIVED" {
                types.push(self.derived_type(name, symbol));
            } else {
                procedures.extend(self.procedure(&name, symbol));
            }
        }
        let mut out = match self.name.split_once('@') {
            Some((ancestor, name)) => format!("submodule ({ancestor}) {name}\n"),
            None => format!("module {}\n", self.name),
        };
        out.extend(self.uses);
        out.extend(self.hidden.iter().filter(|_| !self.name.contains('@')).map(|name| format!("private :: {name}\n")));
        out.extend([crate::types::in_order(types), data, procedures, generics, "end\n".into()]);
        out
    }

    /// Gives the exports their names, and returns those that are data.
    fn name_exports(&mut self) -> Vec<(String, Symbol<'a>)> {
        let generics: HashSet<_> = self.file.generics.iter().map(|generic| generic.at(0).str()).collect();
        let mut data = Vec::new();
        for &(name, id) in self.file.exports.iter().rev().filter(|(name, _)| is_name(name)) {
            let Some(symbol) =
                self.file.symbol(id).filter(|symbol| !symbol.is("UNLIMITED_POLY") && !symbol.is("PDT_TEMPLATE"))
            else {
                continue;
            };
            let is_specific = symbol.flavour() == "PROCEDURE" && !symbol.is("GENERIC") && !generics.contains(name);
            let is_named = symbol.flavour() == "DERIVED" || (is_specific && !symbol.is("PROC_POINTER"));
            if !(is_named || is_specific || matches!(symbol.flavour(), "PARAMETER" | "VARIABLE")) {
                continue;
            }
            let name = name.to_lowercase();
            if is_named {
                self.names.insert((symbol.module, symbol.name), name.clone());
            }
            if self.known.contains(&symbol.module) {
                self.take_from(symbol.module, &name, symbol.name);
            } else if is_named || (symbol.intrinsic_module().is_some() && !symbol.has_lost_its_name()) {
                self.pending.push((name, symbol));
            } else {
                data.push((name, symbol));
            }
        }
        data.reverse();
        data
    }

    fn take_from(&mut self, module: &str, local: &str, original: &str) {
        self.uses.insert(format!("use {module}, only: {local} => {}\n", original.to_lowercase()));
    }

    /// The name here of a type or procedure. One that is not exported gets a private name.
    pub fn name_of(&mut self, id: Id) -> Option<String> {
        let symbol = self.file.symbol(id).filter(|symbol| is_name(symbol.name))?;
        matches!(symbol.flavour(), "DERIVED" | "PROCEDURE").then(|| self.name_symbol(symbol))
    }

    pub fn name_symbol(&mut self, symbol: Symbol<'a>) -> String {
        let count = self.hidden.len();
        let name = self.names.entry((symbol.module, symbol.name)).or_insert_with(|| {
            let name = format!("{}_cufc{count}", symbol.name.to_lowercase());
            self.hidden.push(name.clone());
            self.pending.push((name.clone(), symbol));
            name
        });
        name.clone()
    }

    fn generics(&mut self) -> String {
        let file = self.file;
        let listed = |node: &'a Node<'a>| node.items().get(2..).unwrap_or_default();
        let named = file.generics.iter().map(|node| (generic_name(node.at(0).str()), listed(node)));
        let defined =
            file.defined_operators.iter().map(|node| (Some(format!("operator(.{}.)", node.at(0).str())), listed(node)));
        let intrinsic =
            file.operators.iter().enumerate().map(|(index, node)| (Some(intrinsic_operator(index)), node.items()));
        let (mut out, mut seen) = (String::new(), HashSet::new());
        for (name, ids) in named.chain(defined).chain(intrinsic).filter_map(|(name, ids)| Some((name?, ids))) {
            for (module, original) in ids.iter().filter_map(|id| file.ieee_generic(id)) {
                self.take_from(module, &name, if is_name(&name) { original } else { &name });
            }
            let is_procedure = |id: &Id| {
                file.symbol(*id)
                    .is_some_and(|symbol| symbol.flavour() == "PROCEDURE" && symbol.intrinsic_module().is_none())
            };
            let specifics = ids.iter().filter_map(Node::number).filter(is_procedure).filter_map(|id| self.name_of(id));
            let specifics: Vec<_> =
                specifics.filter(|specific| seen.insert((name.clone(), specific.clone()))).collect();
            if !specifics.is_empty() {
                out += &format!("interface {name}\nprocedure {}\nend interface\n", specifics.join(", "));
            }
        }
        out
    }
}

/// gfortran calls `read(formatted)` `_dtio_formatted_read`.
pub fn generic_name(name: &str) -> Option<String> {
    match name.strip_prefix("_dtio_").and_then(|rest| rest.split_once('_')) {
        Some((form, direction)) => Some(format!("{direction}({form})")),
        None => is_name(name).then(|| name.to_owned()),
    }
}
