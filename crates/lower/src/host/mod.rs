//! Host code: whatever touches CUDA data becomes CUF operations, and everything else stays as it is written.
//!
//! gfortran must never read device memory, nor move managed data to its heap. So every statement is searched for
//! such data, and either rewritten into a form that is known to be safe, or refused.

mod allocate;
mod assignment;
mod call;
mod copies;
mod declaration;
mod deep;
mod expression;
mod generic;
mod openmp;
mod operand;
mod outline;
mod statement;
mod storage;
mod stub;
mod text;
mod unchecked;

use std::collections::{BTreeSet, HashMap, HashSet};

use cufc_ir::host::{Context, Edit, Import, Operation, Part, Plan, Routine};
use cufc_sema::{Program, ScopeId, ScopeKind, ScopeText, Spelling, Stmt, SymbolId};
use cufc_syntax::{Diagnostic, Sources, Span, limits};
pub(crate) use storage::back_descriptors_with_managed_memory;
use text::Splices;

/// A refusal that has been reported.
struct Refused;

type Result<T> = std::result::Result<T, Refused>;

struct Lowerer<'a> {
    program: &'a mut Program,
    sources: &'a Sources,
    plan: Plan,
    diagnostics: Vec<Diagnostic>,
    splices: Splices,
    /// Those that wrap an expression, and so wait until it has been rewritten.
    respellings: HashMap<Span, Spelling>,
    /// The expressions that have been rewritten.
    rewritten: HashSet<Span>,
    /// The innermost scope that has a specification part.
    scope: ScopeId,
    context: Context,
    /// Sets this file's generated symbols apart from those of every other.
    tag: String,
    counter: u32,
    /// The name of each import, by all else that describes it.
    imports: HashMap<Import, String>,
    /// How many kernels of each name have been outlined from each scope.
    outlined: HashMap<(ScopeId, String), u32>,
    /// The variables that kernel loops set and never read, each with that statement and its loop.
    unseen_values: Vec<(SymbolId, Span, Span)>,
    /// The USE statements that generated code has added to each scope.
    uses: HashMap<ScopeId, BTreeSet<String>>,
    /// What is to be added to the module at hand.
    module_procedures: Vec<Operation>,
    /// What the module at hand registers when the program starts, and what the rest of the file does.
    module_startup: Vec<Operation>,
    file_startup: Vec<Operation>,
}

pub(crate) fn lower(program: &mut Program, sources: &Sources) -> (Plan, Vec<Diagnostic>) {
    let units = program.units.clone();
    let names: Vec<&str> = units.iter().map(|&unit| program[unit].name.as_str()).collect();
    let mut lowerer = Lowerer {
        tag: text::digest(&names.join(" ")),
        program,
        sources,
        plan: Plan::default(),
        diagnostics: Vec::new(),
        splices: Splices::default(),
        respellings: HashMap::new(),
        rewritten: HashSet::new(),
        scope: ScopeId(0),
        context: Context::default(),
        counter: 0,
        imports: HashMap::new(),
        outlined: HashMap::new(),
        unseen_values: Vec::new(),
        uses: HashMap::new(),
        module_procedures: Vec::new(),
        module_startup: Vec::new(),
        file_startup: Vec::new(),
    };
    lowerer.respell();
    units.into_iter().for_each(|unit| lowerer.unit(unit));
    lowerer.finish()
}

/// The edit that leaves a statement out.
pub(crate) fn removal(statement: Span) -> Edit {
    let range = statement.start..statement.end;
    Edit { range, part: Part::Statements, operations: Vec::new(), context: Context::default() }
}

impl Lowerer<'_> {
    /// A program unit, subprogram or interface body, with all that it contains.
    fn unit(&mut self, scope: ScopeId) {
        let signature = self.program[scope].signature.clone().unwrap_or_default();
        let body = std::mem::take(&mut self.program[scope].body);
        self.within(scope, signature.pure && signature.target.on_host(), |this, text| {
            if signature.target.on_host() {
                this.blank_cuda_prefixes(text);
                this.scope_contents(text, &body);
                this.warn_of_unseen_values(&body);
                this.program[scope].subprograms.clone().into_iter().for_each(|inner| this.unit(inner));
            } else {
                let _ = this.stub(text, &signature);
            }
            if this.program[scope].kind == ScopeKind::Module {
                this.finish_module(text);
                this.rename_module(text);
            }
            this.rename_program(text);
        });
        self.program[scope].body = body;
    }

    fn within(&mut self, scope: ScopeId, pure: bool, work: impl FnOnce(&mut Self, &ScopeText)) {
        let Some(text) = self.program[scope].text.take() else { return };
        let outer = (self.scope, self.context);
        (self.scope, self.context) = (scope, Context { declarations_end: text.execution_start.start, pure });
        work(self, &text);
        let uses = self.uses.remove(&scope).unwrap_or_default();
        let first = self.c_ptr_ahead(&text, !uses.is_empty());
        let uses = first.into_iter().chain(uses).map(Operation::Fortran).collect();
        self.insert(text.header.map_or(text.span.start, |header| header.end), Part::Uses, uses);
        (self.scope, self.context) = outer;
        self.program[scope].text = Some(text);
    }

    fn scope_contents(&mut self, text: &ScopeText, body: &[Stmt]) {
        self.specification_part(text);
        self.provide_storage(text, body);
        self.statements(body);
    }

    fn finish_module(&mut self, text: &ScopeText) {
        let (mut procedures, body) =
            (std::mem::take(&mut self.module_procedures), std::mem::take(&mut self.module_startup));
        if !body.is_empty() {
            let symbol = self.fresh_symbol("start");
            self.plan.constructors.push(symbol.clone());
            procedures.push(Operation::Subroutine { symbol, body });
        }
        if !procedures.is_empty() && text.contains.is_none() {
            procedures.insert(0, Operation::Fortran("contains".into()));
        }
        self.insert(text.end.start, Part::Statements, procedures);
    }

    /// The name of a module in the generated code.
    fn module_name(&self, module: ScopeId) -> String {
        let name = &self.program[module].name;
        if self.program.reuses_own_name(module) { format!("cufc_module_{name:.50}") } else { name.clone() }
    }

    /// nvfortran lets a main program use a module that has something of the program's name.
    fn rename_program(&mut self, text: &ScopeText) {
        let own = &self.program[self.scope];
        let is_imported = |&id: &cufc_sema::SymbolId| self.program[id].scope != self.scope;
        let clashes =
            own.kind == ScopeKind::Program && self.program.meanings(self.scope, &own.name).iter().any(is_imported);
        let is_main = |header: &Span| self.sources.text(*header).to_lowercase().starts_with("program");
        if let Some(header) = text.header.filter(is_main).filter(|_| clashes) {
            self.splice(header, "program cufc_main");
            self.splice(text.end, "end program");
        }
    }

    /// An empty module keeps the old name, so that its file exists and holds our record of the interface.
    fn rename_module(&mut self, text: &ScopeText) {
        let (old, new) = (self.program[self.scope].name.clone(), self.module_name(self.scope));
        if let Some(header) = text.header.filter(|_| new != old) {
            self.replace_declaration(
                header,
                vec![format!("module {old}"), "end module".into(), format!("module {new}")],
            );
            self.splice(text.end, "end module");
            let payload =
                self.program.module_payloads.iter().find(|(stem, _)| *stem == old).map(|(_, own)| own.clone());
            self.program.module_payloads.extend(payload.map(|payload| (new, payload)));
        }
    }

    fn finish(mut self) -> (Plan, Vec<Diagnostic>) {
        let body = std::mem::take(&mut self.file_startup);
        if !body.is_empty() {
            let name = self.fresh_symbol("start");
            self.plan.constructors.push(name.clone());
            self.plan.routines.push(Routine { name, body, ..Routine::default() });
        }
        self.plan.splices = self.splices.into_outermost();
        (self.plan, self.diagnostics)
    }

    fn insert(&mut self, position: u32, part: Part, operations: Vec<Operation>) {
        if !operations.is_empty() {
            self.replace(Span::new(position, position), part, operations);
        }
    }

    fn replace(&mut self, span: Span, part: Part, operations: Vec<Operation>) {
        self.plan.edits.push(Edit { range: span.start..span.end, part, operations, context: self.context });
    }

    fn refuse<T>(&mut self, diagnostic: Diagnostic) -> Result<T> {
        if self.diagnostics.iter().filter(|each| each.is_error()).count() < limits::ERRORS
            && !self.diagnostics.contains(&diagnostic)
        {
            self.diagnostics.push(diagnostic);
        }
        Err(Refused)
    }

    fn fresh_number(&mut self) -> u32 {
        self.counter += 1;
        self.counter
    }

    fn fresh_symbol(&mut self, purpose: &str) -> String {
        let number = self.fresh_number();
        format!("cufc_{purpose}_{}_{number}", self.tag)
    }

    /// Programs number their labels upwards, so the highest are free. Labels need differ only within a procedure.
    fn fresh_label(&mut self) -> u32 {
        const HIGHEST_FREE_LABEL: u32 = 98_765;
        const FREE_LABELS: u32 = 80_000;
        HIGHEST_FREE_LABEL - self.fresh_number() % FREE_LABELS
    }
}
