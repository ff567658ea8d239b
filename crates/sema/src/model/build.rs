//! Expressions that the source does not hold. One that host code evaluates has an empty span, since it has no text.

use cufc_syntax::Span;

use super::{BinaryOp, Expr, ExprKind, Type};
use crate::intrinsic::Intrinsic;

impl Expr {
    pub fn converted(self, ty: Type) -> Expr {
        let (rank, span) = (self.rank, self.span);
        if self.ty == ty || ty.kind().is_none() {
            self
        } else {
            Expr::new(ExprKind::Convert(Box::new(self)), ty, rank, span)
        }
    }

    /// An operation whose right operand and result take the type of the left.
    pub fn binary(op: BinaryOp, left: Expr, right: Expr) -> Expr {
        let (ty, rank, span) = (left.ty, left.rank.max(right.rank), left.span);
        Expr::new(ExprKind::Binary(op, Box::new(left), Box::new(right.converted(ty))), ty, rank, span)
    }

    /// A scalar reference to an intrinsic function, with its leading arguments.
    pub fn intrinsic(name: &str, leading: Vec<Expr>, ty: Type, span: Span) -> Expr {
        let kind = Intrinsic::named(name).map_or(ExprKind::Opaque(Vec::new()), |intrinsic| {
            let mut arguments: Vec<Option<Expr>> = leading.into_iter().map(Some).collect();
            arguments.resize(intrinsic.arity().max(arguments.len()), None);
            ExprKind::Intrinsic(intrinsic, arguments)
        });
        Expr::new(kind, ty, 0, span)
    }

    /// `lbound` or `ubound` of one dimension, as an `integer(8)`.
    pub fn bound(name: &str, array: &Expr, dimension: i64) -> Expr {
        let [dimension, kind] = [dimension, 8].map(|number| Expr::from_integer(number, array.span.before()));
        Expr::intrinsic(name, vec![array.clone(), dimension, kind], Type::Integer(8), array.span.before())
    }

    pub fn is_null(&self) -> bool {
        matches!(self.kind, ExprKind::Intrinsic(intrinsic, _) if intrinsic.name == "null")
    }
}
