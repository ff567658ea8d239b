//! Finds reads of a thread's own variables that were never written.
//!
//! A scalar in a register gets a flag. Other locals start as poison, so the value that is read tells. A 4-byte integer
//! may truly have that value, so those count only while all stores to the variable are in sight and none has stored it.

use std::collections::{BTreeMap, BTreeSet};

use cufc_abi::check::POISON;
use cufc_ir::*;

use super::{Name, bits, stop_if};
use crate::analysis::pointers::{Pointers, Root};

pub struct Locals {
    /// Whether each variable has been assigned.
    is_set: BTreeMap<Reg, Reg>,
    /// Whether a slot may hold poison that was stored on purpose. Slots that we cannot follow have no entry.
    may_be_true: BTreeMap<SlotId, Reg>,
}

pub fn poison_is_proof(ty: Type) -> bool {
    matches!(ty, Type::F32 | Type::F64 | Type::I64)
}

fn poison(ty: Type) -> Operand {
    Operand::int(Type::integer(ty.bytes()).unwrap_or(Type::I64), i64::from_ne_bytes([POISON; 8]))
}

fn never_written(name: &str) -> String {
    format!("'{name}' is read, but was never written")
}

impl Locals {
    pub fn of(function: &mut Function, pointers: &Pointers) -> Locals {
        let (mut unset, mut with_integers, mut lost) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        for instruction in function.instructions() {
            let op = &instruction.op;
            unset.extend(instruction.result.filter(|_| *op == Op::Check(Check::Unset)));
            for (position, operand) in op.operands().into_iter().enumerate() {
                let Root::Slot(slot) = pointers.root(operand) else { continue };
                if matches!(op, Op::Load { .. }) && instruction.result.is_some_and(|result| result.ty() == Type::I32) {
                    with_integers.insert(slot);
                }
                let is_bulk_write = matches!(op, Op::CopyMemory { .. }) && position == 0;
                let is_other_type =
                    matches!(op, Op::Store { value, .. } if value.ty().is_integer() && value.ty() != Type::I32);
                if is_bulk_write || is_other_type || !pointers.follows(instruction, position) {
                    lost.insert(slot);
                }
            }
        }
        let is_set = unset.into_iter().map(|variable| (variable, function.new_register(Type::I1))).collect();
        let may_be_true =
            with_integers.difference(&lost).map(|&slot| (slot, function.new_register(Type::I1))).collect();
        Locals { is_set, may_be_true }
    }

    /// What the function does first.
    pub fn start(&self, b: &mut Builder) {
        self.may_be_true.values().for_each(|&flag| b.assign(flag, Operand::bool(false)));
    }

    /// Writes the code for an `Unset` or an `IsSet`.
    pub fn replace(&self, b: &mut Builder, result: Option<Reg>, op: Op) {
        if let Some(variable) = result {
            b.push(result, Op::Convert(Conversion::Bits, poison(variable.ty())));
            self.is_set.get(&variable).into_iter().for_each(|&flag| b.assign(flag, Operand::bool(false)));
        } else if let Op::Check(Check::IsSet(Operand::Reg(variable), name)) = op
            && let Some(&flag) = self.is_set.get(&variable)
        {
            let is_unset = b.unary(UnaryOp::Not, flag);
            stop_if(b, is_unset, never_written(&name), &[]);
        }
    }

    /// Notes what an instruction has just written.
    pub fn follow(&self, b: &mut Builder, pointers: &Pointers, result: Option<Reg>, op: &Op) {
        if let Some(&flag) = result.and_then(|variable| self.is_set.get(&variable)) {
            b.assign(flag, Operand::bool(true));
        }
        if let Op::Store { address, value, .. } = *op
            && let (Root::Slot(slot), Type::I32) = (pointers.root(address), value.ty())
            && let Some(&flag) = self.may_be_true.get(&slot)
        {
            let is_poison = b.compare(Comparison::Eq, value, poison(Type::I32));
            b.push(Some(flag), Op::Binary(BinaryOp::Or, flag.into(), is_poison));
        }
    }

    /// Checks the load of a number of the thread's own that is about to happen.
    pub fn check_load(&self, b: &mut Builder, root: Root, address: Operand, ty: Type, name: &Name) {
        let Root::Slot(slot) = root else { return };
        let flag = self.may_be_true.get(&slot).filter(|_| ty == Type::I32);
        if b.function().slots[slot.index()].kind != SlotKind::Stack || !(poison_is_proof(ty) || flag.is_some()) {
            return;
        }
        let (value, poison) = (b.load(ty, address), bits(b, poison(ty)));
        let value = bits(b, value);
        let mut is_unwritten = b.compare(Comparison::Eq, value, poison);
        if let Some(&may_be_true) = flag {
            is_unwritten = b.select(may_be_true.into(), Operand::bool(false), is_unwritten);
        }
        stop_if(b, is_unwritten, never_written(&name.text), &name.values);
    }
}
