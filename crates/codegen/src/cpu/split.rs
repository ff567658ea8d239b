//! Turns the code of one thread into the code of whole blocks.
//!
//! Each [region](super::regions) becomes two pieces:
//!
//! 1. a loop that runs the region for every thread, which LLVM can vectorise;
//! 2. the *leader*: the region once more, with nothing but its uniform values. It keeps those for later regions, and
//!    ends up at the barrier that the threads reached, so it is what chooses the next region.
//!
//! A varying value that crosses a barrier is computed again if that is cheap, and else kept in the frames: one array
//! for each value, with an element for each thread.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::offset_of;

use cufc_abi::device::Context;
use cufc_ir::*;

use super::regions::{Region, Regions, barrier};
use super::{context_field, hooks, loops};
use crate::analysis::graph::Graph;
use crate::analysis::registers::{live_in, sole_definitions};
use crate::passes::simplify::simplify;
use crate::passes::webs::split_webs;

/// How many instructions a value may take to compute again.
const RECOMPUTE_LIMIT: usize = 32;

/// Returns the bytes of a thread's frame, or `None` if the kernel cannot be split.
pub fn split(body: &mut Function) -> Option<u64> {
    simplify(body);
    if body.instructions().any(|instruction| instruction.op.is_block_barrier()) {
        isolate_barriers(body);
        split_webs(body);
    }
    let source = body.clone();
    let plan = Plan::new(&source, Regions::of(&source)?);
    body.blocks.clear();
    body.registers *= 2;
    Builder::edit(body, |b| Writer::write_kernel(b, &plan));
    simplify(body);
    Some(plan.frame_bytes)
}

fn isolate_barriers(function: &mut Function) {
    Builder::rewrite(function, |b, Instruction { result, op, .. }| {
        if !op.is_block_barrier() {
            return b.push(result, op);
        }
        let (verdict, after) = (result.map(|result| b.register(result.ty())), b.new_block());
        b.push(verdict, op);
        b.enter(after);
        result.zip(verdict).into_iter().for_each(|(result, verdict)| b.assign(result, verdict));
    });
}

/// What a thread keeps in its frame.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kept {
    Register(Reg),
    Slot(SlotId),
    /// Whether the thread has not returned.
    Alive,
}

struct Plan<'a> {
    source: &'a Function,
    regions: Regions,
    live: Vec<Vec<Reg>>,
    /// By register: whether the source assigns it, so that the leader has a copy.
    assigned: Vec<bool>,
    /// The instructions that compute a varying register again, in order.
    recipes: BTreeMap<Reg, Vec<&'a Instruction>>,
    /// Where each array starts, in bytes for each thread, and the size of its elements.
    frame: BTreeMap<Kept, (u64, u64)>,
    frame_bytes: u64,
}

impl<'a> Plan<'a> {
    fn new(source: &'a Function, regions: Regions) -> Plan<'a> {
        let mut assigned = vec![false; source.registers as usize];
        source.instructions().flat_map(|instruction| instruction.result).for_each(|reg| assigned[reg.index()] = true);
        let (recipes, frame) = (BTreeMap::new(), BTreeMap::new());
        let mut plan = Plan { source, regions, live: Vec::new(), assigned, recipes, frame, frame_bytes: 0 };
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
        for (slot, index) in self.source.slots.iter().zip(0..).filter(|(slot, _)| slot.kind == SlotKind::Stack) {
            self.keep(Kept::Slot(SlotId(index)), slot.bytes.next_multiple_of(slot.align.into()));
        }
        if self.regions.list.iter().any(|region| self.regions.has_dropouts(self.source, region)) {
            self.keep(Kept::Alive, 1);
        }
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
    fn leaders(&self, reg: Reg) -> Reg {
        if self.assigned[reg.index()] { Reg(reg.0 + self.source.registers, reg.ty()) } else { reg }
    }

    fn has_barrier(&self, region: &Region) -> bool {
        self.regions.ahead[region.blocks[0]]
    }
}

/// Writes the code of one block of threads.
struct Writer<'a> {
    plan: &'a Plan<'a>,
    block: Vec<Operand>,
    size: [Operand; 3],
    threads: Operand,
    /// The start of each array in the frames.
    arrays: BTreeMap<Kept, Operand>,
    /// The sum of the ballots at the barrier that ends the current region.
    votes: Reg,
    /// Where each region's code starts, by the source block that it starts with.
    starts: BTreeMap<usize, BlockId>,
    done: BlockId,
}

/// The thread that a loop's iteration stands for.
struct Thread {
    index: [Operand; 3],
    /// The addresses of its elements of the frames.
    kept: BTreeMap<Kept, Operand>,
}

impl Writer<'_> {
    fn write_kernel(b: &mut Builder, plan: &Plan) {
        let grid = Axis::ALL.map(|axis| b.index(Index::GridSize, axis)).map(|size| b.convert(Type::I64, size));
        let size = Axis::ALL.map(|axis| b.index(Index::BlockSize, axis));
        let threads = size.into_iter().fold(Operand::i32(1), |product, size| b.mul(product, size));
        let padded = b.add(threads, Operand::i32(63));
        let padded = b.binary(BinaryOp::And, padded, Operand::i32(!63));
        let frames = b.value(Type::Ptr, context_field(offset_of!(Context, frames)));
        let arrays =
            plan.frame.iter().map(|(&kept, &(start, _))| (kept, b.offset(frames, padded, start as i64))).collect();
        loops::for_each_in_range(b, &grid, LoopHint::Short, |b, block| {
            let block = block.iter().map(|&index| b.convert(Type::I32, index)).collect();
            let starts = plan.regions.list.iter().map(|region| (region.blocks[0], b.new_block())).collect();
            let (votes, done) = (b.register(Type::I32), b.new_block());
            Writer { plan, block, size, threads, arrays, votes, starts, done }.write_block(b);
        });
        b.ret(None);
    }

    fn write_block(&self, b: &mut Builder) {
        if let Some(&alive) = self.arrays.get(&Kept::Alive) {
            let bytes = b.convert(Type::I64, self.threads);
            b.effect(Op::FillMemory { to: alive, value: Operand::int(Type::I8, 1), bytes, align: 1 });
        }
        b.jump(self.starts[&0]);
        for region in &self.plan.regions.list {
            b.switch_to(self.starts[&region.blocks[0]]);
            b.assign(self.votes, Operand::i32(0));
            self.for_each_thread(b, |b, thread| self.write_thread(b, region, thread));
            if self.plan.has_barrier(region) {
                self.write_leader(b, region);
            } else {
                b.jump(self.done);
            }
        }
        b.switch_to(self.done);
    }

    fn for_each_thread(&self, b: &mut Builder, body: impl FnOnce(&mut Builder, &Thread)) {
        let [along_x, along_y, along_z] = self.size.map(|size| [Operand::i32(0), size, Operand::i32(1)]);
        b.hinted_loop(LoopHint::Short, along_z, |b, z| {
            b.hinted_loop(LoopHint::Short, along_y, |b, y| {
                let plane = b.mul(z, self.size[1]);
                let row = b.add(plane, y);
                let row_start = b.mul(row, self.size[0]);
                b.hinted_loop(LoopHint::Threads, along_x, |b, x| {
                    let number = b.add(row_start, x);
                    let element = |(&kept, &array)| (kept, b.offset(array, number, self.plan.frame[&kept].1 as i64));
                    let kept = self.arrays.iter().map(element).collect();
                    body(b, &Thread { index: [x, y, z], kept });
                });
            });
        });
    }

    fn write_thread(&self, b: &mut Builder, region: &Region, thread: &Thread) {
        let (source, next_thread) = (self.plan.source, b.new_block());
        let alive = thread.kept.get(&Kept::Alive).copied();
        if region.blocks[0] != 0 {
            if let Some(alive) = alive {
                let (is_alive, resume) = (load_flag(b, alive), b.new_block());
                b.branch(is_alive, resume, next_thread);
                b.switch_to(resume);
            }
            self.restore(b, region.blocks[0], thread);
        }
        let instructions = region.blocks.iter().flat_map(|&block| &source.blocks[block].instructions);
        let changed: BTreeSet<Reg> = instructions.flat_map(|instruction| instruction.result).collect();
        let copies = Copies::new(b, region.blocks.iter().copied(), self.done);
        copies.write(b, source, |b, index, mut terminator| {
            let block = &source.blocks[index];
            for instruction in block.instructions.iter().filter(|instruction| !instruction.op.is_block_barrier()) {
                self.write_instruction(b, instruction, thread);
            }
            if let Some(barrier) = barrier(block) {
                let ballot = hooks::ballot(b, &barrier.op);
                b.push(Some(self.votes), Op::Binary(BinaryOp::Add, self.votes.into(), ballot));
                self.save(b, block.terminator.successors()[0].index(), &changed, thread);
                terminator = Terminator::Jump(next_thread);
            } else if let Terminator::Return(_) = terminator {
                alive
                    .filter(|_| self.plan.has_barrier(region))
                    .into_iter()
                    .for_each(|alive| b.store(alive, Operand::zero(Type::I8)));
                terminator = Terminator::Jump(next_thread);
            }
            terminator
        });
        b.switch_to(next_thread);
    }

    fn write_instruction(&self, b: &mut Builder, instruction: &Instruction, thread: &Thread) {
        let mut op = match instruction.op {
            Op::Index(Index::Thread, axis) => Op::Copy(thread.index[axis as usize]),
            Op::Index(Index::Block, axis) => Op::Copy(self.block[axis as usize]),
            ref op => op.clone(),
        };
        op.for_each_operand_mut(|operand| {
            if let Operand::Slot(slot) = *operand {
                *operand = thread.kept.get(&Kept::Slot(slot)).copied().unwrap_or(*operand);
            }
        });
        b.set_location(instruction.location);
        b.push(instruction.result, op);
    }

    /// Gives the registers that are live after a barrier their values back.
    fn restore(&self, b: &mut Builder, start: usize, thread: &Thread) {
        let plan = self.plan;
        let from_leader = |b: &mut Builder, reg: Reg| {
            if !plan.regions.is_varying(reg.into()) && plan.leaders(reg) != reg {
                b.assign(reg, plan.leaders(reg));
            }
        };
        for &reg in &plan.live[start] {
            if let Some(recipe) = plan.recipes.get(&reg) {
                let is_step = |reg: &Reg| recipe.iter().any(|step| step.result == Some(*reg));
                let operands = recipe.iter().flat_map(|step| step.op.operands()).filter_map(Operand::as_reg);
                operands.filter(|reg| !is_step(reg)).for_each(|reg| from_leader(b, reg));
                recipe.iter().for_each(|step| self.write_instruction(b, step, thread));
            } else if let Some(&address) = thread.kept.get(&Kept::Register(reg)) {
                let value = if reg.ty() == Type::I1 { load_flag(b, address) } else { b.load(reg.ty(), address) };
                b.assign(reg, value);
            } else {
                from_leader(b, reg);
            }
        }
    }

    fn save(&self, b: &mut Builder, after_barrier: usize, changed: &BTreeSet<Reg>, thread: &Thread) {
        for &reg in self.plan.live[after_barrier].iter().filter(|reg| changed.contains(reg)) {
            if let Some(&address) = thread.kept.get(&Kept::Register(reg)) {
                let value = if reg.ty() == Type::I1 { b.convert(Type::I8, reg) } else { reg.into() };
                b.store(address, value);
            }
        }
    }

    fn write_leader(&self, b: &mut Builder, region: &Region) {
        let Plan { source, regions, .. } = self.plan;
        if regions.has_dropouts(source, region) {
            self.end_if_all_returned(b);
        }
        let to_leaders =
            |operand: &mut Operand| *operand = operand.as_reg().map_or(*operand, |reg| self.plan.leaders(reg).into());
        let copies = Copies::new(b, region.blocks.iter().copied().filter(|&block| regions.ahead[block]), self.done);
        copies.write(b, source, |b, index, mut terminator| {
            let block = &source.blocks[index];
            for Instruction { result, op, .. } in &block.instructions {
                let Some(result) = result.filter(|&result| !regions.is_varying(result.into())) else { continue };
                let op = match *op {
                    Op::Index(_, axis) => Op::Copy(self.block[axis as usize]),
                    Op::BarrierVote(vote, _) => hooks::verdict(vote, self.votes.into()),
                    _ => {
                        let mut op = op.clone();
                        op.for_each_operand_mut(to_leaders);
                        op
                    }
                };
                b.push(Some(self.plan.leaders(result)), op);
            }
            if barrier(block).is_some() {
                return Terminator::Jump(self.starts[&block.terminator.successors()[0].index()]);
            }
            terminator.operand_mut().into_iter().for_each(to_leaders);
            regions
                .after_varying_branch(source, index)
                .map_or(terminator, |meeting| Terminator::Jump(copies.of(meeting)))
        });
    }

    /// The leader stands for the threads that are left, so it must not run without any.
    fn end_if_all_returned(&self, b: &mut Builder) {
        let any = b.variable(Operand::zero(Type::I8));
        b.counted_loop(Operand::i32(0), self.threads, Operand::i32(1), |b, number| {
            let address = b.offset(self.arrays[&Kept::Alive], number, 1);
            let alive = b.load(Type::I8, address);
            b.push(Some(any), Op::Binary(BinaryOp::Or, any.into(), alive));
        });
        let (some_left, go_on) = (b.compare(Comparison::Ne, any, Operand::zero(Type::I8)), b.new_block());
        b.branch(some_left, go_on, self.done);
        b.switch_to(go_on);
    }
}

/// New blocks for some of the source's.
struct Copies {
    blocks: BTreeMap<usize, BlockId>,
    /// Stands for the blocks that have no copy.
    elsewhere: BlockId,
}

impl Copies {
    /// Ends the current block with a jump to the copy of the first of the `originals`.
    fn new(b: &mut Builder, originals: impl Iterator<Item = usize>, elsewhere: BlockId) -> Copies {
        let blocks: Vec<(usize, BlockId)> = originals.map(|original| (original, b.new_block())).collect();
        b.jump(blocks.first().map_or(elsewhere, |first| first.1));
        Copies { blocks: blocks.into_iter().collect(), elsewhere }
    }

    fn of(&self, original: usize) -> BlockId {
        self.blocks.get(&original).copied().unwrap_or(self.elsewhere)
    }

    /// `fill` gets an original's index and its terminator, aimed at the copies, and returns the terminator to use.
    fn write(
        &self,
        b: &mut Builder,
        source: &Function,
        mut fill: impl FnMut(&mut Builder, usize, Terminator) -> Terminator,
    ) {
        for (&original, &copy) in &self.blocks {
            b.switch_to(copy);
            let mut terminator = source.blocks[original].terminator.clone();
            terminator.retarget(|target| self.of(target.index()));
            let terminator = fill(b, original, terminator);
            b.terminate(terminator);
        }
    }
}

fn load_flag(b: &mut Builder, address: Operand) -> Operand {
    let byte = b.load(Type::I8, address);
    b.compare(Comparison::Ne, byte, Operand::zero(Type::I8))
}
