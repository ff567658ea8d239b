//! CUDA Fortran's rules on declarations, and on what host code and device code may do.

use cufc_syntax::{Diagnostic, Span, ast};

use crate::DataAttribute::{Constant, Device, Managed, Pinned, Shared, Texture, Unified};
use crate::analyser::Analyser;
use crate::attribute_name;
use crate::{
    Call, Construct, Expr, ExprKind, Intent, Origin, ScopeKind, Shape, Stmt, StmtKind, SymbolId, Target, Type, Variable,
};

impl Analyser<'_> {
    pub(crate) fn check_declaration(&mut self, symbol: SymbolId) {
        let Some(variable) = self.program.variable(symbol).filter(|_| !self.importing).cloned() else { return };
        let (name, span) = (self.program[symbol].name.clone(), self.program[symbol].span);
        if self.in_device_code {
            self.check_device_variable(symbol, &variable);
        }
        let Some(memory) = variable.memory.filter(|_| !variable.memory_implied && !variable.associate) else { return };
        let attribute = attribute_name(memory);
        let in_module = self.program.is_module_data(symbol);
        let problem = match memory {
            _ if variable.parameter => {
                Diagnostic::error(span, format!("`{name}` is a named constant, so it cannot be {attribute} data"))
            }
            Shared if !self.in_device_code => {
                Diagnostic::error(span, format!("`{name}` is shared, but only device code has shared memory"))
            }
            Shared if variable.allocatable || variable.initialised => {
                Diagnostic::error(span, format!("shared `{name}` cannot be allocatable or have an initial value"))
            }
            Constant if variable.allocatable || variable.pointer => {
                Diagnostic::error(span, format!("constant `{name}` cannot be allocatable or a pointer"))
                    .hint("use `device` instead")
            }
            Pinned if self.in_device_code && !variable.allocatable => {
                Diagnostic::error(span, format!("`{name}` is pinned, which is host memory"))
            }
            _ if variable.storage_associated || variable.coarray => Diagnostic::unsupported(
                span,
                format!("{attribute} data such as `{name}` cannot be in COMMON or EQUIVALENCE, or be a coarray"),
            )
            .hint("declare it in a module instead"),
            _ if variable.initialised && !variable.pointer && variable.initial.is_none() => {
                Diagnostic::unsupported(span, format!("cufc cannot work out the initial value of {attribute} `{name}`"))
                    .hint("assign it instead")
            }
            Device | Constant | Texture if variable.deferred_length => {
                Diagnostic::unsupported(span, format!("{attribute} `{name}` cannot have a deferred length"))
            }
            Device | Constant | Managed | Unified
                if in_module && variable.ty != Type::Unknown && self.program.storage_layout(&variable).is_none() =>
            {
                Diagnostic::unsupported(span, format!("cufc cannot work out the size of {attribute} `{name}`"))
            }
            _ => return,
        };
        self.report(problem);
    }

    fn check_device_variable(&mut self, symbol: SymbolId, variable: &Variable) {
        let (name, span) = (self.program[symbol].name.clone(), self.program[symbol].span);
        if variable.ty == Type::Unknown && !self.program.explicitly_typed.contains(&symbol) && !variable.associate {
            self.report(Diagnostic::error(span, format!("`{name}` has no type")));
        }
        if let Shape::Explicit(bounds) = &variable.shape {
            let limits = bounds.iter().flat_map(|each| [&each.lower].into_iter().chain(&each.upper));
            limits.for_each(|limit| limit.walk(&mut |part| self.check_device_expression(part)));
        }
    }

    pub(crate) fn check_component(&mut self, name: &ast::Name, data: &Variable) {
        if let Some(memory) =
            data.memory.filter(|own| !(data.allocatable || data.pointer) || matches!(own, Constant | Shared))
        {
            let message = format!("component `{}` cannot be {} data", name.text, attribute_name(memory));
            self.report(
                Diagnostic::error(name.span, message)
                    .hint("only an allocatable or pointer component lives apart from its owner"),
            );
        }
    }

    pub(crate) fn check_heading(&mut self) {
        let scope = &self.program[self.scope];
        let (Some(signature), Some(symbol)) =
            (scope.signature.as_ref().filter(|own| own.target.is_kernel()), scope.symbol)
        else {
            return;
        };
        let internal = scope.kind == ScopeKind::Subprogram
            && scope.parent.is_some_and(|host| self.program[host].kind != ScopeKind::Module);
        let reason = if signature.result.is_some() {
            "must be a subroutine"
        } else if signature.elemental {
            "cannot be elemental"
        } else if internal {
            "must be in a module or stand alone, not inside a program or procedure"
        } else {
            return;
        };
        self.report(Diagnostic::error(self.program[symbol].span, format!("kernel `{}` {reason}", scope.name)));
    }

    /// Checks a statement's own expressions. Those inside it have been checked already.
    pub(crate) fn check_statement(&mut self, statement: &Stmt) {
        match &statement.kind {
            StmtKind::Call(call) => self.check_call(call, false),
            StmtKind::Launch(call, _) => self.check_launch(call, statement.span),
            _ => {}
        }
        for expr in statement.expressions() {
            expr.walk(&mut |part| match &part.kind {
                ExprKind::Call(call) => self.check_call(call, true),
                _ if self.in_device_code => self.check_device_expression(part),
                _ => {}
            });
        }
        if self.in_device_code {
            self.check_device_statement(statement);
        }
    }

    fn check_launch(&mut self, call: &Call, span: Span) {
        let callee = &self.program[call.procedure];
        if self.in_device_code {
            self.report(Diagnostic::unsupported(span, "launching a kernel from device code is not supported"));
        } else if self.program.signature(call.procedure).is_some_and(|own| !own.target.is_kernel()) {
            let problem = Diagnostic::error(
                call.name,
                format!("`{}` is not a kernel, so it cannot be launched with chevrons", callee.name),
            );
            self.report(problem.note(callee.span, "declared here").hint("give it `attributes(global)`"));
        }
    }

    fn check_call(&mut self, call: &Call, as_function: bool) {
        let callee = self.program[call.procedure].clone();
        let Some(procedure) = self.program.procedure(call.procedure) else { return };
        let name = &callee.name;
        let signature = self.program.signature(call.procedure);
        let problem = match (signature.map(|own| &own.target), self.in_device_code) {
            (Some(Target::Kernel { .. }), _) => {
                Diagnostic::error(call.name, format!("`{name}` is a kernel, and can only be launched with chevrons"))
                    .hint(format!("write `call {name}<<<grid, block>>>(...)`"))
            }
            (Some(Target::Device), false) => {
                Diagnostic::error(call.name, format!("`{name}` is a device procedure, which host code cannot call"))
                    .hint("give it `attributes(host, device)`")
            }
            (_, false) => return,
            (Some(Target::Host), true) => {
                Diagnostic::error(call.name, format!("`{name}` is a host procedure, which device code cannot call"))
                    .hint("give it `attributes(device)` or `attributes(host, device)`")
            }
            (None, true) => Diagnostic::error(
                call.name,
                format!("device code can call `{name}` only through an explicit interface"),
            )
            .hint("put it in a module, with `attributes(device)`"),
            _ if matches!(procedure.origin, Origin::Dummy | Origin::Pointer) => Diagnostic::unsupported(
                call.name,
                "dummy procedures and procedure pointers are not supported in device code",
            ),
            _ if signature.is_some_and(|own| own.result.is_some() != as_function) => Diagnostic::error(
                call.name,
                format!("`{name}` is not a {}", if as_function { "function" } else { "subroutine" }),
            ),
            _ => return self.check_outputs(call),
        };
        self.report(problem.note(callee.span, "declared here"));
    }

    fn check_outputs(&mut self, call: &Call) {
        let dummies = self.program.signature(call.procedure).map(|own| own.dummies.clone()).unwrap_or_default();
        for (dummy, actual) in dummies.into_iter().zip(&call.arguments) {
            if let (Some(Intent::Out | Intent::InOut), Some(actual)) =
                (self.program.variable(dummy).and_then(|own| own.intent), actual)
            {
                self.check_definable(actual);
            }
        }
    }

    fn check_device_expression(&mut self, expr: &Expr) {
        let Some(designator) = expr.designator() else { return };
        let symbol = &self.program[designator.base];
        let owner = &self.program[self.program.unit_of(symbol.scope)];
        let in_kernel_loop = self.program[self.unit()].signature.as_ref().is_none_or(|own| !own.target.on_device());
        let reachable = owner.signature.as_ref().is_some_and(|own| own.target.on_device())
            || self.program[symbol.scope].kind == ScopeKind::Construct
            || self
                .program
                .variable(designator.base)
                .is_some_and(|own| own.parameter || own.memory.is_some_and(|memory| memory != Pinned));
        if !reachable && !in_kernel_loop {
            let problem = Diagnostic::error(
                designator.name,
                format!("`{}` is in host memory, which device code cannot use", symbol.name),
            );
            self.report(
                problem
                    .note(symbol.span, "declared here")
                    .hint("give it the `device`, `constant` or `managed` attribute, or pass it as an argument"),
            );
        }
    }

    fn check_device_statement(&mut self, statement: &Stmt) {
        let host_only = match &statement.kind {
            StmtKind::Assign { target, .. } => return self.check_definable(target),
            StmtKind::Host { reads, .. } if reads.iter().any(|read| read.span == statement.span) => return,
            StmtKind::Host { .. } => "of input and output, device code has only `print *` and `write(*,*)`",
            StmtKind::Entry => "device code cannot have ENTRY statements",
            StmtKind::Construct(_, construct) if matches!(**construct, Construct::Host { .. }) => {
                "this construct is not supported in device code"
            }
            _ => return,
        };
        self.report(Diagnostic::unsupported(statement.span, host_only));
    }

    fn check_definable(&mut self, target: &Expr) {
        let Some(designator) = target.designator() else {
            let is_pointer = matches!(target.kind, ExprKind::Call(_));
            if target.ty != Type::Unknown && !is_pointer {
                self.report(Diagnostic::error(
                    target.span,
                    format!("`{}` is not a variable, so it cannot be changed", self.text(target.span)),
                ));
            }
            return;
        };
        let symbol = &self.program[designator.base];
        let Some(variable) = self.program.variable(designator.base) else { return };
        let through_pointer = self.program.parts(designator).any(|part| part.pointer);
        let reason = match self.program.memory(designator) {
            Some(Constant) => "is constant data, which is read-only in device code",
            Some(Texture) => "is a texture, which is read-only in device code",
            _ if variable.parameter => "is a named constant",
            _ if variable.intent == Some(Intent::In) && !through_pointer => "has `intent(in)`",
            _ => return,
        };
        self.report(
            Diagnostic::error(target.span, format!("`{}` {reason}", symbol.name)).note(symbol.span, "declared here"),
        );
    }
}
