#include "indexing.cuh"
#include "measuring.cuh"

// Indices count from the corner of a halo two cells wide.
struct Cells {
  int nx = 3000, ny = 3000, count = (nx + 4) * (ny + 4);
  Array<double> density0{count, 1}, density1{count, 1}, energy0{count, 2}, energy1{count, 2}, volume{count, 3};

  double checksum() const { return density1.checksum() + energy1.checksum(); }
};

__device__ double limited_slope(double behind, double ahead, double courant, double stretch) {
  if (behind * ahead <= 0) return 0;
  double third_order = ((1 + courant) * stretch * fabs(behind) + (2 - courant) * fabs(ahead)) / 6;
  return (1 - courant) * copysign(fmin(fmin(fabs(behind), fabs(ahead)), third_order), ahead);
}

__global__ void face_fluxes(double *__restrict__ mass_flux, double *__restrict__ energy_flux,
                            const double *__restrict__ volume_flux, const double *__restrict__ density,
                            const double *__restrict__ energy, const double *__restrict__ volume,
                            const double *__restrict__ width, int nx, int ny) {
  int i = thread_x() + 2, j = thread_y() + 2;
  if (i > nx + 2 || j > ny + 1) return;
  int face = i + (nx + 5) * j, row = (nx + 4) * j;
  double swept = volume_flux[face];
  int far = swept > 0 ? i - 2 : i + 1, donor = swept > 0 ? i - 1 : i, receiver = swept > 0 ? i : i - 1;
  double stretch = width[donor] / width[far], rho = density[row + donor], e = energy[row + donor];
  double courant = fabs(swept) / volume[row + donor];
  double slope = limited_slope(rho - density[row + far], density[row + receiver] - rho, courant, stretch);
  double mass = swept * (rho + slope);
  courant = fabs(mass) / (rho * volume[row + donor]);
  slope = limited_slope(e - energy[row + far], energy[row + receiver] - e, courant, stretch);
  mass_flux[face] = mass;
  energy_flux[face] = mass * (e + slope);
}

__global__ void remap(double *__restrict__ density1, double *__restrict__ energy1, const double *__restrict__ density0,
                      const double *__restrict__ energy0, const double *__restrict__ volume,
                      const double *__restrict__ volume_flux, const double *__restrict__ mass_flux,
                      const double *__restrict__ energy_flux, int nx, int ny) {
  int i = thread_x() + 2, j = thread_y() + 2;
  if (i > nx + 1 || j > ny + 1) return;
  int at = i + (nx + 4) * j, face = i + (nx + 5) * j;
  double mass_before = density0[at] * volume[at], mass_after = mass_before + mass_flux[face] - mass_flux[face + 1];
  energy1[at] = (energy0[at] * mass_before + energy_flux[face] - energy_flux[face + 1]) / mass_after;
  density1[at] = mass_after / (volume[at] + volume_flux[face] - volume_flux[face + 1]);
}

__global__ void centre_on_zero(double *flux, int n) {
  int i = thread_x();
  if (i < n) flux[i] = 0.1 * (flux[i] - 1);
}

void run_advection() {
  Cells cells;
  int nx = cells.nx, ny = cells.ny, faces = (nx + 5) * (ny + 4);
  Array<double> volume_flux(faces, 4), mass_flux(faces), energy_flux(faces), width(nx + 4, 5);
  centre_on_zero<<<blocks(faces, 256), 256>>>(volume_flux, faces);
  dim3 threads(64, 4), face_grid = blocks(dim3(nx + 1, ny), threads), cell_grid = blocks(dim3(nx, ny), threads);
  double seconds = timed([&] {
    face_fluxes<<<face_grid, threads>>>(mass_flux, energy_flux, volume_flux, cells.density0, cells.energy0,
                                        cells.volume, width, nx, ny);
    remap<<<cell_grid, threads>>>(cells.density1, cells.energy1, cells.density0, cells.energy0, cells.volume,
                                  volume_flux, mass_flux, energy_flux, nx, ny);
  });
  report("advection", seconds, 0, cells.checksum());
}

__global__ void compress(double *__restrict__ density1, double *__restrict__ energy1,
                         const double *__restrict__ density0, const double *__restrict__ energy0,
                         const double *__restrict__ volume, const double *__restrict__ pressure,
                         const double *__restrict__ viscosity, const double *__restrict__ xarea,
                         const double *__restrict__ yarea, const double *__restrict__ xvel,
                         const double *__restrict__ yvel, int nx, int ny, double dt) {
  int i = thread_x() + 2, j = thread_y() + 2;
  if (i > nx + 1 || j > ny + 1) return;
  int at = i + (nx + 4) * j, node = i + (nx + 5) * j, above = node + nx + 5;
  double west = xarea[node] * (xvel[node] + xvel[above]);
  double east = xarea[node + 1] * (xvel[node + 1] + xvel[above + 1]);
  double south = yarea[at] * (yvel[node] + yvel[node + 1]);
  double north = yarea[at + nx + 4] * (yvel[above] + yvel[above + 1]);
  double growth = 0.5 * dt * (east - west + north - south);
  energy1[at] = energy0[at] - (pressure[at] + viscosity[at]) * growth / (density0[at] * volume[at]);
  density1[at] = density0[at] * volume[at] / (volume[at] + growth);
}

void run_pdv() {
  Cells cells;
  int nx = cells.nx, ny = cells.ny, nodes = (nx + 5) * (ny + 5);
  Array<double> pressure(cells.count, 4), viscosity(cells.count, 5);
  Array<double> xarea((nx + 5) * (ny + 4), 6), yarea((nx + 4) * (ny + 5), 7), xvel(nodes, 8), yvel(nodes, 9);
  dim3 threads(64, 4), grid = blocks(dim3(nx, ny), threads);
  double seconds = timed([&] {
    compress<<<grid, threads>>>(cells.density1, cells.energy1, cells.density0, cells.energy0, cells.volume, pressure,
                                viscosity, xarea, yarea, xvel, yvel, nx, ny, 0.01);
  });
  report("pdv", seconds, 0, cells.checksum());
}
