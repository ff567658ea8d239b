! Timing, test data and checksums, for the CUDA Fortran programs and their OpenMP twins. measuring.cuh does the same.
!
!   do while (timing())
!     ...
!   end do
!   call report('name', bytes moved, checksum)
module measuring
  !@cuf use cudafor
  implicit none
  private
  public :: wanted, sized, timing, report, fill4, fill8, checksum4, checksum8

  ! The first batch warms up. The median of the others counts.
  integer, parameter :: batches = 5
  integer :: turn = 0, batch_size
  integer(8) :: ticks(0:batches + 1)

contains

  logical function wanted(workload)
    character(*), intent(in) :: workload
    character(200) :: only
    call get_environment_variable('BENCH_ONLY', only)
    wanted = only == '' .or. index(',' // trim(only) // ',', ',' // workload // ',') > 0
  end function

  integer function sized(on_gpu, on_cpu)
    integer, intent(in) :: on_gpu, on_cpu
    character(3) :: name
    call get_environment_variable('BENCH_DEVICE', name)
    sized = merge(on_gpu, on_cpu, name == 'gpu')
  end function

  logical function timing(repeats)
    integer, intent(in), optional :: repeats
    if (turn == 0) then
      batch_size = sized(8, 2)
      if (present(repeats)) batch_size = repeats
    end if
    if (mod(turn, batch_size) == 0) then
      !@cuf if (cudaDeviceSynchronize() /= cudaSuccess) error stop 'a kernel failed'
      !@cuf if (cudaGetLastError() /= cudaSuccess) error stop 'a launch failed'
      call system_clock(ticks(turn / batch_size))
    end if
    timing = turn < (batches + 1) * batch_size
    turn = merge(turn + 1, 0, timing)
  end function

  ! The checksums of twins may differ by the relative tolerance.
  subroutine report(name, bytes, checksum, tolerance)
    character(*), intent(in) :: name
    real(8), intent(in) :: bytes, checksum
    real(8), intent(in), optional :: tolerance
    integer(8) :: rate, spans(batches)
    integer :: i
    real(8) :: allowed
    allowed = 1d-11
    if (present(tolerance)) allowed = tolerance
    call system_clock(count_rate=rate)
    spans = ticks(2:) - ticks(1:batches)
    do i = 1, batches / 2
      spans(minloc(spans, 1)) = huge(rate)
    end do
    print '(2a, 4es25.16)', 'result ', name, real(minval(spans), 8) / rate / batch_size, bytes, checksum, allowed
  end subroutine

  ! Values from 0.5 to 1.5 that repeat with a prime period.
  subroutine fill4(x, n, seed)
    integer, intent(in) :: n, seed
    real(4), intent(out) :: x(n)
    !@cuf attributes(device) :: x
    integer :: i
    !$omp parallel do
    !$cuf kernel do
    do i = 1, n
      x(i) = 0.5 + mod(mod(i, 1021) * 397 + seed * 101, 1021) / 1024.0
    end do
  end subroutine

  subroutine fill8(x, n, seed)
    integer, intent(in) :: n, seed
    real(8), intent(out) :: x(n)
    !@cuf attributes(device) :: x
    integer :: i
    !$omp parallel do
    !$cuf kernel do
    do i = 1, n
      x(i) = 0.5d0 + mod(mod(i, 1021) * 397 + seed * 101, 1021) / 1024d0
    end do
  end subroutine

  ! The weights make a misplaced element show.
  function checksum4(x, n) result(total)
    integer, intent(in) :: n
    real(4), intent(in) :: x(n)
    !@cuf attributes(device) :: x
    real(8) :: total
    integer :: i
    total = 0
    !$omp parallel do reduction(+:total)
    !$cuf kernel do
    do i = 1, n
      total = total + real(x(i), 8) * (1 + mod(i, 1021))
    end do
  end function

  function checksum8(x, n) result(total)
    integer, intent(in) :: n
    real(8), intent(in) :: x(n)
    !@cuf attributes(device) :: x
    real(8) :: total
    integer :: i
    total = 0
    !$omp parallel do reduction(+:total)
    !$cuf kernel do
    do i = 1, n
      total = total + x(i) * (1 + mod(i, 1021))
    end do
  end function
end module
