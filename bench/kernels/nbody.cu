#include "measuring.cuh"

__global__ void forces(float *__restrict__ force, const float *__restrict__ x, const float *__restrict__ y,
                       const float *__restrict__ z, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float total[3] = {};
  for (int j = 0; j < n; j++) {
    float d[3] = {x[j] - x[i], y[j] - y[i], z[j] - z[i]};
    float inverse = 1 / sqrtf(d[0] * d[0] + d[1] * d[1] + d[2] * d[2] + 0.01f);
    for (int axis = 0; axis < 3; axis++) total[axis] += d[axis] * (inverse * inverse * inverse);
  }
  for (int axis = 0; axis < 3; axis++) force[i + axis * n] = fabsf(total[axis]);
}

void run_nbody() {
  int n = 65536;
  Array<float> force(3 * n), x(n, 1), y(n, 4), z(n, 9);
  double seconds = timed([&] { forces<<<n / 128, 128>>>(force, x, y, z, n); }, 2);
  report("nbody", seconds, 0, force.checksum());
}
