#include "measuring.cuh"

// In all these kernels a block takes an element, and a thread one of its points.

__global__ void weighted_gradient(double *__restrict__ ur, double *__restrict__ us, double *__restrict__ ut,
                                  const double *__restrict__ u, const double *__restrict__ g,
                                  const double *__restrict__ d, int n) {
  int i = threadIdx.x, j = threadIdx.y, k = threadIdx.z, points = n * n * n;
  int first = points * blockIdx.x, point = i + n * (j + n * k), at = first + point, at_g = 6 * first + point;
  double r = 0, s = 0, t = 0;
  for (int l = 0; l < n; l++) {
    r += d[i + n * l] * u[first + l + n * (j + n * k)];
    s += d[j + n * l] * u[first + i + n * (l + n * k)];
    t += d[k + n * l] * u[first + i + n * (j + n * l)];
  }
  ur[at] = g[at_g] * r + g[at_g + points] * s + g[at_g + 2 * points] * t;
  us[at] = g[at_g + points] * r + g[at_g + 3 * points] * s + g[at_g + 4 * points] * t;
  ut[at] = g[at_g + 2 * points] * r + g[at_g + 4 * points] * s + g[at_g + 5 * points] * t;
}

__global__ void weak_divergence(double *__restrict__ w, const double *__restrict__ ur, const double *__restrict__ us,
                                const double *__restrict__ ut, const double *__restrict__ d, int n) {
  int i = threadIdx.x, j = threadIdx.y, k = threadIdx.z, first = n * n * n * blockIdx.x;
  double total = 0;
  for (int l = 0; l < n; l++) {
    total += d[l + n * i] * ur[first + l + n * (j + n * k)];
    total += d[l + n * j] * us[first + i + n * (l + n * k)];
    total += d[l + n * k] * ut[first + i + n * (j + n * l)];
  }
  w[first + i + n * (j + n * k)] = total;
}

void run_tensor() {
  int n = 8, elements = 16384, points = n * n * n * elements;
  Array<double> w(points), u(points, 1), g(6 * points, 2), d(n * n, 3), ur(points), us(points), ut(points);
  double seconds = timed([&] {
    weighted_gradient<<<elements, dim3(n, n, n)>>>(ur, us, ut, u, g, d, n);
    weak_divergence<<<elements, dim3(n, n, n)>>>(w, ur, us, ut, d, n);
  });
  report("tensor", seconds, 112.0 * points, w.checksum());
}

constexpr int ngll = 5, element_points = ngll * ngll * ngll;

__global__ void elastic_forces(float *__restrict__ force, const float *__restrict__ displacement,
                               const int *__restrict__ node_of, const float *__restrict__ metric,
                               const float *__restrict__ lambda, const float *__restrict__ mu,
                               const float *__restrict__ derivative, const float *__restrict__ weight) {
  __shared__ float u[3][ngll][ngll][ngll], traction[3][3][ngll][ngll][ngll], d[ngll][ngll];
  int i = threadIdx.x, j = threadIdx.y, k = threadIdx.z, e = blockIdx.x;
  int point = i + ngll * (j + ngll * k), at = point + element_points * e, node = node_of[at];
  float m[3][3], gradient[3][3], stress[3][3];
  for (int c = 0; c < 3; c++) u[c][k][j][i] = displacement[c + 3 * node];
  if (k == 0) d[j][i] = derivative[i + ngll * j];
  for (int x = 0; x < 3; x++)
    for (int a = 0; a < 3; a++) m[x][a] = metric[point + element_points * (a + 3 * x + 9 * e)];
  __syncthreads();
  for (int c = 0; c < 3; c++) {
    float along[3] = {};
    for (int l = 0; l < ngll; l++) {
      along[0] += d[l][i] * u[c][k][j][l];
      along[1] += d[l][j] * u[c][k][l][i];
      along[2] += d[l][k] * u[c][l][j][i];
    }
    for (int x = 0; x < 3; x++) gradient[x][c] = along[0] * m[x][0] + along[1] * m[x][1] + along[2] * m[x][2];
  }
  float dilation = gradient[0][0] + gradient[1][1] + gradient[2][2];
  for (int x = 0; x < 3; x++) {
    for (int c = 0; c < 3; c++) stress[x][c] = mu[at] * (gradient[x][c] + gradient[c][x]);
    stress[x][x] += lambda[at] * dilation;
  }
  float scale = weight[i] * weight[j] * weight[k];
  for (int c = 0; c < 3; c++)
    for (int a = 0; a < 3; a++)
      traction[c][a][k][j][i] = scale * (stress[0][c] * m[0][a] + stress[1][c] * m[1][a] + stress[2][c] * m[2][a]);
  __syncthreads();
  for (int c = 0; c < 3; c++) {
    float total = 0;
    for (int l = 0; l < ngll; l++) {
      total += d[i][l] * traction[c][0][k][j][l];
      total += d[j][l] * traction[c][1][k][l][i];
      total += d[k][l] * traction[c][2][l][j][i];
    }
    atomicAdd(&force[c + 3 * node], -total);
  }
}

__global__ void number_nodes(int *node_of, int edge, int side) {
  int i = threadIdx.x, j = threadIdx.y, k = threadIdx.z, e = blockIdx.x;
  int corner = (ngll - 1) * (e % edge + side * (e / edge % edge + side * (e / (edge * edge))));
  node_of[i + ngll * (j + ngll * k) + element_points * e] = corner + i + side * (j + side * k);
}

void run_elastic() {
  int edge = 40, elements = edge * edge * edge, points = element_points * elements;
  int side = (ngll - 1) * edge + 1, nodes = side * side * side;
  Array<float> force(3 * nodes), displacement(3 * nodes, 1), metric(9 * points, 2), lambda(points, 3), mu(points, 4);
  Array<float> derivative(ngll * ngll, 5), weight(ngll, 6);
  Array<int> node_of(points);
  dim3 threads(ngll, ngll, ngll);
  number_nodes<<<elements, threads>>>(node_of, edge, side);
  double seconds = timed([&] {
    check(cudaMemsetAsync(force, 0, force.size * sizeof(float)));
    elastic_forces<<<elements, threads>>>(force, displacement, node_of, metric, lambda, mu, derivative, weight);
  });
  report("elastic", seconds, 0, force.checksum());
}
