// Timing, test data and checksums for the CUDA C++ twins, as in measuring.F90.
#pragma once
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>

inline void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  fprintf(stderr, "%s\n", cudaGetErrorString(status));
  exit(1);
}

inline bool wanted(const std::string &workload) {
  const char *only = getenv("BENCH_ONLY");
  return !only || !*only || ("," + std::string(only) + ",").find("," + workload + ",") != std::string::npos;
}

// The seconds that one call takes: the median of five batches, after one to warm up.
template <class Work> double timed(Work work, int repeats = 8) {
  double spans[6];
  for (double &span : spans) {
    check(cudaDeviceSynchronize());
    auto start = std::chrono::steady_clock::now();
    for (int turn = 0; turn < repeats; turn++) work();
    check(cudaDeviceSynchronize());
    check(cudaGetLastError());
    span = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::sort(spans + 1, spans + 6);
  return spans[3] / repeats;
}

inline void report(const char *name, double seconds, double bytes, double checksum) {
  printf("result %s %.16e %.16e %.16e 0\n", name, seconds, bytes, checksum);
}

template <class T> __global__ void fill_kernel(T *x, int n, int seed) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] = 0.5 + ((i + 1) % 1021 * 397 + seed * 101) % 1021 / 1024.0;
}

template <class T> __global__ void checksum_kernel(const T *x, int n, double *total) {
  double sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    sum += double(x[i]) * (1 + (i + 1) % 1021);
  atomicAdd(total, sum);
}

enum class Memory { device, managed };

// A device array that starts with the test data of a seed.
template <class T> struct Array {
  T *data;
  int size;

  explicit Array(int size, int seed = 0, Memory memory = Memory::device) : size(size) {
    size_t bytes = size * sizeof(T);
    check(memory == Memory::managed ? cudaMallocManaged(&data, bytes) : cudaMalloc(&data, bytes));
    fill_kernel<<<(size + 255) / 256, 256>>>(data, size, seed);
  }
  Array(const Array &) = delete;
  ~Array() { cudaFree(data); }
  operator T *() const { return data; }

  T first() const {
    T value;
    check(cudaMemcpy(&value, data, sizeof value, cudaMemcpyDeviceToHost));
    return value;
  }

  double checksum() const {
    Array<double> total(1);
    check(cudaMemset(total, 0, sizeof(double)));
    checksum_kernel<<<256, 256>>>(data, size, total.data);
    return total.first();
  }
};
