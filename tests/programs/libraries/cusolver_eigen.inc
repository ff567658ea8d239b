  ! Names that start with a to c and x to z have the type under test.
  integer, parameter :: n = 6, ld = 8, vectors = CUSOLVER_EIG_MODE_VECTOR
  real(8), parameter :: tolerance = 2000 * epsilon(1.0_wp)
  real(wp), parameter :: unused = 0
  dimension :: a(n,n), b(n,n), x(n,n), a_d(ld,n,2), b_d(ld,n), z_d(:)
  allocatable :: z_d
  attributes(device) :: a_d, b_d, z_d
  real(wp) :: w(n), whole(n), vl, vu
  real(wp), device :: w_d(n,2)
  integer, device :: info_d(2)
  integer(1), device, allocatable :: on_device(:)
  integer(1), allocatable :: on_host(:)
  integer(8) :: device_bytes, host_bytes
  integer :: i, lwork, uplo, itype, found
  type(cusolverDnHandle) :: handle
  type(cusolverDnSyevjInfo) :: jacobi
  type(cusolverDnParams) :: params
  type(cudaDataType), parameter :: ty = cudaDataType(data_type), &
    real_ty = cudaDataType(merge(CUDA_R_32F, CUDA_R_64F, wp == 4))

  call ok(cusolverDnCreate(handle))
  call ok(cusolverDnCreateSyevjInfo(jacobi))
  call ok(cusolverDnCreateParams(params))
  x = reshape([(cmplx(sin(real(i * i)), cos(3.0 * i)), i = 1, n * n)], shape(x))
  a = x + conjg(transpose(cmplx(x, kind=wp)))
  b = matmul(x, conjg(transpose(cmplx(x, kind=wp)))) / n
  forall (i = 1:n) b(i,i) = real(b(i,i)) + 1

  do uplo = CUBLAS_FILL_MODE_LOWER, CUBLAS_FILL_MODE_UPPER
    itype = 0
    call ok(evd_size(handle, vectors, uplo, n, a_d, ld, w_d, lwork))
    call load()
    call solved(evd(handle, vectors, uplo, n, a_d, ld, w_d, z_d, lwork, info_d), 0, n)
    call load()
    call ok(evd(handle, CUSOLVER_EIG_MODE_NOVECTOR, uplo, n, a_d, ld, w_d, z_d, lwork, info_d))
    w = w_d(:,1)
    if (any(abs(w - whole) > tolerance)) error stop 'values alone'

    call ok(evdx_size(handle, vectors, CUSOLVER_EIG_RANGE_I, uplo, n, a_d, ld, unused, unused, 2, 4, found, w_d, lwork))
    call load()
    call solved(evdx(handle, vectors, CUSOLVER_EIG_RANGE_I, uplo, n, a_d, ld, unused, unused, 2, 4, found, w_d, z_d, &
      lwork, info_d), 2, 3)
    if (found /= 3) error stop 'count by index'

    call ok(evj_size(handle, vectors, uplo, n, a_d, ld, w_d, lwork, jacobi))
    call load()
    call solved(evj(handle, vectors, uplo, n, a_d, ld, w_d, z_d, lwork, info_d, jacobi), 1, n)
    call ok(evj_batched_size(handle, vectors, uplo, n, a_d, ld, w_d, lwork, jacobi, 2))
    call load()
    call solved(evj_batched(handle, vectors, uplo, n, a_d, ld, w_d, z_d, lwork, info_d, jacobi, 2), 1, n)
    w = w_d(:,2)
    if (any(abs(w - 2 * whole) > tolerance) .or. info_d(2) /= 0) error stop 'second of the batch'

    call ok(cusolverDnXsyevd_bufferSize(handle, params, vectors, uplo, n, ty, a_d, ld, real_ty, w_d, ty, device_bytes, &
      host_bytes))
    allocate(on_device(device_bytes), on_host(host_bytes))
    call load()
    call solved(cusolverDnXsyevd(handle, params, vectors, uplo, n, ty, a_d, ld, real_ty, w_d, ty, on_device, &
      device_bytes, on_host, host_bytes, info_d), 1, n)
    deallocate(on_device, on_host)

    do itype = CUSOLVER_EIG_TYPE_1, CUSOLVER_EIG_TYPE_3
      call ok(gvd_size(handle, itype, vectors, uplo, n, a_d, ld, b_d, ld, w_d, lwork))
      call load()
      call solved(gvd(handle, itype, vectors, uplo, n, a_d, ld, b_d, ld, w_d, z_d, lwork, info_d), 0, n)

      vl = (whole(3) + whole(4)) / 2
      vu = (whole(5) + whole(6)) / 2
      call ok(gvdx_size(handle, itype, vectors, CUSOLVER_EIG_RANGE_V, uplo, n, a_d, ld, b_d, ld, vl, vu, 0, 0, found, &
        w_d, lwork))
      call load()
      call solved(gvdx(handle, itype, vectors, CUSOLVER_EIG_RANGE_V, uplo, n, a_d, ld, b_d, ld, vl, vu, 0, 0, found, &
        w_d, z_d, lwork, info_d), 4, 2)
      if (found /= 2) error stop 'count by value'

      call ok(gvj_size(handle, itype, vectors, uplo, n, a_d, ld, b_d, ld, w_d, lwork, jacobi))
      call load()
      call solved(gvj(handle, itype, vectors, uplo, n, a_d, ld, b_d, ld, w_d, z_d, lwork, info_d, jacobi), 1, n)
    end do
  end do
  call ok(cusolverDnDestroyParams(params))
  call ok(cusolverDnDestroySyevjInfo(jacobi))
  call ok(cusolverDnDestroy(handle))
contains
  subroutine ok(status)
    integer :: status
    if (status /= CUSOLVER_STATUS_SUCCESS) error stop 'status'
  end subroutine

  ! The triangle that is not to be read holds nonsense.
  subroutine load()
    logical :: given(n,n)
    integer :: i, j
    given = reshape([((merge(i >= j, i <= j, uplo == CUBLAS_FILL_MODE_LOWER), i = 1, n), j = 1, n)], [n, n])
    x = merge(a, a + 99, given)
    a_d(:n,:,1) = x
    x = 2 * x
    a_d(:n,:,2) = x
    x = merge(b, b - 99, given)
    b_d(:n,:) = x
    info_d = -99
    if (allocated(z_d)) deallocate(z_d)
    allocate(z_d(lwork))
  end subroutine

  ! Checks m eigenpairs, whose values start at place first of the whole spectrum. With 0, they become that spectrum.
  subroutine solved(status, first, m)
    integer :: status, first, m, k
    dimension :: y(n), z(n)
    call ok(status)
    if (info_d(1) /= 0) error stop 'info'
    w(:m) = w_d(:m,1)
    x(:,:m) = a_d(:n,:m,1)
    if (first == 0) whole = w
    if (any(w(2:m) <= w(:m-1))) error stop 'order'
    if (any(abs(w(:m) - whole(max(first, 1):max(first, 1) + m - 1)) > tolerance)) error stop 'values'
    do k = 1, m
      z = x(:,k)
      select case (itype)
      case (0); y = matmul(a, z) - w(k) * z
      case (1); y = matmul(a, z) - w(k) * matmul(b, z)
      case (2); y = matmul(a, matmul(b, z)) - w(k) * z
      case (3); y = matmul(b, matmul(a, z)) - w(k) * z
      end select
      if (any(.not. abs(y) < tolerance)) error stop 'residual'
      if (itype == 1 .or. itype == 2) z = matmul(b, z)
      if (itype /= 3 .and. abs(dot_product(x(:,k), z) - 1) > tolerance) error stop 'norm'
    end do
  end subroutine
