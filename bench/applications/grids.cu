#include "indexing.cuh"
#include "reducing.cuh"

__global__ void advect(double *__restrict__ rhs, const double *__restrict__ u, const double *__restrict__ v,
                       const double *__restrict__ w, int n, double nu, double dxi) {
  int i = thread_x() + 1, j = thread_y() + 1, k = thread_z() + 1;
  if (i > n || j > n || k > n) return;
  int row = n + 2, plane = row * row, at = i + row * j + plane * k;
  rhs[at] = -dxi * (u[at] * (u[at + 1] - u[at - 1]) + v[at] * (u[at + row] - u[at - row]) +
                    w[at] * (u[at + plane] - u[at - plane])) +
            nu * (u[at + 1] + u[at - 1] + u[at + row] + u[at - row] + u[at + plane] + u[at - plane] - 6 * u[at]);
}

void run_typebound() {
  int n = 256, cells = (n + 2) * (n + 2) * (n + 2);
  Array<double> u(cells, 1), v(cells, 2), w(cells, 3), rhs(cells, 4);
  dim3 threads(64, 4), grid = blocks(dim3(n, n, n), threads);
  double seconds = timed([&] { advect<<<grid, threads>>>(rhs, u, v, w, n, 0.1, 0.5); });
  report("typebound", seconds, 32.0 * n * n * n, rhs.checksum());
}

__global__ void divergence(float *__restrict__ d, const float *__restrict__ u, const float *__restrict__ v,
                           const float *__restrict__ w, const float *__restrict__ rho, const float *__restrict__ rdz,
                           int nx, int ny) {
  int i = thread_x(), j = thread_y(), k = blockIdx.z;
  if (i >= nx || j >= ny) return;
  int at = i + nx * (j + ny * k), at_u = at + j + ny * k, at_v = at + nx * k;
  d[at] = rho[k] * (u[at_u + 1] - u[at_u] + v[at_v + nx] - v[at_v]) + rdz[k] * (w[at + nx * ny] - w[at]);
}

void run_single() {
  int nx = 400, ny = 400, nz = 100;
  Array<float> d(nx * ny * nz), rho(nz, 4), rdz(nz, 5);
  Array<float> u((nx + 1) * ny * nz, 1), v(nx * (ny + 1) * nz, 2), w(nx * ny * (nz + 1), 3);
  dim3 threads(64, 4), grid = blocks(dim3(nx, ny, nz), threads);
  double seconds = timed([&] { divergence<<<grid, threads>>>(d, u, v, w, rho, rdz, nx, ny); });
  report("single", seconds, 16.0 * d.size, d.checksum());
}

__global__ void microphysics(double *__restrict__ tn, double *__restrict__ qn, double *__restrict__ rain,
                             const double *__restrict__ t, const double *__restrict__ q, int columns, int nz) {
  int i = thread_x();
  if (i >= columns) return;
  double flux = 0;
  for (int k = nz - 1; k >= 0; k--) {
    int at = i + columns * k;
    double condensed = fmax(q[at] - 0.8 * exp(0.3 * (t[at] - 1)), 0.0);
    flux = 0.9 * flux + condensed;
    qn[at] = q[at] - condensed;
    tn[at] = t[at] + 0.1 * condensed - 0.01 * flux;
  }
  rain[i] = flux;
}

void run_column() {
  int columns = 360 * 180, nz = 128, cells = columns * nz;
  Array<double> t(cells, 1), q(cells, 2), tn(cells), qn(cells), rain(columns);
  double seconds = timed([&] { microphysics<<<blocks(columns, 128), 128>>>(tn, qn, rain, t, q, columns, nz); });
  report("column", seconds, 32.0 * cells, tn.checksum() + qn.checksum() + rain.checksum());
}

// The threads take the two loops that the Fortran's directive names.
__global__ void viscous(double *__restrict__ f, const double *__restrict__ u, const double *__restrict__ mu, int nx,
                        int ny) {
  int i = thread_x(), k = thread_y();
  if (i >= nx) return;
  for (int j = 0; j < ny; j++) {
    int at = i + nx * (j + 2 + (ny + 4) * k);
    f[at] += (8 * (u[at + nx] - u[at - nx]) - (u[at + 2 * nx] - u[at - 2 * nx])) / (mu[at + nx] + mu[at - nx]);
  }
}

void run_two_of_three() {
  int nx = 256, ny = 256, nz = 96, cells = nx * (ny + 4) * nz;
  Array<double> u(cells, 1), mu(cells, 2), f(cells, 3);
  double seconds = timed([&] { viscous<<<dim3(blocks(nx, 64), nz), 64>>>(f, u, mu, nx, ny); });
  report("two_of_three", seconds, 32.0 * cells, f.checksum());
}

// The variables and the cells of a row make one index.
__global__ void update(double *__restrict__ un, const double *__restrict__ u, const double *__restrict__ r,
                       const double *__restrict__ volume, int n, int nv, double dt) {
  int t = thread_x(), j = thread_y(), k = blockIdx.z;
  if (t >= nv * n || j >= n) return;
  int row = (n + 2) * (j + 1 + (n + 2) * (k + 1)) + 1, at = nv * row + t;
  un[at] = u[at] + dt * r[at] * volume[row + t / nv];
}

void run_short_inner() {
  int n = 160, nv = 5, cells = (n + 2) * (n + 2) * (n + 2);
  Array<double> u(nv * cells, 1), r(nv * cells, 2), un(nv * cells, 3), volume(cells, 4);
  dim3 threads(32, 8), grid = blocks(dim3(nv * n, n, n), threads);
  double seconds = timed([&] { update<<<grid, threads>>>(un, u, r, volume, n, nv, 0.01); });
  report("short_inner", seconds, 128.0 * n * n * n, un.checksum());
}

enum { mass, energy, cfl, pmin };

__global__ void diagnose(const double *__restrict__ rho, const double *__restrict__ u, const double *__restrict__ p,
                         int n, Scratch scratch) {
  const double neutral[4] = {0, 0, 0, 1e300};
  double values[4] = {0, 0, 0, 1e300};
  for (int row = blockIdx.x; row < n * n; row += gridDim.x)
    for (int i = threadIdx.x; i < n; i += 256) {
      int at = i + 1 + (n + 2) * (row % n + 1 + (n + 2) * (row / n + 1));
      values[mass] += rho[at];
      values[energy] += 0.5 * rho[at] * (u[at] * u[at]);
      values[cfl] = fmax(values[cfl], fabs(u[at]) + sqrt(1.4 * p[at] / rho[at]));
      values[pmin] = fmin(values[pmin], p[at]);
    }
  auto combine = [](int q, double a, double b) { return q == cfl ? fmax(a, b) : q == pmin ? fmin(a, b) : a + b; };
  fold_grid(values, neutral, combine, scratch);
}

void run_reductions() {
  int n = 256, cells = (n + 2) * (n + 2) * (n + 2);
  Array<double> rho(cells, 1), u(cells, 2), p(cells, 3);
  Reduction reduction;
  const double *results = nullptr;
  double seconds = timed([&] {
    diagnose<<<2 * reduction_blocks, 256>>>(rho, u, p, n, reduction.scratch);
    results = reduction.await();
  });
  double interior = double(n) * n * n;
  double checksum = (results[mass] + results[energy]) / interior + results[cfl] + results[pmin];
  report("reductions", seconds, 24 * interior, checksum);
}
