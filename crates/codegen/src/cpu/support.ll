; Helpers of CPU code that are easier to state in LLVM's IR than in ours.

declare i32 @snprintf(ptr, i64, ptr, ...)

define internal i32 @cufc.format.i64(ptr %to, i64 %room, ptr %format, i64 %value) {
  %length = call i32 (ptr, i64, ptr, ...) @snprintf(ptr %to, i64 %room, ptr %format, i64 %value)
  ret i32 %length
}

define internal i32 @cufc.format.f64(ptr %to, i64 %room, ptr %format, double %value) {
  %length = call i32 (ptr, i64, ptr, ...) @snprintf(ptr %to, i64 %room, ptr %format, double %value)
  ret i32 %length
}

define internal i32 @cufc.format.ptr(ptr %to, i64 %room, ptr %format, ptr %value) {
  %length = call i32 (ptr, i64, ptr, ...) @snprintf(ptr %to, i64 %room, ptr %format, ptr %value)
  ret i32 %length
}

; Integer division that never traps, as on a GPU.
;
; LLVM must not see a division that could trap. Under a condition in a loop, its vectoriser (22.1) runs one with
; loop-invariant operands only if the *first* lane is active, and the other lanes then use poison. So 32 bits are
; divided in double precision, which is exact and has vector instructions, and 64 bits are divided out of sight.

define internal i32 @cufc.sdiv.i32(i32 %left, i32 %right) alwaysinline {
  %dividend = sitofp i32 %left to double
  %divisor = sitofp i32 %right to double
  %exact = fdiv double %dividend, %divisor
  %quotient = fptosi double %exact to i32
  %defined = freeze i32 %quotient
  ret i32 %defined
}

define internal i32 @cufc.udiv.i32(i32 %left, i32 %right) alwaysinline {
  %dividend = uitofp i32 %left to double
  %divisor = uitofp i32 %right to double
  %exact = fdiv double %dividend, %divisor
  %quotient = fptoui double %exact to i32
  %defined = freeze i32 %quotient
  ret i32 %defined
}

define internal i64 @cufc.sdiv.i64(i64 %left, i64 %right) noinline speculatable memory(none) nounwind willreturn {
  switch i64 %right, label %divide [i64 0, label %negate i64 -1, label %negate]
divide:
  %quotient = sdiv i64 %left, %right
  ret i64 %quotient
negate:
  %negated = sub i64 0, %left
  ret i64 %negated
}

define internal i64 @cufc.udiv.i64(i64 %left, i64 %right) noinline speculatable memory(none) nounwind willreturn {
  %divisor = call i64 @llvm.umax(i64 %right, i64 1)
  %quotient = udiv i64 %left, %divisor
  ret i64 %quotient
}
