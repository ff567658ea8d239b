//! Generics that CUDA's attributes take part in.
//!
//! gfortran cannot tell a device dummy from a host one. So every specific that depends on where data lives leaves
//! its generic and gets a generic of its own, an alias, which rewritten calls name. Going through an alias also
//! reaches specifics that are private, and keeps type-bound calls dispatching.

use cufc_sema::{BindingKind, ScopeKind, SymbolId, SymbolKind};
use cufc_syntax::ast;

use super::Lowerer;
use super::text::digest;

pub(super) fn binding_alias(specific: &str) -> String {
    format!("cufc_binding_{}", digest(specific))
}

impl Lowerer<'_> {
    fn alias(&self, generic: SymbolId, specific: SymbolId) -> String {
        format!(
            "cufc_specific_{}",
            digest(&format!("{} {}", self.program.device_name(generic), self.program[specific].name))
        )
    }

    /// The name by which the current scope reaches a specific that has left its generic.
    pub(super) fn reach_specific(&mut self, generic: SymbolId, specific: SymbolId) -> String {
        let (alias, home) = (self.alias(generic, specific), self.program[generic].scope);
        if self.program[home].kind == ScopeKind::Module
            && !self.program.enclosing(self.scope).any(|scope| scope == home)
        {
            let statement = format!("use {}, only: {alias}", self.module_name(home));
            self.uses.entry(self.scope).or_default().insert(statement);
        }
        alias
    }

    pub(super) fn leaves(&self, generic: SymbolId, specific: SymbolId) -> bool {
        self.program.is_hidden_from_gfortran(specific) || self.dissolves(generic)
    }

    /// gfortran lets a specific share its generic's name only while it is in that generic. If it has to leave, all do.
    fn dissolves(&self, generic: SymbolId) -> bool {
        let SymbolKind::Generic(specifics) = &self.program[generic].kind else { return false };
        specifics
            .iter()
            .any(|&id| self.program[id].name == self.program[generic].name && self.program.is_hidden_from_gfortran(id))
    }

    /// The generic of this name that the current scope declares, and its specific `name`, if that has to leave it.
    fn hidden(&self, generic: &ast::Name, name: &ast::Name) -> Option<(SymbolId, SymbolId)> {
        let is_generic = |id: &SymbolId| {
            matches!(self.program[*id].kind, SymbolKind::Generic(_)) && self.program[*id].scope == self.scope
        };
        let generic = self.program.meanings(self.scope, &generic.text).into_iter().find(is_generic)?;
        self.program
            .specific_named(self.scope, &name.text)
            .filter(|&id| self.leaves(generic, id))
            .map(|id| (generic, id))
    }

    fn alias_statements(&self, (generic, specific): (SymbolId, SymbolId), name: &ast::Name) -> Vec<String> {
        let alias = self.alias(generic, specific);
        let mut statements =
            vec![format!("interface {alias}"), format!("procedure {}", name.text), "end interface".to_owned()];
        statements.extend(self.is_in_module().then(|| format!("public :: {alias}")));
        statements
    }

    /// Whether access attributes are allowed here, which they are not in a submodule.
    fn is_in_module(&self) -> bool {
        self.program[self.scope].kind == ScopeKind::Module && self.program[self.scope].parent.is_none()
    }

    pub(super) fn interface_block(&mut self, interface: &ast::Interface) -> Option<Vec<String>> {
        for body in &interface.bodies {
            self.program.interface_bodies.get(&body.span).copied().into_iter().for_each(|scope| self.unit(scope));
        }
        let generic = interface.name.as_ref()?;
        let listed = interface.procedures.iter().flat_map(|(_, names)| names);
        let names: Vec<&ast::Name> =
            interface.bodies.iter().filter_map(|body| body.name.as_ref()).chain(listed).collect();
        if names.iter().any(|name| self.hidden(generic, name).is_some()) {
            // The block keeps the bodies, without its name, and the generic follows it as a list of names.
            self.replace_declaration(interface.header, vec!["interface".into()]);
            interface.procedures.iter().for_each(|(statement, _)| self.replace_declaration(*statement, Vec::new()));
            let split = self.split_generic(generic, &names);
            self.replace_declaration(interface.end, [vec!["end interface".into()], split].concat());
        }
        None
    }

    /// gfortran has no GENERIC statement before version 14, so each becomes an interface block.
    pub(super) fn generic_statement(
        &mut self,
        attributes: &[ast::Attribute],
        generic: &ast::Name,
        specifics: &[ast::Name],
    ) -> Option<Vec<String>> {
        let mut statements = self.split_generic(generic, &specifics.iter().collect::<Vec<_>>());
        statements.extend(attributes.iter().map(|access| format!("{} :: {}", self.text(access.span), generic.text)));
        Some(statements)
    }

    fn split_generic(&mut self, generic: &ast::Name, names: &[&ast::Name]) -> Vec<String> {
        let (mut kept, mut aliases) = (Vec::new(), Vec::new());
        for name in names {
            match self.hidden(generic, name) {
                Some(pair) => aliases.extend(self.alias_statements(pair, name)),
                None => kept.push(format!("procedure {}", name.text)),
            }
        }
        if names.iter().any(|name| self.hidden(generic, name).is_some_and(|(own, _)| self.dissolves(own))) {
            return aliases;
        }
        if kept.is_empty() {
            let model = names.first().and_then(|name| self.program.specific_named(self.scope, &name.text));
            kept = self.placeholder(model);
        }
        [vec![format!("interface {}", generic.text)], kept, vec!["end interface".into()], aliases].concat()
    }

    /// A specific that nothing matches. gfortran does not export an empty generic, which would break ONLY lists.
    fn placeholder(&mut self, model: Option<SymbolId>) -> Vec<String> {
        let signature = model.and_then(|id| self.program.signature(id)).cloned().unwrap_or_default();
        let name = self.fresh_symbol("none");
        let (kind, result) = if signature.result.is_some() {
            ("function", format!("logical :: {name}"))
        } else {
            ("subroutine", "intent(inout) :: a".into())
        };
        let dummies = if signature.dummies.len() == 1 { "a" } else { "a, b" };
        let mut body = vec![
            format!("{kind} {name}({dummies})"),
            format!("type {name}_t"),
            "integer :: i".into(),
            "end type".into(),
        ];
        body.extend([format!("type({name}_t) :: {dummies}"), result]);
        body.extend(signature.result.is_some().then(|| "intent(in) :: a".to_owned()));
        body.extend((signature.dummies.len() != 1).then(|| "intent(in) :: b".to_owned()));
        body.push(format!("end {kind}"));
        body
    }

    pub(super) fn generic_bindings(&mut self, definition: &ast::TypeDefinition) {
        let Some(owner) = self.program.type_named(self.scope, &definition.name.text) else { return };
        let hidden = |this: &Self, name: &ast::Name| {
            let binding = this.program[owner].bindings.iter().find(|binding| binding.name == name.text);
            matches!(binding.map(|own| &own.kind), Some(BindingKind::Specific { procedure: Some(id), .. }) if this.program.is_hidden_from_gfortran(*id))
        };
        let mut aliased = Vec::new();
        for binding in &definition.bindings {
            let ast::BindingKind::Generic { name, specifics } = &binding.kind else { continue };
            if !specifics.iter().any(|specific| hidden(self, specific)) {
                continue;
            }
            let access: String = binding.attributes.iter().map(|each| format!(", {}", self.text(each.span))).collect();
            let mut statements = Vec::new();
            for specific in specifics {
                if !hidden(self, specific) {
                    statements.push(format!("generic{access} :: {} => {}", name.text, specific.text));
                } else if !aliased.contains(&&specific.text) {
                    aliased.push(&specific.text);
                    statements.push(format!(
                        "generic, public :: {} => {}",
                        binding_alias(&specific.text),
                        specific.text
                    ));
                }
            }
            self.replace_declaration(binding.span, statements);
        }
    }
}
