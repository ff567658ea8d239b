module weno_case
  use measuring
  implicit none
contains
  pure real(8) function face_value(a, b, c, d, e)
    real(8), intent(in) :: a, b, c, d, e
    real(8) :: roughness(3), weights(3), candidates(3)
    candidates = [2 * a - 7 * b + 11 * c, -b + 5 * c + 2 * d, 2 * c + 5 * d - e]
    roughness = 13 * [a - 2 * b + c, b - 2 * c + d, c - 2 * d + e]**2 &
              + 3 * [a - 4 * b + 3 * c, b - d, 3 * c - 4 * d + e]**2
    weights = [1, 6, 3] / (1d-5 + roughness)**2
    face_value = sum(weights * candidates) / (6 * sum(weights))
  end function

  subroutine run_weno()
    real(8), allocatable :: flux(:,:,:), q(:,:,:)
    real(8) :: plus(-2:3), minus(-2:3), velocity(-2:3), speed
    integer :: n, i, j, field
    n = sized(4096, 768)
    allocate(flux(n, n, 5), q(n, -1:n+3, 5))
    call fill8(q, size(q), 1)
    do while (timing())
      !$omp parallel do private(plus, minus, velocity, speed)
      do j = 1, n
        do i = 1, n
          velocity = q(i, j-2:j+3, 2) / q(i, j-2:j+3, 1)
          speed = maxval(abs(velocity))
          do field = 1, 5
            plus = (velocity + speed) * q(i, j-2:j+3, field)
            minus = (velocity - speed) * q(i, j-2:j+3, field)
            flux(i, j, field) = face_value(plus(-2), plus(-1), plus(0), plus(1), plus(2)) &
                              + face_value(minus(3), minus(2), minus(1), minus(0), minus(-1))
          end do
        end do
      end do
    end do
    call report('weno', 0d0, checksum8(flux, size(flux)))
  end subroutine
end module
