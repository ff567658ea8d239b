#include "indexing.cuh"
#include "measuring.cuh"

__device__ void add_cross(double *total, const double *a, const double *b) {
  total[0] += a[1] * b[2] - a[2] * b[1];
  total[1] += a[2] * b[0] - a[0] * b[2];
  total[2] += a[0] * b[1] - a[1] * b[0];
}

__device__ double squared(const double *a) { return a[0] * a[0] + a[1] * a[1] + a[2] * a[2]; }

__global__ void push(double *__restrict__ position, double *__restrict__ momentum, const double *__restrict__ electric,
                     const double *__restrict__ magnetic, int count, int n, double kick, double dt) {
  int p = thread_x(), side = n + 1, nodes = side * side * side, cell[3];
  if (p >= count) return;
  double x[3], offset[3], e[3] = {}, b[3] = {}, u[3], turned[3];
  for (int c = 0; c < 3; c++) {
    x[c] = position[p + count * c];
    cell[c] = min(int(x[c]), n - 1);
    offset[c] = x[c] - cell[c];
  }
  for (int k = 0; k < 2; k++)
    for (int j = 0; j < 2; j++)
      for (int i = 0; i < 2; i++) {
        double share =
            (i ? offset[0] : 1 - offset[0]) * (j ? offset[1] : 1 - offset[1]) * (k ? offset[2] : 1 - offset[2]);
        int node = cell[0] + i + side * (cell[1] + j + side * (cell[2] + k));
        for (int c = 0; c < 3; c++) {
          e[c] += share * electric[node + nodes * c];
          b[c] += share * magnetic[node + nodes * c];
        }
      }
  for (int c = 0; c < 3; c++) turned[c] = u[c] = momentum[p + count * c] + kick * e[c];
  double scale = kick / sqrt(1 + squared(u));
  for (int c = 0; c < 3; c++) b[c] *= scale;
  add_cross(turned, u, b);
  scale = 2 / (1 + squared(b));
  for (int c = 0; c < 3; c++) b[c] *= scale;
  add_cross(u, turned, b);
  for (int c = 0; c < 3; c++) u[c] += kick * e[c];
  scale = dt / sqrt(1 + squared(u));
  for (int c = 0; c < 3; c++) {
    x[c] += u[c] * scale;
    if (x[c] < 0) x[c] += n;
    if (x[c] >= n) x[c] -= n;
    momentum[p + count * c] = u[c];
    position[p + count * c] = x[c];
  }
}

__global__ void place_in_cells(double *position, int count, int n) {
  int p = thread_x(), cell = p / 8;
  if (p >= count) return;
  position[p] += cell % n - 0.5;
  position[p + count] += cell / n % n - 0.5;
  position[p + 2 * count] += cell / (n * n) - 0.5;
}

void run_push() {
  int n = 96, count = 8 * n * n * n, nodes = (n + 1) * (n + 1) * (n + 1), grid = blocks(count, 256);
  double dt = 0.01, charge_over_mass = -1, kick = 0.5 * dt * charge_over_mass;
  Array<double> position(3 * count, 1), momentum(3 * count, 2), electric(3 * nodes, 3), magnetic(3 * nodes, 4);
  place_in_cells<<<grid, 256>>>(position, count, n);
  double seconds = timed([&] { push<<<grid, 256>>>(position, momentum, electric, magnetic, count, n, kick, dt); });
  report("push", seconds, 96.0 * count, position.checksum() + momentum.checksum());
}
