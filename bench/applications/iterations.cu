#include "indexing.cuh"
#include "reducing.cuh"

__global__ void jacobi(double *__restrict__ un, const double *__restrict__ u, int n) {
  int i = thread_x() + 1, j = thread_y() + 1, at = i + n * j;
  if (i < n - 1 && j < n - 1) un[at] = 0.25 * (u[at - 1] + u[at + 1] + u[at - n] + u[at + n]);
}

__global__ void copy_field(double *__restrict__ to, const double *__restrict__ from, int n) {
  int i = thread_x();
  if (i < n) to[i] = from[i];
}

__global__ void maximum(const double *__restrict__ u, int n, Scratch scratch) {
  const double neutral[1] = {-1e300};
  double values[1] = {-1e300};
  for (int i = thread_x(); i < n; i += gridDim.x * 256) values[0] = fmax(values[0], u[i]);
  fold_grid(values, neutral, Max(), scratch);
}

void run_managed() {
  int n = 2048;
  Array<double> u(n * n, 1, Memory::managed), un(n * n, 1, Memory::managed);
  Reduction reduction;
  dim3 threads(64, 4), grid = blocks(dim3(n - 2, n - 2), threads);
  double probe = 0;
  double seconds = timed([&] {
    probe = 0;
    for (int step = 1; step <= 20; step++) {
      jacobi<<<grid, threads>>>(un, u, n);
      copy_field<<<blocks(n * n, 256), 256>>>(u, un, n * n);
      if (step % 10 == 0) {
        maximum<<<reduction_blocks, 256>>>(u, n * n, reduction.scratch);
        probe += *reduction.await();
      }
    }
  });
  report("managed", seconds, 0, u.checksum() * probe);
}

void run_managed_sections() {
  int n = 1024;
  Array<double> u(n * n, 1, Memory::managed), un(n * n, 1, Memory::managed);
  dim3 threads(64, 4), grid = blocks(dim3(n - 2, n - 2), threads);
  double seconds = timed([&] {
    for (int step = 1; step <= 4; step++) {
      jacobi<<<grid, threads>>>(un, u, n);
      check(cudaDeviceSynchronize());
      copy_field<<<blocks(n * n, 256), 256>>>(u, un, n * n);
    }
  });
  report("managed_sections", seconds, 0, u.checksum());
}

__global__ void cg_start(double *__restrict__ x, double *__restrict__ r, double *__restrict__ p,
                         const double *__restrict__ b, int n, Scratch scratch) {
  int i = thread_x() + 1, j = thread_y() + 1, at = i + (n + 2) * j;
  double term = 0;
  if (i <= n && j <= n) {
    x[at] = 0;
    r[at] = p[at] = b[at];
    term = b[at] * b[at];
  }
  sum_grid(term, scratch);
}

__global__ void cg_apply(double *__restrict__ ap, const double *__restrict__ p, int n, Scratch scratch) {
  int i = thread_x() + 1, j = thread_y() + 1, at = i + (n + 2) * j;
  double term = 0;
  if (i <= n && j <= n) {
    ap[at] = 4.01 * p[at] - p[at - 1] - p[at + 1] - p[at - n - 2] - p[at + n + 2];
    term = p[at] * ap[at];
  }
  sum_grid(term, scratch);
}

__global__ void cg_advance(double *__restrict__ x, double *__restrict__ r, const double *__restrict__ p,
                           const double *__restrict__ ap, int n, double alpha, Scratch scratch) {
  int i = thread_x() + 1, j = thread_y() + 1, at = i + (n + 2) * j;
  double term = 0;
  if (i <= n && j <= n) {
    x[at] += alpha * p[at];
    r[at] -= alpha * ap[at];
    term = r[at] * r[at];
  }
  sum_grid(term, scratch);
}

__global__ void cg_turn(double *__restrict__ p, const double *__restrict__ r, int n, double beta) {
  int i = thread_x() + 1, j = thread_y() + 1, at = i + (n + 2) * j;
  if (i <= n && j <= n) p[at] = r[at] + beta * p[at];
}

void run_cg() {
  int n = 128, cells = (n + 2) * (n + 2);
  Array<double> x(cells), r(cells), p(cells), ap(cells), b(cells, 1);
  for (double *field : {x.data, r.data, p.data, ap.data}) check(cudaMemset(field, 0, cells * sizeof(double)));
  Reduction reduction;
  dim3 threads(64, 4), grid = blocks(dim3(n, n), threads);
  double seconds = timed([&] {
    cg_start<<<grid, threads>>>(x, r, p, b, n, reduction.scratch);
    double rr = *reduction.await();
    for (int iteration = 0; iteration < 50; iteration++) {
      cg_apply<<<grid, threads>>>(ap, p, n, reduction.scratch);
      double alpha = rr / *reduction.await();
      cg_advance<<<grid, threads>>>(x, r, p, ap, n, alpha, reduction.scratch);
      double rr_next = *reduction.await();
      cg_turn<<<grid, threads>>>(p, r, n, rr_next / rr);
      rr = rr_next;
    }
  });
  report("cg", seconds, 0, x.checksum());
}

__global__ void relax(double *__restrict__ a, const double *__restrict__ b, const double *__restrict__ c, int n,
                      double weight) {
  int i = thread_x() + 1, j = thread_y() + 1, k = blockIdx.z + 1, row = n + 2, at = i + row * (j + row * k);
  if (i <= n && j <= n) a[at] = weight * (b[at - 1] + b[at + row] + b[at - row * row]) + 0.1 * c[at];
}

void run_steps(const char *name, int n) {
  int cells = (n + 2) * (n + 2) * (n + 2);
  Array<double> a(cells, 1), b(cells, 2), c(cells, 3);
  dim3 threads(32, 8), grid = blocks(dim3(n, n, n), threads);
  double seconds = timed([&] {
    for (int step = 0; step < 25; step++) {
      relax<<<grid, threads>>>(a, b, c, n, 0.3);
      relax<<<grid, threads>>>(b, a, c, n, 0.29);
    }
  });
  report(name, seconds, 0, b.checksum());
}
