module shapes
  type, abstract :: shape
    real :: weight = 1.5
  contains
    procedure(measure), deferred :: area
    procedure, pass(self) :: scaled => scale
    generic :: operator(*) => scaled
  end type
  abstract interface
    pure real function measure(self)
      import
      class(shape), intent(in) :: self
    end function
  end interface
contains
  real function scale(factor, self)
    real, intent(in) :: factor
    class(shape), intent(in) :: self
    scale = factor * self%weight
  end function
end module

module sample
  use shapes, only: figure => shape
  use iso_c_binding, only: c_ptr, c_null_ptr
  integer, parameter :: table(0:1,2) = reshape([1, 2, 3, -huge(1) - 1], [2, 2])
  real(8), parameter :: third = 1 / 3d0, least = tiny(1d0), most = huge(1d0)
  complex, parameter :: root = (0.1, -3e10)
  character(*), parameter :: title = "it's" // achar(10)
  type, bind(c) :: pair
    integer :: halves(2) = [1, 2]
    type(c_ptr) :: address = c_null_ptr
  end type
  type(pair), parameter :: origin = pair([3, 4])
  type, extends(figure) :: square
    real, allocatable :: sides(:)
    class(figure), pointer :: next => null()
    class(*), allocatable :: anything(:)
    character(:), allocatable :: label
  contains
    procedure :: area
    final :: finish
  end type
  interface operator(.by.)
    module procedure stretch
  end interface
  private :: stretch
  interface
    subroutine send(buffer, n, grid, text)
      !GCC$ attributes no_arg_check :: buffer
      type(*) :: buffer(*)
      real :: grid(n + 1, n)
      character(*), optional :: text
    end subroutine
  end interface
contains
  pure real function area(self)
    class(square), intent(in) :: self
    area = product(self%sides)
  end function

  subroutine finish(self)
    type(square) :: self
  end subroutine

  function stretch(p, x)
    type(pair), intent(in) :: p
    real, intent(in) :: x(:)
    real :: stretch(size(x))
    stretch = p%halves(1) * x
  end function
end module
