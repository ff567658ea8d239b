//! The places where device code can stop, and the calls that take the place of each `Stop`.

use std::collections::HashMap;

use cufc_abi::device::MAX_DETAILS;
use cufc_ir::*;

/// `(message, code)`. Each back end replaces the calls of this.
pub const STOP: &str = "cufc.stop";
/// `(message, count, address of the details)`.
pub const STOP_WITH: &str = "cufc.stop_with";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Message {
    pub kind: StopKind,
    pub text: String,
    pub has_code: bool,
    pub file: String,
    pub line: u32,
}

#[derive(Default)]
pub struct Messages {
    pub list: Vec<Message>,
    indices: HashMap<Message, usize>,
}

impl Messages {
    /// The index of the message for a stop at the builder's location.
    pub fn index(&mut self, b: &mut Builder, kind: StopKind, text: &str, has_code: bool) -> usize {
        let location = b.location();
        let (file, line) = b.function().source(location).unwrap_or_default();
        let message = Message { kind, text: text.to_owned(), has_code, file: file.to_owned(), line };
        *self.indices.entry(message).or_insert_with_key(|message| {
            self.list.push(message.clone());
            self.list.len() - 1
        })
    }

    /// Replaces each `Stop` by a call with the index of its message.
    pub fn number(&mut self, function: &mut Function) {
        let mut room = None;
        Builder::edit(function, |b| {
            for index in 0..b.function().blocks.len() {
                let block = &mut b.function().blocks[index];
                let Terminator::Stop { kind, message, code } = block.terminator.clone() else { continue };
                let (location, details) = (block.location, take_details(block));
                b.switch_to(BlockId(index as u32));
                b.set_location(location);
                let message = Operand::i32(self.index(b, kind, &message, code.is_some()) as i32);
                if details.is_empty() {
                    b.effect(Op::foreign(STOP, &[message, code.unwrap_or(Operand::i32(0))]));
                } else {
                    let room = *room.get_or_insert_with(|| b.stack_slot("details", 8 * MAX_DETAILS as u64, 8));
                    for (&detail, position) in details.iter().zip(0..) {
                        let address = b.field(room, 8 * position);
                        b.store(address, detail);
                    }
                    b.effect(Op::foreign(STOP_WITH, &[message, Operand::i32(details.len() as i32), room]));
                }
                b.terminate(Terminator::Unreachable);
            }
        });
    }
}

fn take_details(block: &mut Block) -> Vec<Operand> {
    let last = block.instructions.pop_if(|last| matches!(last.op, Op::Check(Check::Details(_))));
    last.map(|last| last.op.operands().into_iter().take(MAX_DETAILS).collect()).unwrap_or_default()
}
