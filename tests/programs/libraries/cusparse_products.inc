  ! Names that start with a to c and x to z have the type under test. All values are whole, so sums are exact.
  integer, parameter :: m = 700, n = 9, k = 3, ld = m + 2
  dimension :: a(m,n), a_values(m*n), a_d(m*n), x_d(ld,ld), y_d(ld,ld)
  attributes(device) :: a_d, x_d, y_d
  integer :: offsets(m+1), places(m*n), i, j, entries, origin, op_a, op_b, order, last_op
  integer, device :: offsets_d(m+1), places_d(m*n)
  integer(8), device :: wide_offsets_d(m+1), wide_places_d(m*n)
  integer(1), device, allocatable :: scratch_d(:)
  integer(8) :: needed
  type(cusparseHandle) :: handle
  type(cusparseSpMatDescr) :: matrix

  alpha = cmplx(2, 1)
  beta = cmplx(-1, 3)
  last_op = merge(CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE, CUSPARSE_OPERATION_TRANSPOSE, data_type >= CUDA_C_32F)
  a = 0
  entries = 0
  do i = 1, m
    offsets(i) = entries
    do j = 1, n
      if (mod(i + 2 * j, 3) == 0 .or. mod(i, 5) == 0) cycle
      entries = entries + 1
      a(i,j) = cmplx(mod(i, 7) - j, mod(i * j, 4))
      a_values(entries) = a(i,j)
      places(entries) = j - 1
    end do
  end do
  offsets(m+1) = entries
  a_d(:entries) = a_values(:entries)

  call ok(cusparseCreate(handle))
  do origin = CUSPARSE_INDEX_BASE_ZERO, CUSPARSE_INDEX_BASE_ONE
    offsets_d = offsets + origin
    places_d(:entries) = places(:entries) + origin
    call ok(cusparseCreateCsr(matrix, m, n, entries, offsets_d, places_d, a_d, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, &
      origin, data_type))
    call each_product()
    wide_offsets_d = offsets + int(origin, 8)
    wide_places_d(:entries) = places(:entries) + int(origin, 8)
    call ok(cusparseCreateCsr(matrix, m, n, entries, wide_offsets_d, wide_places_d, a_d, CUSPARSE_INDEX_64I, &
      CUSPARSE_INDEX_64I, origin, data_type))
    call each_product()
  end do
  call ok(cusparseDestroy(handle))
contains
  subroutine ok(status)
    integer :: status
    if (status /= CUSPARSE_STATUS_SUCCESS) error stop 'status'
  end subroutine

  subroutine each_product()
    do op_a = CUSPARSE_OPERATION_NON_TRANSPOSE, last_op
      call with_vector(changed(op_a, a))
      do op_b = CUSPARSE_OPERATION_NON_TRANSPOSE, last_op
        do order = CUSPARSE_ORDER_COL, CUSPARSE_ORDER_ROW
          call with_matrix(changed(op_a, a))
        end do
      end do
    end do
    call ok(cusparseDestroySpMat(matrix))
  end subroutine

  function changed(op, x) result(y)
    integer :: op
    dimension :: x(:,:), y(:,:)
    allocatable :: y
    y = x
    if (op /= CUSPARSE_OPERATION_NON_TRANSPOSE) y = transpose(x)
    if (op == CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE) y = conjg(cmplx(y, kind=wp))
  end function

  subroutine with_vector(c)
    dimension :: c(:,:), x(size(c, 2)), y(size(c, 1)), z(size(c, 1))
    type(cusparseDnVecDescr) :: input, output
    x = [(cmplx(mod(i, 5) - 2, mod(i, 3)), i = 1, size(x))]
    y = [(cmplx(i, -1), i = 1, size(y))]
    x_d(:size(x),1) = x
    y_d(:size(y),1) = y
    call ok(cusparseCreateDnVec(input, size(x), x_d, data_type))
    call ok(cusparseCreateDnVec(output, size(y), y_d, data_type))
    call ok(cusparseSpMV_bufferSize(handle, op_a, alpha, matrix, input, beta, output, data_type, &
      CUSPARSE_SPMV_ALG_DEFAULT, needed))
    allocate(scratch_d(needed))
    call ok(cusparseSpMV(handle, op_a, alpha, matrix, input, beta, output, data_type, CUSPARSE_SPMV_ALG_DEFAULT, &
      scratch_d))
    z = y_d(:size(y),1)
    if (any(z /= alpha * matmul(c, x) + beta * y)) error stop 'SpMV'
    deallocate(scratch_d)
    call ok(cusparseDestroyDnVec(input))
    call ok(cusparseDestroyDnVec(output))
  end subroutine

  subroutine with_matrix(c)
    dimension :: c(:,:), x(size(c, 2), k), y(size(c, 1), k), z(:,:)
    allocatable :: z
    type(cusparseDnMatDescr) :: input, output
    x = reshape([(cmplx(mod(i, 5) - 2, mod(i, 3)), i = 1, size(x))], shape(x))
    y = reshape([(cmplx(i, -1), i = 1, size(y))], shape(y))
    call describe(input, changed(op_b, x), x_d)
    call describe(output, y, y_d)
    call ok(cusparseSpMM_bufferSize(handle, op_a, op_b, alpha, matrix, input, beta, output, data_type, &
      CUSPARSE_SPMM_ALG_DEFAULT, needed))
    allocate(scratch_d(needed))
    call ok(cusparseSpMM_preprocess(handle, op_a, op_b, alpha, matrix, input, beta, output, data_type, &
      CUSPARSE_SPMM_ALG_DEFAULT, scratch_d))
    call ok(cusparseSpMM(handle, op_a, op_b, alpha, matrix, input, beta, output, data_type, CUSPARSE_SPMM_ALG_DEFAULT, &
      scratch_d))
    y = alpha * matmul(c, x) + beta * y
    z = changed(order - CUSPARSE_ORDER_COL, y)
    z(:,:) = y_d(:size(z, 1), :size(z, 2))
    if (any(changed(order - CUSPARSE_ORDER_COL, z) /= y)) error stop 'SpMM'
    deallocate(scratch_d)
    call ok(cusparseDestroyDnMat(input))
    call ok(cusparseDestroyDnMat(output))
  end subroutine

  ! A matrix by rows lies in memory as its transpose does.
  subroutine describe(descriptor, x, z_d)
    type(cusparseDnMatDescr) :: descriptor
    dimension :: x(:,:), z_d(ld,ld), z(:,:)
    attributes(device) :: z_d
    allocatable :: z
    z = changed(order - CUSPARSE_ORDER_COL, x)
    z_d(:size(z, 1), :size(z, 2)) = z
    call ok(cusparseCreateDnMat(descriptor, size(x, 1), size(x, 2), ld, z_d, data_type, order))
  end subroutine
