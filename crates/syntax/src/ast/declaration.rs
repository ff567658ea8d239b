//! The specification part.

use super::{Argument, Bind, Directive, Expr, Label, Name, Signature, Unit};
use crate::Span;

/// A specification statement, or a block of them (a type, an interface, an enum).
#[derive(Clone, Debug)]
pub struct Spec {
    pub kind: SpecKind,
    pub label: Option<Label>,
    /// For a block, from its first statement to its last.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum SpecKind {
    Use(Use),
    Import {
        kind: ImportKind,
        names: Vec<Name>,
    },
    /// `types` is false for `implicit none (external)`.
    ImplicitNone {
        types: bool,
        external: bool,
    },
    Implicit(Vec<ImplicitRule>),
    Declaration(Declaration),
    Procedure(ProcedureDeclaration),
    /// `save a, /b/`, `dimension a(3)`, `public :: operator(+)`, `attributes(device) :: a` and
    /// their like. `entities` is empty for a bare `save`, `public` or `private`. The shape in a
    /// `dimension` statement is on the entity, and its attribute has no dimensions.
    Attribute {
        attribute: Attribute,
        entities: Vec<Entity>,
        common_blocks: Vec<Name>,
    },
    Parameter(Vec<(Name, Expr)>),
    Type(Box<TypeDefinition>),
    Interface(Box<Interface>),
    /// `generic [, public] :: name => specifics`, outside a type.
    Generic {
        attributes: Vec<Attribute>,
        name: Name,
        specifics: Vec<Name>,
    },
    /// The enumerators, with their values as initialisers.
    Enum(Vec<Entity>),
    Common(Vec<CommonBlock>),
    Equivalence(Vec<Vec<Expr>>),
    Namelist(Vec<(Name, Vec<Name>)>),
    Data(Vec<DataSet>),
    /// `pointer (address, pointee), ...`.
    CrayPointer(Vec<(Name, Entity)>),
    Entry {
        name: Name,
        signature: Box<Signature>,
    },
    /// The span of the format, with its parentheses.
    Format(Span),
    Directive(Directive),
}

#[derive(Clone, Debug)]
pub struct Use {
    pub module: Name,
    /// `Some(true)` for `use, intrinsic`; `Some(false)` for `use, non_intrinsic`.
    pub intrinsic: Option<bool>,
    pub only: bool,
    pub items: Vec<UseItem>,
}

/// `local => remote`, or one name for both.
#[derive(Clone, Debug)]
pub struct UseItem {
    pub local: Name,
    pub remote: Name,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImportKind {
    /// With no names it imports everything.
    Plain,
    Only,
    None,
    All,
}

#[derive(Clone, Debug)]
pub struct ImplicitRule {
    pub type_spec: TypeSpec,
    /// Inclusive ranges of lower-case letters.
    pub letters: Vec<(char, char)>,
}

#[derive(Clone, Debug)]
pub struct TypeSpec {
    pub kind: TypeKind,
    pub span: Span,
}

/// `real*8` has the kind 8 and `complex*16` too, as a literal with the span of the digits.
/// `byte` is `integer(1)`, and `type(real)` is `real`.
#[derive(Clone, Debug)]
pub enum TypeKind {
    Integer(Option<Box<Expr>>),
    Real(Option<Box<Expr>>),
    Complex(Option<Box<Expr>>),
    Logical(Option<Box<Expr>>),
    DoublePrecision,
    DoubleComplex,
    Character {
        length: Option<Length>,
        kind: Option<Box<Expr>>,
    },
    /// `type(name)`, `class(name)`, or a bare name in ALLOCATE and the like.
    Derived {
        name: Name,
        parameters: Vec<Argument>,
        polymorphic: bool,
    },
    /// `type(*)`.
    Assumed,
    /// `class(*)`.
    Unlimited,
}

#[derive(Clone, Debug)]
pub enum Length {
    Expr(Box<Expr>),
    /// `*`.
    Assumed,
    /// `:`.
    Deferred,
}

/// A type declaration statement, of variables, components or type parameters.
#[derive(Clone, Debug)]
pub struct Declaration {
    pub type_spec: TypeSpec,
    pub attributes: Vec<Attribute>,
    pub entities: Vec<Entity>,
}

#[derive(Clone, Debug)]
pub struct Attribute {
    pub kind: AttributeKind,
    /// Without the comma before it.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum AttributeKind {
    Abstract,
    Allocatable,
    Asynchronous,
    Automatic,
    Bind(Box<Bind>),
    Codimension(ArraySpec),
    Contiguous,
    Cuda(DataAttribute),
    Deferred,
    Dimension(ArraySpec),
    Extends(Name),
    External,
    Intent(Intent),
    Intrinsic,
    Kind,
    Len,
    NonOverridable,
    NoPass,
    Optional,
    Parameter,
    Pass(Option<Name>),
    Pointer,
    Private,
    Protected,
    Public,
    /// Also the extension `static`.
    Save,
    Target,
    Value,
    Volatile,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DataAttribute {
    Constant,
    Device,
    Managed,
    Pinned,
    Shared,
    Texture,
    Unified,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Intent {
    In,
    Out,
    InOut,
}

#[derive(Clone, Debug)]
pub struct Entity {
    pub name: Name,
    pub shape: Option<ArraySpec>,
    pub coshape: Option<ArraySpec>,
    pub length: Option<Length>,
    pub initializer: Option<Initializer>,
    /// From the name to the end of the initialiser.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Initializer {
    Value(Expr),
    /// `=> target`.
    Pointer(Expr),
    /// The old `/1, 2, 3/`.
    Data(Vec<DataValue>),
}

#[derive(Clone, Debug, Default)]
pub struct ArraySpec {
    /// Empty for assumed rank, `(..)`.
    pub dimensions: Vec<Dimension>,
    /// With the parentheses.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Dimension {
    pub lower: Option<Expr>,
    pub upper: UpperBound,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum UpperBound {
    Expr(Expr),
    /// Assumed or deferred shape.
    Colon,
    /// Assumed size or implied shape.
    Star,
}

/// `procedure(interface), attributes :: names`.
#[derive(Clone, Debug)]
pub struct ProcedureDeclaration {
    pub interface: ProcedureInterface,
    pub attributes: Vec<Attribute>,
    pub entities: Vec<Entity>,
}

#[derive(Clone, Debug)]
pub enum ProcedureInterface {
    Implicit,
    Named(Name),
    Typed(TypeSpec),
}

#[derive(Clone, Debug)]
pub struct TypeDefinition {
    pub name: Name,
    pub attributes: Vec<Attribute>,
    pub parameters: Vec<Name>,
    pub header: Span,
    pub sequence: bool,
    /// Declarations, procedure declarations, directives, and a bare `private`.
    pub components: Vec<Spec>,
    pub contains: Option<Span>,
    /// Whether a bare `private` follows CONTAINS.
    pub private_bindings: bool,
    pub bindings: Vec<Binding>,
    pub end: Span,
}

/// A statement after a type's CONTAINS.
#[derive(Clone, Debug)]
pub struct Binding {
    pub kind: BindingKind,
    pub attributes: Vec<Attribute>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum BindingKind {
    /// Each binding's name, with the procedure after its `=>`.
    Specific {
        interface: Option<Name>,
        names: Vec<(Name, Option<Name>)>,
    },
    Generic {
        name: Name,
        specifics: Vec<Name>,
    },
    Final(Vec<Name>),
}

#[derive(Clone, Debug)]
pub struct Interface {
    /// The generic specification.
    pub name: Option<Name>,
    pub is_abstract: bool,
    pub header: Span,
    pub bodies: Vec<Unit>,
    /// Each `[module] procedure` statement, with its names.
    pub procedures: Vec<(Span, Vec<Name>)>,
    pub end: Span,
}

#[derive(Clone, Debug)]
pub struct CommonBlock {
    pub name: Option<Name>,
    pub objects: Vec<Entity>,
}

#[derive(Clone, Debug)]
pub struct DataSet {
    /// Designators and implied DOs.
    pub objects: Vec<Expr>,
    pub values: Vec<DataValue>,
}

#[derive(Clone, Debug)]
pub struct DataValue {
    pub repeat: Option<Expr>,
    pub value: Expr,
}
