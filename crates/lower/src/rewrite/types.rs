//! Types and objects, as CUF operations name them.

use cufc_ir::host::{Form, Length, Object};
use cufc_sema::ScopeKind;

use super::prelude::*;

/// `Unknown` for a derived type.
pub(super) fn intrinsic_type(ty: Type) -> host::Type {
    match ty {
        Type::Integer(kind) => host::Type::Integer(kind),
        Type::Real(kind) => host::Type::Real(kind),
        Type::Complex(kind) => host::Type::Complex(kind),
        Type::Logical(kind) => host::Type::Logical(kind),
        Type::Character { kind, length } => {
            host::Type::Character(kind, length.map_or(Length::Assumed, Length::Constant))
        }
        Type::Unlimited => host::Type::Unlimited,
        Type::Assumed => host::Type::Assumed,
        Type::Derived(_) | Type::Class(_) | Type::Unknown => host::Type::Unknown,
    }
}

impl Rewriter<'_> {
    /// `Unknown` for a type that has no name here.
    pub(super) fn host_type(&self, ty: Type) -> host::Type {
        let Some(id) = ty.derived() else { return intrinsic_type(ty) };
        let polymorphic = ty.is_polymorphic();
        if let Some(name) = self.program.name_of_type(self.scope, id) {
            return host::Type::Derived { name, module: None, polymorphic };
        }
        let (name, home) = (self.program[id].name.clone(), self.program[id].scope);
        match self.program[home].kind == ScopeKind::Module && self.program.exports(home, &name) {
            true => host::Type::Derived { name, module: Some(self.module_name(home)), polymorphic },
            false => host::Type::Unknown,
        }
    }

    pub(super) fn can_name(&self, ty: Type) -> bool {
        self.host_type(ty) != host::Type::Unknown
    }

    /// A type that generated code must declare.
    pub(super) fn named_type(&mut self, ty: Type, span: Span) -> Result<host::Type> {
        match (self.host_type(ty), ty.derived()) {
            (host::Type::Unknown, Some(id)) => {
                let name = &self.program[id].name;
                let message = format!("CUDA data of type `{name}` cannot be handled here, where that type is private");
                self.refuse(Diagnostic::unsupported(span, message).note(self.program[id].span, "make this type public"))
            }
            (host::Type::Unknown, None) => self.unknown(span),
            (named, _) => Ok(named),
        }
    }

    pub(super) fn unknown<T>(&mut self, span: Span) -> Result<T> {
        let message =
            format!("the type and rank of `{}` are not known, and it meets CUDA data here", self.sources.text(span));
        self.refuse(Diagnostic::error(span, message).hint("check its declaration, or assign it to a variable first"))
    }

    pub(super) fn element_bytes(&mut self, ty: Type, span: Span) -> Result<u64> {
        match self.program.layout(ty) {
            Some((bytes, _)) => Ok(bytes),
            None if ty == Type::Unknown => self.unknown(span),
            None => {
                let message =
                    format!("CUDA data of {} needs a size that is known while compiling", self.program.type_name(ty));
                self.refuse(Diagnostic::unsupported(span, message))
            }
        }
    }

    /// The size of one element of `data`, which stands for `expr`.
    pub(super) fn size_of_element(&mut self, expr: &Expr, data: &host::Expr) -> Result<host::Expr> {
        match expr.ty {
            Type::Character { kind, length: None } => {
                Ok(data.measure("len", None).apply(Operator::MULTIPLY, host::Expr::integer(kind.into())))
            }
            ty => Ok(host::Expr::integer(self.element_bytes(ty, expr.span)? as i64)),
        }
    }

    /// The bounds of `data`, which stands for `expr`. gfortran refuses `ubound` of a section of an assumed size.
    pub(super) fn bounds_of(&self, expr: &Expr, data: &host::Expr) -> Vec<[host::Expr; 2]> {
        if self.program.whole(expr).is_some() {
            return data.bounds();
        }
        (1..=data.rank).map(|axis| [host::Expr::integer(1), data.measure("size", Some(axis))]).collect()
    }

    /// A whole allocatable or pointer, or a variable that has been made one.
    pub(super) fn object(&mut self, expr: &Expr) -> Result<Object> {
        let (pointer, is_deferred) =
            (self.program.whole(expr).is_some_and(|data| data.pointer), self.has_deferred_length(expr));
        let mut data = self.place(expr)?;
        let bytes = if is_deferred || expr.ty.is_polymorphic() {
            host::Expr::integer(0)
        } else {
            self.size_of_element(expr, &data)?
        };
        if let host::Type::Character(_, length) = &mut data.ty {
            *length = if is_deferred { Length::Deferred } else { Length::Assumed };
        }
        Ok(Object { data, pointer, form: form(expr, bytes, super::placement::allocator_of(self.program, expr)) })
    }
}

pub(super) fn form(model: &Expr, element_bytes: host::Expr, allocator: Allocator) -> Form {
    Form { rank: model.rank, type_code: crate::type_code(model.ty), element_bytes: Box::new(element_bytes), allocator }
}

/// Whether two arrays of one rank have the same extents.
pub(super) fn same_shape(first: &host::Expr, second: &host::Expr) -> host::Expr {
    let agrees = |axis| first.measure("size", Some(axis)).compare(Operator::EQUAL, second.measure("size", Some(axis)));
    (1..=first.rank).map(agrees).reduce(|all, next| all.apply(Operator::AND, next)).unwrap_or(host::Expr::logical(true))
}
