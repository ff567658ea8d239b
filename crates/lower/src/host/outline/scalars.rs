//! What the body of a kernel loop does with variables from outside it: which it sets, and which it accumulates into.

use std::collections::HashSet;

use cufc_sema::{
    BinaryOp, Construct, Expr, ExprKind, Intent, LoopControl, Program, ReductionOp, Stmt, StmtKind, SymbolId,
};
use cufc_sema::{Call, walk_statements};
use cufc_syntax::Span;

/// The variables that a statement sets by itself, each with whether it certainly does.
pub(super) fn definitions(program: &Program, statement: &Stmt) -> Vec<(SymbolId, bool)> {
    let base = |expr: &Expr| expr.designator().map(|own| own.base);
    let outputs = |call: &Call, set: &mut Vec<(SymbolId, bool)>| {
        let dummies = program.signature(call.procedure).map_or(&[][..], |own| &own.dummies);
        for (dummy, actual) in dummies.iter().filter_map(|&id| program.variable(id)).zip(&call.arguments) {
            let may_set = !dummy.value && dummy.intent != Some(Intent::In);
            set.extend(
                actual.as_ref().and_then(base).filter(|_| may_set).map(|symbol| (symbol, dummy.intent.is_some())),
            );
        }
    };
    let mut set = Vec::new();
    match &statement.kind {
        StmtKind::Assign { target, .. } => set.extend(base(target).map(|symbol| (symbol, true))),
        StmtKind::Call(call) => outputs(call, &mut set),
        StmtKind::Intrinsic(_, arguments) => {
            set.extend(arguments.iter().flatten().filter_map(base).map(|symbol| (symbol, false)))
        }
        StmtKind::Construct(_, construct) => match &**construct {
            Construct::Do { control: LoopControl::Counted(range), .. } => set.push((range.variable, true)),
            Construct::Associate { names, .. } => {
                set.extend(names.iter().filter_map(|(_, selector)| base(selector)).map(|symbol| (symbol, false)))
            }
            _ => {}
        },
        _ => {}
    }
    for expr in statement.expressions() {
        expr.walk(&mut |part| {
            if let ExprKind::Call(call) = &part.kind {
                outputs(call, &mut set);
            }
        });
    }
    set
}

/// A statement that accumulates into `variable`, which it names exactly twice.
pub(super) struct Accumulation<'a> {
    pub variable: &'a Expr,
    pub op: ReductionOp,
}

/// Finds the statements of the form `s = s + x`, `s = max(s, x)` and `if (x > s) s = x`.
pub(super) fn accumulations<'a>(body: &'a [Stmt], key: &dyn Fn(Span) -> String) -> Vec<Accumulation<'a>> {
    let mut found = Vec::new();
    walk_statements(body, &mut |statement| {
        let conditional = match &statement.kind {
            StmtKind::Assign { target, value } if target.rank == 0 => {
                let is_target = |expr: &Expr| expr.designator().is_some() && key(expr.span) == key(target.span);
                found.extend(operation(value, &is_target).map(|op| Accumulation { variable: target, op }));
                None
            }
            StmtKind::LogicalIf(condition, action) => Some((condition, &**action)),
            StmtKind::Construct(_, construct) => match &**construct {
                Construct::If(branches) if branches.len() == 1 && branches[0].body.len() == 1 => {
                    branches[0].condition.as_ref().zip(branches[0].body.first())
                }
                _ => None,
            },
            _ => None,
        };
        found.extend(conditional.and_then(|(condition, action)| running_extreme(condition, action, key)));
    });
    found
}

/// The expression without parentheses and changes of kind.
fn bare(expr: &Expr) -> &Expr {
    match &expr.kind {
        ExprKind::Parenthesized(inner) => bare(inner),
        ExprKind::Convert(inner) if std::mem::discriminant(&inner.ty) == std::mem::discriminant(&expr.ty) => {
            bare(inner)
        }
        _ => expr,
    }
}

/// The one operation through which the target reaches the top of `value`.
fn operation(value: &Expr, is_target: &dyn Fn(&Expr) -> bool) -> Option<ReductionOp> {
    let value = bare(value);
    let operands = value.operands();
    let (op, carriers) = match &value.kind {
        ExprKind::Binary(BinaryOp::Add, ..) => (ReductionOp::Sum, &operands[..]),
        ExprKind::Binary(BinaryOp::Subtract, ..) => (ReductionOp::Sum, &operands[..1]),
        ExprKind::Binary(BinaryOp::Multiply, ..) => (ReductionOp::Product, &operands[..]),
        ExprKind::Binary(BinaryOp::And, ..) => (ReductionOp::And, &operands[..]),
        ExprKind::Binary(BinaryOp::Or, ..) => (ReductionOp::Or, &operands[..]),
        ExprKind::Binary(BinaryOp::Neqv, ..) => (ReductionOp::Xor, &operands[..]),
        ExprKind::Intrinsic(intrinsic, _) => {
            let named = [
                ("max", ReductionOp::Max),
                ("min", ReductionOp::Min),
                ("iand", ReductionOp::And),
                ("ior", ReductionOp::Or),
                ("ieor", ReductionOp::Xor),
            ];
            (named.iter().find(|each| each.0 == intrinsic.name)?.1, &operands[..])
        }
        _ => return None,
    };
    carriers.iter().any(|operand| is_target(bare(operand)) || operation(operand, is_target) == Some(op)).then_some(op)
}

fn running_extreme<'a>(condition: &Expr, action: &'a Stmt, key: &dyn Fn(Span) -> String) -> Option<Accumulation<'a>> {
    let (ExprKind::Binary(comparison, left, right), StmtKind::Assign { target, value }) =
        (&bare(condition).kind, &action.kind)
    else {
        return None;
    };
    let (smaller, larger) = match comparison {
        BinaryOp::Lt | BinaryOp::Le => (left, right),
        BinaryOp::Gt | BinaryOp::Ge => (right, left),
        _ => return None,
    };
    let [smaller, larger, total, term] = [&**smaller, larger, target, value].map(|each| key(bare(each).span));
    let op = [((&total, &term), ReductionOp::Max), ((&term, &total), ReductionOp::Min)]
        .into_iter()
        .find(|each| each.0 == (&smaller, &larger))?
        .1;
    Some(Accumulation { variable: target, op })
}

/// How an iteration first meets a variable that the loop sets.
#[derive(Clone, Copy)]
pub(super) enum EarlyRead {
    /// It reads the variable before any statement could have set it.
    Certain(Span),
    /// It reads the variable where only some paths have set it.
    Possible(Span),
}

/// Follows an iteration in the order of its text. Inner loops are taken to run at least once.
pub(super) struct Flow<'a> {
    pub program: &'a Program,
    pub maybe_set: HashSet<SymbolId>,
    pub early_reads: Vec<(SymbolId, EarlyRead)>,
    pub read: HashSet<SymbolId>,
    /// What the inner loops around the current statement set, and so may carry from one trip to the next.
    pub carried: Vec<SymbolId>,
}

impl Flow<'_> {
    pub fn follow(&mut self, block: &[Stmt], set: &mut HashSet<SymbolId>) {
        for statement in block {
            let defined: Vec<SymbolId> =
                definitions(self.program, statement).into_iter().map(|(symbol, _)| symbol).collect();
            match &statement.kind {
                StmtKind::Assign { target, value } => {
                    target.operands().into_iter().chain([value]).for_each(|expr| self.reads(expr, set))
                }
                _ => {
                    self.read_updated_arguments(statement, set);
                    // Any other callee may set its argument before it reads it.
                    set.extend(defined.iter().filter(|_| !matches!(statement.kind, StmtKind::Construct(..))));
                    statement.expressions().into_iter().for_each(|expr| self.reads(expr, set));
                }
            }
            set.extend(&defined);
            self.maybe_set.extend(defined);
            self.follow_inner(statement, set);
        }
    }

    /// A subroutine may read its INTENT(INOUT) arguments, though programs declare mere results that way too.
    fn read_updated_arguments(&mut self, statement: &Stmt, set: &HashSet<SymbolId>) {
        let (program, StmtKind::Call(call)) = (self.program, &statement.kind) else { return };
        let dummies = program.signature(call.procedure).map_or(&[][..], |own| &own.dummies);
        for (&dummy, actual) in dummies.iter().zip(&call.arguments) {
            if program.variable(dummy).is_some_and(|own| own.intent == Some(Intent::InOut)) {
                self.maybe_set.extend(actual.as_ref().and_then(Expr::designator).map(|own| own.base));
                actual.iter().for_each(|actual| self.reads(actual, set));
            }
        }
    }

    fn follow_inner(&mut self, statement: &Stmt, set: &mut HashSet<SymbolId>) {
        let exhaustive = match &statement.kind {
            StmtKind::LogicalIf(..) => false,
            StmtKind::Construct(_, construct) => match &**construct {
                Construct::If(branches) => branches.iter().any(|branch| branch.condition.is_none()),
                _ => true,
            },
            _ => true,
        };
        let outer = self.carried.len();
        if matches!(&statement.kind, StmtKind::Construct(_, construct) if matches!(**construct, Construct::Do { .. })) {
            walk_statements(std::slice::from_ref(statement), &mut |inner| {
                self.carried.extend(definitions(self.program, inner).into_iter().map(|(symbol, _)| symbol));
            });
        } else if !statement.blocks().is_empty() {
            // A branch may be taken on later trips only, as with `if (i > 1) d = x - previous`.
            self.maybe_set.extend(&self.carried);
        }
        let mut common: Option<HashSet<SymbolId>> = None;
        for block in statement.blocks() {
            let mut inner = set.clone();
            self.follow(block, &mut inner);
            let leaves = block.last().is_some_and(|last| {
                matches!(last.kind, StmtKind::Cycle(_) | StmtKind::Exit(_) | StmtKind::Stop { .. })
            });
            if !leaves {
                common = Some(common.map_or(inner.clone(), |others| &others & &inner));
            }
        }
        self.carried.truncate(outer);
        set.extend(common.filter(|_| exhaustive).unwrap_or_default());
    }

    fn reads(&mut self, expr: &Expr, set: &HashSet<SymbolId>) {
        expr.walk(&mut |part| {
            let Some(symbol) = part.designator().map(|own| own.base) else { return };
            self.read.insert(symbol);
            if !set.contains(&symbol) {
                let early = if self.maybe_set.contains(&symbol) {
                    EarlyRead::Possible(part.span)
                } else {
                    EarlyRead::Certain(part.span)
                };
                self.early_reads.push((symbol, early));
            }
        });
    }
}
