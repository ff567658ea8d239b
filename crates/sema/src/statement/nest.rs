//! Maps the loops of a kernel loop's nest that have scalar assignments between them, such as `km = k - 1`.
//!
//! Each iteration then repeats the assignments for itself. That means the same if the inner loop changes neither what
//! they read nor what they set.

use std::collections::HashSet;

use crate::{
    Block, Branch, Construct, ConstructId, Expr, ExprKind, Intent, LoopControl, LoopRange, Program, Stmt, StmtKind,
    SymbolId, walk_expressions, walk_statements,
};

/// Moves loops from `iteration` to `ranges`, until that has the `wanted` depth or no further one can move.
pub(super) fn map_further(program: &Program, iteration: &mut Block, ranges: &mut Vec<LoopRange>, wanted: usize) {
    if let [Stmt { kind: StmtKind::Construct(_, construct), .. }] = &mut iteration[..]
        && let Construct::Block { body, .. } = &mut **construct
    {
        Nest { program, ranges, wanted, assigned: HashSet::new() }.map(body);
    }
}

struct Nest<'a> {
    program: &'a Program,
    ranges: &'a mut Vec<LoopRange>,
    wanted: usize,
    /// The scalars that are set between the loops so far.
    assigned: HashSet<SymbolId>,
}

impl Nest<'_> {
    fn map(&mut self, body: &mut [Stmt]) {
        let acts = |each: &&mut Stmt| !matches!(each.kind, StmtKind::Continue | StmtKind::Directive(_));
        let mut acting: Vec<&mut Stmt> = body.iter_mut().filter(acts).collect();
        let Some(last) = acting.pop().filter(|_| self.ranges.len() < self.wanted) else { return };
        let changed = self.changed_by(last);
        let StmtKind::Construct(id, construct) = &mut last.kind else { return };
        let Construct::Do { control: LoopControl::Counted(range), body: inner } = &mut **construct else { return };
        if !self.admit(&acting, &changed) || !self.is_fixed(range, &changed) || leaves(inner, *id) {
            return;
        }
        self.ranges.push(range.clone());
        let mut body = std::mem::take(inner);
        cycle_to_exit(&mut body, *id);
        self.map(&mut body);
        **construct = Construct::If(vec![Branch { condition: None, body }]);
    }

    /// Whether these are all assignments that can be repeated.
    fn admit(&mut self, statements: &[&mut Stmt], changed: &HashSet<SymbolId>) -> bool {
        let mut unsettled = changed.clone();
        statements.iter().rev().all(|statement| {
            let StmtKind::Assign { target, value } = &statement.kind else { return false };
            let is_host_data = |&own: &SymbolId| self.program.variable(own).is_some_and(|data| data.memory.is_none());
            let Some(symbol) = target.symbol().filter(is_host_data) else { return false };
            self.assigned.insert(symbol);
            target.rank == 0 && unsettled.insert(symbol) && !depends(value, &|own| unsettled.contains(&own))
        })
    }

    /// Whether a loop has the same limits in all iterations of those around it.
    fn is_fixed(&self, range: &LoopRange, changed: &HashSet<SymbolId>) -> bool {
        let varies = |own: SymbolId| {
            changed.contains(&own)
                || self.assigned.contains(&own)
                || self.ranges.iter().any(|each| each.variable == own)
        };
        ![&range.first, &range.last].into_iter().chain(&range.step).any(|limit| depends(limit, &varies))
    }

    /// The variables of which a statement may set some part.
    fn changed_by(&self, statement: &Stmt) -> HashSet<SymbolId> {
        let (mut targets, mut calls, mut changed) = (Vec::new(), Vec::new(), HashSet::new());
        walk_statements(std::slice::from_ref(statement), &mut |each| match &each.kind {
            StmtKind::Assign { target, .. } => targets.push(target),
            StmtKind::Call(call) => calls.push(call),
            StmtKind::Construct(_, construct) => match &**construct {
                Construct::Do { control: LoopControl::Counted(range), .. } => _ = changed.insert(range.variable),
                Construct::Associate { .. } => targets.extend(each.expressions()),
                _ => {}
            },
            StmtKind::LogicalIf(..) | StmtKind::Print(_) => {}
            _ => targets.extend(each.expressions()),
        });
        walk_expressions(std::slice::from_ref(statement), &mut |expr| match &expr.kind {
            ExprKind::Call(call) => calls.push(call),
            ExprKind::Intrinsic(intrinsic, arguments) if intrinsic.name.starts_with("atomic") => {
                targets.extend(arguments.iter().flatten().take(1));
            }
            _ => {}
        });
        for call in calls {
            let dummies = self.program.signature(call.procedure).map_or(&[][..], |own| &own.dummies);
            let only_reads = |place: usize| {
                let dummy = dummies.get(place).and_then(|&id| self.program.variable(id));
                dummy.is_some_and(|own| own.value || own.intent == Some(Intent::In))
            };
            let places = call.arguments.iter().enumerate().filter(|(place, _)| !only_reads(*place));
            targets.extend(places.filter_map(|(_, actual)| actual.as_ref()));
        }
        changed.extend(targets.into_iter().filter_map(|target| Some(target.designator()?.base)));
        changed
    }
}

/// Whether a value may differ with the time and place at which it is computed.
fn depends(value: &Expr, varies: &dyn Fn(SymbolId) -> bool) -> bool {
    value.any(&mut |part| match &part.kind {
        ExprKind::Variable(designator) => varies(designator.base),
        ExprKind::Intrinsic(intrinsic, _) => intrinsic.name.starts_with("atomic"),
        ExprKind::Call(_) | ExprKind::Thread(..) | ExprKind::Opaque(_) => true,
        _ => false,
    })
}

/// Whether an iteration of the loop `id` may skip the later ones.
fn leaves(body: &[Stmt], id: ConstructId) -> bool {
    let (mut inside, mut leaves) = (HashSet::new(), false);
    walk_statements(body, &mut |statement| match statement.kind {
        StmtKind::Construct(own, _) => _ = inside.insert(own),
        StmtKind::Cycle(own) if own == id => {}
        StmtKind::Cycle(own) | StmtKind::Exit(own) => leaves |= !inside.contains(&own),
        StmtKind::Goto(_) | StmtKind::ComputedGoto(..) | StmtKind::ArithmeticIf(..) => leaves = true,
        _ => {}
    });
    leaves
}

fn cycle_to_exit(body: &mut [Stmt], id: ConstructId) {
    for statement in body {
        if matches!(statement.kind, StmtKind::Cycle(own) if own == id) {
            statement.kind = StmtKind::Exit(id);
        }
        statement.blocks_mut().into_iter().for_each(|inner| cycle_to_exit(inner, id));
    }
}
