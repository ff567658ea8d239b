#include "indexing.cuh"
#include "measuring.cuh"

__global__ void lateral_fluxes(double *__restrict__ flux_u, double *__restrict__ flux_v,
                               const double *__restrict__ tracer, const double *__restrict__ diffusivity,
                               const double *__restrict__ thickness, const double *__restrict__ wet,
                               const double *__restrict__ aspect_u, const double *__restrict__ aspect_v, int ni,
                               int nj) {
  int i = thread_x(), j = thread_y(), k = blockIdx.z;
  if (i >= ni - 1 || j >= nj - 1) return;
  int surface = i + ni * j, at = surface + ni * nj * k, east = at + 1, north = at + ni;
  flux_u[at] = diffusivity[at] * aspect_u[surface] * fmin(thickness[at], thickness[east]) * wet[at] * wet[east] *
               (tracer[east] - tracer[at]);
  flux_v[at] = diffusivity[at] * aspect_v[surface] * fmin(thickness[at], thickness[north]) * wet[at] * wet[north] *
               (tracer[north] - tracer[at]);
}

__global__ void add_trend(double *__restrict__ trend, const double *__restrict__ flux_u,
                          const double *__restrict__ flux_v, const double *__restrict__ thickness,
                          const double *__restrict__ wet, const double *__restrict__ inverse_area, int ni, int nj) {
  int i = thread_x() + 1, j = thread_y() + 1, k = blockIdx.z;
  if (i >= ni - 1 || j >= nj - 1) return;
  int surface = i + ni * j, at = surface + ni * nj * k;
  double inflow = flux_u[at] - flux_u[at - 1] + flux_v[at] - flux_v[at - ni];
  trend[at] += inflow * inverse_area[surface] * wet[at] / thickness[at];
}

__global__ void make_mask(double *wet, int n) {
  int i = thread_x();
  if (i < n) wet[i] = wet[i] > 0.75 ? 1 : 0;
}

void run_tracer() {
  int ni = 362, nj = 332, nk = 75, tracers = 2, cells = ni * nj * nk;
  Array<double> aspect_u(ni * nj, 1), aspect_v(ni * nj, 2), inverse_area(ni * nj, 3);
  Array<double> thickness(cells, 4), diffusivity(cells, 5), wet(cells, 6), flux_u(cells), flux_v(cells);
  Array<double> tracer(cells * tracers, 7), trend(cells * tracers, 8);
  make_mask<<<blocks(cells, 256), 256>>>(wet, cells);
  dim3 threads(64, 4), grid = blocks(dim3(ni - 1, nj - 1, nk), threads);
  double seconds = timed([&] {
    for (int n = 0; n < tracers; n++) {
      lateral_fluxes<<<grid, threads>>>(flux_u, flux_v, tracer.data + cells * n, diffusivity, thickness, wet, aspect_u,
                                        aspect_v, ni, nj);
      add_trend<<<grid, threads>>>(trend.data + cells * n, flux_u, flux_v, thickness, wet, inverse_area, ni, nj);
    }
  });
  report("tracer", seconds, 0, trend.checksum());
}
