//! Declarations. CUDA's attributes go, and a variable that needs the runtime's storage becomes allocatable.

use cufc_ir::host::{Operation, Part};
use cufc_sema::intrinsic::Class;
use cufc_sema::{DataAttribute, Expr, ExprKind, Intent, ScopeKind, ScopeText, Shape, SymbolId, Variable};
use cufc_syntax::ast::{self, AttributeKind, SpecKind};
use cufc_syntax::{Diagnostic, Span};

use super::text::colons;
use super::{Lowerer, Result};

/// Whether gfortran is told of a variable's CONTIGUOUS attribute.
pub(super) fn keeps_contiguous(variable: &Variable) -> bool {
    variable.pointer || variable.memory.is_none_or(|memory| memory == DataAttribute::Pinned)
}

impl Lowerer<'_> {
    pub(super) fn specification_part(&mut self, text: &ScopeText) {
        let mut twins = Vec::new();
        text.expressions.iter().for_each(|expr| _ = self.specification_expression(expr, &mut twins));
        for spec in &text.specification {
            let rewritten = match &spec.kind {
                SpecKind::Use(statement) => self.use_statement(statement),
                SpecKind::Declaration(declaration) => self.declaration(declaration, &twins),
                SpecKind::Attribute { attribute, entities, common_blocks } => {
                    self.attribute_statement(attribute, entities, common_blocks)
                }
                SpecKind::Generic { attributes, name, specifics } => {
                    self.generic_statement(attributes, name, specifics)
                }
                SpecKind::Interface(interface) => self.interface_block(interface),
                SpecKind::Type(definition) => self.type_definition(definition),
                SpecKind::Data(sets) => {
                    sets.iter().flat_map(|set| &set.objects).for_each(|object| self.data_object(object));
                    None
                }
                SpecKind::Namelist(groups) => {
                    groups.iter().flat_map(|(_, names)| names).for_each(|name| self.namelist_item(name));
                    None
                }
                _ => None,
            };
            if let Some(statements) = rewritten {
                self.replace_declaration(spec.span, statements);
            }
        }
        let saves_all = text.specification.iter().any(|spec| {
            matches!(&spec.kind, SpecKind::Attribute { attribute, entities, common_blocks }
                if matches!(attribute.kind, AttributeKind::Save) && entities.is_empty() && common_blocks.is_empty())
        });
        let symbols = self.program[self.scope].symbols.clone();
        let added = symbols
            .into_iter()
            .flat_map(|symbol| self.added_attributes(symbol, saves_all))
            .map(Operation::Fortran)
            .collect();
        self.insert(text.execution_start.start, Part::Declarations, added);
    }

    /// A USE of `c_ptr` to go first, if the scope has one later. gfortran calls that name ambiguous once it has met the
    /// type behind an ONLY list, as in `cudafor`, then in `iso_c_binding`, and then in a third module.
    pub(super) fn c_ptr_ahead(&self, text: &ScopeText, has_added_uses: bool) -> Option<String> {
        let mut uses = text.specification.iter().filter_map(|spec| match &spec.kind {
            SpecKind::Use(statement) => Some(statement),
            _ => None,
        });
        let is_ours = |statement: &ast::Use| {
            statement.only
                && self.program.modules.get(&statement.module.text).is_some_and(|&id| self.program[id].bundled)
        };
        let gives_c_ptr = |statement: &ast::Use| {
            let item = statement.items.iter().find(|item| item.remote.text == "c_ptr");
            statement.module.text == "iso_c_binding" && item.map_or(!statement.only, |own| own.local.text == "c_ptr")
        };
        let is_at_risk = (has_added_uses || uses.any(is_ours)) && uses.any(gives_c_ptr);
        is_at_risk.then(|| "use, intrinsic :: iso_c_binding, only: c_ptr".to_owned())
    }

    pub(super) fn replace_declaration(&mut self, span: Span, statements: Vec<String>) {
        self.replace(span, Part::Prologue, statements.into_iter().map(Operation::Fortran).collect());
    }

    /// Drops the names that device code has built in, since no module file holds them.
    pub(super) fn use_statement(&mut self, statement: &ast::Use) -> Option<Vec<String>> {
        let mut kept: Vec<String> = statement
            .items
            .iter()
            .filter(|item| !self.program.built_in_imports.contains(&item.span))
            .map(|item| self.text(item.span))
            .collect();
        let dropped = kept.len() < statement.items.len();
        let found = self.program.modules.get(&statement.module.text).copied();
        // nvfortran lets an external procedure use the module that holds its own interface.
        let own = &self.program[self.scope];
        let is_external = own.kind == ScopeKind::Subprogram && own.parent.is_none();
        let renamed = statement.items.iter().any(|item| item.remote.text == own.name);
        let clashes = is_external
            && !statement.only
            && !renamed
            && found.is_some_and(|module| self.program.exports(module, &own.name));
        kept.extend(clashes.then(|| format!("cufc_own_interface => {}", own.name)));
        let hidden = found.map_or(Vec::new(), |module| self.program.hidden_by_renames(self.scope, module, statement));
        kept.extend(hidden.iter().map(|name| format!("cufc_hidden_{name:.50} => {name}")));
        let ours =
            statement.intrinsic == Some(true) && ["cudafor", "cudadevice"].contains(&statement.module.text.as_str());
        let list = if statement.only {
            format!(", only: {}", kept.join(", "))
        } else {
            kept.iter().map(|item| format!(", {item}")).collect()
        };
        let written = &statement.module.text;
        let module = found.map_or(written.clone(), |module| self.module_name(module));
        let is_changed = ours || module != *written || dropped || clashes || !hidden.is_empty();
        is_changed.then(|| vec![format!("use {module}{list}")])
    }

    fn declared(&self, name: &ast::Name) -> Option<(SymbolId, Variable)> {
        let mut meanings = self.program.meanings(self.scope, &name.text).into_iter();
        meanings.find_map(|id| Some((id, self.program.variable(id)?.clone())))
    }

    /// Whether an attribute stays on a variable.
    ///
    /// gfortran would copy an argument to make it contiguous, and would write default values into it, on the host.
    fn keeps(&self, attribute: &ast::Attribute, declared: Option<&(SymbolId, Variable)>) -> bool {
        let converted = declared.is_some_and(|(symbol, _)| self.is_converted(*symbol));
        let variable = declared.map(|(_, variable)| variable);
        match attribute.kind {
            AttributeKind::Cuda(_) => false,
            AttributeKind::Dimension(_) | AttributeKind::Save | AttributeKind::Target | AttributeKind::Automatic => {
                !converted
            }
            AttributeKind::Contiguous => variable.is_none_or(keeps_contiguous),
            // nvfortran lets an interface or device code give it to a name that is no argument.
            AttributeKind::Value => declared.is_none_or(|(symbol, own)| {
                own.dummy || (own.value && self.program[self.program[*symbol].scope].kind != ScopeKind::InterfaceBody)
            }),
            AttributeKind::Intent(Intent::Out) => variable.is_none_or(|own| !self.is_reset_by_transfer(own)),
            _ => true,
        }
    }

    /// Whether this is an INTENT(OUT) dummy whose default value has to be copied to the device.
    pub(super) fn is_reset_by_transfer(&self, variable: &Variable) -> bool {
        let has = |test: &dyn Fn(&Variable) -> bool| self.program.has_component(variable.ty, test);
        let in_place =
            variable.on_device() && !variable.allocatable && !variable.pointer && variable.intent == Some(Intent::Out);
        in_place && has(&|part| part.initialised) && !has(&|part| part.allocatable || part.pointer)
    }

    fn declaration(&mut self, declaration: &ast::Declaration, twins: &[SymbolId]) -> Option<Vec<String>> {
        let declared: Vec<_> = declaration.entities.iter().map(|entity| self.declared(&entity.name)).collect();
        let is_changed = |own: &Option<(SymbolId, Variable)>| {
            own.as_ref().is_some_and(|(symbol, _)| self.is_converted(*symbol))
                || !declaration.attributes.iter().all(|each| self.keeps(each, own.as_ref()))
        };
        // nvfortran takes `integer, x`.
        let gap = Span::new(declaration.type_spec.span.end, declaration.entities.first()?.span.start);
        let has_stray_comma = declaration.attributes.is_empty() && self.sources.text(gap).contains(',');
        if !has_stray_comma && !declared.iter().any(is_changed) {
            return None;
        }
        let ty = self.text(declaration.type_spec.span);
        let mut statements = Vec::new();
        for (entity, own) in declaration.entities.iter().zip(declared) {
            let kept = declaration.attributes.iter().filter(|each| self.keeps(each, own.as_ref()));
            let attributes: String = kept.map(|each| format!(", {}", self.text(each.span))).collect();
            let Some((symbol, variable)) = own.filter(|(symbol, _)| self.is_converted(*symbol)) else {
                statements.push(format!("{ty}{attributes} :: {}", self.text(entity.span)));
                continue;
            };
            let name = &entity.name.text;
            let length = match variable.ty {
                cufc_sema::Type::Character { length: Some(length), .. } => format!("*{length}"),
                _ => String::new(),
            };
            statements.push(format!("{ty}{attributes} :: {name}{}{length}", colons(variable.rank())));
            let bounds = self.declared_bounds(&variable);
            let shape = if bounds.is_empty() {
                String::new()
            } else {
                format!("({})", bounds.chunks(2).map(|pair| pair.join(":")).collect::<Vec<_>>().join(", "))
            };
            // A device makes its instance of module data from the image, which holds the initial value.
            let in_image = self.program.is_module_data(symbol) && variable.memory != Some(DataAttribute::Pinned);
            if variable.initialised && !(in_image && entity.initializer.is_some()) {
                let after_shape = entity.shape.as_ref().map_or(entity.name.span, |shape| shape.span).end;
                let separator = if matches!(entity.initializer, Some(ast::Initializer::Data(_))) { "" } else { "::" };
                statements.push(format!(
                    "{ty} {separator} {}{shape}{}",
                    initial_twin(name),
                    self.text(Span::new(after_shape, entity.span.end))
                ));
            }
            if twins.contains(&symbol) {
                statements.push(format!("{ty} :: {}{shape}{length}", shape_twin(name)));
                statements.push(format!("pointer (cufc_nowhere_{}, {})", symbol.0, shape_twin(name)));
            }
        }
        Some(statements)
    }

    /// The lower and upper bound of each dimension of an explicit shape.
    pub(super) fn declared_bounds(&self, variable: &Variable) -> Vec<String> {
        let Shape::Explicit(bounds) = &variable.shape else { return Vec::new() };
        bounds
            .iter()
            .flat_map(|each| [&each.lower].into_iter().chain(&each.upper))
            .map(|limit| self.number(limit))
            .collect()
    }

    fn attribute_statement(
        &mut self,
        attribute: &ast::Attribute,
        entities: &[ast::Entity],
        blocks: &[ast::Name],
    ) -> Option<Vec<String>> {
        let is_kept = |entity: &&ast::Entity| {
            self.keeps(attribute, self.declared(&entity.name).as_ref())
                && !self.program.repeated_access.contains(&entity.name.span)
        };
        let (kept, dropped): (Vec<&ast::Entity>, Vec<&ast::Entity>) = entities.iter().partition(is_kept);
        if dropped.is_empty() {
            return None;
        }
        let items = kept
            .iter()
            .map(|entity| self.text(entity.span))
            .chain(blocks.iter().map(|block| format!("/{}/", block.text)));
        let mut statements: Vec<String> =
            items.map(|item| format!("{} :: {item}", self.text(attribute.span))).collect();
        for entity in dropped
            .into_iter()
            .filter(|entity| matches!(attribute.kind, AttributeKind::Cuda(_)) && entity.shape.is_some())
        {
            if self.declared(&entity.name).is_none_or(|(symbol, _)| !self.is_converted(symbol)) {
                statements.push(format!("dimension :: {}", self.text(entity.span)));
            }
        }
        Some(statements)
    }

    /// What a converted variable needs beyond its type declaration, which it may not even have.
    fn added_attributes(&self, symbol: SymbolId, saves_all: bool) -> Vec<String> {
        let Some(variable) = self.program.variable(symbol).filter(|_| self.is_converted(symbol)) else {
            return Vec::new();
        };
        let name = &self.program[symbol].name;
        let shape =
            if self.program.explicitly_typed.contains(&symbol) { String::new() } else { colons(variable.rank()) };
        let mut statements = vec![format!("allocatable :: {name}{shape}"), format!("target :: {name}")];
        let in_procedure = matches!(self.program[self.scope].kind, ScopeKind::Subprogram | ScopeKind::Block);
        statements.extend((variable.save && in_procedure && !saves_all).then(|| format!("save :: {name}")));
        statements
    }

    fn type_definition(&mut self, definition: &ast::TypeDefinition) -> Option<Vec<String>> {
        for component in &definition.components {
            let SpecKind::Declaration(declaration) = &component.kind else { continue };
            let mut previous = declaration.type_spec.span;
            for attribute in &declaration.attributes {
                if matches!(attribute.kind, AttributeKind::Cuda(_)) {
                    self.splice(Span::new(previous.end, attribute.span.end), "");
                }
                previous = attribute.span;
            }
        }
        self.generic_bindings(definition);
        None
    }

    /// DATA initialises the twin from which a converted variable gets its first value.
    fn data_object(&mut self, object: &ast::Expr) {
        match &object.kind {
            ast::ExprKind::ImpliedDo(implied) => implied.items.iter().for_each(|item| self.data_object(item)),
            ast::ExprKind::Designator(designator) => {
                let name = &designator.parts[0].name;
                match self.declared(name).filter(|(symbol, _)| self.is_converted(*symbol)) {
                    Some((symbol, _)) if self.program.explicitly_typed.contains(&symbol) => {
                        self.splice(name.span, initial_twin(&name.text))
                    }
                    Some(_) => {
                        _ = self.refuse::<()>(Diagnostic::unsupported(
                            name.span,
                            "CUDA data in a DATA statement needs a type declaration",
                        ))
                    }
                    None => {}
                }
            }
            _ => {}
        }
    }

    fn namelist_item(&mut self, name: &ast::Name) {
        if self.declared(name).is_some_and(|(symbol, variable)| variable.on_device() || self.is_converted(symbol)) {
            let problem = Diagnostic::unsupported(
                name.span,
                format!("`{}` is CUDA data, which cannot be in a namelist", name.text),
            );
            _ = self.refuse::<()>(problem.hint("read into a host variable, and assign that"));
        }
    }

    /// A converted variable has no storage yet while declarations are evaluated. An inquiry about its shape is put
    /// to a twin of the same shape that needs none, a Cray pointee.
    fn specification_expression(&mut self, expr: &Expr, twins: &mut Vec<SymbolId>) -> Result<()> {
        let mut operands = expr.operands();
        if let ExprKind::Intrinsic(intrinsic, _) = &expr.kind
            && intrinsic.class == Class::Inquiry
            && let Some(subject) = operands.first().and_then(|first| first.designator())
        {
            if self.is_converted(subject.base) && self.program[subject.base].scope == self.scope {
                twins.push(subject.base);
                self.splice(subject.name, shape_twin(&self.program[subject.base].name));
            }
            operands.splice(..1, subject.operands());
        } else if self.program.is_device_data(expr) || expr.designator().is_some_and(|own| self.is_converted(own.base))
        {
            let problem = Diagnostic::unsupported(
                expr.span,
                "a declaration or statement function in host code cannot read CUDA data",
            );
            return self.refuse(problem.hint("copy the value to a host variable, and use that"));
        }
        operands.into_iter().try_for_each(|operand| self.specification_expression(operand, twins))
    }
}

pub(super) fn initial_twin(name: &str) -> String {
    format!("cufc_first_{name:.50}")
}

fn shape_twin(name: &str) -> String {
    format!("cufc_shape_{name:.50}")
}
