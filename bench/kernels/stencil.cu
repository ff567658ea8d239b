#include "measuring.cuh"

__global__ void stencil(double *__restrict__ a, const double *__restrict__ b, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y * blockDim.y + threadIdx.y, k = blockIdx.z;
  if (i < 1 || j < 1 || k < 1 || i > n - 2 || j > n - 2 || k > n - 2) return;
  long row = n, plane = row * row, at = i + row * j + plane * k;
  a[at] = 0.125 * (b[at - 1] + b[at + 1] + b[at - row] + b[at + row] + b[at - plane] + b[at + plane]) + 0.25 * b[at];
}

void run_stencil() {
  int n = 512;
  Array<double> a(n * n * n), b(n * n * n, 1);
  double seconds = timed([&] { stencil<<<dim3(n / 64, n / 4, n), dim3(64, 4)>>>(a, b, n); });
  report("stencil", seconds, 16.0 * a.size, a.checksum());
}
