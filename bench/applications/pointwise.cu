#include "indexing.cuh"
#include "measuring.cuh"

// Calls pow wherever the Fortran has a fractional exponent.
__global__ void powers(double *__restrict__ o, const double *__restrict__ ts, const double *__restrict__ ps, int n,
                       double gam, int order) {
  int i = thread_x();
  if (i >= n) return;
  double t = ts[i], p = ps[i], product = 1;
  for (int factor = 0; factor < order; factor++) product *= p;
  double rest = t * t + product + exp(-2 / t) * log(p);
  o[i] = pow(t, 1.5) / (t + 0.4) + pow(p, gam) + pow(p, 1.0 / 3) + pow(t, 0.5) + rest;
}

void run_powers() {
  int n = 1 << 23;
  Array<double> t(n, 1), p(n, 2), o(n);
  double seconds = timed([&] { powers<<<blocks(n, 256), 256>>>(o, t, p, n, 1.4, 3); });
  report("powers", seconds, 24.0 * n, o.checksum());
}

__device__ int modulo(int a, int n) {
  int rest = a % n;
  return rest < 0 ? rest + n : rest;
}

__global__ void periodic_sum(float *__restrict__ b, const float *__restrict__ a, int nx, int ny, int nz) {
  int t = thread_x();
  if (t >= nx * ny * nz) return;
  int i = t % nx, j = t / nx % ny, k = t / (nx * ny);
  long noise = 16807L * (t + 1) % 2147483647L;
  b[i + nx * (j + ny * k)] = a[modulo(i - 1, nx) + nx * (j + ny * k)] + a[i + nx * (modulo(j - 1, ny) + ny * k)] +
                             a[i + nx * (j + ny * modulo(k + 1, nz))] + float(noise) * 4e-10f;
}

void run_intdiv() {
  int nx = 300, ny = 280, nz = 260, n = nx * ny * nz;
  Array<float> a(n, 1), b(n);
  double seconds = timed([&] { periodic_sum<<<blocks(n, 256), 256>>>(b, a, nx, ny, nz); });
  report("intdiv", seconds, 8.0 * n, b.checksum());
}

struct __align__(16) Complex {
  double re, im;
};

__device__ Complex operator*(Complex a, Complex b) { return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }

// Scaled, as cuCdiv is.
__device__ Complex operator/(Complex a, Complex b) {
  double scale = 1 / (fabs(b.re) + fabs(b.im));
  a = {a.re * scale, a.im * scale};
  b = {b.re * scale, b.im * scale};
  scale = 1 / (b.re * b.re + b.im * b.im);
  return {(a.re * b.re + a.im * b.im) * scale, (a.im * b.re - a.re * b.im) * scale};
}

__global__ void make_waves(Complex *psi, Complex *g, const double *v, const double *w, int n) {
  int i = thread_x();
  if (i >= n) return;
  psi[i] = {v[i], w[i]};
  g[i] = {w[i], -0.5 * v[i]};
}

__global__ void rotate_phase(Complex *__restrict__ o, const Complex *__restrict__ psi, const Complex *__restrict__ gs,
                             const double *__restrict__ v, int n, double dt) {
  int i = thread_x();
  if (i >= n) return;
  Complex p = psi[i], g = gs[i], phase;
  sincos(-dt * (v[i] + (p.re * p.re + p.im * p.im)), &phase.im, &phase.re);
  Complex z = p * phase, quotient = z / g, product = Complex{z.re, -z.im} * (g * g);
  o[i] = {quotient.re + product.re / v[i], quotient.im + product.im / v[i]};
}

__global__ void magnitudes(double *w, const Complex *o, int n) {
  int i = thread_x();
  if (i < n) w[i] = fabs(o[i].re) + 2 * fabs(o[i].im);
}

void run_complex() {
  int n = 1 << 23, grid = blocks(n, 256);
  Array<double> psi_parts(2 * n), g_parts(2 * n), o_parts(2 * n), v(n, 1), w(n, 2);
  Complex *psi = (Complex *)psi_parts.data, *g = (Complex *)g_parts.data, *o = (Complex *)o_parts.data;
  make_waves<<<grid, 256>>>(psi, g, v, w, n);
  double seconds = timed([&] { rotate_phase<<<grid, 256>>>(o, psi, g, v, n, 0.1); });
  magnitudes<<<grid, 256>>>(w, o, n);
  report("complex", seconds, 56.0 * n, w.checksum());
}

__global__ void stage_slope(double *__restrict__ k1, const double *__restrict__ r, int n) {
  int i = thread_x();
  if (i < n) k1[i] = 0.5 * k1[i] + 0.01 * r[i];
}

__global__ void stage_state(double *__restrict__ u, const double *__restrict__ k1, int n) {
  int i = thread_x();
  if (i < n) u[i] += 0.3 * k1[i];
}

__global__ void stage_pressure(double *__restrict__ p, const double *__restrict__ u, int n) {
  int i = thread_x();
  if (i < n) p[i] = 0.4 * u[i] * u[i];
}

__global__ void stage_sound(double *__restrict__ c, const double *__restrict__ p, const double *__restrict__ u, int n) {
  int i = thread_x();
  if (i < n) c[i] = sqrt(p[i] / u[i]);
}

void run_chain() {
  int n = 1 << 24, grid = blocks(n, 256);
  Array<double> u(n, 1), r(n, 2), k1(n, 3), p(n), c(n);
  double seconds = timed([&] {
    stage_slope<<<grid, 256>>>(k1, r, n);
    stage_state<<<grid, 256>>>(u, k1, n);
    stage_pressure<<<grid, 256>>>(p, u, n);
    stage_sound<<<grid, 256>>>(c, p, u, n);
  });
  report("chain", seconds, 56.0 * n, c.checksum());
}
