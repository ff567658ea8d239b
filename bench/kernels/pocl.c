// Times the kernels of barriers.cl on the first OpenCL CPU device, as measuring.F90 does. Run it in this folder.
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { BATCHES = 6, REPEATS = 2, BINS = 256 };

static cl_context context;
static cl_command_queue queue;
static cl_program program;

static void check(cl_int status) {
  if (status == CL_SUCCESS) return;
  fprintf(stderr, "OpenCL error %d\n", status);
  exit(1);
}

static void start(void) {
  static char text[1 << 16];
  const char *source = text;
  FILE *file = fopen("barriers.cl", "r");
  check(!file || !fread(text, 1, sizeof text - 1, file));
  cl_platform_id platforms[8];
  cl_uint count;
  cl_device_id device = NULL;
  check(clGetPlatformIDs(8, platforms, &count));
  for (cl_uint i = 0; i < count && i < 8 && !device; i++)
    clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_CPU, 1, &device, NULL);
  context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
  program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  check(clBuildProgram(program, 0, NULL, "", NULL, NULL));
}

static int wanted(const char *workload) {
  const char *only = getenv("BENCH_ONLY");
  return !only || !*only || strstr(only, workload);
}

static float datum(int index, int seed) { return 0.5f + ((index + 1) % 1021 * 397 + seed * 101) % 1021 / 1024.0f; }

static void *filled(int size, int seed) {
  float *x = clSVMAlloc(context, CL_MEM_READ_WRITE, size * sizeof(float), 0);
  for (int i = 0; i < size; i++) x[i] = datum(i, seed);
  return x;
}

static double checksum(const float *x, int size) {
  double total = 0;
  for (int i = 0; i < size; i++) total += (double)x[i] * (1 + (i + 1) % 1021);
  return total;
}

static double now(void) {
  struct timespec time;
  check(clFinish(queue));
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

static int ascending(const void *a, const void *b) { return *(const double *)a > *(const double *)b ? 1 : -1; }

// `arrays` ends in a null pointer. `shape` holds the global size, and then the group's.
static double timed(const char *name, void **arrays, int n, const size_t shape[4]) {
  cl_kernel kernel = clCreateKernel(program, name, NULL);
  int position = 0;
  for (; arrays[position]; position++) check(clSetKernelArgSVMPointer(kernel, position, arrays[position]));
  check(clSetKernelArg(kernel, position, sizeof n, &n));
  double spans[BATCHES];
  for (int batch = 0; batch < BATCHES; batch++) {
    double before = now();
    for (int turn = 0; turn < REPEATS; turn++)
      check(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, shape, shape + 2, 0, NULL, NULL));
    spans[batch] = now() - before;
  }
  qsort(spans + 1, BATCHES - 1, sizeof *spans, ascending);
  return spans[BATCHES / 2] / REPEATS;
}

static void report(const char *name, double seconds, double bytes, double checksum) {
  printf("result %s %.16e %.16e %.16e 0\n", name, seconds, bytes, checksum);
}

int main(void) {
  start();
  if (wanted("transpose")) {
    int n = 4096;
    void *arrays[] = {filled(n * n, 0), filled(n * n, 1), NULL};
    double seconds = timed("transpose", arrays, n, (size_t[]){n, n / 4, 32, 8});
    report("transpose", seconds, 8.0 * n * n, checksum(arrays[0], n * n));
  }
  if (wanted("matmul")) {
    int n = 512;
    void *arrays[] = {filled(n * n, 0), filled(n * n, 1), filled(n * n, 2), NULL};
    double seconds = timed("matmul", arrays, n, (size_t[]){n, n, 16, 16});
    report("matmul", seconds, 0, checksum(arrays[0], n * n));
  }
  if (wanted("histogram")) {
    int n = 1 << 24, *counts = memset(filled(BINS, 0), 0, BINS * sizeof(int));
    double seconds = timed("histogram", (void *[]){counts, filled(n, 1), NULL}, n, (size_t[]){2048 * BINS, 1, BINS, 1});
    double total = 0;
    for (int bin = 0; bin < BINS; bin++) total += ((double)datum(bin, 0) + counts[bin]) * (2 + bin);
    report("histogram", seconds, 4.0 * n, total);
  }
}
