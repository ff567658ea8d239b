  ! The forward transform by its definition. Fortran's first axis is cuFFT's last.
  function sums(x) result(y)
    complex(8), intent(in) :: x(0:,0:,0:)
    complex(8) :: y(0:size(x,1)-1,0:size(x,2)-1,0:size(x,3)-1)
    real(8) :: turns
    integer :: i, j, k, p, q, r
    y = 0
    do concurrent (p = 0:size(x,1)-1, q = 0:size(x,2)-1, r = 0:size(x,3)-1)
      do k = 0, size(x,3) - 1
        do j = 0, size(x,2) - 1
          do i = 0, size(x,1) - 1
            turns = real(i * p, 8) / size(x,1) + real(j * q, 8) / size(x,2) + real(k * r, 8) / size(x,3)
            y(p,q,r) = y(p,q,r) + x(i,j,k) * exp(cmplx(0, -8 * atan(1d0) * turns, 8))
          end do
        end do
      end do
    end do
  end function

  function signal(nx, ny, nz)
    integer, intent(in) :: nx, ny, nz
    complex(8) :: signal(nx,ny,nz)
    integer :: i
    signal = reshape([(cmplx(mod(i * i, 11) - 4, mod(3 * i, 7) - 2, 8), i = 1, nx * ny * nz)], [nx, ny, nz])
  end function

  subroutine check(status)
    integer(4), intent(in) :: status
    if (status /= CUFFT_SUCCESS) error stop 'a call of cuFFT failed'
  end subroutine
