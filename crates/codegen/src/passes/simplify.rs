//! Spreads constants, and removes dead code, needless jumps and unused slots.

use cufc_ir::{Access, BlockId, Function, Internal, LaunchValue, Op, Operand, SlotId, Terminator};

use crate::analysis::constants::evaluate;
use crate::analysis::graph::Graph;
use crate::analysis::registers::sole_definitions;

/// Afterwards all blocks are reachable, and come in reverse postorder.
pub fn simplify(function: &mut Function) {
    order_blocks(function);
    spread_constants(function);
    merge_blocks(function);
    order_blocks(function);
    remove_dead_code(function);
    remove_unused_slots(function);
}

pub fn order_blocks(function: &mut Function) {
    let order = Graph::of(function).postorder([0]);
    let mut position = vec![BlockId::ENTRY; function.blocks.len()];
    order.iter().rev().zip(0..).for_each(|(&block, new)| position[block] = BlockId(new));
    let mut old: Vec<_> = std::mem::take(&mut function.blocks).into_iter().map(Some).collect();
    function.blocks = order.iter().rev().filter_map(|&block| old[block].take()).collect();
    function.blocks.iter_mut().for_each(|block| block.terminator.retarget(|target| position[target.index()]));
}

/// A register that is only ever assigned a constant is that constant: before the assignment it may be anything.
fn spread_constants(function: &mut Function) {
    let assigned_once: Vec<bool> = sole_definitions(function).iter().map(Option::is_some).collect();
    let mut constants = vec![None; assigned_once.len()];
    let substitute = |constants: &[Option<Operand>], operand: &mut Operand| {
        *operand = operand.as_reg().and_then(|reg| constants[reg.index()]).unwrap_or(*operand);
    };
    for block in &mut function.blocks {
        for instruction in &mut block.instructions {
            instruction.op.for_each_operand_mut(|operand| substitute(&constants, operand));
            if let Op::Select(Operand::Int(_, holds), then, otherwise) = instruction.op {
                instruction.op = Op::Copy(if holds != 0 { then } else { otherwise });
            }
            if let Some(result) = instruction.result.filter(|result| assigned_once[result.index()]) {
                constants[result.index()] = evaluate(instruction, |operand| operand);
            }
        }
        block.terminator.operand_mut().into_iter().for_each(|operand| substitute(&constants, operand));
        if let Terminator::Branch { condition: Operand::Int(_, value), then, otherwise } = block.terminator {
            block.terminator = Terminator::Jump(if value != 0 { then } else { otherwise });
        }
    }
}

/// Joins each block to its only predecessor, if that just jumps to it.
fn merge_blocks(function: &mut Function) {
    let predecessors = Graph::of(function).reversed().successors;
    for index in 0..function.blocks.len() {
        while let Terminator::Jump(next) = function.blocks[index].terminator
            && next.index() > index
            && predecessors[next.index()].len() == 1
        {
            let next = &mut function.blocks[next.index()];
            let instructions = std::mem::take(&mut next.instructions);
            let end = (std::mem::replace(&mut next.terminator, Terminator::Unreachable), next.location);
            let block = &mut function.blocks[index];
            block.instructions.extend(instructions);
            (block.terminator, block.location) = end;
        }
    }
}

fn is_removable(op: &Op) -> bool {
    op.is_arithmetic()
        || matches!(op, Op::Load { access, .. } if *access != Access::Volatile)
        || matches!(op, Op::Index(..) | Op::DescriptorWord { .. } | Op::VariableAddress(_) | Op::DynamicShared)
        || matches!(op, Op::Internal(Internal::Launch(LaunchValue::Parameter(_) | LaunchValue::Derived(_))))
}

fn remove_dead_code(function: &mut Function) {
    let mut inputs = vec![Vec::new(); function.registers as usize];
    let mut needed = Vec::new();
    for block in &function.blocks {
        for instruction in &block.instructions {
            let list = match instruction.result {
                Some(result) if is_removable(&instruction.op) => &mut inputs[result.index()],
                _ => &mut needed,
            };
            instruction.op.for_each_operand(|operand| list.extend(operand.as_reg().map(|reg| reg.index())));
        }
        needed.extend(block.terminator.operand().and_then(Operand::as_reg).map(|reg| reg.index()));
    }
    let needed = Graph { successors: inputs }.reachable(needed);
    for block in &mut function.blocks {
        block.instructions.retain(|instruction| instruction.op != Op::AutomaticFree(Operand::Null));
        block.instructions.retain(|i| !is_removable(&i.op) || i.result.is_some_and(|result| needed[result.index()]));
    }
}

fn remove_unused_slots(function: &mut Function) {
    let old = std::mem::take(&mut function.slots);
    let mut position = vec![None; old.len()];
    let mut slots = Vec::new();
    function.for_each_operand_mut(|operand| {
        if let Operand::Slot(slot) = operand {
            *slot = *position[slot.index()].get_or_insert_with(|| {
                slots.push(old[slot.index()].clone());
                SlotId(slots.len() as u32 - 1)
            });
        }
    });
    function.slots = slots;
}
