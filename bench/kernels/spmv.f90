module spmv_case
  use measuring
  implicit none
contains
  subroutine run_spmv()
    real(8), allocatable :: y(:), values(:), x(:)
    integer, allocatable :: starts(:), columns(:)
    real(8) :: total
    integer :: n, row, k
    n = sized(2**23, 2**21)
    allocate(y(n), x(n), starts(n + 1), columns(7 * n), values(7 * n))
    call fill8(values, 7 * n, 1)
    call fill8(x, n, 2)
    do k = 0, 7 * n - 1
      if (k <= n) starts(k + 1) = 1 + 7 * k - 2 * mod(k, 2)
      columns(k + 1) = 1 + mod(k / 7 + 300 * mod(k, 7), n)
    end do
    do while (timing())
      !$omp parallel do private(total)
      do row = 1, n
        total = 0
        do k = starts(row), starts(row + 1) - 1
          total = total + values(k) * x(columns(k))
        end do
        y(row) = total
      end do
    end do
    call report('spmv', 104d0 * n, checksum8(y, n))
  end subroutine
end module
