//! What a module passes on from other modules. Its file holds a copy of each such entity.

use std::collections::BTreeSet;

use crate::file::{ModuleFile, Symbol};
use crate::node::Node;
use crate::writer::is_name;

const INTRINSIC_MODULES: [&str; 5] =
    ["ieee_arithmetic", "ieee_exceptions", "ieee_features", "iso_c_binding", "iso_fortran_env"];

impl<'a> Symbol<'a> {
    /// The standard's name of the intrinsic module that it comes from.
    pub fn intrinsic_module(&self) -> Option<&'a str> {
        Some(self.module.trim_start_matches('_')).filter(|module| INTRINSIC_MODULES.contains(module))
    }

    /// gfortran makes these anew for each USE, under the local name: `use iso_fortran_env, only: dp => real64` leaves
    /// no trace of `real64`.
    pub fn has_lost_its_name(&self) -> bool {
        self.intrinsic_module().is_some_and(|module| module.starts_with("iso_")) && self.flavour() != "DERIVED"
    }
}

impl<'a> ModuleFile<'a> {
    /// The modules that its entities belong to, its own included.
    pub fn origins(&self) -> BTreeSet<&'a str> {
        let origins = self.symbols().filter(|symbol| symbol.flavour() != "MODULE").map(|symbol| symbol.module);
        origins.filter(|module| is_name(module)).collect()
    }

    /// The name of a copy from the module `origin` that is not as in `current`, the file of that module.
    pub fn outdated_copy(&self, origin: &str, current: &ModuleFile) -> Option<String> {
        let originals: BTreeSet<String> = current.entities_of(origin).map(|symbol| current.essence(symbol)).collect();
        let outdated = self.entities_of(origin).filter(|&copy| !originals.contains(&self.essence(copy)));
        outdated.map(|copy| copy.name.to_lowercase()).min()
    }

    fn entities_of(&self, module: &str) -> impl Iterator<Item = Symbol<'a>> {
        self.symbols().filter(move |symbol| {
            let is_entity = matches!(symbol.flavour(), "DERIVED" | "PARAMETER" | "PROCEDURE" | "VARIABLE");
            symbol.module == module && is_entity && is_name(symbol.name) && !symbol.is("GENERIC")
        })
    }

    /// All of an entity that compiled code depends on, without the numbers that differ from file to file.
    fn essence(&self, symbol: Symbol<'a>) -> String {
        let components = symbol.components.iter().map(Symbol::component);
        let dummies = symbol.dummies.iter().filter_map(|id| self.symbol(id.number()?));
        let describe = |part: Symbol| {
            let (basic, detail) = (part.type_spec.at(0).str(), part.type_spec.at(1));
            let derived =
                detail.number().filter(|_| matches!(basic, "DERIVED" | "CLASS")).and_then(|id| self.symbol(id));
            let mut text = format!("{} {basic}({})", part.name, derived.map_or(detail.str(), |ty| ty.name));
            text.extend(["ALLOCATABLE", "OPTIONAL", "POINTER", "VALUE"].into_iter().filter(|word| part.is(word)));
            text.extend([part.shape.at(0).str(), part.shape.at(2).str()]);
            [part.type_spec, part.shape, part.value].into_iter().for_each(|node| add_constants(node, &mut text));
            text + ";"
        };
        std::iter::once(symbol).chain(components).chain(dummies).map(describe).collect()
    }

    /// The standard's name of a procedure of `iso_c_binding`, told by its interface.
    pub fn c_binding_name(&self, procedure: Symbol<'a>) -> Option<&'static str> {
        let has_dummy = |name: &str| {
            procedure.dummies.iter().filter_map(|id| self.symbol(id.number()?)).any(|dummy| dummy.name == name)
        };
        let result = procedure.type_spec;
        match result.at(0).str() {
            _ if procedure.intrinsic_module() != Some("iso_c_binding") => None,
            _ if has_dummy("fptr") => Some(if has_dummy("shape") { "c_f_pointer" } else { "c_f_procpointer" }),
            "DERIVED" if self.symbol(result.at(1).number()?)?.name == "C_ptr" => Some("c_loc"),
            "DERIVED" => Some("c_funloc"),
            "INTEGER" => Some("c_sizeof"),
            "LOGICAL" => Some("c_associated"),
            _ => None,
        }
    }

    /// The module and the standard's name of a generic such as `ieee_value`, told by a specific such as
    /// `_gfortran_ieee_copy_sign_4_8` or `ieee_support_nan_noarg`.
    pub fn ieee_generic(&self, specific: &Node) -> Option<(&'a str, &'a str)> {
        let symbol = self.symbol(specific.number()?).filter(|symbol| symbol.flavour() == "PROCEDURE")?;
        let module = symbol.intrinsic_module().filter(|module| module.starts_with("ieee_"))?;
        let name = symbol.name.trim_start_matches("_gfortran_").trim_end_matches("_noarg");
        Some((module, name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_')))
    }
}

/// Constants are the only quoted parts of types, bounds and values.
fn add_constants(node: &Node, text: &mut String) {
    match node {
        Node::Text(constant) => text.extend([" ", constant]),
        Node::List(items) => items.iter().for_each(|item| add_constants(item, text)),
        Node::Word(_) => {}
    }
}
