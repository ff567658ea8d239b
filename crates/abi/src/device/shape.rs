//! The launch shape of a loop kernel on the GPU.
//!
//! The innermost loop maps to x, the next to y, and all the others together to z. A kernel that has reductions or
//! sees its shape strides over its grid, so it is right for every shape. Any other has no loops, which would cost it
//! time and registers: it is launched once for each of [`loop_origins`]. This is stated here because it has to suit what
//! the compiler writes.

use super::Kernel;

const THREADS: u64 = 256;
const MAX_BLOCK: [u64; 3] = [1024, 1024, 64];
const MAX_GRID: [u64; 3] = [i32::MAX as u64, 65535, 65535];

/// A block of a nest is no wider than this if it can be taller, so that stencils find their neighbours in the cache.
const ROW_THREADS: u64 = 64;

/// Blocks for each multiprocessor in a reduction: enough to fill it; and for a long one, whole waves of 2, 3, 4, 6
/// or 8 blocks, however many the kernel's registers allow.
const REDUCTION_BLOCKS: [u64; 2] = [8, 24];
/// The rounds that a block of a reduction should make, to pay for folding its result.
const REDUCTION_ROUNDS: u64 = 32;

/// The sizes along x, y and z that the program gave; `None` stands for `*`. Sizes that it left out are `Some(1)`,
/// except that a lone `*` is `None` three times.
pub type Requested = [Option<u32>; 3];

/// The grid and the block for a loop kernel with these trip counts (innermost first, each at least 1).
///
/// A requested block is kept, and so is a size of 0, so an impossible launch fails as it should. A requested grid limits
/// a reduction, and is kept if the kernel sees it; nothing else could tell it from ours. The answer depends on nothing
/// but the arguments, so reductions give the same bits in every run.
pub fn loop_shape(
    kernel: &Kernel,
    trips: &[u64],
    grid: Requested,
    block: Requested,
    multiprocessors: u32,
) -> ([u32; 3], [u32; 3]) {
    let [inner, middle, outer] = extents(trips);
    let work = [inner.div_ceil(kernel.iterations_per_thread.max(1)), middle, outer];
    // Threads along an axis that has no loop would repeat the iterations.
    let is_idle = |axis: usize| axis >= trips.len() && kernel.sees_shape == 0 && block[axis] != Some(0);
    let block = choose_block(work, std::array::from_fn(|axis| if is_idle(axis) { Some(1) } else { block[axis] }));
    let needed: [u64; 3] = std::array::from_fn(|axis| work[axis].div_ceil(block[axis].max(1).into()));
    let grid = if kernel.sees_shape != 0 {
        let chosen = if kernel.reductions.length == 0 {
            std::array::from_fn(|axis| needed[axis].min(MAX_GRID[axis]) as u32)
        } else {
            reduction_grid(needed, grid, multiprocessors.into())
        };
        std::array::from_fn(|axis| grid[axis].unwrap_or(chosen[axis]))
    } else if kernel.has_origin() {
        let even_part = |axis: usize| needed[axis].div_ceil(needed[axis].div_ceil(MAX_GRID[axis])) as u32;
        std::array::from_fn(|axis| if grid[axis] == Some(0) { 0 } else { even_part(axis) })
    } else {
        reduction_grid(needed, grid, multiprocessors.into())
    };
    (grid, block)
}

/// The first iteration along x, y and z of each launch that is needed to cover the loops; almost always just one.
pub fn loop_origins(
    kernel: &Kernel,
    trips: &[u64],
    grid: [u32; 3],
    block: [u32; 3],
) -> impl Iterator<Item = [u64; 3]> + use<> {
    let (extents, widths) = (extents(trips), [kernel.iterations_per_thread.max(1), 1, 1]);
    let along = move |axis: usize| {
        let covered = u64::from(grid[axis]) * u64::from(block[axis]) * widths[axis];
        (0..extents[axis]).step_by(covered.max(1) as usize)
    };
    along(2).flat_map(move |z| along(1).flat_map(move |y| along(0).map(move |x| [x, y, z])))
}

/// The iterations along x, y and z.
fn extents(trips: &[u64]) -> [u64; 3] {
    let trip = |axis: usize| trips.get(axis).copied().unwrap_or(1);
    [trip(0), trip(1), product(trips.iter().skip(2).copied())]
}

fn product(factors: impl IntoIterator<Item = u64>) -> u64 {
    factors.into_iter().fold(1, u64::saturating_mul)
}

/// Gives x its threads first, so that accesses coalesce, then the outer loops, and then x what they left.
fn choose_block(work: [u64; 3], requested: Requested) -> [u32; 3] {
    let mut block = requested.map(|size| size.unwrap_or(1));
    for (axis, most) in [(0, ROW_THREADS), (1, MAX_BLOCK[1]), (0, MAX_BLOCK[0]), (2, MAX_BLOCK[2])] {
        let has_room = |block: [u32; 3]| product(block.map(|size| size.max(1).into())) <= THREADS / 2;
        while requested[axis].is_none() && u64::from(block[axis]) < work[axis].min(most) && has_room(block) {
            block[axis] *= 2;
        }
    }
    block
}

fn reduction_grid(needed: [u64; 3], requested: Requested, multiprocessors: u64) -> [u32; 3] {
    let [fewest, most] = REDUCTION_BLOCKS.map(|blocks| blocks * multiprocessors);
    let mut budget = (product(needed) / REDUCTION_ROUNDS).clamp(fewest, most);
    std::array::from_fn(|axis| {
        let needed = needed[axis].min(MAX_GRID[axis]);
        let size = requested[axis].map_or(needed.min(budget.max(1)), |size| needed.min(size.into()));
        budget /= size.max(1);
        size as u32
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::{Context, CpuMode, List};

    extern "C" fn entry(_: *const u8, _: *const Context) {}

    fn kernel(depth: u64, iterations_per_thread: u64) -> Kernel {
        Kernel {
            name: std::ptr::null(),
            symbol: std::ptr::null(),
            unit_words: List::EMPTY,
            general_symbol: std::ptr::null(),
            passed_bytes: 0,
            captures: List::EMPTY,
            max_threads: 0,
            shared_bytes: 0,
            cooperative: 0,
            recursive: 0,
            depth,
            reductions: List::EMPTY,
            partial_bytes: 0,
            iterations_per_thread,
            cpu_mode: CpuMode::Iterations,
            cpu_entry: entry,
            cpu_combine: None,
            cpu_frame_bytes: 0,
            cpu_stack_bytes: 0,
            local_bytes: 0,
            automatic_bytes: List::EMPTY,
            uses_heap: 0,
            sees_shape: 0,
        }
    }

    #[test]
    fn blocks_suit_the_loops() {
        let block = |trips: &[u64]| loop_shape(&kernel(trips.len() as u64, 1), trips, [None; 3], [None; 3], 100).1;
        assert_eq!(block(&[1 << 20]), [256, 1, 1]);
        assert_eq!(block(&[500, 500, 500]), [64, 4, 1]);
        assert_eq!(block(&[3, 3, 1000]), [4, 4, 16]);
    }

    #[test]
    fn launches_cover_what_no_grid_can() {
        let (kernel, trips) = (kernel(2, 4), [1000, 200_000]);
        let (grid, block) = loop_shape(&kernel, &trips, [Some(1); 3], [Some(128), Some(1), Some(1)], 100);
        assert_eq!(grid, [2, 50_000, 1]);
        let origins: Vec<_> = loop_origins(&kernel, &trips, grid, block).collect();
        assert_eq!(origins, [0, 50_000, 100_000, 150_000].map(|y| [0, y, 0]));
    }
}
