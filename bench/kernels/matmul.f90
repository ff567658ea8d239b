module matmul_case
  use measuring
  implicit none
contains
  subroutine run_matmul()
    real, allocatable :: c(:,:), a(:,:), b(:,:)
    real :: a_tile(16, 16), b_tile(16, 16), total(16, 16)
    integer :: n, i, j, k, y, start
    n = sized(2048, 512)
    allocate(c(n, n), a(n, n), b(n, n))
    call fill4(a, n**2, 1)
    call fill4(b, n**2, 2)
    do while (timing())
      !$omp parallel do private(a_tile, b_tile, total)
      do j = 1, n, 16
        do i = 1, n, 16
          total = 0
          do start = 1, n, 16
            a_tile = a(i:i+15, start:start+15)
            b_tile = b(start:start+15, j:j+15)
            do y = 1, 16
              do k = 1, 16
                total(:, y) = total(:, y) + a_tile(:, k) * b_tile(k, y)
              end do
            end do
          end do
          c(i:i+15, j:j+15) = total
        end do
      end do
    end do
    call report('matmul', 0d0, checksum4(c, n**2))
  end subroutine
end module
