#include <deque>

#include "indexing.cuh"
#include "measuring.cuh"

struct Level {
  int n, nodes;
  Array<double> u, f, r;

  explicit Level(int n) : n(n), nodes((n + 1) * (n + 1) * (n + 1)), u(nodes, 1), f(nodes, 2), r(nodes, 3) {}
  dim3 interior() const { return dim3(n - 1, n - 1, n - 1); }
};

__global__ void find_residual(double *__restrict__ r, const double *__restrict__ u, const double *__restrict__ f,
                              int n) {
  int i = thread_x() + 1, j = thread_y() + 1, k = blockIdx.z + 1;
  if (i >= n || j >= n) return;
  int row = n + 1, plane = row * row, at = i + row * j + plane * k;
  r[at] = f[at] - 6 * u[at] + u[at - 1] + u[at + 1] + u[at - row] + u[at + row] + u[at - plane] + u[at + plane];
}

// The coarse level has n intervals.
__global__ void restrict_residual(double *__restrict__ coarse, const double *__restrict__ fine, int n) {
  int i = thread_x() + 1, j = thread_y() + 1, k = blockIdx.z + 1;
  if (i >= n || j >= n) return;
  int row = 2 * n + 1, plane = row * row, centre = 2 * (i + row * j + plane * k);
  double total = 0;
  for (int dk = -1; dk <= 1; dk++)
    for (int dj = -1; dj <= 1; dj++)
      for (int di = -1; di <= 1; di++)
        total += (2 - abs(di)) * (2 - abs(dj)) * (2 - abs(dk)) * fine[centre + di + row * dj + plane * dk];
  coarse[i + (n + 1) * (j + (n + 1) * k)] = total / 64;
}

void run_restriction() {
  int depth = 6;
  std::deque<Level> levels;
  for (int l = 0; l < depth; l++) levels.emplace_back(1 << (depth + 2 - l));
  dim3 threads(64, 4);
  double seconds = timed([&] {
    for (int l = 0; l < depth - 1; l++) {
      const Level &fine = levels[l], &coarse = levels[l + 1];
      find_residual<<<blocks(fine.interior(), threads), threads>>>(fine.r, fine.u, fine.f, fine.n);
      restrict_residual<<<blocks(coarse.interior(), threads), threads>>>(coarse.f, fine.r, coarse.n);
    }
  });
  double checksum = 0;
  for (int l = 1; l < depth; l++) checksum += levels[l].f.checksum();
  report("restriction", seconds, 0, checksum);
}
