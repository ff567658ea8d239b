//! Where registers are assigned, and where their values are still needed.

use std::collections::BTreeSet;

use cufc_ir::{Function, Instruction, Operand, Parameter, Reg};

use super::graph::Graph;

/// For each register, its only assignment and the block of that. Parameters have none.
pub fn sole_definitions(function: &Function) -> Vec<Option<(usize, &Instruction)>> {
    let mut assigned = vec![false; function.registers as usize];
    function.parameters.iter().for_each(|parameter| assigned[parameter.reg.index()] = true);
    let mut definitions = vec![None; assigned.len()];
    for (index, block) in function.blocks.iter().enumerate() {
        for instruction in &block.instructions {
            if let Some(result) = instruction.result {
                let again = std::mem::replace(&mut assigned[result.index()], true);
                definitions[result.index()] = (!again).then_some((index, instruction));
            }
        }
    }
    definitions
}

/// Each register that a block reads before assigning it, with that block. All other registers are local to blocks.
pub fn exposed_reads(function: &Function) -> Vec<(Reg, usize)> {
    let mut last_block = vec![usize::MAX; function.registers as usize];
    let mut reads = Vec::new();
    for (index, block) in function.blocks.iter().enumerate() {
        let mut touch = |operand: Operand, is_read: bool| {
            if let Operand::Reg(reg) = operand
                && std::mem::replace(&mut last_block[reg.index()], index) != index
                && is_read
            {
                reads.push((reg, index));
            }
        };
        for instruction in &block.instructions {
            instruction.op.for_each_operand(|operand| touch(operand, true));
            instruction.result.into_iter().for_each(|result| touch(result.into(), false));
        }
        block.terminator.operand().into_iter().for_each(|operand| touch(operand, true));
    }
    reads
}

/// For each block, the registers whose values on entry may be read, in ascending order.
pub fn live_in(function: &Function) -> Vec<Vec<Reg>> {
    let predecessors = Graph::of(function).reversed().successors;
    let mut assigned_in = vec![Vec::new(); function.registers as usize];
    for (index, block) in function.blocks.iter().enumerate() {
        block.instructions.iter().flat_map(|i| i.result).for_each(|result| assigned_in[result.index()].push(index));
    }
    let mut reads = exposed_reads(function);
    reads.sort_unstable();
    let mut live = vec![Vec::new(); function.blocks.len()];
    for (reg, block) in reads {
        let mut pending = vec![block];
        while let Some(block) = pending.pop() {
            if live[block].last() != Some(&reg) {
                live[block].push(reg);
                let passes = |from: &&usize| assigned_in[reg.index()].binary_search(from).is_err();
                pending.extend(predecessors[block].iter().filter(passes));
            }
        }
    }
    live
}

/// The registers whose values are computed from the `sources`, and those themselves.
pub fn dependents(function: &Function, sources: impl IntoIterator<Item = Reg>) -> Vec<bool> {
    let mut successors = vec![Vec::new(); function.registers as usize];
    for instruction in function.instructions() {
        instruction.op.for_each_operand(|operand| {
            if let (Operand::Reg(from), Some(to)) = (operand, instruction.result) {
                successors[from.index()].push(to.index());
            }
        });
    }
    Graph { successors }.reachable(sources.into_iter().map(Reg::index))
}

/// The registers that keep one value wherever they are read: each is assigned once, ahead of all its uses.
pub fn steady_registers(function: &Function) -> Vec<bool> {
    let mut is_steady: Vec<bool> = sole_definitions(function).iter().map(Option::is_some).collect();
    live_in(function)[0].iter().for_each(|reg| is_steady[reg.index()] = false);
    let mut is_assigned = vec![false; is_steady.len()];
    function
        .instructions()
        .flat_map(|instruction| instruction.result)
        .for_each(|result| is_assigned[result.index()] = true);
    for Parameter { reg, .. } in &function.parameters {
        is_steady[reg.index()] = !is_assigned[reg.index()];
    }
    is_steady
}

/// The most bytes of reals that are live at once.
pub fn peak_bytes(function: &Function) -> u64 {
    let (on_entry, mut peak) = (live_in(function), 0);
    for block in &function.blocks {
        let later = block.terminator.successors().into_iter().flat_map(|next| on_entry[next.index()].iter().copied());
        let mut live: BTreeSet<Reg> = later.filter(|reg| reg.ty().is_float()).collect();
        for instruction in block.instructions.iter().rev() {
            instruction.result.iter().for_each(|result| _ = live.remove(result));
            instruction.op.for_each_operand(|operand| live.extend(operand.as_reg().filter(|reg| reg.ty().is_float())));
            peak = peak.max(live.iter().map(|reg| reg.ty().bytes()).sum());
        }
    }
    peak
}
