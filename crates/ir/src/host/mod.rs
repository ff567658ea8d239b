//! What the host code of a file does with CUDA: the CUF operations, and where in the source they go.
//!
//! Host code is gfortran's to compile, so a [`Plan`] is a list of changes to the source. Positions are offsets in
//! the cooked text, and the operands of an operation are Fortran expressions, as text.

mod print;

use std::ops::Range;

pub use cufc_abi::Allocator;

/// One source file, lowered.
#[derive(Debug, Default)]
pub struct Unit {
    pub device: crate::Module,
    pub host: Plan,
}

#[derive(Debug, Default)]
pub struct Plan {
    /// New text for parts of statements, in order. They do not overlap.
    pub splices: Vec<(Range<u32>, String)>,
    pub edits: Vec<Edit>,
    /// The functions that spliced text and operands refer to.
    pub imports: Vec<Import>,
    /// The external procedures to add to the file.
    pub routines: Vec<Routine>,
    /// The symbols of the procedures that run when the program starts.
    pub constructors: Vec<String>,
}

impl Plan {
    pub fn is_empty(&self) -> bool {
        self.splices.is_empty() && self.edits.is_empty() && self.routines.is_empty()
    }
}

#[derive(Debug)]
pub struct Edit {
    /// The statements that give way. If the range is empty, the operations go before the next statement.
    pub range: Range<u32>,
    pub part: Part,
    pub operations: Vec<Operation>,
    pub context: Context,
}

/// The parts of a scope, in the order that they take where they meet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Uses,
    Declarations,
    Prologue,
    Statements,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Context {
    /// Where the specification part of the scope ends, which is where interfaces are declared.
    pub declarations_end: u32,
    /// Whether only pure procedures may be called.
    pub pure: bool,
}

#[derive(Clone, Debug)]
pub enum Operation {
    /// Gives a variable of fixed shape its own storage.
    Alloc {
        object: Object,
        bounds: Vec<String>,
        lifetime: Lifetime,
        site: Site,
    },
    /// The end of a variable's own storage. It needs no code: gfortran frees the variable, and the runtime sees that.
    Free {
        object: Object,
    },
    /// `bounds` alternate between lower and upper.
    Allocate {
        object: Object,
        bounds: Vec<String>,
        status: Option<Status>,
        pinned: Option<String>,
        stream: Option<String>,
        site: Site,
    },
    Deallocate {
        object: Object,
        status: Option<Status>,
        site: Site,
    },
    /// Moves what gfortran allocated to the object's allocator.
    Rehome {
        object: Object,
        status: Option<Status>,
        site: Site,
    },
    /// Points an object at memory that it does not own. `address` is a C pointer, or a contiguous array itself.
    Borrow {
        object: Object,
        address: Value,
        extents: Option<String>,
    },
    Transfer {
        destination: Value,
        source: Value,
        depth: Depth,
        site: Site,
    },
    /// A transfer that first allocates or reallocates its destination, as assignment does.
    Assign {
        object: Object,
        source: Value,
        keeps_bounds: bool,
        site: Site,
    },
    /// `call` names the kernel's stub, which runs under this configuration.
    Launch {
        configuration: Box<Configuration>,
        call: Box<Operation>,
        site: Site,
    },
    /// In a stub: hands the runtime a kernel's next parameter.
    Pass(Parameter),
    /// In a stub: starts the kernel whose host address is that of `stub`.
    Start {
        stub: Procedure,
        how: Start,
    },
    RegisterKernel {
        stub: Procedure,
        device_name: String,
        site: Site,
    },
    RegisterVariable {
        object: Object,
        site: Site,
    },
    RegisterLayout {
        sample: String,
        layout: Vec<i64>,
    },
    /// Calls a procedure by its symbol.
    Call {
        symbol: String,
        arguments: Vec<(Passed, String)>,
    },
    /// A plain Fortran statement.
    Fortran(String),
    Label(u32),
    If {
        condition: String,
        then: Vec<Operation>,
        otherwise: Vec<Operation>,
    },
    /// Declares temporaries, each by its type and the rest of its declaration.
    Block {
        locals: Vec<(Type, String)>,
        body: Vec<Operation>,
    },
    /// A module procedure without arguments, under this symbol.
    Subroutine {
        symbol: String,
        body: Vec<Operation>,
    },
}

#[derive(Clone, Debug)]
pub enum Lifetime {
    /// Until the scope ends.
    Automatic,
    /// From the first use on.
    Saved { initial: Option<Value> },
    /// Module data, which exists once on each device under the name in the site.
    PerDevice,
}

#[derive(Clone, Debug)]
pub enum Depth {
    Bytes,
    /// With allocatable components, which this table describes.
    Deep(Vec<i64>),
    /// Of a dynamic type.
    Dynamic,
}

#[derive(Clone, Debug)]
pub struct Status {
    pub stat: String,
    pub errmsg: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Configuration {
    pub grid: Value,
    pub block: Value,
    pub shared_bytes: Option<String>,
    pub stream: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Parameter {
    Value {
        data: Value,
        bytes: u64,
    },
    Address {
        data: Value,
        site: Site,
    },
    Array {
        data: Value,
        lower: Option<Value>,
        site: Site,
    },
    Reduction(Value),
    /// An array of an array expression, with one of the ABI's operand modes.
    Operand {
        data: Value,
        mode: i64,
        site: Site,
    },
    /// The allocatable that an array expression is assigned to. `address` is that of its descriptor.
    Result {
        address: Value,
        object: Object,
        site: Site,
    },
}

#[derive(Clone, Debug)]
pub enum Start {
    Kernel,
    /// With the trip counts, innermost first.
    Loop(Vec<String>),
    Elementwise {
        along: i64,
        site: Site,
    },
}

#[derive(Clone, Debug)]
pub enum Procedure {
    Named(String),
    Symbol(String),
}

/// A place in the source, and the names that a message about it would use.
#[derive(Clone, Debug, Default)]
pub struct Site {
    pub file: String,
    pub line: u32,
    pub names: Vec<String>,
}

impl Site {
    /// As a Fortran literal, in the runtime's encoding.
    pub fn literal(&self) -> String {
        let names: Vec<&str> = self.names.iter().map(String::as_str).collect();
        format!("'{}'", cufc_abi::site::encode(&self.file, self.line, &names))
    }
}

/// A type, and how generated code can name it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// A type specification that needs no names.
    Intrinsic(String),
    /// By a name in the scope at hand, or by its name in a `module` that the scope need not use.
    Derived { name: String, module: Option<String>, polymorphic: bool },
    /// No value, but its address or that of its descriptor, in an `integer(8)`.
    Raw,
}

/// An expression or variable.
#[derive(Clone, Debug)]
pub struct Value {
    pub text: String,
    pub ty: Type,
    pub rank: usize,
}

/// An allocatable or pointer.
#[derive(Clone, Debug)]
pub struct Object {
    pub value: Value,
    pub pointer: bool,
    pub allocator: Allocator,
    /// gfortran's code for the type, and the size of an element.
    pub type_code: i8,
    pub element_bytes: u64,
}

impl Object {
    pub fn passed(&self) -> Passed {
        Passed::Object { ty: self.value.ty.clone(), rank: self.value.rank, pointer: self.pointer, emptied: false }
    }

    /// The ABI's form, as a Fortran list.
    pub fn form(&self) -> String {
        let numbers =
            [self.value.rank as i64, self.type_code.into(), self.element_bytes as i64, self.allocator.index()];
        numbers_literal(numbers.map(|number| format!("{number}_8")))
    }
}

/// A list of integers of any kinds, as an `integer(8)` array.
pub fn numbers_literal(numbers: impl IntoIterator<Item = String>) -> String {
    format!("[integer(8) :: {}]", numbers.into_iter().collect::<Vec<_>>().join(", "))
}

/// How an interface declares a dummy.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Passed {
    /// An `integer(8)`, by value.
    Number,
    /// An `integer(8)` array, by address.
    Numbers,
    Text,
    ByValue(Type),
    /// A scalar or the start of an array, by address; null if it is absent.
    Address {
        ty: Type,
        array: bool,
        changed: bool,
    },
    /// By descriptor. With a rank it is of assumed shape, and otherwise of assumed rank.
    View {
        ty: Type,
        rank: Option<usize>,
        changed: bool,
    },
    /// Of assumed shape, with the attributes of a user's dummy that gfortran acts on in the caller.
    Shaped {
        ty: Type,
        rank: usize,
        contiguous: bool,
        optional: bool,
        changed: bool,
    },
    Object {
        ty: Type,
        rank: usize,
        pointer: bool,
        /// Whether it has INTENT(OUT), so that the caller deallocates it.
        emptied: bool,
    },
    Procedure,
}

/// A procedure that rewritten text calls under `name`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Import {
    pub name: String,
    pub symbol: String,
    pub dummies: Vec<Passed>,
    /// Missing for a subroutine.
    pub result: Option<(Type, ResultShape)>,
    pub context: Context,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ResultShape {
    Scalar,
    /// An allocatable scalar, which the function returns as an address.
    Allocated,
    List(usize),
    /// These dimensions of the dummy at this position, which is of assumed shape.
    Like {
        dummy: usize,
        dimensions: Vec<usize>,
    },
}

/// An external procedure. Its symbol is its name, and its dummies are `integer(8)` values unless `declarations`
/// say otherwise, so that it needs none of the program's types.
#[derive(Clone, Debug, Default)]
pub struct Routine {
    pub name: String,
    pub dummies: Vec<String>,
    /// The type of a function, whose result is named `cufc_result`.
    pub result: Option<String>,
    /// Each name, with its whole declaration.
    pub declarations: Vec<(String, String)>,
    pub body: Vec<Operation>,
}
