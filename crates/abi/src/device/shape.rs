//! The launch shape of a loop kernel on the GPU.
//!
//! A loop kernel is right for every shape: its innermost loop strides over x, the next over y, and all the others
//! together over z. The choice for `*` is stated here because it has to suit the loops that the compiler writes.

use super::Kernel;

const THREADS: u64 = 256;
const MAX_BLOCK: [u64; 3] = [1024, 1024, 64];
const MAX_GRID: [u64; 3] = [i32::MAX as u64, 65535, 65535];

/// Blocks for each multiprocessor in a reduction: enough to fill it, and few partial results to fold.
const REDUCTION_BLOCKS: u64 = 8;

/// The sizes along x, y and z that the program gave; `None` stands for `*`. Sizes that it left out are `Some(1)`,
/// except that a lone `*` is `None` three times.
pub type Requested = [Option<u32>; 3];

/// The grid and the block for a loop kernel with these trip counts (innermost first, each at least 1).
///
/// Requested sizes are kept, so an impossible launch fails as it should; only a grid that is larger than the loops
/// need is cut down. The answer depends on nothing but the arguments, so reductions give the same bits in every run.
pub fn loop_shape(
    kernel: &Kernel,
    trips: &[u64],
    grid: Requested,
    block: Requested,
    multiprocessors: u32,
) -> ([u32; 3], [u32; 3]) {
    let trip = |axis: usize| trips.get(axis).copied().unwrap_or(1);
    let outer = trips.iter().skip(2).fold(1, |product: u64, &trip| product.saturating_mul(trip));
    let work = [trip(0).div_ceil(kernel.iterations_per_thread.max(1)), trip(1), outer];
    let block = choose_block(work, block);
    let budget = if kernel.reductions.length == 0 { u64::MAX } else { u64::from(multiprocessors) * REDUCTION_BLOCKS };
    (choose_grid(work, block, grid, budget), block)
}

/// Gives x the threads it can use, so that accesses coalesce, and the outer loops the rest.
fn choose_block(work: [u64; 3], requested: Requested) -> [u32; 3] {
    let fixed = requested.iter().flatten().fold(1, |product: u64, &size| product.saturating_mul(size.max(1).into()));
    let mut left = (THREADS / fixed).max(1);
    std::array::from_fn(|axis| {
        requested[axis].unwrap_or_else(|| {
            let size = work[axis].min(left).min(MAX_BLOCK[axis]).next_power_of_two().min(left);
            left /= size;
            size as u32
        })
    })
}

fn choose_grid(work: [u64; 3], block: [u32; 3], requested: Requested, mut budget: u64) -> [u32; 3] {
    std::array::from_fn(|axis| {
        let needed = work[axis].div_ceil(block[axis].max(1).into()).clamp(1, MAX_GRID[axis]);
        let size = requested[axis].map_or(needed.min(budget.max(1)), |size| needed.min(size.into()));
        budget /= size.max(1);
        size as u32
    })
}
