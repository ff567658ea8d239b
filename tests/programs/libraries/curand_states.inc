    real(8) :: x(threads, draws, 7)
    logical :: agree(threads)
    integer :: t, k, word
    integer(8) :: bit

    t = threadIdx%x
    call curand_init(2024, t, 0, states(t))
    a = states(t)
    do k = 1, draws
      x(t,k,1) = curand(a) / 2d0**32 + 0.5d0 + 2d0**(-33)
      x(t,k,2) = curand_uniform(a)
      x(t,k,3) = curand_uniform_double(a)
      x(t,k,4) = curand_normal(a)
      x(t,k,5) = curand_normal_double(a)
    end do
    do k = 1, draws
      x(t,k,6) = curand_log_normal(a, 1.0, 0.5)
      x(t,k,7) = curand_log_normal_double(a, 1d0, 0.5d0)
    end do

    a = states(t)
    do k = 1, 37 * t
      word = curand(a)
    end do
    call curand_init(2024_8, int(t, 2), 37 * t - 3, b)
    call skipahead(3, b)
    agree(t) = curand(a) == curand(b)

    ! Each thread takes one bit. The top one makes a negative number, which counts as unsigned.
    bit = shiftl(1_8, t - 1)
    if (t > 1) then
      call curand_init(-1, bit, bit, a)
      call curand_init(-1, shiftr(bit, 1), shiftr(bit, 1), b)
      call skipahead(shiftr(bit, 1), b)
      call skip_sequences(shiftr(bit, 1))
    else
      call curand_init(-1, 0, 0, a)
      b = a
      do k = 1, 2**(sequence_bits - 63)
        call skipahead(shiftl(1_8, 63), a)
      end do
      call skip_sequences(1_8)
    end if
    if (curand(a) /= curand(b)) agree(t) = .false.
