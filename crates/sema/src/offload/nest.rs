//! Maps the loops of a kernel loop's nest that have scalar assignments between them, such as `km = k - 1`.
//!
//! Each iteration then repeats the assignments for itself. That means the same if the inner loop changes neither what
//! they read nor what they set.

use std::collections::HashSet;

use crate::DataAttribute::Constant;
use crate::effects::{self, flow};
use crate::{Block, Branch, Construct, ConstructId, Expr, ExprKind, LoopControl, LoopRange, Place, Program, Stmt};
use crate::{StmtKind, walk_expressions, walk_statements};

/// Moves loops from `iteration` to `ranges`, until that has the `wanted` depth or no further one can move.
pub(crate) fn map_further(program: &Program, iteration: &mut Block, ranges: &mut Vec<LoopRange>, wanted: usize) {
    if let [Stmt { kind: StmtKind::Construct(_, construct), .. }] = &mut iteration[..]
        && let Construct::Block { body, .. } = &mut **construct
    {
        Nest { program, ranges, wanted, assigned: Vec::new() }.map(body);
    }
}

struct Nest<'a> {
    program: &'a Program,
    ranges: &'a mut Vec<LoopRange>,
    wanted: usize,
    /// The scalars that are set between the loops so far.
    assigned: Vec<Place>,
}

impl Nest<'_> {
    fn map(&mut self, body: &mut [Stmt]) {
        let acts = |each: &&mut Stmt| !matches!(each.kind, StmtKind::Continue | StmtKind::Directive(_));
        let mut acting: Vec<&mut Stmt> = body.iter_mut().filter(acts).collect();
        let Some(last) = acting.pop().filter(|_| self.ranges.len() < self.wanted) else { return };
        let changed = Changes::of(self.program, last);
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
    fn admit(&mut self, statements: &[&mut Stmt], changed: &Changes) -> bool {
        let mut unsettled = changed.clone();
        statements.iter().rev().all(|statement| {
            let StmtKind::Assign { target, value } = &statement.kind else { return false };
            let is_host_scalar =
                target.rank == 0 && target.symbol().is_some() && self.program.memory_of(target).is_none();
            let Some(place) = self.program.place_of(target).filter(|_| is_host_scalar) else { return false };
            let is_settled = !unsettled.reach(self.program, target);
            self.assigned.push(place.clone());
            unsettled.places.push(place);
            is_settled && !unsettled.reach(self.program, value)
        })
    }

    /// Whether a loop has the same limits in all iterations of those around it.
    fn is_fixed(&self, range: &LoopRange, changed: &Changes) -> bool {
        let mut varying = changed.clone();
        varying.places.extend(self.ranges.iter().map(|outer| self.program.place_of_variable(outer.variable)));
        varying.places.extend_from_slice(&self.assigned);
        ![&range.first, &range.last].into_iter().chain(&range.step).any(|limit| varying.reach(self.program, limit))
    }
}

/// What a statement may change.
#[derive(Clone)]
struct Changes {
    places: Vec<Place>,
    /// Whether it calls procedures, which can set any data that the device can reach.
    has_calls: bool,
}

impl Changes {
    fn of(program: &Program, statement: &Stmt) -> Changes {
        let block = std::slice::from_ref(statement);
        let written = effects::all_accesses(program, block).into_iter().filter(|access| access.kind.may_write());
        let mut changes = Changes { places: written.map(|access| access.place).collect(), has_calls: false };
        walk_statements(block, &mut |inner| changes.has_calls |= matches!(inner.kind, StmtKind::Call(_)));
        walk_expressions(block, &mut |expr| changes.has_calls |= matches!(expr.kind, ExprKind::Call(_)));
        changes
    }

    /// Whether a value may differ with the time and place at which it is computed.
    fn reach(&self, program: &Program, value: &Expr) -> bool {
        value.any(&mut |part| match &part.kind {
            ExprKind::Variable(named) => {
                let is_open = program.is_module_data(named.base) || !program.lies_in_variable(named);
                let place = program.place(named);
                (self.has_calls && is_open && program.is_reachable(part) && program.memory(named) != Some(Constant))
                    || self.places.iter().any(|changed| program.may_overlap(changed, &place))
            }
            ExprKind::Intrinsic(intrinsic, _) => !intrinsic.is_pure(),
            ExprKind::Call(_) | ExprKind::Thread(..) | ExprKind::Opaque(_) => true,
            _ => false,
        })
    }
}

/// Whether an iteration of the loop `id` may skip the later ones.
fn leaves(body: &[Stmt], id: ConstructId) -> bool {
    let (mut inside, mut leaves) = (HashSet::new(), false);
    walk_statements(body, &mut |statement| match statement.kind {
        StmtKind::Construct(own, _) => _ = inside.insert(own),
        StmtKind::Cycle(own) if own == id => {}
        StmtKind::Cycle(own) | StmtKind::Exit(own) => leaves |= !inside.contains(&own),
        _ => leaves |= !flow::jump_targets(statement).is_empty(),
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
