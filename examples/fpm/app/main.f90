program main
  use cudafor
  use squares
  implicit none
  integer, managed, allocatable :: values(:)

  values = [1, 2, 3, 4]
  call square<<<1, size(values)>>>(values)
  if (cudaDeviceSynchronize() /= cudaSuccess) error stop 'the kernel failed'
  print '(*(i0, :, " "))', values
end program
