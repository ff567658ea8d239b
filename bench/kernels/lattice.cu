#include "measuring.cuh"

__global__ void step(float *__restrict__ next, const float *__restrict__ old, int n) {
  constexpr int ex[] = {0, 1, -1, 0, 0, 0, 0, 1, -1, 1, -1, 1, -1, 1, -1, 0, 0, 0, 0};
  constexpr int ey[] = {0, 0, 0, 1, -1, 0, 0, 1, -1, -1, 1, 0, 0, 0, 0, 1, -1, 1, -1};
  constexpr int ez[] = {0, 0, 0, 0, 0, 1, -1, 0, 0, 0, 0, 1, -1, -1, 1, 1, -1, -1, 1};
  int i = blockIdx.x * blockDim.x + threadIdx.x + 1, j = blockIdx.y + 1, k = blockIdx.z + 1;
  if (i > n) return;
  long row = n + 2, plane = row * row, cube = plane * row, at = i + row * j + plane * k;
  float f[19], density = 0, u = 0, v = 0, w = 0;
#pragma unroll
  for (int q = 0; q < 19; q++) {
    f[q] = old[at - ex[q] - row * ey[q] - plane * ez[q] + cube * q];
    density += f[q], u += f[q] * ex[q], v += f[q] * ey[q], w += f[q] * ez[q];
  }
  u /= density, v /= density, w /= density;
#pragma unroll
  for (int q = 0; q < 19; q++) {
    float weight = (q == 0 ? 12 : q < 7 ? 2 : 1) / 36.0f, along = 3 * (ex[q] * u + ey[q] * v + ez[q] * w);
    float shape = 1 + along + 0.5f * (along * along) - 1.5f * (u * u + v * v + w * w);
    next[at + cube * q] = 0.4f * f[q] + 0.6f * weight * density * shape;
  }
}

void run_lattice() {
  int n = 254, size = 19 * (n + 2) * (n + 2) * (n + 2);
  Array<float> next(size), old(size, 1);
  double seconds = timed([&] { step<<<dim3((n + 127) / 128, n, n), 128>>>(next, old, n); });
  report("lattice", seconds, 152.0 * n * n * n, next.checksum());
}
