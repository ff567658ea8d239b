//! Declarations of variables, parameters, dummy arguments and components.

use crate::constant;
use crate::file::Symbol;
use crate::node::Node;
use crate::writer::Writer;

const ATTRIBUTES: &[&str] =
    &["ALLOCATABLE", "ASYNCHRONOUS", "CONTIGUOUS", "OPTIONAL", "PROTECTED", "TARGET", "VALUE", "VOLATILE"];

impl<'a> Writer<'a> {
    pub fn declaration(&mut self, name: &str, symbol: Symbol<'a>) -> Option<String> {
        if symbol.flavour() == "PROCEDURE" {
            return Some(self.procedure_declaration(name, symbol));
        }
        self.data_declaration(name, symbol)
    }

    /// One line, or two for a dummy that takes anything.
    pub fn data_declaration(&mut self, name: &str, symbol: Symbol<'a>) -> Option<String> {
        // A polymorphic entity is a hidden type, whose first component has the real attributes.
        let is_class = symbol.type_spec.at(0).str() == "CLASS";
        let container = symbol
            .type_spec
            .at(1)
            .number()
            .and_then(|id| self.file.symbol(id))
            .filter(|found| is_class && found.is("IS_CLASS"));
        let data = container.and_then(|container| container.components.first()).map_or(symbol, Symbol::component);
        let is_pointer = data.is(if container.is_some() { "CLASS_POINTER" } else { "POINTER" });
        let (shape, type_spec) =
            (shape(data.shape, symbol.is("DUMMY")), self.type_spec(data.type_spec, is_class, symbol.is("DUMMY"))?);

        let mut attributes: Vec<_> =
            ATTRIBUTES.iter().filter(|word| symbol.is(word) || data.is(word)).map(|word| word.to_lowercase()).collect();
        // A function result whose size depends on the arguments: all that matters is that it is unknown.
        let has_unknown_size = shape.starts_with("(:") || type_spec.contains("len=:");
        let is_made_deferred = has_unknown_size && !symbol.is("DUMMY") && !is_pointer && !data.is("ALLOCATABLE");
        let value = self.constant(symbol.value);
        let flags = [
            (is_pointer, "pointer"),
            (is_made_deferred, "allocatable"),
            (symbol.is_private, "private"),
            (symbol.flavour() == "PARAMETER" && value.is_some(), "parameter"),
        ];
        attributes.extend(flags.into_iter().filter(|(holds, _)| *holds).map(|(_, word)| word.to_owned()));
        attributes.extend(intent(symbol));
        let initial = match value {
            Some(_) if data.is("ALLOCATABLE") => String::new(),
            Some(value) => format!(" {} {value}", if is_pointer { "=>" } else { "=" }),
            None => String::new(),
        };
        let directive = if symbol.takes_anything() { format!("!dir$ ignore_tkr {name}\n") } else { String::new() };
        Some(format!("{} :: {name}{shape}{initial}\n{directive}", [vec![type_spec], attributes].concat().join(", ")))
    }

    /// A dummy procedure, a procedure pointer or a procedure without an explicit interface.
    pub fn procedure_declaration(&mut self, name: &str, symbol: Symbol<'a>) -> String {
        let named = symbol.type_spec.at(2).number().filter(|&id| {
            self.file
                .symbol(id)
                .is_some_and(|found| found.has_explicit_interface() && !found.is("DUMMY") && !found.is("PROC_POINTER"))
        });
        let interface = named
            .and_then(|id| self.name_of(id))
            .or_else(|| self.type_spec(symbol.type_spec, false, true).filter(|_| symbol.is("FUNCTION")));
        let flags = [
            (symbol.is("PROC_POINTER"), ", pointer"),
            (symbol.is("OPTIONAL"), ", optional"),
            (symbol.is_private, ", private"),
        ];
        let flags: String = flags.into_iter().filter(|(holds, _)| *holds).map(|(_, word)| word).collect();
        let passing = if symbol.bindings.has("PPC") { crate::types::passing(symbol.bindings) } else { String::new() };
        let initial = if symbol.value.is_empty() { "" } else { " => null()" };
        format!("procedure({}){flags}{passing} :: {name}{initial}\n", interface.unwrap_or_default())
    }

    fn type_spec(&mut self, node: &Node, is_class: bool, is_dummy: bool) -> Option<String> {
        let number = node.at(1).number()?;
        Some(match node.at(0).str() {
            basic @ ("INTEGER" | "REAL" | "COMPLEX" | "LOGICAL") => format!("{}({number})", basic.to_lowercase()),
            "CHARACTER" => {
                let unknown = if is_dummy && !node.has("DEFERRED_CL") { "*" } else { ":" };
                format!("character(len={}, kind={number})", constant::integer(node.at(6).at(0)).unwrap_or(unknown))
            }
            "ASSUMED" => "type(*)".into(),
            "DERIVED" | "CLASS" if self.file.symbol(number)?.is("UNLIMITED_POLY") => "class(*)".into(),
            "DERIVED" | "CLASS" => format!("{}({})", if is_class { "class" } else { "type" }, self.name_of(number)?),
            _ => return None,
        })
    }
}

fn intent(symbol: Symbol) -> Option<String> {
    let intent = symbol.attributes.at(1).str();
    matches!(intent, "IN" | "OUT" | "INOUT").then(|| format!("intent({})", intent.to_lowercase()))
}

/// Bounds that are not constant matter only inside the procedure, so just the rank is kept.
fn shape(node: &Node, is_dummy: bool) -> String {
    let rank = node.at(0).number().map_or(0, |rank| rank.min(15) as usize);
    let bounds = |dimension: usize| {
        Some(format!(
            "{}:{}",
            constant::integer(node.at(3 + 2 * dimension))?,
            constant::integer(node.at(4 + 2 * dimension))?
        ))
    };
    let dimensions = match (node.at(2).str(), (0..rank).map(bounds).collect::<Option<Vec<_>>>()) {
        ("ASSUMED_RANK", _) => vec!["..".into()],
        _ if rank == 0 => return String::new(),
        (_, Some(constant)) => constant,
        ("EXPLICIT" | "ASSUMED_SIZE", None) if is_dummy => [vec!["1".into(); rank - 1], vec!["*".into()]].concat(),
        _ => vec![":".into(); rank],
    };
    format!("({})", dimensions.join(","))
}
