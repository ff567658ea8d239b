#include "measuring.cuh"

__global__ void tiled_transpose(float *__restrict__ a, const float *__restrict__ b, long n) {
  __shared__ float tile[32][33];
  int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
  for (int j = 0; j < 32; j += 8) tile[threadIdx.y + j][threadIdx.x] = b[x + (y + j) * n];
  __syncthreads();
  x = blockIdx.y * 32 + threadIdx.x, y = blockIdx.x * 32 + threadIdx.y;
  for (int j = 0; j < 32; j += 8) a[x + (y + j) * n] = tile[threadIdx.x][threadIdx.y + j];
}

void run_transpose() {
  int n = 16384;
  Array<float> a(n * n), b(n * n, 1);
  double seconds = timed([&] { tiled_transpose<<<dim3(n / 32, n / 32), dim3(32, 8)>>>(a, b, n); });
  report("transpose", seconds, 8.0 * a.size, a.checksum());
}
