#include <cub/device/device_reduce.cuh>

#include "measuring.cuh"

template <class T> void sum(const char *name, int n) {
  Array<T> a(n, 1), result(1);
  size_t bytes = 0;
  check(cub::DeviceReduce::Sum(nullptr, bytes, a.data, result.data, n));
  Array<char> scratch(bytes);
  T total = 0;
  double seconds = timed([&] {
    check(cub::DeviceReduce::Sum(scratch.data, bytes, a.data, result.data, n));
    total = result.first();
  });
  report(name, seconds, double(sizeof(T)) * n, total);
}

void run_reduction() {
  sum<float>("sum4", 1 << 29);
  sum<double>("sum8", 1 << 28);
}
