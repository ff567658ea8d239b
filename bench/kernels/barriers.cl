// The kernels with barriers, for PoCL.

kernel void transpose(global float *restrict a, global const float *restrict b, int n) {
  local float tile[32][33];
  int x = get_local_id(0), y = get_local_id(1);
  long column = get_group_id(0) * 32, row = get_group_id(1) * 32;
  for (int j = 0; j < 32; j += 8) tile[y + j][x] = b[column + x + (row + y + j) * n];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int j = 0; j < 32; j += 8) a[row + x + (column + y + j) * n] = tile[x][y + j];
}

kernel void matmul(global float *restrict c, global const float *restrict a, global const float *restrict b, int n) {
  local float a_tile[16][16], b_tile[16][16];
  int x = get_local_id(0), y = get_local_id(1);
  long i = get_global_id(0), j = get_global_id(1);
  float total = 0;
  for (int start = 0; start < n; start += 16) {
    a_tile[y][x] = a[i + (long)(start + y) * n];
    b_tile[y][x] = b[start + x + j * n];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < 16; k++) total += a_tile[k][x] * b_tile[y][k];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  c[i + j * n] = total;
}

kernel void histogram(global int *restrict counts, global const float *restrict x, int n) {
  local int own[256];
  own[get_local_id(0)] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int i = get_global_id(0); i < n; i += get_global_size(0)) atomic_inc(&own[(int)((x[i] - 0.5f) * 256)]);
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_add(&counts[get_local_id(0)], own[get_local_id(0)]);
}
