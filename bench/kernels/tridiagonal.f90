module tridiagonal_case
  use measuring
  implicit none
  integer, parameter :: m = 32
contains
  subroutine run_tridiagonal()
    real(8), allocatable :: x(:,:), diagonal(:,:), right(:,:)
    real(8) :: upper(0:m), partial(0:m), pivot, next
    integer :: n, i, k
    n = sized(2000000, 200000)
    allocate(x(n, m), diagonal(n, m), right(n, m))
    call fill8(diagonal, n * m, 1)
    call fill8(right, n * m, 2)
    do while (timing())
      !$omp parallel do private(upper, partial, pivot, next)
      do i = 1, n
        upper(0) = 0
        partial(0) = 0
        do k = 1, m
          pivot = 1 / (2 + diagonal(i, k) + upper(k - 1))
          upper(k) = -pivot
          partial(k) = (right(i, k) + partial(k - 1)) * pivot
        end do
        next = 0
        do k = m, 1, -1
          next = partial(k) - upper(k) * next
          x(i, k) = next
        end do
      end do
    end do
    call report('tridiagonal', 24d0 * n * m, checksum8(x, n * m))
  end subroutine
end module
