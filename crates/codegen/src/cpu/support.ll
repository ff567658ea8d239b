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
