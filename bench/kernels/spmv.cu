#include "measuring.cuh"

__global__ void spmv(double *__restrict__ y, const int *__restrict__ starts, const int *__restrict__ columns,
                     const double *__restrict__ values, const double *__restrict__ x, int n) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= n) return;
  double total = 0;
  for (int k = starts[row]; k < starts[row + 1]; k++) total += values[k] * x[columns[k]];
  y[row] = total;
}

__global__ void make_pattern(int *starts, int *columns, int n) {
  int k = blockIdx.x * blockDim.x + threadIdx.x;
  if (k <= n) starts[k] = 7 * k - 2 * (k % 2);
  columns[k] = (k / 7 + 300 * (k % 7)) % n;
}

void run_spmv() {
  int n = 1 << 23;
  Array<double> y(n), values(7 * n, 1), x(n, 2);
  Array<int> starts(n + 1), columns(7 * n);
  make_pattern<<<7 * n / 256, 256>>>(starts, columns, n);
  double seconds = timed([&] { spmv<<<n / 256, 256>>>(y, starts, columns, values, x, n); });
  report("spmv", seconds, 104.0 * n, y.checksum());
}
