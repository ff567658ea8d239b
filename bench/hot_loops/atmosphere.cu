#include "indexing.cuh"
#include "measuring.cuh"

enum { dens, umom, wmom, heat, variables };
enum { liquid, ice, rain, snow, phases };

__global__ void fluxes_x(double *__restrict__ flux, const double *__restrict__ state,
                         const double *__restrict__ base_density, const double *__restrict__ base_heat, int nx, int nz,
                         double damping) {
  int i = thread_x(), k = thread_y();
  if (i > nx || k >= nz) return;
  double face[variables], third[variables];
  for (int v = 0; v < variables; v++) {
    int at = i + (nx + 4) * (k + 2 + (nz + 4) * v);
    face[v] = (7 * (state[at + 1] + state[at + 2]) - (state[at] + state[at + 3])) / 12;
    third[v] = state[at + 3] - state[at] - 3 * (state[at + 2] - state[at + 1]);
  }
  double rho = face[dens] + base_density[k], u = face[umom] / rho, w = face[wmom] / rho;
  double theta = (face[heat] + base_heat[k]) / rho, p = 2.5 * pow(rho * theta, 1.4);
  int at = i + (nx + 1) * k, plane = (nx + 1) * nz;
  flux[at + plane * dens] = rho * u + damping * third[dens];
  flux[at + plane * umom] = rho * u * u + p + damping * third[umom];
  flux[at + plane * wmom] = rho * u * w + damping * third[wmom];
  flux[at + plane * heat] = rho * u * theta + damping * third[heat];
}

__global__ void tendencies_x(double *__restrict__ tendency, const double *__restrict__ flux, int nx, int nz,
                             double dx) {
  int i = thread_x(), k = thread_y(), row = k + nz * blockIdx.z, face = i + (nx + 1) * row;
  if (i < nx && k < nz) tendency[i + nx * row] = (flux[face] - flux[face + 1]) / dx;
}

void run_fluxes() {
  int nx = 3200, nz = 1600;
  Array<double> state((nx + 4) * (nz + 4) * variables, 1), base_density(nz, 2), base_heat(nz, 3);
  Array<double> flux((nx + 1) * nz * variables), tendency(nx * nz * variables);
  dim3 threads(64, 4);
  dim3 face_grid = blocks(dim3(nx + 1, nz), threads), cell_grid = blocks(dim3(nx, nz, variables), threads);
  double seconds = timed([&] {
    fluxes_x<<<face_grid, threads>>>(flux, state, base_density, base_heat, nx, nz, 0.05);
    tendencies_x<<<cell_grid, threads>>>(tendency, flux, nx, nz, 12.5);
  });
  report("fluxes", seconds, 0, flux.checksum() + tendency.checksum());
}

// A block takes a chunk, and a thread one of its columns.
__global__ void cloud_scheme(double *__restrict__ heating, double *__restrict__ water_rate,
                             double *__restrict__ precipitation, const double *__restrict__ ts,
                             const double *__restrict__ qs, const double *__restrict__ ps,
                             const double *__restrict__ water, int columns, int levels, double dt) {
  int column = threadIdx.x, chunk = blockIdx.x, plane = columns * levels;
  const double speed[phases] = {0, 0.15, 4, 1};
  double falling[phases] = {};
  for (int level = 0; level < levels; level++) {
    int at = column + columns * level + plane * chunk, at_water = column + columns * level + plane * phases * chunk;
    double t = ts[at], p = ps[at], amount[phases], latent;
    for (int phase = 0; phase < phases; phase++) amount[phase] = water[at_water + plane * phase] + falling[phase];
    double ramp = fmin(1.0, fmax(0.0, 2 * (t - 0.75))), warm = ramp * ramp;
    double saturation = (warm * exp(1.7 * (t - 1) / (t + 0.3)) + (1 - warm) * exp(2.2 * (t - 1) / (t + 0.5))) / p;
    double excess = qs[at] - saturation;
    if (excess > 0) {
      amount[liquid] += warm * excess;
      amount[ice] += (1 - warm) * excess;
      latent = excess;
    } else {
      double evaporated = fmin(amount[rain], -0.2 * dt * excess * sqrt(amount[rain]));
      amount[rain] -= evaporated;
      latent = -evaporated;
    }
    double converted = 0.3 * dt * amount[liquid] * (1 - exp(-amount[liquid] * amount[liquid]));
    amount[liquid] -= converted;
    amount[rain] += converted;
    if (t > 1) {
      double melted = fmin(amount[snow], dt * (t - 1));
      amount[snow] -= melted;
      amount[rain] += melted;
      latent -= 0.13 * melted;
    } else {
      double aggregated = 0.1 * dt * amount[ice];
      amount[ice] -= aggregated;
      amount[snow] += aggregated;
    }
    for (int phase = 0; phase < phases; phase++) {
      amount[phase] /= 1 + dt * speed[phase] * p;
      falling[phase] = dt * speed[phase] * p * amount[phase];
      water_rate[at_water + plane * phase] = (amount[phase] - water[at_water + plane * phase]) / dt;
    }
    heating[at] = 2.5 * latent / dt;
  }
  precipitation[column + columns * chunk] = falling[liquid] + falling[ice] + falling[rain] + falling[snow];
}

void run_cloud() {
  int columns = 128, levels = 137, chunks = 768, cells = columns * levels * chunks;
  Array<double> t(cells, 1), q(cells, 2), p(cells, 3), water(cells * phases, 4);
  Array<double> heating(cells), water_rate(cells * phases), precipitation(columns * chunks);
  double seconds = timed([&] {
    cloud_scheme<<<chunks, columns>>>(heating, water_rate, precipitation, t, q, p, water, columns, levels, 0.4);
  });
  report("cloud", seconds, 96.0 * cells, heating.checksum() + water_rate.checksum() + precipitation.checksum());
}
