! What gfortran's intrinsic module holds, in its latest version.
module ieee_exceptions
  type :: ieee_flag_type
    integer(4), private :: hidden
  end type
  type(ieee_flag_type), parameter :: ieee_invalid = ieee_flag_type(1)
  type(ieee_flag_type), parameter :: ieee_divide_by_zero = ieee_flag_type(4)
  type(ieee_flag_type), parameter :: ieee_overflow = ieee_flag_type(8)
  type(ieee_flag_type), parameter :: ieee_underflow = ieee_flag_type(16)
  type(ieee_flag_type), parameter :: ieee_inexact = ieee_flag_type(32)
  type(ieee_flag_type), parameter :: ieee_usual(3) = [ieee_overflow, ieee_divide_by_zero, ieee_invalid]
  type(ieee_flag_type), parameter :: ieee_all(5) = [ieee_usual, ieee_underflow, ieee_inexact]
  type :: ieee_status_type
    character(32), private :: hidden
  end type
  type :: ieee_modes_type
    integer(4), private :: rounding, underflow, halting
  end type
  interface
    elemental subroutine ieee_get_flag(flag, flag_value)
      import
      type(ieee_flag_type), intent(in) :: flag
      logical(4), intent(out) :: flag_value
    end
    elemental subroutine ieee_get_halting_mode(flag, halting)
      import
      type(ieee_flag_type), intent(in) :: flag
      logical(4), intent(out) :: halting
    end
    subroutine ieee_get_status(status_value); import; type(ieee_status_type), intent(out) :: status_value; end
    subroutine ieee_get_modes(modes); import; type(ieee_modes_type), intent(out) :: modes; end
    elemental subroutine ieee_set_flag(flag, flag_value)
      import
      type(ieee_flag_type), intent(in) :: flag
      logical(4), intent(in) :: flag_value
    end
    elemental subroutine ieee_set_halting_mode(flag, halting)
      import
      type(ieee_flag_type), intent(in) :: flag
      logical(4), intent(in) :: halting
    end
    subroutine ieee_set_status(status_value); import; type(ieee_status_type), intent(in) :: status_value; end
    subroutine ieee_set_modes(modes); import; type(ieee_modes_type), intent(in) :: modes; end
    pure logical(4) function ieee_support_flag(flag, x)
      import
      type(ieee_flag_type), intent(in) :: flag
      type(*), intent(in), optional :: x(..)
    end
    pure logical(4) function ieee_support_halting(flag); import; type(ieee_flag_type), intent(in) :: flag; end
  end interface
end module
