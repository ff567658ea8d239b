#include <cublas_v2.h>
#include <cufft.h>

#include "measuring.cuh"

static void expect_success(int status) {
  if (status == 0) return;
  fprintf(stderr, "a library returned %d\n", status);
  exit(1);
}

static void run_dgemm(const char *name, int n, int repeats) {
  Array<double> a(n * n, 1), b(n * n, 2), c(n * n);
  const double one = 1, zero = 0;
  cublasHandle_t handle;
  expect_success(cublasCreate(&handle));
  auto multiply = [&] {
    expect_success(cublasDgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, a, n, b, n, &zero, c, n));
  };
  double seconds = timed(multiply, repeats);
  report(name, seconds, 0, c.checksum());
  expect_success(cublasDestroy(handle));
}

static void run_fft(const char *name, int n, int repeats) {
  Array<double> x(2 * n * n * n, 3), y(2 * n * n * n);
  cufftHandle plan;
  expect_success(cufftPlan3d(&plan, n, n, n, CUFFT_Z2Z));
  auto transform = [&] { expect_success(cufftExecZ2Z(plan, (double2 *)x.data, (double2 *)y.data, CUFFT_FORWARD)); };
  double seconds = timed(transform, repeats);
  report(name, seconds, 0, y.checksum());
  expect_success(cufftDestroy(plan));
}

int main() {
  if (wanted("dgemm")) run_dgemm("dgemm_8192", 8192, 4);
  if (wanted("fft")) run_fft("fft_512x512x512", 512, 20);
  if (wanted("small")) run_dgemm("dgemm_32", 32, 2000);
  if (wanted("small")) run_fft("fft_16x16x16", 16, 2000);
}
