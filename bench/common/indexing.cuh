// A thread's place in the grid, and the blocks that cover an extent.
#pragma once

__device__ inline int thread_x() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ inline int thread_y() { return blockIdx.y * blockDim.y + threadIdx.y; }
__device__ inline int thread_z() { return blockIdx.z * blockDim.z + threadIdx.z; }

inline int blocks(int extent, int threads) { return (extent + threads - 1) / threads; }

inline dim3 blocks(dim3 extents, dim3 threads) {
  return dim3(blocks(extents.x, threads.x), blocks(extents.y, threads.y), blocks(extents.z, threads.z));
}
