#include "measuring.cuh"

static void on_device(const char *name, size_t bytes) {
  void *a;
  report(name, timed([&] { check(cudaMalloc(&a, bytes)), check(cudaFree(a)); }, 20), 0, 0);
}

static void in_pinned(const char *name, size_t bytes) {
  void *a;
  report(name, timed([&] { check(cudaMallocHost(&a, bytes)), check(cudaFreeHost(a)); }, 1), 0, 0);
}

void run_allocation() {
  on_device("device_4KiB", 4 << 10);
  on_device("device_1MiB", 1 << 20);
  on_device("device_256MiB", 256 << 20);
  in_pinned("pinned_4KiB", 4 << 10);
  in_pinned("pinned_1MiB", 1 << 20);
  in_pinned("pinned_256MiB", 256 << 20);
}
