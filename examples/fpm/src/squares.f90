module squares
  implicit none
contains
  attributes(global) subroutine square(values)
    integer :: values(:)
    values(threadIdx%x) = values(threadIdx%x)**2
  end subroutine
end module
