! The usual ways to keep one source for the CPU and the GPU: macros and the conditional sentinel.
! flags: -Mcuda=cc35,cc80 -DWIDTH=8
#define TWIN(name) name##_d
#define EVERY_THREAD(count) <<<(count + WIDTH - 1) / WIDTH, WIDTH>>>
program one_source_two_builds
  !@cuf use cudafor
  implicit none
  integer, parameter :: n = 21
  integer :: squares(n), TWIN(squares)(n), i
  !@cuf attributes(device) :: TWIN(squares)

  !$cuf kernel do EVERY_THREAD(n)
  do i = 1, n
    TWIN(squares)(i) = i &
  #if defined(_CUDA) && WIDTH > 4
      * i
  #else
      + 0
  #endif
  end do
  squares = TWIN(squares)
  if (any(squares /= [(i**2, i = 1, n)])) error stop 1
  print '(a)', 'ok'
end program
