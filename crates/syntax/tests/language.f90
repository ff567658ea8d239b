! Every kind of statement. The test also reads it with the blanks removed, as fixed form.
module things
  use, intrinsic :: iso_c_binding, only: int => c_int, operator(.eq.)
  implicit none (type, external)
  private
  public :: assignment(=), read(formatted)
  integer(kind=8), parameter :: sizes(*) = [integer(8) :: 1, (i, i = 2, 3)], bits = z'ff'
  real, device, allocatable :: field(:,:)
  attributes(managed) :: field
  character(len=:, kind=1), pointer :: text => null()
  enum, bind(c)
    enumerator :: red = 1, green
  end enum
  type, extends(base), public :: matrix(k, n)
    integer, kind :: k = 4
    integer, len :: n
    real(k) :: values(n, n)
    procedure(real), pointer, nopass :: f
  contains
    private
    procedure(measure), deferred, pass(self) :: size
    generic :: operator(//) => size
    final :: finish
  end type matrix
  interface operator(.dot.)
    module procedure dot
    pure module function other(a) result(b) bind(c, name='other')
      import, only: matrix
      type(*), dimension(..) :: a
      !dir$ ignore_tkr (tkd) a
    end function
  end interface operator(.dot.)
contains
  attributes(global) launch_bounds(128, 2) recursive subroutine kernel(a, *)
    real, shared :: tile(0:*)
    class(*), codimension[2, *] :: a
  end subroutine kernel
end module
submodule (things:parent) child
contains
  module procedure other
  end procedure other
end submodule
block data
  implicit real*8 (a-h, o-z), integer(2) (i), logical (l)
  character*4 name*(8), code /'abcd'/
  common /one/ a(3), b // c
  equivalence (a(1), d)
  data (a(i), i = 1, 3) /2*0.0, -1e0/, b /(1, 2)/
  save /one/, d
end block data
double precision function f(x)
  pointer (address, buffer(*))
  namelist /group/ x
  square(y) = y * y
  integer late
  entry g(x)
  outer: do while (.not. x > 1.e3_dp .and. 1.eq.i)
    if (x) then
      exit outer
    else if (x /= 1) then
      cycle
    else
      where (a > 0) a = .inverse. b .dot. c
    end if
  end do outer
  do 20 i = 1, 2
    do 20, j = 1, 2
20 if (i) 30, 30, 40
30 go to (30, 40), i
40 format (5hit's!, *(i3, :, '('))
  assign 30 to label
  do concurrent (integer :: i = 1:n:2, a(i) > 0) local(t) reduce(+:s) default(none)
    forall (j = 1:n) a(j) = 0
  end do
  !$cuf kernel do(2) <<<(*, 2), *, stream=s>>> reduce(max:m)
  do i = 1, n
    call kernel<<<dim3(1, 1, 1), (n + 1) / 2, 0, s>>>(a(1::2), %val(x), *30, key=(/1, 2/))
  end do
  select type (p => object%parts(1)[2]%item)
  type is (character(*))
    print '(a)', p(2:), 'abc'(1:2), ucs4_'x'
  class default
    read (5, *, iostat=k) ((a(i, j), i = 1, 2), j = 1, 2)
  end select
  select case (i)
  case (:0, 2:3)
    allocate (real(8) :: a(0:n), b[2, *], pinned=ok)
  case default
    deallocate (a, stat=k)
  end select
  associate (if => then)
    block
      integer :: do
      do = if
      p(1:) => a
    end block
  end associate
  change team (team, c[*] => d, stat=k)
    critical
      sync images (*)
    end critical
  end team (stat=k)
  rewind 7
  error stop 'no', quiet=.true.
end
