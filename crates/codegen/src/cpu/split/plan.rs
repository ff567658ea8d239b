//! Decides how each value gets across the barriers.

use std::collections::{BTreeMap, BTreeSet};

use cufc_ir::*;

use super::regions::{Region, Regions};
use crate::analysis::graph::Graph;
use crate::analysis::pointers::{Pointers, Root};
use crate::analysis::registers::{live_in, sole_definitions};

/// How many instructions a value may take to compute again.
const RECOMPUTE_LIMIT: usize = 32;

/// What a thread keeps in its frame.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kept {
    Register(Reg),
    Slot(SlotId),
    /// Whether the thread has not returned.
    Alive,
}

pub struct Plan<'a> {
    pub source: &'a Function,
    pub regions: Regions,
    pub live: Vec<Vec<Reg>>,
    /// By register: whether the source assigns it, so that the leader has a copy.
    assigned: Vec<bool>,
    /// The instructions that compute a varying register again, in order.
    pub recipes: BTreeMap<Reg, Vec<&'a Instruction>>,
    /// Where each array starts, in bytes for each thread, and the size of its elements.
    pub frame: BTreeMap<Kept, (u64, u64)>,
    pub frame_bytes: u64,
}

impl<'a> Plan<'a> {
    pub fn new(source: &'a Function, regions: Regions, reserved: u64) -> Plan<'a> {
        let mut assigned = vec![false; source.registers as usize];
        source.instructions().flat_map(|instruction| instruction.result).for_each(|reg| assigned[reg.index()] = true);
        let (recipes, frame) = (BTreeMap::new(), BTreeMap::new());
        let mut plan = Plan { source, regions, live: Vec::new(), assigned, recipes, frame, frame_bytes: reserved };
        if plan.regions.list.len() > 1 {
            plan.live = live_in(source);
            plan.lay_out_frame();
        }
        plan
    }

    fn lay_out_frame(&mut self) {
        let crossing = self.regions.list[1..].iter().flat_map(|region| &self.live[region.blocks[0]]);
        let varying: BTreeSet<Reg> = crossing.copied().filter(|&reg| self.regions.is_varying(reg.into())).collect();
        let (definitions, cycles) = (sole_definitions(self.source), Graph::of(self.source).cycles());
        for reg in varying {
            let mut recipe = Vec::new();
            match self.find_recipe(reg, &definitions, &cycles, &mut recipe, RECOMPUTE_LIMIT) {
                Some(()) => drop(self.recipes.insert(reg, recipe)),
                None => self.keep(Kept::Register(reg), reg.ty().bytes()),
            }
        }
        for id in self.lasting_slots() {
            let slot = &self.source.slots[id.index()];
            self.keep(Kept::Slot(id), slot.bytes.next_multiple_of(slot.align.into()));
        }
        if self.regions.list.iter().any(|region| self.regions.has_dropouts(self.source, region)) {
            self.keep(Kept::Alive, 1);
        }
    }

    /// The stack slots whose contents may cross a barrier. The others stay on the stack, where LLVM can put them in
    /// registers.
    fn lasting_slots(&self) -> Vec<SlotId> {
        let (source, pointers) = (self.source, Pointers::of(self.source));
        let mut users = vec![Vec::new(); source.slots.len()];
        let mut escapes = vec![false; source.slots.len()];
        for (index, block) in source.blocks.iter().enumerate() {
            for instruction in &block.instructions {
                for (position, operand) in instruction.op.operands().into_iter().enumerate() {
                    let Root::Slot(slot) = pointers.root(operand) else { continue };
                    users[slot.index()].push(index);
                    escapes[slot.index()] |= !pointers.follows(instruction, position);
                }
            }
        }
        let (forwards, barriers) = (Graph::of(source), self.regions.list[1..].iter().map(|region| region.blocks[0]));
        let lasts = |&index: &usize| {
            let after_use = forwards.reachable(users[index].iter().copied());
            let after_barrier = forwards.reachable(barriers.clone().filter(|&start| after_use[start]));
            escapes[index] || users[index].iter().any(|&block| after_barrier[block])
        };
        let on_stack = (0..source.slots.len()).filter(|&index| source.slots[index].kind == SlotKind::Stack);
        on_stack.filter(lasts).map(|index| SlotId(index as u32)).collect()
    }

    fn keep(&mut self, kept: Kept, bytes: u64) {
        self.frame.insert(kept, (self.frame_bytes, bytes));
        self.frame_bytes += bytes;
    }

    /// Succeeds for integer and address arithmetic on indices and on values that never change. LLVM must see how
    /// subscripts follow the thread's index, or it would gather where it could load.
    fn find_recipe(
        &self,
        reg: Reg,
        definitions: &[Option<(usize, &'a Instruction)>],
        cycles: &[Option<usize>],
        recipe: &mut Vec<&'a Instruction>,
        depth: usize,
    ) -> Option<()> {
        if !self.assigned[reg.index()] || recipe.iter().any(|step| step.result == Some(reg)) {
            return Some(());
        }
        let (block, definition) = definitions[reg.index()]?;
        if !self.regions.is_varying(reg.into()) && cycles[block].is_none() {
            return Some(());
        }
        let is_cheap =
            matches!(definition.op, Op::Index(..)) || (definition.op.is_arithmetic() && !reg.ty().is_float());
        let depth = depth.checked_sub(1).filter(|_| is_cheap && recipe.len() < RECOMPUTE_LIMIT)?;
        for operand in definition.op.operands().into_iter().filter_map(Operand::as_reg) {
            self.find_recipe(operand, definitions, cycles, recipe, depth)?;
        }
        recipe.push(definition);
        Some(())
    }

    /// The leader's copy of a register.
    pub fn leaders(&self, reg: Reg) -> Reg {
        if self.assigned[reg.index()] { Reg(reg.0 + self.source.registers, reg.ty()) } else { reg }
    }

    pub fn has_barrier(&self, region: &Region) -> bool {
        self.regions.ahead[region.blocks[0]]
    }
}
