//! When variables of fixed shape get their storage, and what is registered as the program starts.
//!
//! Locals get theirs on entry. Saved and module data gets it just before the first statement that may use it, so
//! that a program can choose its device first.

use cufc_ir::host::{Allocator, Depth, Lifetime, Operation, Part, Site, Value};
use cufc_sema::{DataAttribute, Expr, Program, ScopeKind, ScopeText, Stmt, StmtKind, SymbolId, Variable};
use cufc_sema::{walk_expressions, walk_statements};
use cufc_syntax::Span;

use super::declaration::initial_twin;
use super::operand::{Temporaries, allocator};
use super::text::digest;
use super::{Lowerer, Result};

/// Moves static device data that holds descriptors to managed memory, as [`allocator`] does for all other.
pub(crate) fn back_descriptors_with_managed_memory(program: &Program, device: &mut cufc_ir::Module) {
    let modules = program.own_scopes().filter(|&scope| program[scope].kind == ScopeKind::Module);
    for &symbol in modules.flat_map(|scope| &program[scope].symbols) {
        if program
            .variable(symbol)
            .is_some_and(|own| own.on_device() && allocator(program, own.memory, own.ty) == Allocator::Managed)
        {
            let name = program.device_name(symbol);
            device
                .variables
                .iter_mut()
                .filter(|each| each.name == name)
                .for_each(|each| each.attribute = cufc_ir::DataAttribute::Managed);
        }
    }
}

impl Lowerer<'_> {
    /// Whether a variable is allocatable in the generated code, though not in the source.
    pub(super) fn is_converted(&self, symbol: SymbolId) -> bool {
        self.program.variable(symbol).is_some_and(|own| {
            let has_storage =
                !(own.allocatable || own.pointer || own.dummy || own.associate || own.cray_pointer.is_some());
            own.memory.is_some() && has_storage
        })
    }

    pub(super) fn provide_storage(&mut self, text: &ScopeText, body: &[Stmt]) {
        match self.program[self.scope].kind {
            ScopeKind::InterfaceBody => {}
            ScopeKind::Module => _ = self.register_module(),
            _ => {
                let prologue = self.prologue(text).unwrap_or_default();
                self.insert(text.execution_start.start, Part::Prologue, prologue.clone());
                let guards = self.guard_saved_data(body);
                for entry in body.iter().filter(|statement| matches!(statement.kind, StmtKind::Entry)) {
                    self.enter_again(entry.span, [prologue.clone(), guards.clone()].concat());
                }
            }
        }
    }

    fn own_variables(&self) -> Vec<(SymbolId, Variable)> {
        let symbols = self.program[self.scope].symbols.iter();
        symbols
            .filter_map(|&symbol| {
                Some((symbol, self.program.variable(symbol).filter(|own| own.memory.is_some())?.clone()))
            })
            .collect()
    }

    fn named(&mut self, symbol: SymbolId) -> Expr {
        self.program.reference(symbol, self.program[symbol].span)
    }

    fn register_module(&mut self) -> Result<()> {
        for (symbol, variable) in self.own_variables() {
            if (variable.allocatable || variable.pointer) && variable.memory != Some(DataAttribute::Pinned) {
                let named = self.named(symbol);
                let registration = Operation::RegisterVariable {
                    object: self.object(&named)?,
                    site: self.device_site(symbol, named.span),
                };
                self.module_startup.push(registration);
            } else if self.is_converted(symbol) {
                let named = self.named(symbol);
                let body = self.first_storage(&named)?;
                self.module_procedures.push(Operation::Subroutine { symbol: self.provider(symbol), body });
            }
        }
        let layouts = self.register_layouts()?;
        self.module_startup.extend(layouts);
        Ok(())
    }

    fn device_site(&self, symbol: SymbolId, place: Span) -> Site {
        Site { names: vec![self.program.device_name(symbol)], ..self.site(place, &[]) }
    }

    fn prologue(&mut self, text: &ScopeText) -> Result<Vec<Operation>> {
        let mut operations = self.register_layouts()?;
        let in_main = self.program[self.scope].kind == ScopeKind::Program;
        let mut variables = self.own_variables();
        variables.sort_by_key(|(symbol, _)| self.program[*symbol].span);
        for (symbol, variable) in variables {
            let named = self.named(symbol);
            if self.is_converted(symbol) && !variable.save {
                let (object, site) = (self.object(&named)?, self.site(named.span, &[named.span]));
                self.insert(
                    text.contains.unwrap_or(text.end).start,
                    Part::Statements,
                    vec![Operation::Free { object: object.clone() }],
                );
                operations.push(Operation::Alloc {
                    object,
                    bounds: self.declared_bounds(&variable),
                    lifetime: Lifetime::Automatic,
                    site,
                });
                operations.extend(self.give_default_value(&named, named.span)?);
            } else if variable.pointer
                && !variable.memory_implied
                && !(variable.dummy || variable.result)
                && (!variable.save || in_main && !variable.initialised)
            {
                // A kernel that is given an undefined pointer then faults, instead of writing to whatever it points at.
                operations.push(Operation::Fortran(format!("nullify({})", self.text(named.span))));
            } else if self.is_reset_by_transfer(&variable) {
                let then = self.give_default_value(&named, named.span)?;
                let condition =
                    if variable.optional { format!("present({})", self.text(named.span)) } else { ".true.".to_owned() };
                operations.push(Operation::If { condition, then, otherwise: Vec::new() });
            }
        }
        Ok(operations)
    }

    /// A variable that holds the default value of a type, if the type has one.
    fn default_value(&mut self, temporaries: &mut Temporaries, model: &Expr) -> Result<Option<Value>> {
        if !self.program.has_component(model.ty, &|part| part.initialised || part.allocatable) {
            return Ok(None);
        }
        let variable = Variable { ty: model.ty, save: !self.context.pure, ..Variable::default() };
        let fresh = self.declare_temporary(temporaries, variable, model.span)?;
        self.value(&fresh).map(Some)
    }

    /// Default initialisation of storage that holds nothing yet.
    pub(super) fn give_default_value(&mut self, object: &Expr, place: Span) -> Result<Vec<Operation>> {
        let mut temporaries = Temporaries::default();
        let Some(source) = self.default_value(&mut temporaries, object)? else { return Ok(Vec::new()) };
        let (destination, site) = (self.value(object)?, self.site(place, &[object.span, object.span]));
        Ok(temporaries.around(vec![Operation::Transfer { destination, source, depth: Depth::Bytes, site }]))
    }

    /// Gives storage to the saved and module data that a body uses, and returns the operations that do so.
    fn guard_saved_data(&mut self, body: &[Stmt]) -> Vec<Operation> {
        let mut unconditional = None;
        let (mut seen, mut all) = (Vec::new(), Vec::new());
        for statement in body {
            let statement_alone = std::slice::from_ref(statement);
            let mut start = statement.span.start;
            walk_statements(statement_alone, &mut |inner| {
                if let StmtKind::KernelLoop(nest) = &inner.kind {
                    start = start.min(nest.configuration.span.start);
                }
            });
            walk_statements(statement_alone, &mut |inner| {
                unconditional = unconditional.or(diverts(inner).then_some(start))
            });
            let mut used: Vec<Expr> = Vec::new();
            walk_expressions(statement_alone, &mut |expr| {
                if let Some(own) = expr
                    .designator()
                    .filter(|own| !seen.contains(&own.base) && self.is_guarded_here(own.base, own.name))
                {
                    seen.push(own.base);
                    used.push(self.program.reference(own.base, own.name));
                }
            });
            let guards: Vec<Operation> = used.iter().filter_map(|named| self.guard(named).ok()).collect();
            self.insert(unconditional.unwrap_or(start), Part::Prologue, guards.clone());
            all.extend(guards);
        }
        all
    }

    /// A BLOCK sees to the variables that cannot be named outside it.
    fn is_guarded_here(&self, symbol: SymbolId, name: Span) -> bool {
        let is_visible = |scope| self.program.meanings(scope, &self.key(name)).contains(&symbol);
        let scope = &self.program[self.scope];
        let saved = self.program.variable(symbol).is_some_and(|own| own.save) && self.is_converted(symbol);
        saved && is_visible(self.scope) && !(scope.kind == ScopeKind::Block && scope.parent.is_some_and(is_visible))
    }

    /// The symbol of the procedure, in a module, that gives storage to one of its variables. The variable's type and
    /// initial value may be private to the module.
    fn provider(&self, symbol: SymbolId) -> String {
        format!("cufc_provide_{}", digest(&self.program.device_name(symbol)))
    }

    fn guard(&mut self, named: &Expr) -> Result<Operation> {
        let then = match named.symbol().filter(|&symbol| self.program.is_module_data(symbol)) {
            Some(symbol) => vec![Operation::Call { symbol: self.provider(symbol), arguments: Vec::new() }],
            None => self.first_storage(named)?,
        };
        Ok(Operation::If {
            condition: format!(".not. allocated({})", self.text(named.span)),
            then,
            otherwise: Vec::new(),
        })
    }

    fn first_storage(&mut self, named: &Expr) -> Result<Vec<Operation>> {
        let symbol = named.symbol().ok_or(super::Refused)?;
        let variable = self.program.variable(symbol).cloned().unwrap_or_default();
        let mut temporaries = Temporaries::default();
        let object = self.object(named)?;
        let (lifetime, site) = if self.program.is_module_data(symbol) && variable.memory != Some(DataAttribute::Pinned)
        {
            (Lifetime::PerDevice, self.device_site(symbol, named.span))
        } else {
            let twin = Value { text: initial_twin(&self.program[symbol].name), ..object.value.clone() };
            let initial = if variable.initialised { Some(twin) } else { self.default_value(&mut temporaries, named)? };
            (Lifetime::Saved { initial }, self.site(named.span, &[named.span]))
        };

        let alloc = Operation::Alloc { object, bounds: self.declared_bounds(&variable), lifetime, site };
        Ok(temporaries.around(vec![alloc]))
    }

    /// Repeats the prologue after an ENTRY statement, for the calls that start there.
    fn enter_again(&mut self, entry: Span, mut prologue: Vec<Operation>) {
        if !prologue.is_empty() {
            let label = self.fresh_label();
            self.insert(entry.start, Part::Statements, vec![Operation::Fortran(format!("goto {label}"))]);
            prologue.push(Operation::Label(label));
            self.insert(entry.end, Part::Prologue, prologue);
        }
    }
}

/// Whether the statements after this one may be skipped, repeated, or run by other threads.
fn diverts(statement: &Stmt) -> bool {
    use StmtKind::{ArithmeticIf, ComputedGoto, Directive, Goto, Host};
    matches!(
        statement.kind,
        Goto(_) | ComputedGoto(..) | ArithmeticIf(..) | Directive(_) | Host { may_branch: true, .. }
    ) || statement.label.is_some()
}
