//! Derived types, with their components and bindings.

use std::collections::HashSet;

use crate::file::Symbol;
use crate::node::Node;
use crate::writer::{self, Writer};

pub struct Definition {
    name: String,
    /// The types whose size this one depends on.
    needs: Vec<String>,
    text: String,
}

impl<'a> Writer<'a> {
    pub fn derived_type(&mut self, name: String, symbol: Symbol<'a>) -> Definition {
        let components: Vec<_> = symbol.components.iter().map(Symbol::component).collect();
        let (parent, own) = components.split_at(usize::from(symbol.is_extension()).min(components.len()));
        let is_embedded = |component: &&Symbol| {
            component.type_spec.at(0).str() == "DERIVED"
                && !component.is("POINTER")
                && !component.is("ALLOCATABLE")
                && !component.is("PROC_POINTER")
        };
        let needs: Vec<_> = components
            .iter()
            .filter(is_embedded)
            .filter_map(|component| self.name_of(component.type_spec.at(1).number()?))
            .collect();

        let mut text = String::from("type");
        text.extend(needs.first().filter(|_| !parent.is_empty()).map(|parent| format!(", extends({parent})")));
        text.extend(
            [("ABSTRACT", ", abstract"), ("IS_BIND_C", ", bind(c)")]
                .into_iter()
                .filter(|(word, _)| symbol.is(word))
                .map(|(_, text)| text),
        );
        text += &format!(" :: {name}\n");
        if symbol.module != self.name || !symbol.name.eq_ignore_ascii_case(&name) {
            text += &format!("!dir$ cufc_origin {} {}\n", symbol.module, symbol.name.to_lowercase());
        }
        text.extend(symbol.is("SEQUENCE").then_some("sequence\n"));
        for component in own.iter().filter(|component| !component.name.starts_with('_')) {
            // A type with a component missing would have the wrong layout. This one cannot go to a device.
            let opaque = || format!("class(*), pointer :: {}\n", component.name);
            text += &self.declaration(component.name, *component).unwrap_or_else(opaque);
        }
        let bindings = self.bindings(symbol.bindings);
        text.extend([if bindings.is_empty() { "" } else { "contains\n" }, &bindings, "end type\n"]);
        Definition { name, needs, text }
    }

    fn bindings(&mut self, node: &Node) -> String {
        let named = node.at(1).items().iter().map(|binding| (writer::generic_name(binding.at(0).str()), binding.at(1)));
        let defined = node
            .at(2)
            .items()
            .iter()
            .map(|binding| (Some(format!("operator(.{}.)", binding.at(0).str())), binding.at(1)));
        let intrinsic = node.at(3).items().iter().map(|binding| {
            (binding.at(0).number().map(|index| writer::intrinsic_operator(index as usize)), binding.at(1))
        });
        let mut out: String =
            named.chain(defined).chain(intrinsic).filter_map(|(name, binding)| self.binding(&name?, binding)).collect();
        out.extend(
            node.at(0).items().iter().filter_map(|id| Some(format!("final :: {}\n", self.name_of(id.number()?)?))),
        );
        out
    }

    /// The fields are access, overriding, passing, kind, two more, the passed dummy's place, and the targets.
    fn binding(&mut self, name: &str, binding: &Node) -> Option<String> {
        let access = if binding.has("PRIVATE") { ", private" } else { "" };
        if binding.has("GENERIC") {
            let specifics: Vec<_> =
                binding.at(7).items().iter().map(Node::str).filter(|name| writer::is_name(name)).collect();
            return (!specifics.is_empty()).then(|| format!("generic{access} :: {name} => {}\n", specifics.join(", ")));
        }
        let (target, passing) = (self.name_of(binding.at(7).number()?)?, passing(binding));
        Some(if binding.has("DEFERRED") {
            format!("procedure({target}), deferred{access}{passing} :: {name}\n")
        } else {
            format!("procedure{access}{passing} :: {name} => {target}\n")
        })
    }
}

pub fn passing(binding: &Node) -> String {
    match binding.at(5).str() {
        _ if binding.has("NOPASS") => ", nopass".into(),
        "" => String::new(),
        dummy => format!(", pass({dummy})"),
    }
}

/// The definitions, each after those that it needs.
pub fn in_order(mut waiting: Vec<Definition>) -> String {
    let mut unwritten: HashSet<String> = waiting.iter().map(|definition| definition.name.clone()).collect();
    let mut out = String::new();
    loop {
        let before = waiting.len();
        waiting.retain(|definition| {
            let must_wait = definition.needs.iter().any(|name| unwritten.contains(name));
            if !must_wait {
                unwritten.remove(&definition.name);
                out += &definition.text;
            }
            must_wait
        });
        // Only in a damaged file do types contain one another.
        if waiting.len() == before {
            return out;
        }
    }
}
