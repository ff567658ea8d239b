//! The loops of a function, and the trip counts of those with constant bounds.

use std::collections::{BTreeSet, HashMap};

use cufc_ir::{Function, Instruction, Operand, Reg, Terminator};

use super::constants::evaluate;
use super::graph::Graph;

/// A loop with one way in and one edge back.
pub struct Loop {
    /// The only block outside that leads to the header.
    pub ahead: usize,
    pub header: usize,
    /// The block that the back edge leaves.
    pub latch: usize,
    pub blocks: BTreeSet<usize>,
}

/// The function's blocks must be in reverse postorder.
pub fn innermost_loops(function: &Function) -> Vec<Loop> {
    find_loops(function, false)
}

/// Also those that hold others, each ahead of those.
pub fn all_loops(function: &Function) -> Vec<Loop> {
    find_loops(function, true)
}

fn find_loops(function: &Function, may_nest: bool) -> Vec<Loop> {
    let predecessors = Graph::of(function).reversed().successors;
    let is_header = |block: usize| predecessors[block].iter().any(|&from| from >= block);
    let find = |header: usize| {
        let &[ahead, latch] = predecessors[header].as_slice() else { return None };
        let mut blocks = BTreeSet::from([header]);
        let mut pending = vec![latch];
        while let Some(block) = pending.pop() {
            if block < header || (block != header && is_header(block) && !may_nest) {
                return None;
            }
            if blocks.insert(block) {
                pending.extend(&predecessors[block]);
            }
        }
        (ahead < header && header <= latch).then_some(Loop { ahead, header, latch, blocks })
    };
    (0..predecessors.len()).filter_map(find).collect()
}

impl Loop {
    pub fn instructions<'a>(&self, function: &'a Function) -> impl Iterator<Item = &'a Instruction> {
        self.blocks.iter().flat_map(|&block| &function.blocks[block].instructions)
    }

    /// The edges that leave the loop.
    pub fn exits(&self, function: &Function) -> Vec<(usize, usize)> {
        let edges =
            |&from: &usize| function.blocks[from].terminator.successors().into_iter().map(move |to| (from, to.index()));
        self.blocks.iter().flat_map(edges).filter(|(_, to)| !self.blocks.contains(to)).collect()
    }

    /// The block whose branch counts the iterations, and how often that runs, if that is constant and at most `limit`.
    /// The loop may also be left elsewhere, and so earlier.
    ///
    /// We simply run the header and the latch on whatever is constant on entry, whatever form the loop has.
    pub fn constant_trips(&self, function: &Function, limit: usize) -> Option<(usize, usize)> {
        let mut known = HashMap::new();
        run(&function.blocks[self.ahead].instructions, &mut known);
        let ends = BTreeSet::from([self.header, self.latch]);
        let between = self.blocks.difference(&ends).flat_map(|&block| &function.blocks[block].instructions);
        let unsteady: Vec<Reg> = between.flat_map(|instruction| instruction.result).collect();
        let test = ends.iter().rev().copied().find(|&block| self.exits(function).iter().any(|exit| exit.0 == block))?;
        let Terminator::Branch { condition, then, otherwise } = function.blocks[test].terminator else { return None };
        for trip in 1..=limit {
            for &block in &ends {
                known.retain(|reg, _| !unsteady.contains(reg));
                run(&function.blocks[block].instructions, &mut known);
                if block == test {
                    let next = if known.get(&condition.as_reg()?)?.as_int()? != 0 { then } else { otherwise };
                    if !self.blocks.contains(&next.index()) {
                        return Some((test, trip));
                    }
                }
            }
        }
        None
    }
}

fn run(instructions: &[Instruction], known: &mut HashMap<Reg, Operand>) {
    for instruction in instructions {
        let Some(result) = instruction.result else { continue };
        match evaluate(instruction, |operand| {
            operand.as_reg().and_then(|reg| known.get(&reg).copied()).unwrap_or(operand)
        }) {
            Some(value) => known.insert(result, value),
            None => known.remove(&result),
        };
    }
}
