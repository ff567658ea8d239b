//! Gives each independent life of a register a register of its own.
//!
//! Fortran programs reuse `i` and `k` for unrelated loops. Our analyses say one thing about each register, so without
//! this a counter that differs between threads in one loop would seem to differ in all.

use std::collections::HashMap;

use cufc_ir::{Function, Operand, Reg};

use crate::analysis::registers::live_in;

pub fn split_webs(function: &mut Function) {
    let live = live_in(function);
    let mut values = Values::default();
    let on_entry: Vec<Vec<u32>> = live.iter().map(|live| live.iter().map(|_| values.add()).collect()).collect();
    let mut current = vec![0; function.registers as usize];

    // Number every assignment and every value that enters a block, and join those that flow into one another.
    for (index, block) in function.blocks.iter_mut().enumerate() {
        live[index].iter().zip(&on_entry[index]).for_each(|(reg, &value)| current[reg.index()] = value);
        let read = |current: &[u32], operand: &mut Operand| {
            if let Operand::Reg(reg) = operand {
                reg.0 = current[reg.index()];
            }
        };
        for instruction in &mut block.instructions {
            instruction.op.for_each_operand_mut(|operand| read(&current, operand));
            if let Some(result) = &mut instruction.result {
                current[result.index()] = values.add();
                result.0 = current[result.index()];
            }
        }
        block.terminator.operand_mut().into_iter().for_each(|operand| read(&current, operand));
        for next in block.terminator.successors() {
            for (reg, &value) in live[next.index()].iter().zip(&on_entry[next.index()]) {
                values.join(current[reg.index()], value);
            }
        }
    }
    for parameter in &mut function.parameters {
        parameter.reg.0 = live[0].binary_search(&parameter.reg).map_or_else(|_| values.add(), |at| on_entry[0][at]);
    }
    renumber(function, values);
}

fn renumber(function: &mut Function, mut values: Values) {
    let mut numbers = HashMap::new();
    let mut rename = |reg: &mut Reg| {
        let next = numbers.len() as u32;
        reg.0 = *numbers.entry(values.find(reg.0)).or_insert(next);
    };
    function.parameters.iter_mut().for_each(|parameter| rename(&mut parameter.reg));
    let instructions = function.blocks.iter_mut().flat_map(|block| &mut block.instructions);
    instructions.flat_map(|instruction| &mut instruction.result).for_each(&mut rename);
    function.for_each_operand_mut(|operand| {
        if let Operand::Reg(reg) = operand {
            rename(reg);
        }
    });
    function.registers = numbers.len() as u32;
}

/// Disjoint sets of values.
#[derive(Default)]
struct Values {
    parents: Vec<u32>,
}

impl Values {
    fn add(&mut self) -> u32 {
        self.parents.push(self.parents.len() as u32);
        self.parents.len() as u32 - 1
    }

    fn find(&mut self, mut value: u32) -> u32 {
        while self.parents[value as usize] != value {
            self.parents[value as usize] = self.parents[self.parents[value as usize] as usize];
            value = self.parents[value as usize];
        }
        value
    }

    fn join(&mut self, first: u32, second: u32) {
        let (first, second) = (self.find(first), self.find(second));
        self.parents[first.max(second) as usize] = first.min(second);
    }
}
