module histogram_case
  use measuring
  implicit none
  integer, parameter :: bins = 256
contains
  subroutine run_histogram()
    real(8) :: counts(bins)
    real, allocatable :: x(:)
    integer :: own(bins), n, i, bin
    n = sized(2**27, 2**24)
    allocate(x(n))
    call fill8(counts, bins, 0)
    call fill4(x, n, 1)
    do while (timing())
      own = 0
      !$omp parallel do private(bin) reduction(+:own)
      do i = 1, n
        bin = 1 + int((x(i) - 0.5) * bins)
        own(bin) = own(bin) + 1
      end do
      counts = counts + own
    end do
    call report('histogram', 4d0 * n, checksum8(counts, bins))
  end subroutine
end module
