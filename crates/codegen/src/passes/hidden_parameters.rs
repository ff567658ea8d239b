//! Passes values that only a kernel can get hold of down to the functions that use them.
//!
//! Such a value is an operation without operands: a word of a module descriptor, or on the CPU a thread index.

use std::collections::{HashMap, HashSet};

use cufc_ir::{Builder, Facts, Function, Instruction, Op, Operand, Parameter, Reg, Type};

use crate::analysis::calls::{CallGraph, is_launched};

#[derive(Clone, Debug, PartialEq)]
pub struct HiddenParameter {
    pub op: Op,
    pub ty: Type,
}

/// The distinct hidden parameters that a function's own instructions use.
pub fn used_by(function: &Function, is_hidden: impl Fn(&Op) -> bool) -> Vec<HiddenParameter> {
    let hidden = function.instructions().filter(|instruction| is_hidden(&instruction.op));
    distinct(hidden.filter_map(|instruction| Some((&instruction.op, instruction.result?.ty()))))
}

/// In the order in which they first come.
fn distinct<'a>(values: impl Iterator<Item = (&'a Op, Type)>) -> Vec<HiddenParameter> {
    let mut seen = HashSet::new();
    values.filter(|&value| seen.insert(value)).map(|(op, ty)| HiddenParameter { op: op.clone(), ty }).collect()
}

/// Afterwards only kernels hold their operations: device functions get their values as further parameters.
pub fn pass_down(functions: &mut [Function], is_hidden: impl Fn(&Op) -> bool) {
    let calls = CallGraph::of(functions);
    let own: Vec<Vec<HiddenParameter>> = functions.iter().map(|function| used_by(function, &is_hidden)).collect();
    let needs_of = |index| {
        let reached = calls.graph.postorder([index]).into_iter();
        distinct(reached.flat_map(|reached| &own[reached]).map(|value| (&value.op, value.ty)))
    };
    let needs: Vec<Vec<HiddenParameter>> = (0..functions.len()).map(needs_of).collect();
    for (function, own_needs) in functions.iter_mut().zip(&needs).filter(|(_, needs)| !needs.is_empty()) {
        Builder::rewrite(function, |b, Instruction { result, mut op, .. }| {
            if let (Some(callee), Op::Call { arguments, .. }) = (calls.callee(&op), &mut op) {
                arguments.extend(needs[callee].iter().map(|need| b.value(need.ty, need.op.clone())));
            }
            b.push(result, op);
        });
        if !is_launched(function) {
            bind(function, own_needs, |_| Facts::NONE);
        }
    }
}

/// Appends a parameter for each of the `values`, and uses it in place of the operation.
pub fn bind(function: &mut Function, values: &[HiddenParameter], facts: impl Fn(&Op) -> Facts) {
    let mut add_parameter = |value: &HiddenParameter| {
        let reg = function.new_register(value.ty);
        function.parameters.push(Parameter { name: String::new(), reg, by_value: None, facts: facts(&value.op) });
        reg
    };
    let registers: HashMap<(&Op, Type), Reg> =
        values.iter().map(|value| ((&value.op, value.ty), add_parameter(value))).collect();
    for instruction in function.blocks.iter_mut().flat_map(|block| &mut block.instructions) {
        if let Some(reg) = instruction.result.and_then(|result| registers.get(&(&instruction.op, result.ty())).copied())
        {
            instruction.op = Op::Copy(Operand::Reg(reg));
        }
    }
}
