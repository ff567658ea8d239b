#include "measuring.cuh"

__global__ void triad(double *__restrict__ a, const double *__restrict__ b, const double *__restrict__ c, double s,
                      int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) a[i] = b[i] + s * c[i];
}

__global__ void saxpy(float *__restrict__ y, const float *__restrict__ x, float s, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += s * x[i];
}

void run_streams() {
  int n = 1 << 26;
  Array<double> a(n), b(n, 1), c(n, 2);
  double seconds = timed([&] { cudaMemcpyAsync(a, b, 8ul * n, cudaMemcpyDeviceToDevice); });
  report("copy", seconds, 16.0 * n, a.checksum());
  seconds = timed([&] { triad<<<n / 256, 256>>>(a, b, c, 0.4, n); });
  report("triad", seconds, 24.0 * n, a.checksum());

  n = 1 << 27;
  Array<float> x(n, 1), y(n);
  seconds = timed([&] { saxpy<<<n / 256, 256>>>(y, x, 0.25f, n); });
  report("saxpy", seconds, 12.0 * n, y.checksum());
}
