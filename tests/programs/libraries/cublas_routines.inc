! The checks of cublas_routines.cuf, for one precision.
subroutine NAMED(check)
  use checking
  implicit none
  NUMBER(KIND) :: a(n,n), b(n,n), c(n,n), x(n), y(n), alpha, beta, one, zero, number, sine
  NUMBER(KIND) :: symmetric(n,n), hermitian(n,n), upper(n,n), got(n,n), vector(n)
  NUMBER(KIND), device :: a_d(n,n), b_d(n,n), c_d(n,n), x_d(n), y_d(n), p_d(n * (n + 1) / 2)
  real(KIND) :: magnitude, cosine, scale
  integer :: i, j, position

  tolerance = 200 * epsilon(scale)
  a = reshape([(cmplx(mod(7 * i, 11) - 5, mod(3 * i, 5) - 2), i = 1, n * n)], [n, n])
  b = reshape([(cmplx(mod(5 * i, 7) - 2, mod(i, 3) - 1), i = 1, n * n)], [n, n])
  c = transpose(a) - b
  do i = 1, n
    a(i,i) = 9 + i
    c(i,i) = i
  end do
  x = [(2, 1), (-7, 2), (1, 0), (4, -3)]
  y = [(3, -1), (1, 1), (-2, 5), (6, 0)]
  alpha = (2, -1)
  beta = (-3, 2)
  one = 1
  zero = 0
  scale = 3
  upper = merge(a, zero, band(0, n))
  symmetric = merge(a, transpose(a), band(0, n))
  hermitian = merge(a, adjoint(a), band(0, n))
  do way = 1, 3
    call level_1
    call rotations
    call level_2
    call updates
    call triangles
    call level_3
  end do
  call beyond_blas
  call batches

contains

  elemental function conjugate(z)
    NUMBER(KIND), intent(in) :: z
    NUMBER(KIND) :: conjugate
    conjugate = conjg(cmplx(z, kind=KIND))
  end function

  function adjoint(matrix)
    NUMBER(KIND), intent(in) :: matrix(n,n)
    NUMBER(KIND) :: adjoint(n,n)
    adjoint = conjugate(transpose(matrix))
  end function

  function outer(left, right)
    NUMBER(KIND), intent(in) :: left(n), right(n)
    NUMBER(KIND) :: outer(n,n)
    outer = spread(left, 2, n) * spread(right, 1, n)
  end function

  ! The diagonals from `above` down, as the banded routines store them.
  function banded(below, above)
    integer, intent(in) :: below, above
    NUMBER(KIND) :: banded(n,n)
    banded = 0
    do j = 1, n
      do i = max(1, j - above), min(n, j + below)
        banded(above + 1 + i - j, j) = a(i,j)
      end do
    end do
  end function

  subroutine reset
    a_d = a; b_d = b; c_d = c; x_d = x; y_d = y
    p_d = pack(a, band(0, n))
  end subroutine

  ! These fetch a result, and make the data ready for the next call.
  function new_x()
    NUMBER(KIND) :: new_x(n)
    new_x = x_d
    call reset
  end function

  function new_y()
    NUMBER(KIND) :: new_y(n)
    new_y = y_d
    call reset
  end function

  function new_c()
    NUMBER(KIND) :: new_c(n,n)
    new_c = c_d
    call reset
  end function

  function new_p()
    NUMBER(KIND) :: new_p(size(p_d))
    new_p = p_d
    call reset
  end function

  subroutine level_1
    call reset
    VALUE(position, JOIN(i, NAMED(amax)), n, x_d, 1); EXPECT(position, 2)
    VALUE(position, JOIN(i, NAMED(amin)), n, x_d, 1); EXPECT(position, 3)
    VALUE(magnitude, JOIN(REAL_LETTERS, asum), n, x_d, 1); EXPECT(magnitude, sum(abs(real(x)) + abs(aimag(cmplx(x)))))
    VALUE(magnitude, JOIN(REAL_LETTERS, nrm2), 2, x_d(2), 2); EXPECT(magnitude, sqrt(sum(abs(x(2::2))**2)))
    BLAS(NAMED(axpy), n, alpha, x_d, -1, y_d, 1); EXPECT(new_y(), alpha * x(n:1:-1) + y)
    BLAS(NAMED(copy), n, a_d(2,1), n, y_d, 1); EXPECT(new_y(), a(2,:))
    BLAS(NAMED(swap), n, x_d, 1, y_d, 1); vector = x_d; EXPECT(vector, y); EXPECT(new_y(), x)
    BLAS(NAMED(scal), n, alpha, x_d, 1); EXPECT(new_x(), alpha * x)
#if IS_COMPLEX
    VALUE(number, NAMED(dotu), n, x_d, 1, y_d, 1); EXPECT(number, sum(x * y))
    VALUE(number, NAMED(dotc), n, x_d, 1, y_d, 1); EXPECT(number, dot_product(x, y))
    BLAS(JOIN(MIXED_LETTERS, scal), n, scale, x_d, 1); EXPECT(new_x(), scale * x)
#else
    VALUE(number, NAMED(dot), n, x_d, 1, y_d, 1); EXPECT(number, sum(x * y))
#endif
  end subroutine

  subroutine rotations
    NUMBER(KIND) :: first, second
    real(KIND) :: d1, d2, x1, parameters(5)
    first = x(1); second = y(1)
    BLAS(NAMED(rotg), first, second, cosine, sine)
    EXPECT(cosine * x(1) + sine * y(1), first); EXPECT(cosine * y(1), conjugate(sine) * x(1))
    BLAS(NAMED(rot), n, x_d, 1, y_d, 1, cosine, sine); EXPECT(new_y(), cosine * y - conjugate(sine) * x)
#if IS_COMPLEX
    BLAS(JOIN(MIXED_LETTERS, rot), n, x_d, 1, y_d, 1, cosine, scale); EXPECT(new_x(), cosine * x + scale * y)
#else
    d1 = 2; d2 = 3; x1 = x(1)
    BLAS(NAMED(rotmg), d1, d2, x1, y(1), parameters); EXPECT(d1 * x1**2, 2 * x(1)**2 + 3 * y(1)**2)
    BLAS(NAMED(rotm), n, x_d, 1, y_d, 1, parameters); vector = y_d; EXPECT(vector(1), 0)
    vector = new_x(); EXPECT(vector(1), x1)
#endif
  end subroutine

  subroutine level_2
    BLAS1(NAMED(gemv), 'C', m, n, alpha, a_d, n, x_d, 1, beta, y_d, 1)
    EXPECT(new_y(), alpha * matmul(x(:m), conjugate(a(:m,:))) + beta * y)
    a_d = banded(1, 2)
    BLAS1(NAMED(gbmv), 'N', n, n, 1, 2, alpha, a_d, n, x_d, 1, beta, y_d, 1)
    EXPECT(new_y(), alpha * matmul(merge(a, zero, band(1, 2)), x) + beta * y)
    BLAS1(NAMED(symv), 'U', n, alpha, a_d, n, x_d, 1, beta, y_d, 1); EXPECT(new_y(), alpha * matmul(symmetric, x) + beta * y)
    a_d = banded(0, 1)
#if IS_COMPLEX
    BLAS1(NAMED(hbmv), 'U', n, 1, alpha, a_d, n, x_d, 1, beta, y_d, 1)
#else
    BLAS1(NAMED(sbmv), 'U', n, 1, alpha, a_d, n, x_d, 1, beta, y_d, 1)
#endif
    EXPECT(new_y(), alpha * matmul(merge(hermitian, zero, band(1, 1)), x) + beta * y)
#if IS_COMPLEX
    BLAS1(NAMED(hemv), 'U', n, alpha, a_d, n, x_d, 1, beta, y_d, 1); EXPECT(new_y(), alpha * matmul(hermitian, x) + beta * y)
    BLAS1(NAMED(hpmv), 'U', n, alpha, p_d, x_d, 1, beta, y_d, 1)
#else
    BLAS1(NAMED(spmv), 'U', n, alpha, p_d, x_d, 1, beta, y_d, 1)
#endif
    EXPECT(new_y(), alpha * matmul(hermitian, x) + beta * y)
  end subroutine

  subroutine updates
    NUMBER(KIND) :: single(n,n), pair(n,n)
    single = scale * outer(x, conjugate(x))
    pair = alpha * outer(x, conjugate(y)) + conjugate(alpha) * outer(y, conjugate(x))
    BLAS1(NAMED(syr), 'L', n, alpha, x_d, 1, c_d, n); EXPECT(new_c(), merge(c + alpha * outer(x, x), c, band(n, 0)))
#if IS_COMPLEX
    BLAS(NAMED(geru), n, n, alpha, x_d, 1, y_d, 1, c_d, n); EXPECT(new_c(), c + alpha * outer(x, y))
    BLAS(NAMED(gerc), n, n, alpha, x_d, 1, y_d, 1, c_d, n); EXPECT(new_c(), c + alpha * outer(x, conjugate(y)))
    BLAS1(NAMED(her), 'U', n, scale, x_d, 1, c_d, n); EXPECT(new_c(), merge(c + single, c, band(0, n)))
    BLAS1(NAMED(her2), 'U', n, alpha, x_d, 1, y_d, 1, c_d, n); EXPECT(new_c(), merge(c + pair, c, band(0, n)))
    BLAS1(NAMED(hpr), 'U', n, scale, x_d, 1, p_d); EXPECT(new_p(), pack(a + single, band(0, n)))
    BLAS1(NAMED(hpr2), 'U', n, alpha, x_d, 1, y_d, 1, p_d); EXPECT(new_p(), pack(a + pair, band(0, n)))
#else
    BLAS(NAMED(ger), n, n, alpha, x_d, 1, y_d, 1, c_d, n); EXPECT(new_c(), c + alpha * outer(x, y))
    BLAS1(NAMED(syr2), 'U', n, alpha, x_d, 1, y_d, 1, c_d, n); EXPECT(new_c(), merge(c + pair, c, band(0, n)))
    BLAS1(NAMED(spr), 'U', n, scale, x_d, 1, p_d); EXPECT(new_p(), pack(a + single, band(0, n)))
    BLAS1(NAMED(spr2), 'U', n, alpha, x_d, 1, y_d, 1, p_d); EXPECT(new_p(), pack(a + pair, band(0, n)))
#endif
  end subroutine

  subroutine triangles
    NUMBER(KIND) :: narrow(n,n)
    narrow = merge(a, zero, band(0, 1))
    BLAS3(NAMED(trmv), 'U', 'T', 'U', n, a_d, n, x_d, 1); EXPECT(new_x(), matmul(x, merge(one, upper, band(0, 0))))
    BLAS3(NAMED(trsv), 'U', 'N', 'N', n, a_d, n, x_d, 1); EXPECT(matmul(upper, new_x()), x)
    BLAS3(NAMED(tpmv), 'U', 'N', 'N', n, p_d, x_d, 1); EXPECT(new_x(), matmul(upper, x))
    BLAS3(NAMED(tpsv), 'U', 'C', 'N', n, p_d, x_d, 1); EXPECT(matmul(adjoint(upper), new_x()), x)
    a_d = banded(0, 1)
    BLAS3(NAMED(tbmv), 'U', 'N', 'N', n, 1, a_d, n, x_d, 1); EXPECT(new_x(), matmul(narrow, x))
    a_d = banded(0, 1)
    BLAS3(NAMED(tbsv), 'U', 'N', 'N', n, 1, a_d, n, x_d, 1); EXPECT(matmul(narrow, new_x()), x)
  end subroutine

  subroutine level_3
    BLAS2(NAMED(gemm), 'T', 'N', n, n, m, alpha, a_d, n, b_d, n, beta, c_d, n)
    EXPECT(new_c(), alpha * matmul(transpose(a(:m,:)), b(:m,:)) + beta * c)
    BLAS2(NAMED(symm), 'R', 'U', n, n, alpha, a_d, n, b_d, n, beta, c_d, n); EXPECT(new_c(), alpha * matmul(b, symmetric) + beta * c)
    BLAS2(NAMED(syrk), 'L', 'N', n, n, alpha, a_d, n, beta, c_d, n)
    EXPECT(new_c(), merge(alpha * matmul(a, transpose(a)) + beta * c, c, band(n, 0)))
    BLAS2(NAMED(syr2k), 'U', 'T', n, n, alpha, a_d, n, b_d, n, beta, c_d, n)
    EXPECT(new_c(), merge(alpha * (matmul(transpose(a), b) + matmul(transpose(b), a)) + beta * c, c, band(0, n)))
    SPELL(NAMED(trmm), ('L', 'U', 'N', 'N', n, n, alpha, a_d, n, c_d, n), (h, 0, 1, 0, 0, n, n, alpha, a_d, n, b_d, n, c_d, n))
    EXPECT(new_c(), alpha * matmul(upper, merge(b, c, way == 3)))
    SPELL(NAMED(trsm), ('R', 'U', 'N', 'N', n, n, alpha, a_d, n, c_d, n), (h, 1, 1, 0, 0, n, n, alpha, a_d, n, c_d, n))
    EXPECT(matmul(new_c(), upper), alpha * c)
#if IS_COMPLEX
    BLAS2(NAMED(hemm), 'L', 'U', n, n, alpha, a_d, n, b_d, n, beta, c_d, n); EXPECT(new_c(), alpha * matmul(hermitian, b) + beta * c)
    BLAS2(NAMED(herk), 'U', 'C', n, n, scale, a_d, n, scale, c_d, n)
    EXPECT(new_c(), merge(scale * (matmul(adjoint(a), a) + c), c, band(0, n)))
    BLAS2(NAMED(her2k), 'L', 'N', n, n, alpha, a_d, n, b_d, n, scale, c_d, n)
    EXPECT(new_c(), merge(alpha * matmul(a, adjoint(b)) + conjugate(alpha) * matmul(b, adjoint(a)) + scale * c, c, band(n, 0)))
#endif
  end subroutine

  subroutine beyond_blas
    call ok(LEGACY(NAMED(geam))(h, CUBLAS_OP_C, CUBLAS_OP_N, n, n, alpha, a_d, n, beta, c_d, n, c_d, n))
    EXPECT(new_c(), alpha * adjoint(a) + beta * c)
    call ok(LEGACY(NAMED(dgmm))(h, CUBLAS_SIDE_RIGHT, n, n, a_d, n, x_d, -1, c_d, n)); EXPECT(new_c(), a * spread(x(n:1:-1), 1, n))
    call ok(LEGACY(NAMED(dgmm))(h, CUBLAS_SIDE_LEFT, n, n, a_d, n, x_d, 1, c_d, n)); EXPECT(new_c(), a * spread(x, 2, n))
  end subroutine

  subroutine batches
    NUMBER(KIND), device, target :: left_d(n,n,2), right_d(n,n,2), result_d(n,n,2)
    NUMBER(KIND) :: left(n,n,2), right(n,n,2), result(n,n,2)
    type(c_devptr), device :: lefts(2), rights(2), results(2)
    integer, device :: pivots_d(n,2), info_d(2)
    integer :: info(2)
    left = reshape([a, symmetric], shape(left))
    right = reshape([b, c], shape(right))
    left_d = left; right_d = right; result_d = right
    lefts = [c_devloc(left_d(1,1,1)), c_devloc(left_d(1,1,2))]
    rights = [c_devloc(right_d(1,1,1)), c_devloc(right_d(1,1,2))]
    results = [c_devloc(result_d(1,1,1)), c_devloc(result_d(1,1,2))]

    call ok(LEGACY(NAMED(gemmBatched))(h, CUBLAS_OP_N, CUBLAS_OP_T, n, n, n, alpha, lefts, n, rights, n, beta, results, n, 2))
    result = result_d
    EXPECT(result(:,:,1), alpha * matmul(a, transpose(b)) + beta * b)
    EXPECT(result(:,:,2), alpha * matmul(symmetric, transpose(c)) + beta * c)
    call ok(LEGACY(NAMED(gemmStridedBatched))(h, 0, 0, n, n, n, one, left_d, n, 0, right_d, n, n * n, zero, result_d, n, n * n, 2))
    result = result_d; EXPECT(result(:,:,1), matmul(a, b)); EXPECT(result(:,:,2), matmul(a, c))
    result_d = right
    call ok(LEGACY(NAMED(trsmBatched))(h, 0, 1, 0, 0, n, n, alpha, lefts, n, results, n, 2))
    result = result_d; EXPECT(matmul(upper, result(:,:,1)), alpha * b); EXPECT(matmul(upper, result(:,:,2)), alpha * c)

    call ok(LEGACY(NAMED(gemmBatched))(h, 'n', 'T', n, n, n, one, lefts, n, rights, n, zero, results, n, 2))
    result = result_d; EXPECT(result(:,:,1), matmul(a, transpose(b)))
    call ok(LEGACY(NAMED(gemmStridedBatched))(h, 't', 'No', n, n, n, one, left_d, n, 0, right_d, n, n * n, zero, result_d, n, n * n, 2))
    result = result_d; EXPECT(result(:,:,2), matmul(transpose(a), c))
    result_d = right
    call ok(LEGACY(NAMED(trsmBatched))(h, 'r', 'u', 'n', 'n', n, n, one, lefts, n, results, n, 2))
    result = result_d; EXPECT(matmul(result(:,:,1), upper), b)

    call ok(LEGACY(NAMED(getrfBatched))(h, n, lefts, n, pivots_d, info_d, 2))
    info = info_d; EXPECT(abs(info(1)) + abs(info(2)), 0)
    call ok(LEGACY(NAMED(getrsBatched))(h, CUBLAS_OP_N, n, n, lefts, n, pivots_d, rights, n, info, 2))
    result = right_d; EXPECT(matmul(a, result(:,:,1)), b); EXPECT(matmul(symmetric, result(:,:,2)), c)
    call ok(LEGACY(NAMED(getriBatched))(h, n, lefts, n, pivots_d, results, n, info_d, 2))
    result = result_d; got = merge(one, zero, band(0, 0))
    EXPECT(matmul(a, result(:,:,1)), got); EXPECT(matmul(symmetric, result(:,:,2)), got)
  end subroutine
end subroutine
#undef KIND
#undef LETTER
#undef REAL_LETTERS
