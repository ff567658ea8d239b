! What gfortran's intrinsic module holds, in its latest version. Those that device code has too are intrinsics here.
module ieee_arithmetic
  use ieee_exceptions
  intrinsic :: ieee_is_nan, ieee_is_finite, ieee_fma, ieee_selected_real_kind
  type :: ieee_class_type
    integer(4), private :: hidden
  end type
  type(ieee_class_type), parameter :: ieee_other_value = ieee_class_type(0)
  type(ieee_class_type), parameter :: ieee_signaling_nan = ieee_class_type(1)
  type(ieee_class_type), parameter :: ieee_quiet_nan = ieee_class_type(2)
  type(ieee_class_type), parameter :: ieee_negative_inf = ieee_class_type(3)
  type(ieee_class_type), parameter :: ieee_negative_normal = ieee_class_type(4)
  type(ieee_class_type), parameter :: ieee_negative_denormal = ieee_class_type(5)
  type(ieee_class_type), parameter :: ieee_negative_subnormal = ieee_class_type(5)
  type(ieee_class_type), parameter :: ieee_negative_zero = ieee_class_type(6)
  type(ieee_class_type), parameter :: ieee_positive_zero = ieee_class_type(7)
  type(ieee_class_type), parameter :: ieee_positive_denormal = ieee_class_type(8)
  type(ieee_class_type), parameter :: ieee_positive_subnormal = ieee_class_type(8)
  type(ieee_class_type), parameter :: ieee_positive_normal = ieee_class_type(9)
  type(ieee_class_type), parameter :: ieee_positive_inf = ieee_class_type(10)
  type :: ieee_round_type
    integer(4), private :: hidden
  end type
  type(ieee_round_type), parameter :: ieee_other = ieee_round_type(0)
  type(ieee_round_type), parameter :: ieee_down = ieee_round_type(1)
  type(ieee_round_type), parameter :: ieee_nearest = ieee_round_type(2)
  type(ieee_round_type), parameter :: ieee_to_zero = ieee_round_type(3)
  type(ieee_round_type), parameter :: ieee_up = ieee_round_type(4)
  type(ieee_round_type), parameter :: ieee_away = ieee_round_type(5)
  interface operator(==)
    elemental logical(4) function equal_class(x, y); import; type(ieee_class_type), intent(in) :: x, y; end
    elemental logical(4) function equal_round(x, y); import; type(ieee_round_type), intent(in) :: x, y; end
  end interface
  interface operator(/=)
    elemental logical(4) function unequal_class(x, y); import; type(ieee_class_type), intent(in) :: x, y; end
    elemental logical(4) function unequal_round(x, y); import; type(ieee_round_type), intent(in) :: x, y; end
  end interface
  private :: equal_class, equal_round, unequal_class, unequal_round
  interface ieee_class
    elemental function class_$x(x) result(r); import; type(ieee_class_type) :: r; real($x), intent(in) :: x; end
  end interface
  private :: class_$x
  interface ieee_value
    elemental function value_$x(x, class) result(r); import; real($x) :: r; real($x), intent(in) :: x; type(ieee_class_type), intent(in) :: class; end
  end interface
  private :: value_$x
  interface ieee_is_negative
    elemental function is_negative_$x(x) result(r); logical(4) :: r; real($x), intent(in) :: x; end
  end interface
  private :: is_negative_$x
  interface ieee_is_normal
    elemental function is_normal_$x(x) result(r); logical(4) :: r; real($x), intent(in) :: x; end
  end interface
  private :: is_normal_$x
  interface ieee_signbit
    elemental function signbit_$x(x) result(r); logical(4) :: r; real($x), intent(in) :: x; end
  end interface
  private :: signbit_$x
  interface ieee_logb
    elemental function logb_$x(x) result(r); real($x) :: r; real($x), intent(in) :: x; end
  end interface
  private :: logb_$x
  interface ieee_rint
    elemental function rint_$x(x, round) result(r); import; real($x) :: r; real($x), intent(in) :: x; type(ieee_round_type), intent(in), optional :: round; end
  end interface
  private :: rint_$x
  interface ieee_scalb
    elemental function scalb_$x_$i(x, i) result(r); real($x) :: r; real($x), intent(in) :: x; integer($i), intent(in) :: i; end
  end interface
  private :: scalb_$x_$i
  interface ieee_copy_sign
    elemental function copy_sign_$x_$y(x, y) result(r); real($x) :: r; real($x), intent(in) :: x; real($y), intent(in) :: y; end
  end interface
  private :: copy_sign_$x_$y
  interface ieee_next_after
    elemental function next_after_$x_$y(x, y) result(r); real($x) :: r; real($x), intent(in) :: x; real($y), intent(in) :: y; end
  end interface
  private :: next_after_$x_$y
  interface ieee_rem
    elemental function rem_$x_$y(x, y) result(r); real(max($x, $y)) :: r; real($x), intent(in) :: x; real($y), intent(in) :: y; end
  end interface
  private :: rem_$x_$y
  interface ieee_unordered
    elemental function unordered_$x_$y(x, y) result(r); logical(4) :: r; real($x), intent(in) :: x; real($y), intent(in) :: y; end
  end interface
  private :: unordered_$x_$y
  interface ieee_max_num
    elemental function max_num_$x(x, y) result(r); real($x) :: r; real($x), intent(in) :: x, y; end
  end interface
  private :: max_num_$x
  interface ieee_max_num_mag
    elemental function max_num_mag_$x(x, y) result(r); real($x) :: r; real($x), intent(in) :: x, y; end
  end interface
  private :: max_num_mag_$x
  interface ieee_min_num
    elemental function min_num_$x(x, y) result(r); real($x) :: r; real($x), intent(in) :: x, y; end
  end interface
  private :: min_num_$x
  interface ieee_min_num_mag
    elemental function min_num_mag_$x(x, y) result(r); real($x) :: r; real($x), intent(in) :: x, y; end
  end interface
  private :: min_num_mag_$x
  interface ieee_quiet_eq
    elemental function quiet_eq_$x(a, b) result(r); logical(4) :: r; real($x), intent(in) :: a, b; end
  end interface
  private :: quiet_eq_$x
  interface ieee_quiet_ne
    elemental function quiet_ne_$x(a, b) result(r); logical(4) :: r; real($x), intent(in) :: a, b; end
  end interface
  private :: quiet_ne_$x
  interface ieee_quiet_lt
    elemental function quiet_lt_$x(a, b) result(r); logical(4) :: r; real($x), intent(in) :: a, b; end
  end interface
  private :: quiet_lt_$x
  interface ieee_quiet_le
    elemental function quiet_le_$x(a, b) result(r); logical(4) :: r; real($x), intent(in) :: a, b; end
  end interface
  private :: quiet_le_$x
  interface ieee_quiet_gt
    elemental function quiet_gt_$x(a, b) result(r); logical(4) :: r; real($x), intent(in) :: a, b; end
  end interface
  private :: quiet_gt_$x
  interface ieee_quiet_ge
    elemental function quiet_ge_$x(a, b) result(r); logical(4) :: r; real($x), intent(in) :: a, b; end
  end interface
  private :: quiet_ge_$x
  interface ieee_signaling_eq
    elemental function signaling_eq_$x(a, b) result(r); logical(4) :: r; real($x), intent(in) :: a, b; end
  end interface
  private :: signaling_eq_$x
  interface ieee_signaling_ne
    elemental function signaling_ne_$x(a, b) result(r); logical(4) :: r; real($x), intent(in) :: a, b; end
  end interface
  private :: signaling_ne_$x
  interface ieee_signaling_lt
    elemental function signaling_lt_$x(a, b) result(r); logical(4) :: r; real($x), intent(in) :: a, b; end
  end interface
  private :: signaling_lt_$x
  interface ieee_signaling_le
    elemental function signaling_le_$x(a, b) result(r); logical(4) :: r; real($x), intent(in) :: a, b; end
  end interface
  private :: signaling_le_$x
  interface ieee_signaling_gt
    elemental function signaling_gt_$x(a, b) result(r); logical(4) :: r; real($x), intent(in) :: a, b; end
  end interface
  private :: signaling_gt_$x
  interface ieee_signaling_ge
    elemental function signaling_ge_$x(a, b) result(r); logical(4) :: r; real($x), intent(in) :: a, b; end
  end interface
  private :: signaling_ge_$x
  interface
    pure logical(4) function ieee_support_datatype(x); type(*), intent(in), optional :: x(..); end
    pure logical(4) function ieee_support_denormal(x); type(*), intent(in), optional :: x(..); end
    pure logical(4) function ieee_support_subnormal(x); type(*), intent(in), optional :: x(..); end
    pure logical(4) function ieee_support_divide(x); type(*), intent(in), optional :: x(..); end
    pure logical(4) function ieee_support_inf(x); type(*), intent(in), optional :: x(..); end
    pure logical(4) function ieee_support_io(x); type(*), intent(in), optional :: x(..); end
    pure logical(4) function ieee_support_nan(x); type(*), intent(in), optional :: x(..); end
    pure logical(4) function ieee_support_sqrt(x); type(*), intent(in), optional :: x(..); end
    pure logical(4) function ieee_support_standard(x); type(*), intent(in), optional :: x(..); end
    pure logical(4) function ieee_support_underflow_control(x); type(*), intent(in), optional :: x(..); end
    pure logical(4) function ieee_support_rounding(round_value, x)
      import
      type(ieee_round_type), intent(in) :: round_value
      type(*), intent(in), optional :: x(..)
    end
    subroutine ieee_get_rounding_mode(round_value, radix)
      import
      type(ieee_round_type), intent(out) :: round_value
      integer(4), intent(in), optional :: radix
    end
    subroutine ieee_get_underflow_mode(gradual); logical(4), intent(out) :: gradual; end
    subroutine ieee_set_rounding_mode(round_value, radix)
      import
      type(ieee_round_type), intent(in) :: round_value
      integer(4), intent(in), optional :: radix
    end
    subroutine ieee_set_underflow_mode(gradual); logical(4), intent(in) :: gradual; end
  end interface
end module
