#include "measuring.cuh"

constexpr int m = 32;

__global__ void solve(double *__restrict__ x, const double *__restrict__ diagonal, const double *__restrict__ right,
                      long n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  double upper[m + 1], partial[m + 1], next = 0;
  upper[0] = partial[0] = 0;
  for (int k = 0; k < m; k++) {
    double pivot = 1 / (2 + diagonal[i + k * n] + upper[k]);
    upper[k + 1] = -pivot;
    partial[k + 1] = (right[i + k * n] + partial[k]) * pivot;
  }
  for (int k = m - 1; k >= 0; k--) x[i + k * n] = next = partial[k + 1] - upper[k + 1] * next;
}

void run_tridiagonal() {
  int n = 2000000;
  Array<double> x(n * m), diagonal(n * m, 1), right(n * m, 2);
  double seconds = timed([&] { solve<<<(n + 127) / 128, 128>>>(x, diagonal, right, n); });
  report("tridiagonal", seconds, 24.0 * x.size, x.checksum());
}
