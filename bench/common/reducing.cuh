// Reductions in one launch, for blocks of 256 threads. The last block to finish folds the results of all.
#pragma once
#include "measuring.cuh"

// Eight blocks for each multiprocessor of an H100.
constexpr int reduction_blocks = 132 * 8;

// Where a reduction works. The results go straight to pinned host memory.
struct Scratch {
  double *partials, *results;
  unsigned *arrived;
};

struct Reduction {
  Scratch scratch;

  Reduction() {
    check(cudaMalloc(&scratch.partials, 1 << 20));
    check(cudaMallocHost(&scratch.results, 64));
    check(cudaMalloc(&scratch.arrived, sizeof(unsigned)));
    check(cudaMemset(scratch.arrived, 0, sizeof(unsigned)));
  }
  Reduction(const Reduction &) = delete;
  ~Reduction() {
    cudaFree(scratch.partials);
    cudaFreeHost(scratch.results);
    cudaFree(scratch.arrived);
  }

  const double *await() const {
    check(cudaStreamSynchronize(0));
    return scratch.results;
  }
};

// An operation is told which of the reduced values it combines.
struct Sum {
  __device__ double operator()(int, double a, double b) const { return a + b; }
};
struct Max {
  __device__ double operator()(int, double a, double b) const { return fmax(a, b); }
};

// Leaves the block's results in its first thread.
template <int N, class Operation> __device__ void fold_block(double (&values)[N], Operation combine) {
  __shared__ double warps[N][8];
  int thread = threadIdx.x + blockDim.x * threadIdx.y;
  for (int q = 0; q < N; q++) {
    for (int distance = 16; distance; distance /= 2)
      values[q] = combine(q, values[q], __shfl_down_sync(~0u, values[q], distance));
    if (thread % 32 == 0) warps[q][thread / 32] = values[q];
  }
  __syncthreads();
  if (thread == 0)
    for (int q = 0; q < N; q++)
      for (int warp = 1; warp < 8; warp++) values[q] = combine(q, values[q], warps[q][warp]);
  __syncthreads();
}

template <int N, class Operation>
__device__ void fold_grid(double (&values)[N], const double (&neutral)[N], Operation combine, Scratch scratch) {
  __shared__ bool is_last;
  int thread = threadIdx.x + blockDim.x * threadIdx.y;
  int count = gridDim.x * gridDim.y, block = blockIdx.x + gridDim.x * blockIdx.y;
  fold_block(values, combine);
  if (thread == 0) {
    for (int q = 0; q < N; q++) scratch.partials[q * count + block] = values[q];
    __threadfence();
    is_last = atomicInc(scratch.arrived, count - 1) == count - 1;
  }
  __syncthreads();
  if (!is_last) return;
  for (int q = 0; q < N; q++) {
    values[q] = neutral[q];
    for (int i = thread; i < count; i += 256)
      values[q] = combine(q, values[q], __ldcg(scratch.partials + q * count + i));
  }
  fold_block(values, combine);
  if (thread == 0)
    for (int q = 0; q < N; q++) scratch.results[q] = values[q];
}

__device__ inline void sum_grid(double value, Scratch scratch) {
  double values[1] = {value};
  const double neutral[1] = {0};
  fold_grid(values, neutral, Sum(), scratch);
}
