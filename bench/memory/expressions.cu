#include <cub/device/device_reduce.cuh>

#include "measuring.cuh"

template <class T>
__global__ void evaluate(T *__restrict__ a, const T *__restrict__ b, const T *__restrict__ c, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) a[i] = b[i] + 2 * sqrt(c[i]);
}

template <class T> static void run(int n) {
  Array<T> a(n), b(n, 1), c(n, 2), total(1);
  std::string kind = std::to_string(sizeof(T));
  double bytes = double(n) * sizeof(T);
  double seconds = timed([&] { evaluate<<<n / 256, 256>>>(a.data, b.data, c.data, n); });
  report(("expression" + kind).c_str(), seconds, 3 * bytes, a.checksum());

  size_t space = 0;
  check(cub::DeviceReduce::Sum(nullptr, space, b.data, total.data, n));
  T sum;
  seconds = timed([&] { check(cub::DeviceReduce::Sum(a.data, space, b.data, total.data, n)), sum = total.first(); });
  report(("sum" + kind).c_str(), seconds, bytes, sum);
}

static void copy(int n) {
  Array<double> a(n), b(n, 1);
  double seconds = timed([&] { check(cudaMemcpyAsync(a, b, n * sizeof(double), cudaMemcpyDeviceToDevice)); });
  report("copy", seconds, 16.0 * n, a.checksum());
}

void run_expressions() {
  copy(1 << 27);
  run<float>(1 << 28);
  run<double>(1 << 27);
}
