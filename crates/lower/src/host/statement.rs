//! Executable statements of host code.

use cufc_abi::{ANY_SIZE, entry};
use cufc_ir::host::{self, Operation, Part, Passed, Value, numbers_literal};
use cufc_sema::{Configuration, Construct, Expr, LoopControl, Stmt, StmtKind, Type, walk_statements};
use cufc_syntax::{Diagnostic, Span};

use super::expression::is_plain_section;
use super::operand::intrinsic_type;
use super::text::{colons, integer_literal};
use super::{Lowerer, Result};

impl Lowerer<'_> {
    pub(super) fn statements(&mut self, block: &[Stmt]) {
        for (index, statement) in block.iter().enumerate() {
            if let StmtKind::Directive(words) = &statement.kind {
                _ = self.openmp_directive(words, statement.span, &block[index + 1..]);
            } else if let Ok(Some(mut operations)) = self.statement(statement) {
                operations.extend(self.end_labelled_loops(statement.span));
                self.replace(statement.span, Part::Statements, operations);
            }
        }
    }

    /// Gives a new last statement to the `do 10` loops that ended at the one being replaced.
    fn end_labelled_loops(&mut self, replaced: Span) -> Option<Operation> {
        let ended = self
            .program
            .labelled_loops
            .iter()
            .filter(|(_, whole)| whole.end == replaced.end && whole.start < replaced.start);
        let labels: Vec<Span> = ended.map(|(label, _)| *label).collect();
        let label = (!labels.is_empty()).then(|| self.fresh_label())?;
        labels.into_iter().for_each(|old| self.splice(old, label.to_string()));
        Some(Operation::Label(label))
    }

    /// The operations that replace a statement. With none it stays, though parts of it may have been rewritten.
    fn statement(&mut self, statement: &Stmt) -> Result<Option<Vec<Operation>>> {
        let Some((statement, mut copies)) = self.with_copies(statement)? else { return self.rewrite(statement) };
        let StmtKind::LogicalIf(condition, action) = &statement.kind else {
            let rewritten =
                self.rewrite(&statement)?.unwrap_or_else(|| vec![Operation::Fortran(self.text(statement.span))]);
            return Ok(Some(copies.before.around([rewritten, copies.afterwards].concat())));
        };
        let holds = self.evaluate(&mut copies.before, condition, statement.span)?;
        let then = self.statement(action)?.unwrap_or_else(|| vec![Operation::Fortran(self.text(action.span))]);
        copies.afterwards.push(Operation::If { condition: self.text(holds.span), then, otherwise: Vec::new() });
        Ok(Some(copies.before.around(copies.afterwards)))
    }

    fn rewrite(&mut self, statement: &Stmt) -> Result<Option<Vec<Operation>>> {
        let span = statement.span;
        match &statement.kind {
            StmtKind::Assign { target, value } => return self.assign(target, value, span),
            StmtKind::Call(call) => self.call(call, span, true)?,
            StmtKind::Intrinsic(intrinsic, arguments) => return self.intrinsic_statement(intrinsic, arguments),
            StmtKind::Launch(call, configuration) => {
                self.splice(configuration.span, "");
                self.call(call, span, true)?;
                let stub = Operation::Fortran(self.text(span));
                return Ok(Some(vec![self.launch(configuration, stub, span)?]));
            }
            StmtKind::KernelLoop(_) if self.program.damage.statements.iter().any(|&lost| span.contains(lost)) => {
                return Ok(Some(Vec::new()));
            }
            StmtKind::KernelLoop(nest) => return self.kernel_loop(nest, span).map(Some),
            StmtKind::Allocate(allocate) => return self.allocate(allocate, span),
            StmtKind::Deallocate { objects, stat, errmsg } => {
                return self.deallocate(objects, stat.as_ref(), errmsg.as_ref(), span);
            }
            StmtKind::Where(branches) if self.sets_device_data(statement) => {
                return self.device_where(branches, span).map(Some);
            }
            StmtKind::Where(_) | StmtKind::Forall(..) => self.masked(statement)?,
            StmtKind::LogicalIf(condition, action) => {
                self.read(condition)?;
                let then = self.statement(action)?;
                return Ok(then.map(|then| {
                    vec![Operation::If { condition: self.text(condition.span), then, otherwise: Vec::new() }]
                }));
            }
            StmtKind::PointerAssign { pointer, bounds, target } => {
                self.pointer_assignment(statement, pointer, target)?;
                if bounds.iter().any(|range| range.upper.is_some()) {
                    return self.remapping(target, span);
                }
            }
            StmtKind::Nullify(pointers) => pointers.iter().try_for_each(|pointer| self.refer(pointer))?,
            StmtKind::Host { reads, writes, .. } => {
                reads.iter().try_for_each(|read| self.read(read))?;
                writes.iter().try_for_each(|write| self.set_on_host(write))?;
            }
            StmtKind::Construct(_, construct) => self.construct(statement, construct),
            _ => statement.expressions().into_iter().try_for_each(|expr| self.read(expr))?,
        }
        Ok(None)
    }

    fn construct(&mut self, statement: &Stmt, construct: &Construct) {
        let outer = self.context;
        match construct {
            Construct::Block { scope, body } => {
                return self.within(*scope, outer.pure, |this, text| this.scope_contents(text, body));
            }
            Construct::Do { control: LoopControl::Concurrent(_), .. } => self.context.pure = true,
            Construct::Do { control: LoopControl::Counted(range), .. } => {
                let counter = self.program.reference(range.variable, self.program[range.variable].span);
                if self.program.is_device_data(&counter) {
                    let message = format!(
                        "`{}` is in device memory, so it cannot count a host loop",
                        self.program[range.variable].name
                    );
                    let problem = Diagnostic::unsupported(statement.span, message).note(counter.span, "declared here");
                    _ = self.refuse::<()>(problem.hint("use a host variable here"));
                }
                _ = self.refer(&counter);
            }
            _ => {}
        }
        let selects = matches!(construct, Construct::Associate { .. } | Construct::Host { .. });
        for expr in statement.expressions() {
            _ = if selects { self.refer(expr) } else { self.read(expr) };
        }
        statement.blocks().into_iter().for_each(|block| self.statements(block));
        self.context = outer;
    }

    fn pointer_assignment(&mut self, statement: &Stmt, pointer: &Expr, target: &Expr) -> Result<()> {
        if self.program.is_device_data(target) && self.memory_of(pointer).is_none() && pointer.ty != Type::Unknown {
            let problem = Diagnostic::error(
                statement.span,
                format!("`{}` is a host pointer, but its target is in device memory", self.sources.text(pointer.span)),
            );
            return self.refuse(problem.hint("give the pointer the `device` attribute"));
        }
        if self.program.is_device_data(target) && !is_plain_section(self, target) {
            return self.refuse(Diagnostic::unsupported(
                target.span,
                "a pointer cannot be aimed at a part of each element of a device array",
            ));
        }
        let may_be_reachable =
            |own| self.program.may_be_cuda_data(own) || self.program.parts(own).any(|part| part.pointer || part.dummy);
        if self.program.is_device_data(pointer) && target.designator().is_some_and(|own| !may_be_reachable(own)) {
            let message =
                format!("`{}` is a device pointer, but its target is in host memory", self.sources.text(pointer.span));
            self.diagnostics
                .push(Diagnostic::warning(statement.span, message).hint("give the target the `device` attribute"));
        }
        let is_side = |expr: &Expr| [pointer.span, target.span].contains(&expr.span);
        statement
            .expressions()
            .into_iter()
            .try_for_each(|expr| if is_side(expr) { self.refer(expr) } else { self.read(expr) })
    }

    /// gfortran gives a new shape only to a target that is contiguous by its declaration, which no dummy in device memory
    /// is any longer. So the target goes by way of a pointer that is.
    fn remapping(&mut self, target: &Expr, place: Span) -> Result<Option<Vec<Operation>>> {
        let is_plain = target.ty.is_numeric() || matches!(target.ty, Type::Logical(_) | Type::Derived(_));
        if !is_plain || !(2..cufc_sema::ANY_RANK).contains(&target.rank) || self.is_contiguous(target) {
            return Ok(None);
        }
        let (ty, written) = (self.exact_type(target.ty, target.span)?, self.text(target.span));
        let view = Passed::View { ty: ty.clone(), rank: None, changed: false };
        let arguments = vec![(view, written.clone()), (Passed::Text, self.site(place, &[target.span]).literal())];
        let check = self.procedure_reference(entry::CHECK_REMAPPING.name, arguments, None);
        self.splice(target.span, "cufc_target");
        let body = [format!("call {check}"), format!("cufc_target => {written}"), self.text(place)];
        let locals = vec![(ty, format!(", pointer, contiguous :: cufc_target{}", colons(target.rank)))];
        Ok(Some(vec![Operation::Block { locals, body: body.map(Operation::Fortran).into() }]))
    }

    fn sets_device_data(&self, statement: &Stmt) -> bool {
        let mut found = false;
        walk_statements(std::slice::from_ref(statement), &mut |inner| {
            found |= matches!(&inner.kind, StmtKind::Assign { target, .. } if self.program.is_device_data(target));
        });
        found
    }

    /// A WHERE or FORALL that the host carries out. Nothing but assignments may stand in it.
    fn masked(&mut self, statement: &Stmt) -> Result<()> {
        let outer = self.context;
        self.context.pure |= matches!(statement.kind, StmtKind::Forall(..));
        let result = match &statement.kind {
            StmtKind::Assign { target, value } => {
                self.check_plain_copy(target).and_then(|()| self.set_on_host(target)).and_then(|()| self.read(value))
            }
            StmtKind::Call(call) => self.call(call, statement.span, true),
            StmtKind::PointerAssign { pointer, target, .. } => self.pointer_assignment(statement, pointer, target),
            _ => (statement.expressions().into_iter().try_for_each(|expr| self.read(expr)))
                .and_then(|()| statement.blocks().into_iter().flatten().try_for_each(|inner| self.masked(inner))),
        };
        self.context = outer;
        result
    }

    pub(super) fn launch(&mut self, written: &Configuration, stub: Operation, place: Span) -> Result<Operation> {
        let (grid, block) = (self.launch_size(&written.grid)?, self.launch_size(&written.block)?);
        let [shared_bytes, stream] = [&written.shared_bytes, &written.stream]
            .map(|each| each.as_ref().map(|own| self.read_text(own)).transpose());
        let configuration = Box::new(host::Configuration { grid, block, shared_bytes: shared_bytes?, stream: stream? });
        Ok(Operation::Launch { configuration, call: Box::new(stub), site: self.site(place, &[]) })
    }

    pub(super) fn read_text(&mut self, expr: &Expr) -> Result<String> {
        self.read(expr)?;
        let truncated = matches!((expr.unconverted().ty, expr.ty), (Type::Real(_), Type::Integer(_)));
        Ok(if truncated { format!("int({}, 8)", self.text(expr.span)) } else { self.text(expr.span) })
    }

    fn launch_size(&mut self, sizes: &[Option<Expr>]) -> Result<Value> {
        if let [Some(only)] = sizes {
            let text = self.read_text(only)?;
            return Ok(Value { text, ..self.value(only)? });
        }
        let any = integer_literal(ANY_SIZE, 8);
        let listed: Vec<String> = sizes
            .iter()
            .map(|size| size.as_ref().map_or(Ok(any.clone()), |own| self.read_text(own)))
            .collect::<Result<_>>()?;
        let (text, rank) = if listed.len() > 1 { (numbers_literal(listed), 1) } else { (any, 0) };
        Ok(Value { text, ty: intrinsic_type("integer(8)"), rank })
    }
}
