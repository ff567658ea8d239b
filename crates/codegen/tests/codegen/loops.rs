//! Loop kernels on the CPU cover each iteration once, however the range is cut.

use cufc_codegen::Options;
use cufc_ir::{Reduction, ReductionOp, Type};

use crate::host::{Loaded, launch_loop};
use crate::kernels;

#[test]
fn both_versions_of_a_strided_loop_are_right() {
    let loaded = Loaded::new(vec![kernels::saxpy_loop()], &Options::default());
    let from: Vec<f32> = (0..300u16).map(f32::from).collect();
    for stride in [1, 3] {
        let mut to = vec![1.0f32; 101];
        // SAFETY: 100 iterations stay within both arrays.
        unsafe {
            launch_loop(
                loaded.kernel(0),
                &[to.as_mut_ptr() as u64, from.as_ptr() as u64, stride, 100, 0, 0, 0],
                100,
                37,
            )
        };
        let expected = (0..100).map(|index| 1.0 + 3.0 * (index * stride) as f32).chain([1.0]);
        assert_eq!(to, expected.collect::<Vec<_>>());
    }
}

#[test]
fn reductions_include_the_earlier_value() {
    let ops = [(ReductionOp::Sum, Type::F64), (ReductionOp::Max, Type::I64), (ReductionOp::Min, Type::I16)];
    let reductions = ops.map(|(op, ty)| Reduction { op, ty, complex: false });
    let loaded = Loaded::new(vec![kernels::reduce_counters(&reductions)], &Options::default());
    for chunk in [1, 4, 7, 60] {
        let (mut sum, mut largest, mut smallest) = (0.5f64, -1i64, -9i16);
        let words = [5, 4, 3, &raw mut sum as u64, &raw mut largest as u64, &raw mut smallest as u64, 0];
        // SAFETY: the results have the reductions' types.
        unsafe { launch_loop(loaded.kernel(0), &words, 60, chunk) };
        assert_eq!((sum, largest, smallest), (60.0 * (2.0 + 15.0 + 1000.0) + 0.5, 2034, -9));
    }
}
