#include "measuring.cuh"

__global__ void tiled_matmul(float *__restrict__ c, const float *__restrict__ a, const float *__restrict__ b, int n) {
  __shared__ float a_tile[16][16], b_tile[16][16];
  int x = threadIdx.x, y = threadIdx.y, i = blockIdx.x * 16 + x, j = blockIdx.y * 16 + y;
  float total = 0;
  for (int start = 0; start < n; start += 16) {
    a_tile[y][x] = a[i + long(start + y) * n];
    b_tile[y][x] = b[start + x + long(j) * n];
    __syncthreads();
    for (int k = 0; k < 16; k++) total += a_tile[k][x] * b_tile[y][k];
    __syncthreads();
  }
  c[i + long(j) * n] = total;
}

void run_matmul() {
  int n = 2048;
  Array<float> c(n * n), a(n * n, 1), b(n * n, 2);
  double seconds = timed([&] { tiled_matmul<<<dim3(n / 16, n / 16), dim3(16, 16)>>>(c, a, b, n); });
  report("matmul", seconds, 0, c.checksum());
}
