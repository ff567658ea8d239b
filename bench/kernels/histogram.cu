#include "measuring.cuh"

constexpr int bins = 256;

__global__ void histogram(double *__restrict__ counts, const float *__restrict__ x, int n) {
  __shared__ int own[bins];
  own[threadIdx.x] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    atomicAdd(&own[int((x[i] - 0.5f) * bins)], 1);
  __syncthreads();
  atomicAdd(&counts[threadIdx.x], double(own[threadIdx.x]));
}

void run_histogram() {
  int n = 1 << 27;
  Array<double> counts(bins);
  Array<float> x(n, 1);
  double seconds = timed([&] { histogram<<<2048, bins>>>(counts, x, n); });
  report("histogram", seconds, 4.0 * n, counts.checksum());
}
