#include "measuring.cuh"

__global__ void advance(double *__restrict__ a, const double *__restrict__ b, const double *__restrict__ c, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) a[i] += b[i] * c[i];
}

void run_launches() {
  int n = 4096;
  Array<double> a(n), b(n, 1), c(n, 2);
  double seconds = timed([&] { advance<<<n / 256, 256>>>(a, b, c, n); }, 2000);
  report("launches", seconds, 0, a.checksum());
}
