module nbody_case
  use measuring
  implicit none
  real, allocatable :: x(:), y(:), z(:), force(:,:)
contains
  subroutine run_nbody()
    real :: d(3), total(3), inverse
    integer :: n, i, j
    n = sized(65536, 4096)
    allocate(x(n), y(n), z(n), force(n, 3))
    call fill4(x, n, 1)
    call fill4(y, n, 4)
    call fill4(z, n, 9)
    do while (timing(2))
      !$omp parallel do private(d, total, inverse)
      do i = 1, n
        total = 0
        do j = 1, n
          d = [x(j) - x(i), y(j) - y(i), z(j) - z(i)]
          inverse = 1 / sqrt(sum(d**2) + 0.01)
          total = total + d * inverse**3
        end do
        force(i, :) = abs(total)
      end do
    end do
    call report('nbody', 0d0, checksum4(force, 3 * n))
  end subroutine
end module
