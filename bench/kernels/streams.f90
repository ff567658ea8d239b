module streams_case
  use measuring
  implicit none
contains
  subroutine run_streams()
    call run_triad(2**24)
    call run_saxpy(2**25)
  end subroutine

  subroutine run_triad(n)
    integer, intent(in) :: n
    real(8), allocatable :: a(:), b(:), c(:)
    integer :: i
    allocate(a(n), b(n), c(n))
    call fill8(b, n, 1)
    call fill8(c, n, 2)
    do while (timing())
      !$omp parallel do
      do i = 1, n
        a(i) = b(i)
      end do
    end do
    call report('copy', 16d0 * n, checksum8(a, n))
    do while (timing())
      !$omp parallel do
      do i = 1, n
        a(i) = b(i) + 0.4d0 * c(i)
      end do
    end do
    call report('triad', 24d0 * n, checksum8(a, n))
  end subroutine

  subroutine run_saxpy(n)
    integer, intent(in) :: n
    real, allocatable :: x(:), y(:)
    integer :: i
    allocate(x(n), y(n))
    call fill4(x, n, 1)
    call fill4(y, n, 0)
    do while (timing())
      !$omp parallel do
      do i = 1, n
        y(i) = y(i) + 0.25 * x(i)
      end do
    end do
    call report('saxpy', 12d0 * n, checksum4(y, n))
  end subroutine
end module
