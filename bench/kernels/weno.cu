#include "measuring.cuh"

__device__ double square(double x) { return x * x; }

__device__ double face_value(double a, double b, double c, double d, double e) {
  double first = 1 / square(1e-5 + (13 * square(a - 2 * b + c) + 3 * square(a - 4 * b + 3 * c)));
  double second = 6 / square(1e-5 + (13 * square(b - 2 * c + d) + 3 * square(b - d)));
  double third = 3 / square(1e-5 + (13 * square(c - 2 * d + e) + 3 * square(3 * c - 4 * d + e)));
  return (first * (2 * a - 7 * b + 11 * c) + second * (-b + 5 * c + 2 * d) + third * (2 * c + 5 * d - e)) /
         (6 * (first + second + third));
}

__global__ void fluxes(double *__restrict__ flux, const double *__restrict__ q, long n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y;
  if (i >= n) return;
  auto at = [&](int cell, int field) { return q[i + n * (j + cell + (n + 5) * field)]; };
  double plus[6], minus[6], velocity[6], speed = 0;
  for (int cell = 0; cell < 6; cell++) {
    velocity[cell] = at(cell, 1) / at(cell, 0);
    speed = fmax(speed, fabs(velocity[cell]));
  }
  for (int field = 0; field < 5; field++) {
    for (int cell = 0; cell < 6; cell++) {
      plus[cell] = (velocity[cell] + speed) * at(cell, field);
      minus[cell] = (velocity[cell] - speed) * at(cell, field);
    }
    flux[i + n * (j + n * field)] = face_value(plus[0], plus[1], plus[2], plus[3], plus[4]) +
                                    face_value(minus[5], minus[4], minus[3], minus[2], minus[1]);
  }
}

void run_weno() {
  int n = 4096;
  Array<double> flux(n * n * 5), q(n * (n + 5) * 5, 1);
  double seconds = timed([&] { fluxes<<<dim3(n / 128, n), 128>>>(flux, q, n); });
  report("weno", seconds, 0, flux.checksum());
}
