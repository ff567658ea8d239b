//! Passes values that only a kernel can get hold of down to the functions that use them.
//!
//! Such a value is an operation without operands: a word of a module descriptor, or on the CPU a thread index.

use cufc_ir::{Builder, Facts, Function, Instruction, Op, Operand, Parameter, Reg, Type};

use crate::analysis::calls::{CallGraph, is_launched};

#[derive(Clone, Debug, PartialEq)]
pub struct HiddenParameter {
    pub op: Op,
    pub ty: Type,
}

/// The distinct hidden parameters that a function's own instructions use.
pub fn used_by(function: &Function, is_hidden: impl Fn(&Op) -> bool) -> Vec<HiddenParameter> {
    let mut values = Vec::new();
    for instruction in function.instructions().filter(|instruction| is_hidden(&instruction.op)) {
        add_new(
            &mut values,
            instruction.result.map(|result| HiddenParameter { op: instruction.op.clone(), ty: result.ty() }),
        );
    }
    values
}

fn add_new(values: &mut Vec<HiddenParameter>, more: impl IntoIterator<Item = HiddenParameter>) {
    for value in more {
        if !values.contains(&value) {
            values.push(value);
        }
    }
}

/// Afterwards only kernels hold their operations: device functions get their values as further parameters.
pub fn pass_down(functions: &mut [Function], is_hidden: impl Fn(&Op) -> bool) {
    let calls = CallGraph::of(functions);
    let own: Vec<Vec<HiddenParameter>> = functions.iter().map(|function| used_by(function, &is_hidden)).collect();
    let needs_of = |index| {
        let mut needs = Vec::new();
        calls.graph.postorder([index]).into_iter().for_each(|reached| add_new(&mut needs, own[reached].clone()));
        needs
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
    let registers: Vec<Reg> = values.iter().map(&mut add_parameter).collect();
    for instruction in function.blocks.iter_mut().flat_map(|block| &mut block.instructions) {
        let ty = instruction.result.map(Reg::ty);
        if let Some(position) = values.iter().position(|value| Some(value.ty) == ty && value.op == instruction.op) {
            instruction.op = Op::Copy(Operand::Reg(registers[position]));
        }
    }
}
