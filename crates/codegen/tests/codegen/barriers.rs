//! Random race-free kernels with barriers give the same results as split loops and as one thread of control each.
//!
//! `CUFC_TEST_KERNELS` sets how many are tried.

use cufc_abi::device::CpuMode;
use cufc_codegen::Options;
use cufc_ir::*;

use crate::host::{Loaded, launch};

const SHAPES: [[u32; 3]; 4] = [[1, 1, 1], [19, 1, 1], [4, 3, 1], [3, 2, 2]];
const BLOCKS: u32 = 2;
const BATCH: u64 = 20;

struct Generator {
    random: fastrand::Rng,
    thread: Operand,
    threads: Operand,
    /// The same in all threads, though the compiler has to find that out.
    uniform: Vec<Reg>,
    varying: Vec<Reg>,
    /// One for each depth of nesting, so that unrelated loops share them.
    counters: Vec<Reg>,
    input: Operand,
    shared: Operand,
    private: Operand,
    exit: BlockId,
}

fn generate(seed: u64) -> Function {
    let b = &mut Builder::new(format!("k{seed}"), FunctionKind::Kernel(KernelAttributes::default()));
    let out = b.parameter("out", Type::Ptr, Facts::NO_ALIAS);
    let (thread, threads) =
        Axis::ALL.into_iter().fold((Operand::i32(0), Operand::i32(1)), |(thread, threads), axis| {
            let (index, size) = (b.index(Index::Thread, axis), b.index(Index::BlockSize, axis));
            let skipped = b.mul(index, threads);
            (b.add(thread, skipped), b.mul(threads, size))
        });
    let block = b.index(Index::Block, Axis::X);
    let mut generator = Generator {
        random: fastrand::Rng::with_seed(seed),
        thread,
        threads,
        uniform: [block, threads, Operand::i32(5)].map(|value| b.variable(value)).into(),
        varying: [thread, block, Operand::i32(7)].map(|value| b.variable(value)).into(),
        counters: (0..4).map(|_| b.register(Type::I32)).collect(),
        input: b.table("input", (0..=255).collect(), 4),
        shared: b.slot("shared", SlotKind::Shared, 4 * 32, 4),
        private: b.stack_slot("private", 4 * 4, 4),
        exit: b.new_block(),
    };
    b.effect(Op::FillMemory {
        to: generator.private,
        value: Operand::zero(Type::I8),
        bytes: Operand::i64(16),
        align: 4,
    });
    generator.exchange(b, true);
    generator.statements(b, 3, true);
    b.enter(generator.exit);
    let total = [generator.uniform, generator.varying].concat().into_iter().fold(Operand::i32(0), |total, reg| {
        let scaled = b.binary(BinaryOp::WrappingMul, total, Operand::i32(31));
        b.binary(BinaryOp::WrappingAdd, scaled, reg)
    });
    let row = b.offset(out, block, 4 * 32);
    let address = b.offset(row, thread, 4);
    b.store(address, total);
    b.ret(None);
    b.function().clone()
}

impl Generator {
    fn pick(&mut self, uniform: bool) -> Reg {
        let pool = if uniform { &self.uniform } else { &self.varying };
        pool[self.random.usize(..pool.len())]
    }

    fn expression(&mut self, b: &mut Builder, uniform: bool) -> Operand {
        let ops = [BinaryOp::WrappingAdd, BinaryOp::WrappingSub, BinaryOp::WrappingMul, BinaryOp::Xor];
        let left = if uniform || self.random.bool() { self.pick(uniform).into() } else { self.thread };
        let other_is_uniform = uniform || self.random.bool();
        let mixed = b.binary(ops[self.random.usize(..ops.len())], left, self.pick(other_is_uniform));
        b.binary(BinaryOp::WrappingAdd, mixed, Operand::i32(self.random.i32(1..100)))
    }

    /// From 0 to `limit - 1`.
    fn below(&mut self, b: &mut Builder, uniform: bool, limit: Operand) -> Operand {
        let value = self.expression(b, uniform);
        b.binary(BinaryOp::UnsignedRem, value, limit)
    }

    fn one_in(&mut self, b: &mut Builder, uniform: bool, odds: i32) -> Operand {
        if !uniform && self.random.bool() {
            return self.guard(b, 2);
        }
        let value = self.below(b, uniform, Operand::i32(odds));
        b.compare(Comparison::Eq, value, Operand::i32(0))
    }

    /// A test that may become a bound of the thread loop.
    fn guard(&mut self, b: &mut Builder, depth: u32) -> Operand {
        if depth > 0 && self.random.bool() {
            let (left, right) = (self.guard(b, depth - 1), self.guard(b, depth - 1));
            let joined = b.binary(if self.random.bool() { BinaryOp::And } else { BinaryOp::Or }, left, right);
            return if self.random.bool() { b.unary(UnaryOp::Not, joined) } else { joined };
        }
        let lines = [self.thread, b.sub(Operand::i32(9), self.thread), b.index(Index::Thread, Axis::Y)];
        let mut sides = [lines[self.random.usize(..3)], self.below(b, true, Operand::i32(12))];
        self.random.shuffle(&mut sides);
        let comparisons =
            [Comparison::Eq, Comparison::Ne, Comparison::Lt, Comparison::Le, Comparison::Gt, Comparison::Ge];
        b.compare(comparisons[self.random.usize(..6)], sides[0], sides[1])
    }

    /// A region that is nothing but a guarded change of the thread's own element.
    fn guarded_update(&mut self, b: &mut Builder) {
        b.effect(Op::Barrier);
        let condition = self.guard(b, 2);
        b.if_then(condition, |b| {
            let own = b.offset(self.shared, self.thread, 4);
            let value = self.expression(b, false);
            b.effect(Op::Atomic { op: AtomicOp::Add, address: own, value });
        });
        b.effect(Op::Barrier);
        self.read_shared(b, false);
    }

    /// `together`: all threads that have not returned run these.
    fn statements(&mut self, b: &mut Builder, depth: usize, together: bool) {
        for _ in 0..self.random.usize(1..=2 + depth) {
            let uniform = together && self.random.bool();
            match self.random.usize(..12) {
                0 | 1 if depth > 0 => self.choice(b, depth - 1, uniform),
                2 | 3 if depth > 0 => self.repetition(b, depth - 1, uniform),
                4 | 5 if together => self.exchange(b, uniform),
                6 if together => self.vote(b),
                7 => self.leave(b, uniform),
                9 if together => self.guarded_update(b),
                10 if depth > 0 => self.do_loop(b, depth - 1, uniform),
                8 => self.use_private_array(b),
                _ => {
                    let value = self.expression(b, uniform);
                    b.assign(self.pick(uniform), value);
                }
            }
        }
    }

    fn choice(&mut self, b: &mut Builder, depth: usize, uniform: bool) {
        let condition = self.one_in(b, uniform, 2);
        b.if_then(condition, |b| self.statements(b, depth, uniform));
    }

    fn repetition(&mut self, b: &mut Builder, depth: usize, uniform: bool) {
        let (counter, trips) = (self.counters[depth], self.below(b, uniform, Operand::i32(4)));
        let (test, body, after) = (b.new_block(), b.new_block(), b.new_block());
        b.assign(counter, trips);
        b.enter(test);
        let more = b.compare(Comparison::Gt, counter, Operand::i32(0));
        b.branch(more, body, after);
        b.switch_to(body);
        self.statements(b, depth, uniform);
        let sum = self.pick(uniform);
        b.push(Some(sum), Op::Binary(BinaryOp::WrappingAdd, sum.into(), counter.into()));
        b.push(Some(counter), Op::Binary(BinaryOp::Sub, counter.into(), Operand::i32(1)));
        b.jump(test);
        b.switch_to(after);
    }

    /// In the form that lowering gives a DO loop: with constant, uniform or varying bounds.
    fn do_loop(&mut self, b: &mut Builder, depth: usize, uniform: bool) {
        let counter = self.counters[depth];
        let last = if self.random.bool() { Operand::i32(4) } else { self.below(b, true, Operand::i32(14)) };
        let first = if uniform || self.random.bool() { Operand::i32(1) } else { self.thread };
        let (top, after, runs) = (b.new_block(), b.new_block(), b.compare(Comparison::Le, first, last));
        b.assign(counter, first);
        b.branch(runs, top, after);
        b.switch_to(top);
        let shifted = b.add(self.thread, counter);
        let address = b.offset(self.input, shifted, 4);
        let (value, sum) = (b.load(Type::I32, address), self.pick(false));
        b.push(Some(sum), Op::Binary(BinaryOp::WrappingAdd, sum.into(), value));
        if self.random.bool() {
            self.statements(b, depth, uniform);
        }
        b.push(Some(counter), Op::Binary(BinaryOp::Add, counter.into(), Operand::i32(2)));
        let more = b.compare(Comparison::Le, counter, last);
        b.branch(more, top, after);
        b.switch_to(after);
    }

    /// Each thread offers a value, and then reads another's; all the same one, if `uniform`.
    fn exchange(&mut self, b: &mut Builder, uniform: bool) {
        let (own, value) = (b.offset(self.shared, self.thread, 4), self.expression(b, false));
        b.store(own, value);
        b.effect(Op::Barrier);
        self.read_shared(b, uniform);
    }

    fn read_shared(&mut self, b: &mut Builder, uniform: bool) {
        let source = self.below(b, uniform, self.threads);
        let address = b.offset(self.shared, source, 4);
        let value = b.load(Type::I32, address);
        b.assign(self.pick(uniform), value);
        b.effect(Op::Barrier);
    }

    fn vote(&mut self, b: &mut Builder) {
        let votes = [(BarrierVote::And, Type::I1), (BarrierVote::Or, Type::I1), (BarrierVote::Count, Type::I32)];
        let ((vote, ty), condition) = (votes[self.random.usize(..3)], self.one_in(b, false, 2));
        let verdict = b.value(ty, Op::BarrierVote(vote, condition));
        let verdict = b.convert(Type::I32, verdict);
        b.assign(self.pick(true), verdict);
    }

    fn leave(&mut self, b: &mut Builder, uniform: bool) {
        let condition = self.one_in(b, uniform, 5);
        b.if_then(condition, |b| b.jump(self.exit));
    }

    fn use_private_array(&mut self, b: &mut Builder) {
        let [to, from] = [(); 2].map(|()| {
            let index = self.below(b, false, Operand::i32(4));
            b.offset(self.private, index, 4)
        });
        b.store(to, self.pick(false));
        let value = b.load(Type::I32, from);
        b.assign(self.pick(false), value);
    }
}

fn run(loaded: &Loaded, index: usize, shape: [u32; 3]) -> Vec<i32> {
    let mut out = vec![0; 32 * BLOCKS as usize];
    // SAFETY: each block writes at most 32 elements.
    unsafe { launch(loaded.kernel(index), &[out.as_mut_ptr() as u64], BLOCKS, shape) };
    out
}

#[test]
fn loops_agree_with_threads() {
    let count = std::env::var("CUFC_TEST_KERNELS").map_or(2 * BATCH, |count| count.parse().unwrap());
    let mut split = 0;
    for first in (0..count).step_by(BATCH as usize) {
        let kernels: Vec<Function> = (first..first + BATCH).map(generate).collect();
        let loops = Loaded::new(kernels.clone(), &Options::default());
        let threads =
            Loaded::new(kernels.clone(), &Options { force_coroutines: true, opt_level: 1, ..Options::default() });
        for (index, kernel) in kernels.iter().enumerate() {
            split += u64::from(loops.kernel(index).cpu_mode == CpuMode::Blocks);
            for shape in SHAPES {
                assert_eq!(run(&loops, index, shape), run(&threads, index, shape), "in blocks of {shape:?}:\n{kernel}");
            }
        }
    }
    assert!(split * 10 >= count * 9, "only {split} of {count} kernels were split");
}
