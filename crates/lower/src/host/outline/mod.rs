//! Outlining: a kernel loop or a device array expression becomes a device procedure for one iteration, and a stub.
//!
//! The stub is an external procedure that receives all that the iteration needs, passes it to the runtime and starts
//! the kernel. Since its arguments are evaluated before it runs, they may themselves start kernels.

mod array;
mod capture;
mod kernel_loop;
mod private;
mod reduction;
mod scalars;

use cufc_ir::host::{self, Operation, Parameter, Passed, Procedure, Routine, Site, Start, Value};
use cufc_sema::{Block, Expr, ExprKind, Origin, ReductionOp, Scope, ScopeId, ScopeKind, Signature, Stmt, StmtKind};
use cufc_sema::{Symbol, SymbolId, SymbolKind, Target, Type, Variable};
use cufc_syntax::Span;

use super::{Lowerer, Result};

/// A device procedure and its stub, while they are being built.
struct Outline {
    scope: ScopeId,
    place: Span,
    counters: Vec<SymbolId>,
    dummies: Vec<SymbolId>,
    reductions: Vec<(SymbolId, ReductionOp)>,
    routine: Routine,
    /// What the call of the stub passes, one for each of the routine's dummies.
    arguments: Vec<(Passed, String)>,
}

impl Outline {
    /// Adds a dummy to the stub, and gives the address that it receives.
    fn receive(&mut self, passed: Passed, actual: String, rank: usize) -> Value {
        let name = format!("a{}", self.routine.dummies.len() + 1);
        self.routine.dummies.push(name.clone());
        self.arguments.push((passed, actual));
        Value { text: name, ty: host::Type::Raw, rank }
    }

    fn pass(&mut self, parameter: Parameter) {
        self.routine.body.push(Operation::Pass(parameter));
    }
}

impl Lowerer<'_> {
    /// `purpose` becomes part of the kernel's name, which profilers show.
    fn begin_outline(&mut self, purpose: &str, depth: usize, place: Span) -> Outline {
        let parent = self.program.unit_of(self.scope);
        let stem = format!("{purpose}_{}", self.sources.locate(place).line);
        let earlier = self.outlined.entry((parent, stem.clone())).and_modify(|count| *count += 1).or_insert(1);
        let name = if *earlier == 1 { stem } else { format!("{stem}_{earlier}") };
        let scope = self.program.add_scope(Scope::new(ScopeKind::Subprogram, name.clone(), parent));
        let procedure =
            cufc_sema::Procedure { origin: Origin::Contained, interface: Some(scope), ..Default::default() };
        let symbol = self.program.add_symbol(Symbol {
            name,
            span: place,
            scope: parent,
            kind: SymbolKind::Procedure(procedure),
        });
        self.program[scope].symbol = Some(symbol);
        let routine = Routine { name: self.fresh_symbol("kernel"), ..Routine::default() };
        let mut outline = Outline {
            scope,
            place,
            counters: Vec::new(),
            dummies: Vec::new(),
            reductions: Vec::new(),
            routine,
            arguments: Vec::new(),
        };
        outline.counters = (0..depth).map(|_| self.local(&outline, "counter", scalar(Type::Integer(8)))).collect();
        outline
    }

    fn local(&mut self, outline: &Outline, name: &str, variable: Variable) -> SymbolId {
        let symbol = Symbol {
            name: name.to_owned(),
            span: outline.place,
            scope: outline.scope,
            kind: SymbolKind::Variable(Box::new(variable)),
        };
        let symbol = self.program.add_symbol(symbol);
        self.program[outline.scope].symbols.push(symbol);
        symbol
    }

    fn dummy(&mut self, outline: &mut Outline, named: Span, variable: Variable) -> SymbolId {
        let symbol = self.local(outline, &self.key(named), Variable { dummy: true, ..variable });
        outline.dummies.push(symbol);
        symbol
    }

    /// Passes the value that the host finds for an expression of fixed size.
    fn capture_value(&mut self, outline: &mut Outline, expr: &Expr, variable: Variable) -> Result<SymbolId> {
        self.read(expr)?;
        let (value, bytes) = (self.value(expr)?, self.stored_bytes(&variable, expr.span)?);
        let ty = self.dummy_type(variable.ty, expr.span)?;
        let data = outline.receive(Passed::Address { ty, array: value.rank > 0, changed: false }, value.text, 0);
        outline.pass(Parameter::Value { data, bytes });
        Ok(self.dummy(outline, expr.span, Variable { value: true, ..variable }))
    }

    /// Passes the address of a scalar, or of an array of constant shape, that the device can reach.
    fn capture_address(&mut self, outline: &mut Outline, expr: &Expr, variable: Variable) -> Result<SymbolId> {
        self.refer(expr)?;
        let (text, ty) = (self.text(expr.span), self.dummy_type(variable.ty, expr.span)?);
        let data = outline.receive(Passed::Address { ty, array: expr.rank > 0, changed: false }, text, 0);
        outline.pass(Parameter::Address { data, site: self.site(outline.place, &[expr.span]) });
        Ok(self.dummy(outline, expr.span, variable))
    }

    /// Completes the device procedure and the stub, which ends with `afterwards`. Gives the stub's symbol and the
    /// arguments for its call.
    fn finish_outline(
        &mut self,
        outline: Outline,
        body: Block,
        how: Start,
        afterwards: Vec<String>,
    ) -> (String, Vec<(Passed, String)>) {
        let Outline { scope, place, counters, dummies, reductions, mut routine, arguments } = outline;
        self.program[scope].signature =
            Some(Signature { dummies, target: Target::Loop { counters, reductions }, ..Signature::default() });
        self.program[scope].body = body;
        let (symbol, stub) = (routine.name.clone(), Procedure::Symbol(routine.name.clone()));
        routine.body.push(Operation::Start { stub: stub.clone(), how });
        routine.body.extend(afterwards.into_iter().map(Operation::Fortran));
        self.plan.routines.push(routine);
        let device_name = self.program[scope].symbol.map(|own| self.program.device_name(own)).unwrap_or_default();
        let site = Site { names: vec![device_name.clone()], ..self.site(place, &[]) };
        self.file_startup.push(Operation::RegisterKernel { stub, device_name, site });
        (symbol, arguments)
    }
}

fn scalar(ty: Type) -> Variable {
    Variable { ty: ty.derived().map_or(ty, Type::Derived), ..Variable::default() }
}

fn statement(kind: StmtKind, span: Span) -> Stmt {
    Stmt { kind, label: None, span }
}

fn assignment(target: Expr, value: Expr) -> Stmt {
    let span = value.span;
    statement(StmtKind::Assign { value: converted(value, target.ty), target }, span)
}

fn guarded(mask: Option<Expr>, action: Stmt) -> Stmt {
    match mask {
        Some(mask) => statement(StmtKind::LogicalIf(mask, Box::new(action.clone())), action.span),
        None => action,
    }
}

fn converted(expr: Expr, ty: Type) -> Expr {
    let (rank, span) = (expr.rank, expr.span);
    if expr.ty == ty || ty.kind().is_none() {
        expr
    } else {
        Expr::new(ExprKind::Convert(Box::new(expr)), ty, rank, span)
    }
}

/// An operation on operands of one type, whose result has that type too.
fn binary(op: cufc_sema::BinaryOp, left: Expr, right: Expr) -> Expr {
    let (ty, rank, span) = (left.ty, left.rank.max(right.rank), left.span);
    Expr::new(ExprKind::Binary(op, Box::new(left), Box::new(converted(right, ty))), ty, rank, span)
}

/// A reference to an intrinsic function with its leading arguments.
fn intrinsic(name: &str, leading: Vec<Expr>, ty: Type, span: Span) -> Expr {
    let kind = cufc_sema::intrinsic::Intrinsic::named(name).map_or(ExprKind::Opaque(Vec::new()), |own| {
        let mut arguments: Vec<Option<Expr>> = leading.into_iter().map(Some).collect();
        arguments.resize(own.arity().max(arguments.len()), None);
        ExprKind::Intrinsic(own, arguments)
    });
    Expr::new(kind, ty, 0, span)
}
