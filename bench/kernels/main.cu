#include "measuring.cuh"

void run_streams();
void run_stencil();
void run_transpose();
void run_matmul();
void run_nbody();
void run_reduction();
void run_histogram();
void run_spmv();
void run_tridiagonal();
void run_lattice();
void run_weno();
void run_launches();

int main() {
  if (wanted("streams")) run_streams();
  if (wanted("stencil")) run_stencil();
  if (wanted("transpose")) run_transpose();
  if (wanted("matmul")) run_matmul();
  if (wanted("nbody")) run_nbody();
  if (wanted("reduction")) run_reduction();
  if (wanted("histogram")) run_histogram();
  if (wanted("spmv")) run_spmv();
  if (wanted("tridiagonal")) run_tridiagonal();
  if (wanted("lattice")) run_lattice();
  if (wanted("weno")) run_weno();
  if (wanted("launches")) run_launches();
}
