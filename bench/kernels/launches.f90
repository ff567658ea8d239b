module launches_case
  use measuring
  implicit none
contains
  subroutine run_launches()
    real(8), allocatable :: a(:), b(:), c(:)
    integer, parameter :: n = 4096
    integer :: i
    allocate(a(n), b(n), c(n))
    call fill8(a, n, 0)
    call fill8(b, n, 1)
    call fill8(c, n, 2)
    do while (timing(2000))
      !$omp parallel do
      do i = 1, n
        a(i) = a(i) + b(i) * c(i)
      end do
    end do
    call report('launches', 0d0, checksum8(a, n))
  end subroutine
end module
