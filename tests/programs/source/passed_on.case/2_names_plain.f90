! gfortran's file for this module holds copies of what it passes on, some of them without their own names.
module names
  use iso_fortran_env, only: dp => real64, int32 => int64, kinds => real_kinds
  use iso_c_binding, only: short => c_short, address => c_ptr, nowhere => c_null_ptr, tab => c_horizontal_tab, &
    address_of => c_loc, point_at => c_f_pointer, is_set => c_associated, bytes_of => c_sizeof
  use ieee_arithmetic, only: is_nan => ieee_is_nan, special => ieee_value, nan => ieee_quiet_nan, ieee_class, &
    ieee_support_nan, kind_for => ieee_selected_real_kind, operator(.eq.)
  use omp_lib, only: lock_kind => omp_lock_kind
  use fields, only: fixed_d, renamed_d => grown_d, shared_m, halved, add_one, dim3, cudaDeviceSynchronize, cudaSuccess
end module
