//! Small kernels that several tests use.

use cufc_ir::*;

pub fn start_kernel(name: &str) -> Builder {
    let mut b = Builder::new(name, FunctionKind::Kernel(KernelAttributes::default()));
    b.set_source("kernels.cuf", 1);
    b
}

pub fn start_loop(name: &str, depth: u32, reductions: &[Reduction]) -> (Builder, Vec<Reg>, Vec<Reg>) {
    let mut b = Builder::new(name, FunctionKind::Loop(LoopNest { depth, reductions: reductions.to_vec() }));
    let counters = (0..depth).map(|_| b.parameter("counter", Type::I64, Facts::NONE)).collect();
    let cells = reductions.iter().map(|_| b.parameter("cell", Type::Ptr, Facts::NONE)).collect();
    (b, counters, cells)
}

/// `a(i) = a(i) + 3 * b(i * stride)`, in single precision.
fn update(b: &mut Builder, index: Operand) {
    let [to, from] = ["a", "b"].map(|name| b.parameter(name, Type::Ptr, Facts::NO_ALIAS));
    let stride = b.parameter("stride", Type::I64, Facts::LIKELY_ONE);
    let index = b.convert(Type::I64, index);
    let strided = b.mul(index, stride);
    let (to, from) = (b.offset(to, index, 4), b.offset(from, strided, 4));
    let (earlier, value) = (b.load(Type::F32, to), b.load(Type::F32, from));
    let scaled = b.mul(value, Operand::float(Type::F32, 3.0));
    let sum = b.add(earlier, scaled);
    b.store(to, sum);
}

pub fn saxpy() -> Function {
    let mut b = start_kernel("saxpy");
    let count = b.parameter("n", Type::I32, Facts::NONE);
    let [thread, block, size] = [Index::Thread, Index::Block, Index::BlockSize].map(|index| b.index(index, Axis::X));
    let skipped = b.mul(block, size);
    let index = b.add(skipped, thread);
    let inside = b.compare(Comparison::Lt, index, count);
    b.if_then(inside, |b| update(b, index));
    b.ret(None);
    b.finish()
}

pub fn saxpy_loop() -> Function {
    let (mut b, counters, _) = start_loop("saxpy", 1, &[]);
    update(&mut b, counters[0].into());
    b.ret(None);
    b.finish()
}

/// Reduces `1000 * k + 10 * j + i` over three loops, in the given ways.
pub fn reduce_counters(reductions: &[Reduction]) -> Function {
    let (mut b, counters, cells) = start_loop("reduce", 3, reductions);
    let value = counters.iter().zip([1, 10, 1000]).fold(Operand::i64(0), |sum, (&counter, weight)| {
        let term = b.mul(counter, Operand::i64(weight));
        b.add(sum, term)
    });
    for (reduction, cell) in reductions.iter().zip(cells) {
        let value = b.convert(reduction.ty, value);
        b.store(cell, value);
    }
    b.ret(None);
    b.finish()
}
