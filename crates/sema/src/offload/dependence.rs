//! Whether the iterations of a loop are independent, and in which order a nest walks through its arrays.

use super::nest::Changes;
use crate::effects::{self, Access, AccessKind, flow};
use crate::{
    BinaryOp, Construct, Designator, Expr, ExprKind, LoopControl, Program, Selector, SelectorKind, Stmt, StmtKind,
};
use crate::{Subscript, SymbolId, walk_expressions, walk_statements};

/// Whether the iterations over `index` may run at once, each with its own host scalars. `changed` is what the loop sets.
pub(super) fn is_independent(program: &Program, body: &[Stmt], index: SymbolId, changed: &Changes) -> bool {
    if !is_transparent(body) {
        return false;
    }
    let accesses = effects::all_accesses(program, body);
    let is_scalar = |symbol| program.variable(symbol).is_some_and(|data| data.rank() == 0);
    let early_reads = flow::follow(program, body, &is_scalar).early_reads;
    accesses.iter().filter(|access| access.kind.may_write()).all(|written| {
        let Some(target) = written.data.designator() else { return false };
        let may_meet = |other: &&Access| other.data.designator().is_none_or(|named| program.may_alias(target, named));
        let mut rivals = accesses.iter().filter(may_meet);
        if program.is_reachable(&written.data) {
            let are_apart = |named| keep_apart(program, target, named, index, changed);
            return rivals.all(|other| other.data.designator().is_some_and(are_apart));
        }
        let is_reduction =
            matches!(written.kind, AccessKind::Accumulate(_)) && rivals.clone().all(|other| other.kind == written.kind);
        let is_private = || !early_reads.iter().any(|read| program.may_overlap(&read.place, &written.place));
        written.data.symbol().is_some_and(is_scalar)
            && rivals.all(|other| other.place == written.place)
            && (is_reduction || is_private())
    })
}

/// Whether all that some statements do shows in their accesses.
fn is_transparent(body: &[Stmt]) -> bool {
    let mut is_plain = true;
    walk_statements(body, &mut |statement| {
        is_plain &= match &statement.kind {
            StmtKind::Construct(_, construct) => {
                matches!(**construct, Construct::If(_) | Construct::Do { control: LoopControl::Counted(_), .. })
            }
            StmtKind::Assign { target, .. } => target.ty.kind().is_some(),
            StmtKind::LogicalIf(..) | StmtKind::Continue | StmtKind::Directive(_) => true,
            other => matches!(other, StmtKind::Cycle(_) | StmtKind::Exit(_)),
        }
    });
    walk_expressions(body, &mut |expr| {
        is_plain &= match &expr.kind {
            ExprKind::Intrinsic(intrinsic, _) => intrinsic.is_pure(),
            other => !matches!(other, ExprKind::Call(_) | ExprKind::Thread(..) | ExprKind::Opaque(_)),
        }
    });
    is_plain
}

/// Whether two references to one array name different elements in different iterations, by a subscript that they share.
fn keep_apart(program: &Program, first: &Designator, second: &Designator, index: SymbolId, changed: &Changes) -> bool {
    let separates = |length: usize| {
        let (SelectorKind::Subscripts(own), Some(SelectorKind::Subscripts(others))) =
            (&first.path[length].kind, second.path.get(length).map(|selector| &selector.kind))
        else {
            return false;
        };
        let is_shared = |pair: (&Subscript, &Subscript)| match pair {
            (Subscript::Index(own), Subscript::Index(other)) => {
                program.term(own) == program.term(other) && never_repeats(program, own, index, changed)
            }
            _ => false,
        };
        let array = program.prefix(first, length);
        program.is_same_place(&array, &program.prefix(second, length))
            && array.operands().into_iter().all(|subscript| !changed.reach(program, subscript))
            && own.iter().zip(others).any(is_shared)
    };
    // Pointers in different elements may have one target.
    let is_pointer = |selector: &Selector| matches!(selector.kind, SelectorKind::Component(owner, at) if program[owner].components[at].data.pointer);
    let start = first.path.iter().rposition(is_pointer).max(second.path.iter().rposition(is_pointer));
    (start.unwrap_or(0)..first.path.len()).any(separates)
}

/// Whether a subscript has another value for each of the index.
fn never_repeats(program: &Program, subscript: &Expr, index: SymbolId, changed: &Changes) -> bool {
    let varies = |part: &Expr| never_repeats(program, part, index, changed);
    let is_fixed = |part: &Expr| part.rank == 0 && !changed.reach(program, part);
    let is_factor = |part: &Expr| part.integer().is_some_and(|factor| factor != 0);
    match &subscript.kind {
        ExprKind::Parenthesized(inner) | ExprKind::Negate(inner) => varies(inner),
        ExprKind::Convert(inner) => subscript.ty.kind() > inner.ty.kind() && varies(inner),
        ExprKind::Binary(BinaryOp::Add | BinaryOp::Subtract, left, right) => {
            (varies(left) && is_fixed(right)) || (is_fixed(left) && varies(right))
        }
        ExprKind::Binary(BinaryOp::Multiply, left, right) => {
            (varies(left) && is_factor(right)) || (is_factor(left) && varies(right))
        }
        _ => subscript.symbol() == Some(index),
    }
}

/// The subscripts of each reference to CUDA data of rank 2 or more, as the indices that each mentions.
pub(super) struct Walks(Vec<Vec<Vec<SymbolId>>>);

impl Walks {
    pub fn of(program: &Program, body: &[Stmt]) -> Walks {
        let mentioned = |subscript: &Subscript| {
            let mut names = Vec::new();
            if let Subscript::Index(index) = subscript {
                index.any(&mut |part| {
                    names.extend(part.symbol());
                    false
                });
            }
            names
        };
        let walk = |access: Access| match &access.data.designator()?.path.last()?.kind {
            SelectorKind::Subscripts(all) if all.len() > 1 && program.is_reachable(&access.data) => {
                Some(all.iter().map(mentioned).collect())
            }
            _ => None,
        };
        Walks(effects::all_accesses(program, body).into_iter().filter_map(walk).collect())
    }

    /// How many references have the index in the subscript of this dimension, counted from 0.
    pub fn along(&self, index: SymbolId, dimension: usize) -> usize {
        self.0.iter().filter(|walk| walk.get(dimension).is_some_and(|names| names.contains(&index))).count()
    }

    /// Whether threads along an index would coalesce their loads, or at least repeat none that one thread makes once.
    pub fn gain_from_threads(&self, index: SymbolId) -> bool {
        2 * self.along(index, 0) > self.0.len()
            || self.0.iter().all(|walk| walk.iter().any(|names| names.contains(&index)))
    }
}
