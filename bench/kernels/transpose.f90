module transpose_case
  use measuring
  implicit none
contains
  subroutine run_transpose()
    real, allocatable :: a(:,:), b(:,:)
    real :: tile(33, 32)
    integer :: n, x, y
    n = sized(16384, 4096)
    allocate(a(n, n), b(n, n))
    call fill4(b, n**2, 1)
    do while (timing())
      !$omp parallel do private(tile)
      do y = 1, n, 32
        do x = 1, n, 32
          tile(:32, :) = b(x:x+31, y:y+31)
          a(y:y+31, x:x+31) = transpose(tile(:32, :))
        end do
      end do
    end do
    call report('transpose', 8d0 * n**2, checksum4(a, n**2))
  end subroutine
end module
