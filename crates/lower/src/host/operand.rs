//! Expressions and types as the operands of CUF operations.

use cufc_ir::host::{self, Allocator, Import, Object, Operation, Passed, ResultShape, Value};
use cufc_sema::{ANY_RANK, DataAttribute, Expr, Program, ScopeKind, Shape, Symbol, SymbolKind, Type, Variable};
use cufc_syntax::{Diagnostic, Span};

use super::text::colons;
use super::{Lowerer, Result};

/// The allocator for data of this type under this attribute.
///
/// gfortran reads and writes the descriptors of components from the host, so a device object that has any lives in
/// managed memory.
pub(super) fn allocator(program: &Program, memory: Option<DataAttribute>, ty: Type) -> Allocator {
    match memory {
        None => Allocator::Default,
        Some(DataAttribute::Pinned) => Allocator::Pinned,
        Some(DataAttribute::Managed) => Allocator::Managed,
        Some(DataAttribute::Unified) => Allocator::Unified,
        Some(_) if program.has_component(ty, &|part| part.allocatable || part.pointer) => Allocator::Managed,
        Some(_) => Allocator::Device,
    }
}

pub(super) fn intrinsic_type(text: &str) -> host::Type {
    host::Type::Intrinsic(text.to_owned())
}

/// Temporaries that a statement needs, and the operations that fill them.
#[derive(Default)]
pub(super) struct Temporaries {
    locals: Vec<(host::Type, String)>,
    pub setup: Vec<Operation>,
}

impl Temporaries {
    /// Runs `body` after the set-up, with the temporaries in scope.
    pub fn around(self, body: Vec<Operation>) -> Vec<Operation> {
        let body = [self.setup, body].concat();
        if self.locals.is_empty() { body } else { vec![Operation::Block { locals: self.locals, body }] }
    }
}

impl Lowerer<'_> {
    /// A type as a dummy would declare it, which for characters is with an assumed length.
    pub(super) fn dummy_type(&mut self, ty: Type, span: Span) -> Result<host::Type> {
        match ty {
            Type::Character { kind, .. } => self.exact_type(Type::Character { kind, length: None }, span),
            _ => self.exact_type(ty, span),
        }
    }

    pub(super) fn exact_type(&mut self, ty: Type, span: Span) -> Result<host::Type> {
        let Some(id) = ty.derived() else {
            return match ty {
                Type::Unknown => self.unknown(span),
                _ => Ok(host::Type::Intrinsic(self.program.type_name(ty))),
            };
        };
        let polymorphic = ty.is_polymorphic();
        if let Some(name) = self.program.name_of_type(self.scope, id) {
            return Ok(host::Type::Derived { name, module: None, polymorphic });
        }
        let (name, home) = (self.program[id].name.clone(), self.program[id].scope);
        if self.program[home].kind == ScopeKind::Module && self.program.exports(home, &name) {
            return Ok(host::Type::Derived { name, module: Some(self.module_name(home)), polymorphic });
        }
        let problem = Diagnostic::unsupported(
            span,
            format!("CUDA data of type `{name}` cannot be handled here, where that type is private"),
        );
        self.refuse(problem.note(self.program[id].span, "make this type public"))
    }

    fn unknown<T>(&mut self, span: Span) -> Result<T> {
        let problem = Diagnostic::error(
            span,
            format!("the type and rank of `{}` are not known, and it meets CUDA data here", self.sources.text(span)),
        );
        self.refuse(problem.hint("check its declaration, or assign it to a variable first"))
    }

    /// An expression that has been rewritten already.
    pub(super) fn value(&mut self, expr: &Expr) -> Result<Value> {
        Ok(Value { text: self.text(expr.span), ty: self.dummy_type(expr.ty, expr.span)?, rank: expr.rank })
    }

    pub(super) fn element_bytes(&mut self, ty: Type, span: Span) -> Result<u64> {
        match self.program.layout(ty) {
            Some((bytes, _)) => Ok(bytes),
            None if ty == Type::Unknown => self.unknown(span),
            None => self.refuse(Diagnostic::unsupported(
                span,
                format!("CUDA data of {} needs a size that is known while compiling", self.program.type_name(ty)),
            )),
        }
    }

    pub(super) fn memory_of(&self, expr: &Expr) -> Option<DataAttribute> {
        expr.designator().and_then(|designator| self.program.memory(designator))
    }

    /// Whether an expression's memory comes from an attribute in the source, not from a flag.
    pub(super) fn has_attribute(&self, expr: &Expr) -> bool {
        expr.designator()
            .is_some_and(|own| self.program.parts(own).any(|part| part.memory.is_some() && !part.memory_implied))
    }

    /// A whole allocatable or pointer, or a variable that has been made one.
    pub(super) fn object(&mut self, expr: &Expr) -> Result<Object> {
        let declared = self.program.whole(expr).cloned().unwrap_or_default();
        let mut value = self.value(expr)?;
        if let (Type::Character { kind, .. }, true) = (expr.ty, declared.deferred_length) {
            value.ty = host::Type::Intrinsic(format!("character(:,{kind})"));
        }
        let sized_at_run_time = expr.ty.is_polymorphic() || matches!(expr.ty, Type::Character { length: None, .. });
        let element_bytes = if sized_at_run_time { 0 } else { self.element_bytes(expr.ty, expr.span)? };
        let allocator = allocator(self.program, self.memory_of(expr), expr.ty);
        Ok(Object { value, pointer: declared.pointer, allocator, type_code: crate::type_code(expr.ty), element_bytes })
    }

    /// Declares a temporary, which is allocatable unless it is a scalar of fixed size.
    pub(super) fn temporary(
        &mut self,
        temporaries: &mut Temporaries,
        model: &Expr,
        memory: Option<DataAttribute>,
    ) -> Result<Expr> {
        if model.rank == ANY_RANK {
            return self.unknown(model.span);
        }
        let deferred_length = matches!(model.ty, Type::Character { length: None, .. });
        let allocatable = model.rank > 0 || deferred_length || model.ty.is_polymorphic() || memory.is_some();
        let shape = if model.rank == 0 { Shape::Scalar } else { Shape::Deferred(model.rank) };
        self.declare_temporary(
            temporaries,
            Variable { ty: model.ty, shape, allocatable, deferred_length, memory, ..Variable::default() },
            model.span,
        )
    }

    pub(super) fn declare_temporary(
        &mut self,
        temporaries: &mut Temporaries,
        variable: Variable,
        span: Span,
    ) -> Result<Expr> {
        let ty = match variable.ty {
            Type::Character { kind, length: None } => host::Type::Intrinsic(format!("character(:,{kind})")),
            ty => self.exact_type(ty, span)?,
        };
        let name = format!("cufc_temporary_{}", self.fresh_number());
        let attributes = [
            (variable.allocatable, ", allocatable"),
            (variable.pointer, ", pointer"),
            (variable.save, ", save"),
            (variable.target, ", target"),
        ];
        let attributes: String = attributes.iter().filter(|each| each.0).map(|each| each.1).collect();
        temporaries.locals.push((ty, format!("{attributes} :: {name}{}", colons(variable.rank()))));
        let span = self.invent(name.clone());
        let symbol = self.program.add_symbol(Symbol {
            name,
            span,
            scope: self.scope,
            kind: SymbolKind::Variable(Box::new(variable)),
        });
        Ok(self.program.reference(symbol, span))
    }

    /// Evaluates an expression once, into host memory.
    pub(super) fn evaluate(&mut self, temporaries: &mut Temporaries, expr: &Expr, place: Span) -> Result<Expr> {
        let temporary = self.temporary(temporaries, expr, None)?;
        temporaries.setup.extend(self.assignment(&temporary, expr, place)?);
        Ok(temporary)
    }

    /// An assignment that the source does not hold.
    pub(super) fn assignment(&mut self, target: &Expr, value: &Expr, place: Span) -> Result<Vec<Operation>> {
        Ok(self.assign(target, value, place)?.unwrap_or_else(|| vec![self.plain_assignment(target, value)]))
    }

    /// The extent of each dimension of a variable. `size` and `shape` are names that programs often take.
    pub(super) fn extents(&self, array: &Expr) -> Vec<String> {
        self.bounds_of(array).chunks(2).map(|pair| format!("({} - {} + 1)", pair[1], pair[0])).collect()
    }

    pub(super) fn same_shape(&self, first: &Expr, second: &Expr) -> String {
        let pairs = self.extents(first).into_iter().zip(self.extents(second));
        pairs.map(|(own, other)| format!("{own} == {other}")).collect::<Vec<_>>().join(" .and. ")
    }

    pub(super) fn plain_assignment(&self, target: &Expr, value: &Expr) -> Operation {
        Operation::Fortran(format!("{} = {}", self.text(target.span), self.text(value.span)))
    }

    /// A reference to the function `symbol`, through an interface for these arguments.
    pub(super) fn function_reference(
        &mut self,
        symbol: &str,
        arguments: Vec<(Passed, String)>,
        result: (host::Type, ResultShape),
    ) -> String {
        self.procedure_reference(symbol, arguments, Some(result))
    }

    pub(super) fn procedure_reference(
        &mut self,
        symbol: &str,
        arguments: Vec<(Passed, String)>,
        result: Option<(host::Type, ResultShape)>,
    ) -> String {
        let (dummies, actuals): (Vec<Passed>, Vec<String>) = arguments.into_iter().unzip();
        let unnamed = Import { name: String::new(), symbol: symbol.to_owned(), dummies, result, context: self.context };
        let imports = &mut self.plan.imports;
        let name = self.imports.entry(unnamed).or_insert_with_key(|unnamed| {
            let name = format!("cufc_import_{}", imports.len() + 1);
            imports.push(Import { name: name.clone(), ..unnamed.clone() });
            name
        });
        format!("{name}({})", actuals.join(", "))
    }
}
