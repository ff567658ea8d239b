! What gfortran's intrinsic module holds on 64-bit Linux.
module iso_fortran_env
  integer, parameter :: int8 = 1, int16 = 2, int32 = 4, int64 = 8, real32 = 4, real64 = 8, real128 = 16
  integer, parameter :: logical8 = 1, logical16 = 2, logical32 = 4, logical64 = 8
  integer, parameter :: integer_kinds(5) = [1, 2, 4, 8, 16], logical_kinds(5) = [1, 2, 4, 8, 16]
  integer, parameter :: real_kinds(4) = [4, 8, 10, 16], character_kinds(2) = [1, 4]
  integer, parameter :: input_unit = 5, output_unit = 6, error_unit = 0
  integer, parameter :: iostat_end = -1, iostat_eor = -2, iostat_inquire_internal_unit = 5018
  integer, parameter :: character_storage_size = 8, file_storage_size = 8, numeric_storage_size = 32
  integer, parameter :: atomic_int_kind = 4, atomic_logical_kind = 4
  integer, parameter :: stat_locked = 1, stat_locked_other_image = 2, stat_unlocked = 0
  integer, parameter :: stat_stopped_image = 6000, stat_failed_image = 6001
end module
