#include "indexing.cuh"
#include "measuring.cuh"

__global__ void primitives(double *__restrict__ u, double *__restrict__ p, double *__restrict__ c,
                           const double *__restrict__ rho, const double *__restrict__ m, const double *__restrict__ e,
                           int n, double dt) {
  int i = thread_x(), j = thread_y(), k = blockIdx.z, at = i + n * (j + n * k);
  if (i >= n || j >= n) return;
  u[at] = m[at] / rho[at];
  p[at] = 0.4 * (5 * e[at] - 0.5 * m[at] * u[at]);
  c[at] = dt * sqrt(1.4 * p[at] / rho[at]);
}

void run_module_object() {
  int n = 192, cells = n * n * n;
  Array<double> rho(cells, 1), m(cells, 2), e(cells, 3), u(cells), p(cells), c(cells);
  dim3 threads(64, 4), grid = blocks(dim3(n, n, n), threads);
  double seconds = timed([&] { primitives<<<grid, threads>>>(u, p, c, rho, m, e, n, 0.1); });
  report("module_object", seconds, 48.0 * cells, c.checksum());
}

// C++ has no automatic arrays, so the twin has a largest size.
__global__ void thomas(double *__restrict__ x, const double *__restrict__ d, const double *__restrict__ r, int n,
                       int nz) {
  int i = thread_x();
  if (i >= n) return;
  double cp[128], dp[128], pivot = 1 / (2 + d[i]);
  cp[0] = -pivot;
  dp[0] = r[i] * pivot;
#pragma unroll 4
  for (int k = 1; k < nz; k++) {
    pivot = 1 / (2 + d[i + n * k] + cp[k - 1]);
    cp[k] = -pivot;
    dp[k] = (r[i + n * k] + dp[k - 1]) * pivot;
  }
  double above = 0;
#pragma unroll 4
  for (int k = nz - 1; k >= 0; k--) {
    above = dp[k] - cp[k] * above;
    x[i + n * k] = above;
  }
}

void run_automatic(const char *name, int nz) {
  int n = (1 << 23) / nz;
  Array<double> x(n * nz), d(n * nz, 1), r(n * nz, 2);
  double seconds = timed([&] { thomas<<<blocks(n, 128), 128>>>(x, d, r, n, nz); });
  report(name, seconds, 24.0 * x.size, x.checksum());
}

__global__ void species(double *__restrict__ o, const double *__restrict__ y, const double *__restrict__ w, int n,
                        int ns) {
  int i = thread_x();
  if (i >= n) return;
  double weighted = 0, plain = 0, largest = -1e300, total = 0;
  for (int s = 0; s < ns; s++) {
    weighted += y[i + n * s] * w[s];
    plain += y[i + n * s];
    largest = fmax(largest, y[i + n * s]);
  }
  for (int s = 0; s < ns; s++) {
    o[i + n * s] = y[i + n * s] * (weighted / plain) + (s ? largest * w[s] : 0);
    total += o[i + n * s];
  }
  for (int s = 0; s < ns; s++) o[i + n * s] /= total;
}

void run_sections() {
  int n = 1 << 20, ns = 9;
  Array<double> o(n * ns), y(n * ns, 1), w(ns, 2);
  double seconds = timed([&] { species<<<blocks(n, 128), 128>>>(o, y, w, n, ns); });
  report("sections", seconds, 16.0 * o.size, o.checksum());
}

__global__ void column_norms(double *__restrict__ norms, const double *__restrict__ a, int m) {
  int j = blockIdx.x * blockDim.y + threadIdx.y;
  double total = 0;
  for (int i = threadIdx.x; i < m; i += 32) total += a[i + m * j] * a[i + m * j];
  for (int distance = 16; distance; distance /= 2) total += __shfl_down_sync(~0u, total, distance);
  if (threadIdx.x == 0) norms[j] = sqrt(total);
}

void run_shuffle() {
  int m = 100, n = 1 << 18;
  Array<double> norms(n), a(m * n, 1);
  double seconds = timed([&] { column_norms<<<n / 8, dim3(32, 8)>>>(norms, a, m); });
  report("shuffle", seconds, 8.0 * a.size, norms.checksum());
}

__global__ void sgemm(float *__restrict__ c, const float *__restrict__ a, const float *__restrict__ b, int n) {
  __shared__ __align__(16) float as[8][128], bs[8][132];
  float sums[8][8] = {}, ar[8], br[8];
  int t = threadIdx.x, tx = t % 16, ty = t / 16, i0 = blockIdx.x * 128, j0 = blockIdx.y * 128;
  for (int k0 = 0; k0 < n; k0 += 8) {
    for (int l = 0; l < 4; l++) {
      as[t / 128 + 2 * l][t % 128] = a[i0 + t % 128 + n * (k0 + t / 128 + 2 * l)];
      bs[t % 8][t / 8 + 32 * l] = b[k0 + t % 8 + n * (j0 + t / 8 + 32 * l)];
    }
    __syncthreads();
#pragma unroll
    for (int k = 0; k < 8; k++) {
      for (int i = 0; i < 4; i++) {
        ar[i] = as[k][4 * tx + i];
        ar[i + 4] = as[k][64 + 4 * tx + i];
        br[i] = bs[k][4 * ty + i];
        br[i + 4] = bs[k][64 + 4 * ty + i];
      }
      for (int j = 0; j < 8; j++)
        for (int i = 0; i < 8; i++) sums[j][i] += ar[i] * br[j];
    }
    __syncthreads();
  }
  for (int j = 0; j < 8; j++)
    for (int i = 0; i < 8; i++) c[i0 + 4 * tx + i + 60 * (i / 4) + n * (j0 + 4 * ty + j + 60 * (j / 4))] = sums[j][i];
}

void run_sgemm() {
  int n = 4096;
  Array<float> c(n * n), a(n * n, 1), b(n * n, 2);
  double seconds = timed([&] { sgemm<<<dim3(n / 128, n / 128), 256>>>(c, a, b, n); });
  report("sgemm", seconds, 0, c.checksum());
}

__constant__ double coefficients[8][8];
__constant__ int half_width;

__global__ void split_flux(double *__restrict__ f, const double *__restrict__ u, const double *__restrict__ v, int nx) {
  int i = thread_x(), j = blockIdx.y, h = half_width, first = i + 9 - h + (nx + 16) * j;
  if (i >= nx) return;
  double ul[16], vl[16], flux = 0;
  for (int l = 0; l < 2 * h; l++) {
    ul[l] = u[first + l];
    vl[l] = v[first + l];
  }
  for (int l = 1; l <= h; l++) {
    double pairs = 0;
    for (int m = 0; m < l; m++) pairs += (ul[h - m - 1] + ul[h - m + l - 1]) * (vl[h - m - 1] + vl[h - m + l - 1]);
    flux += coefficients[h - 1][l - 1] * pairs;
  }
  f[i + nx * j] = flux;
}

void run_constant() {
  int nx = 4096, ny = 4096, h = 3;
  Array<double> f(nx * ny), u((nx + 16) * ny, 1), v((nx + 16) * ny, 2);
  double table[8][8];
  for (int m = 0; m < 8; m++)
    for (int l = 0; l < 8; l++) table[m][l] = 1.0 / (l + m + 2);
  check(cudaMemcpyToSymbol(coefficients, table, sizeof table));
  check(cudaMemcpyToSymbol(half_width, &h, sizeof h));
  double seconds = timed([&] { split_flux<<<dim3(blocks(nx, 128), ny), 128>>>(f, u, v, nx); });
  report("constant", seconds, 24.0 * f.size, f.checksum());
}
