module units
  implicit none
  integer, parameter :: wp = selected_real_kind(12)
  real(wp), parameter :: third = 1.0_wp / 3, weights(-1:1) = [0.25_wp, 0.5_wp, 0.25_wp]
  type :: particle
    integer(1) :: species = 2
    real(wp) :: position(3) = 0
  end type
end module

module catalogue
  use units, only: body => particle
  implicit none
  type(body), parameter :: probe = body(7, [1, 2, 3])
end module
