//! Puts each barrier at the end of a block of its own.

use cufc_ir::{Builder, Function, Instruction};

use super::simplify::order_blocks;
use super::webs::split_webs;

/// The form that [`crate::analysis::regions::Regions::of`] takes.
pub fn with_isolated_barriers(mut function: Function) -> Function {
    if !function.instructions().any(|instruction| instruction.op.is_block_barrier()) {
        return function;
    }
    Builder::rewrite(&mut function, |b, Instruction { result, op, .. }| {
        if !op.is_block_barrier() {
            return b.push(result, op);
        }
        let (verdict, after) = (result.map(|result| b.register(result.ty())), b.new_block());
        b.push(verdict, op);
        b.enter(after);
        result.zip(verdict).into_iter().for_each(|(result, verdict)| b.assign(result, verdict));
    });
    order_blocks(&mut function);
    split_webs(&mut function);
    function
}
