//! The scalars that a kernel loop sets. Each iteration has its own copy of those in host memory.

use std::collections::HashSet;

use cufc_sema::{Expr, KernelLoop, ReductionOp, Stmt, StmtKind, SymbolId, walk_statements};
use cufc_syntax::{Diagnostic, Span};

use super::capture::Captures;
use super::scalars::{EarlyRead, Flow, definitions};
use super::{Outline, scalar};
use crate::host::{Lowerer, Result};

/// A variable from outside the loop, the first statement that sets it, and how the body reads it.
struct Setting<'a> {
    symbol: SymbolId,
    statement: &'a Stmt,
    is_read: bool,
    early_read: Option<EarlyRead>,
}

impl Lowerer<'_> {
    /// Makes private what can be, and refuses what would carry a value from one iteration to the next.
    pub(super) fn privatise(
        &mut self,
        outline: &Outline,
        captures: &mut Captures,
        nest: &KernelLoop,
        reductions: &[(Expr, ReductionOp)],
    ) -> Result<()> {
        let mut result = Ok(());
        for setting in self.settings(captures, nest, reductions) {
            let Setting { symbol, statement, .. } = setting;
            let whole = self.program.reference(symbol, self.program[symbol].span);
            let owns_cuda_data = self.program.has_component(whole.ty, &|part| part.memory.is_some());
            result = result.and(if captures.indices.contains(&symbol) {
                let message = format!(
                    "`{}` is the variable of the kernel loop, so it cannot be changed",
                    self.program[symbol].name
                );
                self.refuse(Diagnostic::error(statement.span, message))
            } else if self.is_reachable(&whole) {
                self.check_device_scalar(&setting)
            } else if whole.rank > 0 || owns_cuda_data {
                self.check_shared_target(&whole, statement)
            } else {
                self.make_private(outline, captures, &setting)
            });
        }
        result
    }

    fn settings<'a>(
        &self,
        captures: &Captures,
        nest: &'a KernelLoop,
        reductions: &[(Expr, ReductionOp)],
    ) -> Vec<Setting<'a>> {
        let mut flow = Flow {
            program: self.program,
            maybe_set: HashSet::new(),
            early_reads: Vec::new(),
            read: HashSet::new(),
            carried: Vec::new(),
        };
        flow.follow(&nest.body, &mut captures.indices.clone());
        let (mut settings, mut seen) = (Vec::new(), HashSet::new());
        walk_statements(&nest.body, &mut |statement| {
            let is_device_scalar = |target: &Expr| {
                target.rank == 0
                    && target
                        .symbol()
                        .is_some_and(|own| reductions.iter().all(|(total, _)| total.symbol() != Some(own)))
            };
            let counts = !self.sets_shared(statement, reductions)
                || matches!(&statement.kind, StmtKind::Assign { target, .. } if is_device_scalar(target));
            for (symbol, certain) in definitions(self.program, statement) {
                // A call that is given a part of a variable must not hide a later assignment to another part.
                if counts
                    && certain
                    && self.is_outer(captures, symbol)
                    && seen.insert((symbol, matches!(statement.kind, StmtKind::Assign { .. })))
                {
                    let early_read = flow.early_reads.iter().find(|(own, _)| *own == symbol).map(|(_, early)| *early);
                    settings.push(Setting { symbol, statement, is_read: flow.read.contains(&symbol), early_read });
                }
            }
        });
        settings
    }

    fn make_private(&mut self, outline: &Outline, captures: &mut Captures, setting: &Setting) -> Result<()> {
        let (symbol, place) = (setting.symbol, setting.statement.span);
        let name = self.program[symbol].name.clone();
        if !captures.private.insert(symbol) {
            return Ok(());
        }
        match setting.early_read {
            Some(EarlyRead::Certain(read)) => return self.refuse_carried(setting, read),
            Some(EarlyRead::Possible(read)) => {
                let message =
                    format!("an iteration that has not set `{name}` reads its value from before the kernel loop");
                self.diagnostics.push(Diagnostic::warning(read, message).note(place, "it is set here"));
            }
            None => {
                self.unseen_values.extend((!setting.is_read).then_some((symbol, place, captures.span)));
                let own = self.local(outline, &name, scalar(self.program.reference(symbol, place).ty));
                captures.roots.insert((symbol, String::new()), own);
            }
        }
        Ok(())
    }

    fn refuse_carried(&mut self, setting: &Setting, read: Span) -> Result<()> {
        let name = &self.program[setting.symbol].name;
        let message =
            format!("`{name}` carries a value from one iteration of this kernel loop to the next, and is no reduction");
        let problem = Diagnostic::error(read, message).note(setting.statement.span, "it is set here");
        self.refuse(problem.hint("set it at the start of each iteration, or only accumulate into it"))
    }

    /// All iterations share a scalar in device memory. That is sound for a flag, which they can only raise.
    fn check_device_scalar(&mut self, setting: &Setting) -> Result<()> {
        let is_computed = match &setting.statement.kind {
            StmtKind::Assign { value, .. } => value.constant().is_none(),
            StmtKind::Construct(..) => true,
            _ => false,
        };
        if !is_computed || !setting.is_read {
            return Ok(());
        }
        if let Some(EarlyRead::Certain(read)) = setting.early_read {
            return self.refuse_carried(setting, read);
        }
        let message = format!(
            "all iterations share `{}`, so one may read what another has set",
            self.program[setting.symbol].name
        );
        let hint = "use a host scalar, of which each iteration has its own";
        self.diagnostics.push(Diagnostic::warning(setting.statement.span, message).hint(hint));
        Ok(())
    }

    /// Refuses an assignment to host memory that cannot be private: an array, or a part of an owner of CUDA data.
    fn check_shared_target(&mut self, whole: &Expr, statement: &Stmt) -> Result<()> {
        let StmtKind::Assign { target, .. } = &statement.kind else { return Ok(()) };
        if target.designator().is_none_or(|own| self.program.may_be_managed(own)) {
            return Ok(());
        }
        let message = format!("`{}` is in host memory, which a kernel loop cannot set", self.sources.text(target.span));
        let hint = "give it the `device` or `managed` attribute, or declare it in a BLOCK inside the loop";
        self.refuse(Diagnostic::error(target.span, message).note(whole.span, "declared here").hint(hint))
    }

    /// Warns of a variable that a kernel loop only sets, as one sets a flag, if the host reads it next.
    pub(in crate::host) fn warn_of_unseen_values(&mut self, body: &[Stmt]) {
        for (symbol, place, whole_loop) in std::mem::take(&mut self.unseen_values) {
            let mut next_is_read = None;
            walk_statements(body, &mut |statement| {
                if statement.span.start >= whole_loop.end && next_is_read.is_none() {
                    let sets = definitions(self.program, statement).iter().any(|&(own, _)| own == symbol);
                    let names =
                        statement.expressions().iter().any(|each| each.any(&mut |part| part.symbol() == Some(symbol)));
                    next_is_read = (sets || names).then_some(!sets);
                }
            });
            if next_is_read == Some(true) {
                let message = format!(
                    "each iteration sets its own `{}`, so the host will not see this value",
                    self.program[symbol].name
                );
                let hint = "give it the `device` or `managed` attribute, or make it a reduction";
                self.diagnostics.push(Diagnostic::warning(place, message).hint(hint));
            }
        }
    }
}
