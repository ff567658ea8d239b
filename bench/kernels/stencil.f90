module stencil_case
  use measuring
  implicit none
contains
  subroutine run_stencil()
    real(8), allocatable :: a(:,:,:), b(:,:,:)
    integer :: n, m, i, j, k
    n = sized(512, 256)
    m = n - 2
    allocate(a(0:m+1, 0:m+1, 0:m+1), b(0:m+1, 0:m+1, 0:m+1))
    call fill8(a, n**3, 0)
    call fill8(b, n**3, 1)
    do while (timing())
      !$omp parallel do
      do k = 1, m
        do j = 1, m
          do i = 1, m
            a(i,j,k) = 0.125d0 * (b(i-1,j,k) + b(i+1,j,k) + b(i,j-1,k) + b(i,j+1,k) + b(i,j,k-1) + b(i,j,k+1)) &
                     + 0.25d0 * b(i,j,k)
          end do
        end do
      end do
    end do
    call report('stencil', 16d0 * n**3, checksum8(a, n**3))
  end subroutine
end module
