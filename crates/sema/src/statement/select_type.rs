//! SELECT TYPE in device code, which is stated in terms of simpler constructs.
//!
//! ```text
//! select type (x => s)          associate (selector => s)
//! class is (a); A                 if (same_type_as(selector, b)) then;         associate (x => selector); B
//! type is (b); B                  else if (extends_type_of(selector, a)) then; associate (x => selector); A
//! class default; D                else;                                        associate (x => selector); D
//! ```
//!
//! Each `x` has the type of its guard, and a type stands in a test as a `null()` of that type.

use std::cmp::Reverse;

use cufc_syntax::ast::{self, Guard};
use cufc_syntax::{Diagnostic, Span};

use super::construct::Role;
use crate::analyser::Analyser;
use crate::intrinsic::Intrinsic;
use crate::{Block, Branch, Construct, Expr, ExprKind, ScopeKind, Stmt, Type};

/// The order in which guards are tried, whatever the order in which they are written.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    TypeIs,
    /// With the number of the type's ancestors.
    ClassIs(Reverse<usize>),
    Default,
}

impl Analyser<'_> {
    pub(super) fn select_type(&mut self, written: &ast::Select, selector: Expr) -> Construct {
        let span = written.selector.span;
        if !selector.ty.is_polymorphic() && selector.ty != Type::Unknown {
            self.refuse(Diagnostic::error(span, "the selector of SELECT TYPE must be polymorphic"));
        }
        self.in_construct(ScopeKind::Construct, |this| {
            let name = this.associate_name(&ast::Name { text: "the selector".to_owned(), span }, &selector);
            let subject = this.program.reference(name, span);
            let mut guards: Vec<_> =
                written.cases.iter().map(|case| this.type_guard(written, case, &subject)).collect();
            guards.sort_by(|(first, _), (second, _)| first.cmp(second));
            let branches = guards.into_iter().map(|(_, branch)| branch).collect();
            let body = this.unnamed_construct(span, |_| Construct::If(branches));
            Construct::Associate { names: vec![(name, selector)], body }
        })
    }

    fn type_guard(&mut self, select: &ast::Select, case: &ast::Case, subject: &Expr) -> (Precedence, Branch) {
        let span = subject.span;
        let (precedence, ty, test) = match &case.guard {
            Guard::TypeIs(spec) => (Precedence::TypeIs, self.complete_type(spec), Some("same_type_as")),
            Guard::ClassIs(spec) => {
                let id = self.complete_type(spec).derived();
                let depth = std::iter::successors(id, |&id| self.program[id].parent).count();
                (Precedence::ClassIs(Reverse(depth)), id.map_or(Type::Unknown, Type::Class), Some("extends_type_of"))
            }
            Guard::Default | Guard::Values(_) => (Precedence::Default, subject.ty, None),
        };
        if let Type::Class(declared) = subject.ty
            && ty != Type::Unknown
            && !ty.derived().is_some_and(|id| self.program.extends(id, declared))
        {
            let message =
                format!("{} is no extension of `{}`", self.program.type_name(ty), self.program[declared].name);
            self.refuse(Diagnostic::error(span, message));
        }
        let reference = |name: &str, arguments, ty| {
            Some(Expr::new(ExprKind::Intrinsic(Intrinsic::named(name)?, arguments), ty, 0, span))
        };
        let mold = reference("null", vec![None], ty.derived().map_or(ty, Type::Derived));
        let condition = test.and_then(|test| reference(test, vec![Some(subject.clone()), mold], Type::Logical(4)));
        let body = self.unnamed_construct(span, |this| {
            this.in_construct(ScopeKind::Construct, |this| {
                let mut names = Vec::new();
                if let Some(name) = select.associate.as_ref().or(select.selector.as_name()) {
                    names.push((this.associate_name(name, &Expr { ty, ..subject.clone() }), subject.clone()));
                }
                Construct::Associate { names, body: this.block(&case.body) }
            })
        });
        (precedence, Branch { condition, body })
    }

    fn unnamed_construct(&mut self, span: Span, inside: impl FnOnce(&mut Self) -> Construct) -> Block {
        vec![Stmt { kind: self.construct(None, Role::Other, inside), label: None, span }]
    }
}
