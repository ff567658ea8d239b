//! The conversion of CUF operations in host code: each becomes a call of the runtime with an allocator index.

use cufc_abi::entry::{self, EntryPoint, allocate_flag};
use cufc_ir::host::{
    Configuration, Context, Depth, Lifetime, Object, Operation, Parameter, Passed, Procedure, Routine,
};
use cufc_ir::host::{Site, Start, Status, Type, Value, numbers_literal};

use crate::interface::{Interfaces, distinct, type_specification, use_statement};

type Argument = (Passed, String);

/// The context of a generated procedure, which has no position in the source.
const GENERATED: Context = Context { declarations_end: u32::MAX, pure: false };

pub(crate) struct Converter<'a> {
    interfaces: &'a mut Interfaces,
    context: Context,
    out: Vec<String>,
}

/// An external procedure, with the interfaces that it needs.
pub(crate) fn routine(routine: &Routine, interfaces: &mut Interfaces) -> Vec<String> {
    let dummies = routine.dummies.join(", ");
    let mut statements = match &routine.result {
        Some(ty) => vec![
            format!("recursive function {}({dummies}) result(cufc_result)", routine.name),
            format!("{ty}, target :: cufc_result"),
        ],
        None => vec![format!("recursive subroutine {}({dummies})", routine.name)],
    };
    let raw = routine.dummies.iter().filter(|dummy| !routine.declarations.iter().any(|(name, _)| name == *dummy));
    statements.extend(raw.map(|dummy| format!("integer(8), value :: {dummy}")));
    statements.extend(routine.declarations.iter().map(|(_, declaration)| declaration.clone()));
    let body = Converter::new(interfaces, GENERATED).statements(&routine.body);
    statements.extend(interfaces.take_block(GENERATED));
    [statements, body, vec!["end".to_owned()]].concat()
}

impl<'a> Converter<'a> {
    pub fn new(interfaces: &'a mut Interfaces, context: Context) -> Self {
        Converter { interfaces, context, out: Vec::new() }
    }

    pub fn statements(mut self, operations: &[Operation]) -> Vec<String> {
        self.all(operations);
        self.out
    }

    fn all(&mut self, operations: &[Operation]) {
        operations.iter().for_each(|operation| self.operation(operation));
    }

    fn operation(&mut self, operation: &Operation) {
        match operation {
            Operation::Alloc { object, bounds, lifetime, site } => self.alloc(object, bounds, lifetime, site),
            Operation::Free { .. } => {}
            Operation::Allocate { object, bounds, status, pinned, stream, site } => {
                let options = [
                    (object.pointer, allocate_flag::POINTER),
                    (pinned.is_some(), allocate_flag::MAY_BE_PAGEABLE),
                    (stream.is_some(), allocate_flag::HAS_STREAM),
                ];
                let flags: i64 = options.iter().filter(|option| option.0).map(|option| option.1).sum();
                let arguments =
                    vec![own(object), form(object), numbers(bounds), number(flags), number_or_zero(stream.as_ref())];
                self.fallible(entry::ALLOCATE, arguments, status.as_ref(), site);
            }
            Operation::Deallocate { object, status, site } => {
                self.fallible(entry::DEALLOCATE, vec![own(object)], status.as_ref(), site)
            }
            Operation::Rehome { object, status, site } => {
                let arguments = vec![
                    own(object),
                    number(format_args!("sizeof({})", object.value.text)),
                    number(object.allocator.index()),
                ];
                self.fallible(entry::REHOME, arguments, status.as_ref(), site);
            }
            Operation::Borrow { object, address, extents } => {
                let address = if address.rank > 0 {
                    self::address(address, true)
                } else {
                    (Passed::ByValue(address.ty.clone()), address.text.clone())
                };
                self.runtime(entry::BORROW, vec![own(object), form(object), address, numbers(extents.as_slice())]);
            }
            Operation::Transfer { destination, source, depth, site } => self.transfer(destination, source, depth, site),
            Operation::Assign { object, source, keeps_bounds, site } => {
                let lower = if *keeps_bounds {
                    (Passed::Numbers, format!("lbound({}, kind=8)", source.text))
                } else {
                    number(0)
                };
                self.runtime(entry::ASSIGN, vec![own(object), form(object), view(source, false), lower, place(site)]);
            }
            Operation::Launch { configuration, call, site } => {
                let Configuration { grid, block, shared_bytes, stream } = &**configuration;
                let sizes = [view(grid, false), view(block, false), number_or_zero(shared_bytes.as_ref())];
                let rest = [number_or_zero(stream.as_ref()), number(i64::from(stream.is_some())), place(site)];
                self.runtime(entry::CONFIGURE, [sizes, rest].concat());
                self.operation(call);
            }
            Operation::Pass(parameter) => self.pass(parameter),
            Operation::Start { stub, how } => {
                let stub = self.procedure(stub);
                match how {
                    Start::Kernel => self.runtime(entry::LAUNCH, vec![stub]),
                    Start::Loop(trips) => self.runtime(entry::LAUNCH_LOOP, vec![stub, numbers(trips)]),
                    Start::Elementwise { along, site } => {
                        self.runtime(entry::LAUNCH_ELEMENTWISE, vec![stub, number(along), place(site)])
                    }
                }
            }
            Operation::RegisterKernel { stub, device_name, site } => {
                let site = Site { names: [std::slice::from_ref(device_name), &site.names].concat(), ..site.clone() };
                let stub = self.procedure(stub);
                self.runtime(entry::REGISTER_KERNEL, vec![stub, place(&site)]);
            }
            Operation::RegisterVariable { object, site } => {
                self.runtime(entry::REGISTER_VARIABLE, vec![own(object), place(site)])
            }
            Operation::RegisterLayout { sample, layout } => {
                self.runtime(entry::REGISTER_LAYOUT, vec![any_scalar(sample, false), table(layout)])
            }
            Operation::Call { symbol, arguments } => self.call(symbol, arguments.clone()),
            Operation::Fortran(statement) => self.out.push(statement.clone()),
            Operation::Label(label) => self.out.push(format!("{label} continue")),
            Operation::If { condition, then, otherwise } => {
                self.out.push(format!("if ({condition}) then"));
                self.all(then);
                self.out.extend((!otherwise.is_empty()).then(|| "else".to_owned()));
                self.all(otherwise);
                self.out.push("end if".into());
            }
            Operation::Block { locals, body } => {
                self.out.push("block".into());
                self.out.extend(distinct(locals.iter().filter_map(|(ty, _)| use_statement(ty))));
                self.out.extend(locals.iter().map(|(ty, rest)| type_specification(ty) + rest));
                self.all(body);
                self.out.push("end block".into());
            }
            Operation::Subroutine { symbol, body } => {
                // Its interfaces stay inside it, where the module's users do not see them.
                let body = Converter::new(self.interfaces, GENERATED).statements(body);
                self.out.push(format!("subroutine {symbol}() bind(c, name='{symbol}')"));
                self.out.extend(self.interfaces.take_block(GENERATED));
                self.out.extend(body);
                self.out.push("end subroutine".into());
            }
        }
    }

    fn alloc(&mut self, object: &Object, bounds: &[String], lifetime: &Lifetime, site: &Site) {
        let mut arguments = vec![own(object), form(object), numbers(bounds)];
        let (entry, rest) = match lifetime {
            Lifetime::Automatic => (entry::ALLOCATE, vec![number(allocate_flag::AUTOMATIC), number(0), number(0)]),
            Lifetime::Saved { initial } => {
                (entry::ALLOCATE_ONCE, vec![initial.as_ref().map_or(number(0), |own| view(own, false))])
            }
            Lifetime::PerDevice => (entry::BIND_VARIABLE, Vec::new()),
        };
        arguments.extend(rest.into_iter().chain([place(site)]));
        self.runtime(entry, arguments);
    }

    fn transfer(&mut self, destination: &Value, source: &Value, depth: &Depth, site: &Site) {
        let views = vec![view(destination, true), view(source, false)];
        let (entry, arguments) = match depth {
            Depth::Bytes => (entry::TRANSFER, views),
            Depth::Deep(layout) => (entry::COPY_DEEP, [views, vec![table(layout)]].concat()),
            Depth::Dynamic => {
                (entry::COPY_DYNAMIC, vec![any_scalar(&destination.text, true), any_scalar(&source.text, false)])
            }
        };
        self.runtime(entry, [arguments, vec![place(site)]].concat());
    }

    fn pass(&mut self, parameter: &Parameter) {
        match parameter {
            Parameter::Value { data, bytes } => {
                self.runtime(entry::PASS_VALUE, vec![address(data, false), number(bytes)])
            }
            Parameter::Address { data, site } => {
                self.runtime(entry::PASS_ADDRESS, vec![address(data, false), place(site)])
            }
            Parameter::Array { data, lower, site } => {
                let lower = lower.as_ref().map_or(number(0), |lower| address(lower, false));
                self.runtime(entry::PASS_ARRAY, vec![view(data, false), lower, number(data.rank), place(site)]);
            }
            Parameter::Reduction(data) => self.runtime(entry::PASS_REDUCTION, vec![address(data, true)]),
            Parameter::Operand { data, mode, site } => {
                self.runtime(entry::PASS_OPERAND, vec![view(data, false), number(mode), place(site)])
            }
            Parameter::Result { address: at, object, site } => {
                self.runtime(entry::PASS_RESULT, vec![address(at, true), form(object), place(site)])
            }
        }
    }

    /// A call that takes a status and a site after its other arguments.
    fn fallible(&mut self, entry: EntryPoint, mut arguments: Vec<Argument>, status: Option<&Status>, site: &Site) {
        let Some(Status { stat, errmsg }) = status else {
            return self.runtime(entry, [arguments, vec![number(0), place(site)]].concat());
        };
        let code = Value { text: "cufc_status".into(), ty: Type::Intrinsic("integer(4)".into()), rank: 0 };
        self.out.extend(["block", "integer(4) :: cufc_status", "cufc_status = 0"].map(String::from));
        arguments.extend([address(&code, true), place(site)]);
        self.runtime(entry, arguments);
        self.out.push(format!("{stat} = cufc_status"));
        if let Some(errmsg) = errmsg {
            // The message's length is the hidden argument that gfortran appends.
            self.out.push("if (cufc_status /= 0) then".into());
            let buffer = Value { text: errmsg.clone(), ty: Type::Intrinsic("character(*)".into()), rank: 0 };
            self.runtime(entry::LAST_MESSAGE, vec![address(&buffer, true)]);
            self.out.push("end if".into());
        }
        self.out.push("end block".into());
    }

    fn procedure(&mut self, procedure: &Procedure) -> Argument {
        let name = match procedure {
            Procedure::Named(name) => name.clone(),
            Procedure::Symbol(symbol) => self.interfaces.subroutine(self.context, symbol, Vec::new()),
        };
        (Passed::Procedure, name)
    }

    fn runtime(&mut self, entry: EntryPoint, arguments: Vec<Argument>) {
        self.call(entry.name, arguments);
    }

    fn call(&mut self, symbol: &str, arguments: Vec<Argument>) {
        let (dummies, actuals): (Vec<Passed>, Vec<String>) = arguments.into_iter().unzip();
        let name = self.interfaces.subroutine(self.context, symbol, dummies);
        self.out.push(format!("call {name}({})", actuals.join(", ")));
    }
}

/// An integer of any kind. Adding a wide zero widens it without `int`, a name that the program may have taken.
fn number(value: impl std::fmt::Display) -> Argument {
    let text = value.to_string();
    (Passed::Number, if text.parse::<i64>().is_ok() { format!("{text}_8") } else { format!("({text}) + 0_8") })
}

fn number_or_zero(value: Option<&String>) -> Argument {
    value.map_or(number(0), number)
}

fn numbers(values: &[String]) -> Argument {
    (Passed::Numbers, numbers_literal(values.iter().cloned()))
}

fn table(words: &[i64]) -> Argument {
    (Passed::Numbers, numbers_literal(words.iter().map(|word| format!("{word}_8"))))
}

fn place(site: &Site) -> Argument {
    (Passed::Text, site.literal())
}

fn own(object: &Object) -> Argument {
    (object.passed(), object.value.text.clone())
}

fn form(object: &Object) -> Argument {
    (Passed::Numbers, object.form())
}

fn view(value: &Value, changed: bool) -> Argument {
    (Passed::View { ty: value.ty.clone(), rank: None, changed }, value.text.clone())
}

fn address(value: &Value, changed: bool) -> Argument {
    (Passed::Address { ty: value.ty.clone(), array: value.rank > 0, changed }, value.text.clone())
}

fn any_scalar(text: &str, changed: bool) -> Argument {
    (Passed::View { ty: Type::Intrinsic("class(*)".into()), rank: Some(0), changed }, text.to_owned())
}
