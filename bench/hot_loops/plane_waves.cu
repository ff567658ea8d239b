#include "indexing.cuh"
#include "reducing.cuh"

__global__ void sum_bands(double *__restrict__ rho, const double2 *__restrict__ orbitals,
                          const double *__restrict__ occupation, int points, int bands, double cell_volume) {
  int point = thread_x();
  if (point >= points) return;
  double total = 0;
  for (int band = 0; band < bands; band++) {
    double2 psi = orbitals[point + points * band];
    total += occupation[band] * (psi.x * psi.x + psi.y * psi.y);
  }
  rho[point] = total / cell_volume;
}

__global__ void sum_density(const double *__restrict__ rho, int n, Scratch scratch) {
  double total = 0;
  for (int i = thread_x(); i < n; i += gridDim.x * blockDim.x) total += rho[i];
  sum_grid(total, scratch);
}

void run_density() {
  int edge = 90, points = edge * edge * edge, bands = 32, spins = 2;
  Array<double> parts(2 * points * bands * spins, 1), occupation(bands * spins, 2), rho(points * spins);
  const double2 *orbitals = (const double2 *)parts.data;
  Reduction reduction;
  double cell_volume = 270, charge = 0;
  double seconds = timed([&] {
    for (int spin = 0; spin < spins; spin++)
      sum_bands<<<blocks(points, 256), 256>>>(rho.data + points * spin, orbitals + points * bands * spin,
                                              occupation.data + bands * spin, points, bands, cell_volume);
    sum_density<<<reduction_blocks, 256>>>(rho, rho.size, reduction.scratch);
    charge = *reduction.await() * cell_volume / points;
  });
  report("density", seconds, 8.0 * parts.size, rho.checksum() * charge);
}
