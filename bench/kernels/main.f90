program main
  use measuring
  use streams_case
  use stencil_case
  use transpose_case
  use matmul_case
  use nbody_case
  use reduction_case
  use histogram_case
  use spmv_case
  use tridiagonal_case
  use lattice_case
  use weno_case
  use launches_case
  implicit none
  if (wanted('streams')) call run_streams()
  if (wanted('stencil')) call run_stencil()
  if (wanted('transpose')) call run_transpose()
  if (wanted('matmul')) call run_matmul()
  if (wanted('nbody')) call run_nbody()
  if (wanted('reduction')) call run_reduction()
  if (wanted('histogram')) call run_histogram()
  if (wanted('spmv')) call run_spmv()
  if (wanted('tridiagonal')) call run_tridiagonal()
  if (wanted('lattice')) call run_lattice()
  if (wanted('weno')) call run_weno()
  if (wanted('launches')) call run_launches()
end program
