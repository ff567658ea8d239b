//! Writes the operations that are left after a back end's rewrites.

use cufc_ir::*;

use super::function::FunctionWriter;
use super::syntax::{generic_address, quoted, result_name, type_name};
use super::{GLOBAL, SHARED, address_space};
use crate::Device;
use crate::analysis::calls::is_launched;
use crate::analysis::pointers::Root;

impl FunctionWriter<'_, '_> {
    /// Returns the operation's value, if it has one.
    pub fn instruction(&mut self, op: &Op, result: Option<Type>) -> Option<String> {
        let ty = result.unwrap_or(Type::I32);
        Some(match *op {
            Op::Copy(value) => self.value(value),
            Op::Unary(op, value) => self.unary(op, value),
            Op::Binary(op, left, right) if ty.is_float() => self.float_binary(op, left, right),
            Op::Binary(op, left, right) => self.integer_binary(op, left, right),
            Op::Compare(op, left, right) => self.compare(op, left, right),
            Op::Select(condition, then, otherwise) => self.plain("select", &[condition, then, otherwise]),
            Op::Convert(how, value) => self.convert(how, value, ty),
            Op::Math(function, ref operands) => self.math(function, operands, ty),
            Op::Offset { base, index, scale } => self.offset(base, index, scale),
            Op::Load { address, access } => self.access("load", type_name(ty).to_owned(), ty, address, access)?,
            Op::Store { address, value, access } => {
                let stored = self.typed(value);
                self.access("store", stored, value.ty(), address, access)?
            }
            Op::CopyMemory { to, from, bytes, align } => self.memory_intrinsic("memmove", [to, from, bytes], align)?,
            Op::FillMemory { to, value, bytes, align } => self.memory_intrinsic("memset", [to, value, bytes], align)?,
            Op::Atomic { op, address, value } => self.atomic(op, address, value),
            Op::CompareAndSwap { address, expected, value } => self.compare_and_swap(address, expected, value),
            Op::Fence(scope) => {
                // A block's threads share one system thread.
                self.line(format!(
                    "fence {}seq_cst",
                    if scope == Scope::Block { "syncscope(\"singlethread\") " } else { "" }
                ));
                return None;
            }
            Op::VariableAddress(ref name) => self.variable_address(name),
            Op::DynamicShared => self.shared("@dynamic_shared".to_owned(), "external", "[0 x i8], align 16".to_owned()),
            Op::Internal(Internal::Launch(LaunchValue::Shared { id, bytes, align })) => {
                self.shared(format!("@shared{id}"), "internal", format!("[{} x i8] undef, align {align}", bytes.max(1)))
            }
            Op::Call { ref callee, ref arguments } => self.call_function(callee, arguments, result)?,
            Op::Internal(Internal::Foreign(ref callee, ref arguments)) => {
                self.call_foreign(callee, arguments, result)?
            }
            Op::Internal(Internal::LoopHint(hint)) => {
                self.loop_hint = Some(hint);
                return None;
            }
            // LLVM's parser turns this into an internal error.
            _ => self.temporary(format!("not_lowered {op:?}")),
        })
    }

    fn list(&mut self, operands: &[Operand]) -> String {
        operands.iter().map(|&operand| self.typed(operand)).collect::<Vec<_>>().join(", ")
    }

    fn plain(&mut self, name: &str, operands: &[Operand]) -> String {
        let operands = self.list(operands);
        self.temporary(format!("{name} {operands}"))
    }

    /// An instruction that states the type of its two operands once.
    pub fn infix(&mut self, name: &str, left: Operand, right: Operand) -> String {
        let (left, right) = (self.typed(left), self.value(right));
        self.temporary(format!("{name} {left}, {right}"))
    }

    /// LLVM's parser declares intrinsics, and completes their names.
    pub fn intrinsic(&mut self, name: &str, operands: &[Operand], ty: Type) -> String {
        let (operands, flags) = (self.list(operands), if ty.is_float() { self.float_flags() } else { "" });
        self.temporary(format!("call {flags} {} @llvm.{name}({operands})", type_name(ty)))
    }

    /// Fast maths keeps infinities and NaNs, as nvcc's does.
    pub fn float_flags(&self) -> &'static str {
        match (self.module.options.fast_math, self.module.options.fma) {
            (true, true) => "reassoc nsz arcp afn contract",
            (true, false) => "reassoc nsz arcp afn",
            (false, true) => "contract",
            (false, false) => "",
        }
    }

    fn unary(&mut self, op: UnaryOp, value: Operand) -> String {
        let ty = value.ty();
        let defined_everywhere = [value, Operand::bool(false)];
        match op {
            UnaryOp::Negate if ty.is_float() => self.plain("fneg", &[value]),
            UnaryOp::Negate => self.infix("sub", Operand::zero(ty), value),
            UnaryOp::Abs if ty.is_float() => self.intrinsic("fabs", &[value], ty),
            UnaryOp::Abs => self.intrinsic("abs", &defined_everywhere, ty),
            UnaryOp::Not => self.infix("xor", value, Operand::int(ty, -1)),
            UnaryOp::CountOnes => self.intrinsic("ctpop", &[value], ty),
            UnaryOp::LeadingZeros => self.intrinsic("ctlz", &defined_everywhere, ty),
            UnaryOp::TrailingZeros => self.intrinsic("cttz", &defined_everywhere, ty),
            UnaryOp::ReverseBits => self.intrinsic("bitreverse", &[value], ty),
        }
    }

    pub fn float_binary(&mut self, op: BinaryOp, left: Operand, right: Operand) -> String {
        let name = match op {
            BinaryOp::Min => return self.intrinsic("minnum", &[left, right], left.ty()),
            BinaryOp::Max => return self.intrinsic("maxnum", &[left, right], left.ty()),
            BinaryOp::Add => "fadd",
            BinaryOp::Sub => "fsub",
            BinaryOp::Mul => "fmul",
            BinaryOp::Div => "fdiv",
            _ => "frem",
        };
        self.infix(&format!("{name} {}", self.float_flags()), left, right)
    }

    fn integer_binary(&mut self, op: BinaryOp, left: Operand, right: Operand) -> String {
        let name = match op {
            BinaryOp::Add => "add nsw",
            BinaryOp::Sub => "sub nsw",
            BinaryOp::Mul => "mul nsw",
            BinaryOp::WrappingAdd => "add",
            BinaryOp::WrappingSub => "sub",
            BinaryOp::WrappingMul => "mul",
            BinaryOp::Div => return self.divide("sdiv", left, right),
            BinaryOp::Rem => return self.divide("srem", left, right),
            BinaryOp::UnsignedDiv => return self.divide("udiv", left, right),
            BinaryOp::UnsignedRem => return self.divide("urem", left, right),
            BinaryOp::And => "and",
            BinaryOp::Or => "or",
            BinaryOp::Xor => "xor",
            BinaryOp::Min => return self.intrinsic("smin", &[left, right], left.ty()),
            BinaryOp::Max => return self.intrinsic("smax", &[left, right], left.ty()),
            BinaryOp::ShiftLeft => return self.shift("shl", left, right),
            BinaryOp::ShiftRight => return self.shift("lshr", left, right),
            BinaryOp::ArithmeticShiftRight => return self.shift("ashr", left, right),
            BinaryOp::MulHigh => return self.multiply_high("sext", left, right),
            BinaryOp::UnsignedMulHigh => return self.multiply_high("zext", left, right),
        };
        self.infix(name, left, right)
    }

    /// On the CPU, only a division that cannot trap is left to LLVM: `cpu/support.ll` says why.
    fn divide(&mut self, name: &str, left: Operand, right: Operand) -> String {
        if self.module.device == Device::Gpu || right.as_int().is_some_and(|divisor| divisor > 0) {
            return self.infix(name, left, right);
        }
        let (ty, wide) = (left.ty(), left.ty().max(Type::I32));
        let how = if name.starts_with('s') { Conversion::Signed } else { Conversion::Unsigned };
        let [left, right] = [left, right].map(|operand| self.convert(how, operand, wide));
        let mut value =
            self.temporary(format!("call {wide} @cufc.{}div.{wide}({wide} {left}, {wide} {right})", &name[..1]));
        if name.ends_with("rem") {
            let product = self.temporary(format!("mul {wide} {value}, {right}"));
            value = self.temporary(format!("sub {wide} {left}, {product}"));
        }
        if ty == wide { value } else { self.temporary(format!("trunc {wide} {value} to {ty}")) }
    }

    /// LLVM's own shifts give poison for a count out of range.
    fn shift(&mut self, name: &str, value: Operand, count: Operand) -> String {
        let (ty, last_bit) = (type_name(value.ty()), Operand::int(value.ty(), i64::from(value.ty().bits()) - 1));
        let (shifted, in_range) = (self.infix(name, value, count), self.infix("icmp ule", count, last_bit));
        let emptied = if name == "ashr" { self.infix(name, value, last_bit) } else { "0".to_owned() };
        self.temporary(format!("select i1 {in_range}, {ty} {shifted}, {ty} {emptied}"))
    }

    fn multiply_high(&mut self, extend: &str, left: Operand, right: Operand) -> String {
        let (bits, wide) = (left.ty().bits(), format!("i{}", 2 * left.ty().bits()));
        let [left, right] = [left, right].map(|operand| self.cast(extend, operand, &wide));
        let product = self.temporary(format!("mul {wide} {left}, {right}"));
        let high = self.temporary(format!("lshr {wide} {product}, {bits}"));
        self.temporary(format!("trunc {wide} {high} to i{bits}"))
    }

    fn compare(&mut self, op: Comparison, left: Operand, right: Operand) -> String {
        let [float, signed, unsigned] = match op {
            Comparison::Eq => ["oeq", "eq", "eq"],
            Comparison::Ne => ["une", "ne", "ne"],
            Comparison::Lt => ["olt", "slt", "ult"],
            Comparison::Le => ["ole", "sle", "ule"],
            Comparison::Gt => ["ogt", "sgt", "ugt"],
            Comparison::Ge => ["oge", "sge", "uge"],
            Comparison::UnsignedLt => ["ult"; 3],
            Comparison::UnsignedLe => ["ule"; 3],
        };
        let name = match left.ty() {
            Type::F32 | Type::F64 => format!("fcmp {float}"),
            Type::Ptr | Type::I1 => format!("icmp {unsigned}"),
            Type::I8 | Type::I16 | Type::I32 | Type::I64 => format!("icmp {signed}"),
        };
        self.infix(&name, left, right)
    }

    fn cast(&mut self, name: &str, value: Operand, to: &str) -> String {
        let value = self.typed(value);
        self.temporary(format!("{name} {value} to {to}"))
    }

    fn convert(&mut self, how: Conversion, value: Operand, to: Type) -> String {
        let from = value.ty();
        let by_sign = |signed, unsigned| if how == Conversion::Signed && from != Type::I1 { signed } else { unsigned };
        let name = match (from.is_float(), to.is_float()) {
            _ if from == to => return self.value(value),
            _ if from == Type::Ptr || to == Type::Ptr => return self.convert_pointer(value, to),
            _ if how == Conversion::Bits => "bitcast",
            (true, true) if from < to => "fpext",
            (true, true) => "fptrunc",
            (false, true) => by_sign("sitofp", "uitofp"),
            (false, false) if from < to => by_sign("sext", "zext"),
            (false, false) => "trunc",
            (true, false) => {
                let converted = self.cast(by_sign("fptosi", "fptoui"), value, type_name(to));
                return self.temporary(format!("freeze {} {converted}", type_name(to)));
            }
        };
        self.cast(name, value, type_name(to))
    }

    fn convert_pointer(&mut self, value: Operand, to: Type) -> String {
        let (first, second) = if to == Type::Ptr { ("bitcast", "inttoptr") } else { ("ptrtoint", "bitcast") };
        let word = self.cast(first, value, "i64");
        self.temporary(format!("{second} i64 {word} to {}", type_name(to)))
    }

    /// Not `inbounds`: a lower bound may be folded into an address that lies outside the array.
    fn offset(&mut self, base: Operand, index: Operand, scale: i64) -> String {
        let base = self.typed(base);
        let index = if scale < 0 { self.infix("sub nsw", Operand::i64(0), index) } else { self.value(index) };
        self.temporary(format!("getelementptr nusw [{} x i8], {base}, i64 {index}", scale.unsigned_abs()))
    }

    /// `subject` is what follows the instruction's name: the type to load, or the value to store.
    fn access(&mut self, name: &str, subject: String, ty: Type, address: Operand, access: Access) -> Option<String> {
        let align = match access {
            Access::Unaligned => 1,
            // Host code aligns complex numbers only to their parts, and a CPU gains nothing from more.
            Access::Paired if self.module.device == Device::Gpu => 2 * ty.bytes(),
            _ => ty.bytes(),
        };
        let volatile = if access == Access::Volatile { " volatile" } else { "" };
        let root = self.pointers.root(address);
        let mut text = format!("{name}{volatile} {subject}, {}, align {align}", self.typed(address));
        if let Some(group) =
            self.access_group.as_ref().filter(|_| access != Access::Volatile && self.is_off_the_stack(root))
        {
            text += &format!(", !llvm.access.group {group}");
        }
        if name == "store" {
            self.line(text);
            return None;
        }
        if access != Access::Volatile && self.is_unchanging(root, access) {
            text += ", !invariant.load !{}";
        }
        Some(self.temporary(text))
    }

    /// The iterations of a loop share the stack slots, so accesses to those depend on one another.
    fn is_off_the_stack(&self, root: Root) -> bool {
        match root {
            Root::Parameter(_) => true,
            Root::Slot(slot) => self.function.slots[slot.index()].kind != SlotKind::Stack,
            Root::Unknown => self.function.slots.iter().all(|slot| slot.kind != SlotKind::Stack),
        }
    }

    /// Such loads become `ld.global.nc`, which ptxas may move past stores. See [`crate::passes::facts`].
    fn is_unchanging(&self, root: Root, access: Access) -> bool {
        let Root::Parameter(position) = root else { return false };
        let facts = self.function.parameters[position].facts;
        is_launched(self.function) && facts.read_only && (facts.no_alias || access == Access::ReadOnly)
    }

    fn memory_intrinsic(&mut self, name: &str, operands: [Operand; 3], align: u32) -> Option<String> {
        let [to, from, bytes] = operands.map(|operand| match operand.ty() {
            Type::Ptr => format!("ptr align {align} {}", self.value(operand)),
            _ => self.typed(operand),
        });
        self.line(format!("call void @llvm.{name}({to}, {from}, {bytes}, i1 false)"));
        None
    }

    /// A GPU's atomics order nothing. On the CPU ordering is free, and forgives a lock that lacks its fences.
    fn ordering(&self) -> (&'static str, &'static str) {
        if self.module.device == Device::Gpu {
            ("syncscope(\"device\") monotonic", "monotonic")
        } else {
            ("acq_rel", "acquire")
        }
    }

    fn atomic(&mut self, op: AtomicOp, address: Operand, value: Operand) -> String {
        let ty = value.ty();
        let mut value = self.value(value);
        let name = match (op, ty.is_float()) {
            (AtomicOp::Add, true) => "fadd",
            (AtomicOp::Sub, true) => {
                value = self.temporary(format!("fneg {} {value}", type_name(ty)));
                "fadd"
            }
            (AtomicOp::Min, true) => "fmin",
            (AtomicOp::Max, true) => "fmax",
            (AtomicOp::Add, false) => "add",
            (AtomicOp::Sub, false) => "sub",
            (AtomicOp::Min, false) => "min",
            (AtomicOp::Max, false) => "max",
            (AtomicOp::Exchange, _) => "xchg",
            (AtomicOp::And, _) => "and",
            (AtomicOp::Or, _) => "or",
            (AtomicOp::Xor, _) => "xor",
            (AtomicOp::Increment, _) => "uinc_wrap",
            (AtomicOp::Decrement, _) => "udec_wrap",
        };
        let address = self.typed(address);
        self.temporary(format!("atomicrmw {name} {address}, {} {value} {}", type_name(ty), self.ordering().0))
    }

    fn compare_and_swap(&mut self, address: Operand, expected: Operand, value: Operand) -> String {
        let (ty, word) = (type_name(value.ty()), format!("i{}", value.ty().bits()));
        let [expected, value] = [expected, value].map(|operand| self.cast("bitcast", operand, &word));
        let (address, (success, failure)) = (self.typed(address), self.ordering());
        let pair = self.temporary(format!("cmpxchg {address}, {word} {expected}, {word} {value} {success} {failure}"));
        let earlier = self.temporary(format!("extractvalue {{ {word}, i1 }} {pair}, 0"));
        self.temporary(format!("bitcast {word} {earlier} to {ty}"))
    }

    /// A variable of another file is declared, so that one file's code can be shown.
    fn variable_address(&mut self, name: &str) -> String {
        let symbol = format!("@{}", self.module.names.public(name));
        let space = self.module.program.variables.iter().find(|variable| variable.name == name).map(address_space);
        if space.is_none() {
            self.module.globals.insert(symbol.clone(), format!("{symbol} = external addrspace({GLOBAL}) global i8\n"));
        }
        generic_address(&symbol, space.unwrap_or(GLOBAL))
    }

    fn shared(&mut self, symbol: String, linkage: &str, value: String) -> String {
        self.module
            .globals
            .insert(symbol.clone(), format!("{symbol} = {linkage} addrspace({SHARED}) global {value}\n"));
        generic_address(&symbol, SHARED)
    }

    fn call_function(&mut self, callee: &str, arguments: &[Operand], wanted: Option<Type>) -> Option<String> {
        let symbol = self.module.names.inner(callee);
        let result = self.module.results.get(callee).copied().unwrap_or_else(|| {
            self.declare(&symbol, arguments, wanted, "");
            wanted
        });
        self.call(&format!("@{symbol}"), arguments, result, "")
    }

    fn call_foreign(&mut self, callee: &Callee, arguments: &[Operand], result: Option<Type>) -> Option<String> {
        match callee {
            Callee::Named(name) => {
                if !name.starts_with("llvm.") && !name.starts_with("cufc.") {
                    self.declare(name, arguments, result, "");
                }
                self.call(&format!("@{name}"), arguments, result, "")
            }
            Callee::Indirect => {
                let function = self.value(*arguments.first()?);
                self.call(&function, &arguments[1..], result, "nounwind")
            }
            Callee::Assembly { template, pure } => {
                let inputs = arguments.iter().map(|argument| register_class(argument.ty()).to_owned());
                let mut constraints: Vec<String> =
                    result.map(|ty| format!("={}", register_class(ty))).into_iter().chain(inputs).collect();
                let (effect, attributes) =
                    if *pure { ("", "memory(none) willreturn") } else { ("sideeffect", "convergent") };
                constraints.extend((!pure).then(|| "~{memory}".to_owned()));
                let assembly = format!("asm {effect} {}, \"{}\"", quoted(template.as_bytes()), constraints.join(","));
                self.call(&assembly, arguments, result, attributes)
            }
        }
    }

    pub fn declare(&mut self, symbol: &str, arguments: &[Operand], result: Option<Type>, attributes: &str) {
        let types: Vec<&str> = arguments.iter().map(|argument| type_name(argument.ty())).collect();
        let declaration =
            format!("declare {} @{symbol}({}) nounwind {attributes}\n", result_name(result), types.join(", "));
        self.module.globals.insert(format!("@{symbol}"), declaration);
    }

    pub fn call(
        &mut self,
        callee: &str,
        arguments: &[Operand],
        result: Option<Type>,
        attributes: &str,
    ) -> Option<String> {
        let text = format!("call {} {callee}({}) {attributes}", result_name(result), self.list(arguments));
        if result.is_none() {
            self.line(text);
            return None;
        }
        Some(self.temporary(text))
    }
}

/// NVPTX's constraint for an operand of inline assembly.
fn register_class(ty: Type) -> &'static str {
    match ty {
        Type::I1 => "b",
        Type::I8 | Type::I16 => "h",
        Type::I32 => "r",
        Type::I64 | Type::Ptr => "l",
        Type::F32 => "f",
        Type::F64 => "d",
    }
}
