//! Limits on what lowering expands: types by their components, and internal procedures.

use std::collections::HashMap;

use cufc_syntax::{Diagnostic, limits};

use crate::analyser::Analyser;
use crate::{ExprKind, Program, ScopeId, StmtKind, SymbolId, Variable, walk_statements};

impl Analyser<'_> {
    pub(super) fn size_problem(&self, symbol: SymbolId, variable: &Variable) -> Option<Diagnostic> {
        let (name, span) = (&self.program[symbol].name, self.program[symbol].span);
        variable.ty.derived().filter(|&id| self.program[id].parts > limits::TYPE_PARTS).map(|_| {
            let message =
                format!("a type with more than {} components at all levels, as of `{name}`", limits::TYPE_PARTS);
            Diagnostic::unsupported(span, message)
        })
    }

    /// Each call of an internal procedure of device code becomes a copy of its body.
    pub(crate) fn check_inlining(&mut self, scope: ScopeId) {
        let own = &self.program[scope];
        let Some(symbol) = own.symbol.filter(|_| own.signature.as_ref().is_some_and(|own| own.target.on_device()))
        else {
            return;
        };
        if !own.subprograms.is_empty()
            && inlined_size(&self.program, scope, scope, &mut HashMap::new()) > limits::INLINED
        {
            let message = format!("internal procedures that expand to more than {} statements", limits::INLINED);
            let problem = Diagnostic::unsupported(self.program[symbol].span, message);
            self.report(problem.hint("move them to the module, with `attributes(device)`"));
        }
    }
}

fn inlined_size(program: &Program, host: ScopeId, scope: ScopeId, known: &mut HashMap<ScopeId, usize>) -> usize {
    if let Some(&size) = known.get(&scope) {
        return size;
    }
    // Recursion, which lowering refuses, counts for nothing.
    known.insert(scope, 0);
    let (mut statements, mut callees) = (0, Vec::new());
    walk_statements(&program[scope].body, &mut |statement| {
        statements += 1;
        if let StmtKind::Call(call) = &statement.kind {
            callees.push(call.procedure);
        }
    });
    crate::walk_expressions(&program[scope].body, &mut |expr| {
        if let ExprKind::Call(call) = &expr.kind {
            callees.push(call.procedure);
        }
    });
    let bodies = callees.into_iter().filter_map(|callee| program.procedure(callee)?.interface);
    let internal = bodies.filter(|&body| program[body].parent == Some(host));
    let copied = if scope == host { 0 } else { statements };
    let size =
        internal.fold(copied, |total: usize, body| total.saturating_add(inlined_size(program, host, body, known)));
    known.insert(scope, size);
    size
}
