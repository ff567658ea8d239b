  ! Names that start with a to c and x to z have the type under test.
  integer, parameter :: n = 7, ld = 9, nrhs = 2
  real(8), parameter :: tolerance = 200 * epsilon(1.0_wp)
  dimension :: a(n,n), a_d(ld,n), b_d(ld,nrhs), x(n,nrhs), y(n,n), z_d(:)
  allocatable :: z_d
  attributes(device) :: a_d, b_d, z_d
  integer, device :: info_d, pivots_d(n)
  integer(8), device :: wide_pivots_d(n)
  integer(1), device, allocatable :: on_device(:)
  integer(1), allocatable :: on_host(:)
  integer(8) :: device_bytes, host_bytes
  integer :: i, j, lwork, uplo, trans, pivots(n)
  type(cusolverDnHandle) :: handle
  type(cusolverDnParams) :: params
  type(cudaDataType), parameter :: ty = cudaDataType(data_type)

  call ok(cusolverDnCreate(handle))
  call ok(cusolverDnCreateParams(params))
  x = reshape([(cmplx(i, 3 - i), i = 1, n * nrhs)], shape(x))
  y = reshape([(cmplx(sin(real(i * i)), cos(3.0 * i)), i = 1, n * n)], shape(y))
  a = matmul(y, conjg(transpose(cmplx(y, kind=wp))))
  forall (i = 1:n) a(i,i) = real(a(i,i)) + n

  do uplo = CUBLAS_FILL_MODE_LOWER, CUBLAS_FILL_MODE_UPPER
    call load(a)
    call ok(potrf_size(handle, uplo, n, a_d, ld, lwork))
    call reserve()
    call done(potrf(handle, uplo, n, a_d, ld, z_d, lwork, info_d))
    call solved(potrs(handle, uplo, n, nrhs, a_d, ld, b_d, ld, info_d))
    call ok(potri_size(handle, uplo, n, a_d, ld, lwork))
    call reserve()
    call done(potri(handle, uplo, n, a_d, ld, z_d, lwork, info_d))
    y = a_d(:n,:)
    if (uplo == CUBLAS_FILL_MODE_UPPER) y = conjg(transpose(cmplx(y, kind=wp)))
    forall (i = 1:n, j = 1:n, i < j) y(i,j) = conjg(cmplx(y(j,i), kind=wp))
    if (any(abs(matmul(y, matmul(a, x)) - x) > tolerance * n)) error stop 'inverse'

    call load(a)
    call ok(cusolverDnXpotrf_bufferSize(handle, params, uplo, n, ty, a_d, ld, ty, device_bytes, host_bytes))
    call reserve_bytes()
    call done(cusolverDnXpotrf(handle, params, uplo, n, ty, a_d, ld, ty, on_device, device_bytes, on_host, host_bytes, &
      info_d))
    call solved(cusolverDnXpotrs(handle, params, uplo, n, nrhs, ty, a_d, ld, ty, b_d, ld, info_d))
  end do

  call load(a)
  call ok(getrf_size(handle, n, n, a_d, ld, lwork))
  call reserve()
  call done(getrf(handle, n, n, a_d, ld, z_d, null(), info_d))
  call solved(getrs(handle, CUBLAS_OP_N, n, nrhs, a_d, ld, null(), b_d, ld, info_d))

  ! The large elements leave the diagonal, so that rows must be exchanged.
  a = cshift(a, 2)
  do trans = CUBLAS_OP_N, CUBLAS_OP_C
    y = a
    if (trans /= CUBLAS_OP_N) y = transpose(y)
    if (trans == CUBLAS_OP_C) y = conjg(cmplx(y, kind=wp))
    call load(y)
    call done(getrf(handle, n, n, a_d, ld, z_d, pivots_d, info_d))
    call solved(getrs(handle, trans, n, nrhs, a_d, ld, pivots_d, b_d, ld, info_d))
    pivots = pivots_d
    if (pivots(1) /= n - 1) error stop 'pivot'

    call load(y)
    call ok(cusolverDnSetAdvOptions(params, CUSOLVERDN_GETRF, CUSOLVER_ALG_0))
    call ok(cusolverDnXgetrf_bufferSize(handle, params, n, n, ty, a_d, ld, ty, device_bytes, host_bytes))
    call reserve_bytes()
    call done(cusolverDnXgetrf(handle, params, n, n, ty, a_d, ld, wide_pivots_d, ty, on_device, device_bytes, on_host, &
      host_bytes, info_d))
    call solved(cusolverDnXgetrs(handle, params, trans, n, nrhs, ty, a_d, ld, wide_pivots_d, ty, b_d, ld, info_d))
  end do
  call ok(cusolverDnDestroyParams(params))
  call ok(cusolverDnDestroy(handle))
contains
  subroutine ok(status)
    integer :: status
    if (status /= CUSOLVER_STATUS_SUCCESS) error stop 'status'
  end subroutine

  subroutine done(status)
    integer :: status
    call ok(status)
    if (info_d /= 0) error stop 'info'
    info_d = -99
  end subroutine

  subroutine solved(status)
    integer :: status
    dimension :: z(n,nrhs)
    call done(status)
    z = b_d(:n,:)
    if (any(.not. abs(z - x) < tolerance * n)) error stop 'solution'
  end subroutine

  ! The right-hand side is that of the matrix c, which is what the solver is to make of a.
  subroutine load(c)
    dimension :: c(n,n), b(n,nrhs)
    b = matmul(c, x)
    a_d(:n,:) = a
    b_d(:n,:) = b
  end subroutine

  subroutine reserve()
    if (allocated(z_d)) deallocate(z_d)
    allocate(z_d(lwork))
  end subroutine

  subroutine reserve_bytes()
    if (allocated(on_host)) deallocate(on_device, on_host)
    allocate(on_device(device_bytes), on_host(host_bytes))
  end subroutine
