//! Device data in host expressions.
//!
//! A read becomes a function reference, not a statement ahead of its own. So it happens exactly when the expression
//! is evaluated: in DO WHILE, ELSE IF, implied DOs and guarded conditions too.

use cufc_abi::entry;
use cufc_ir::host::{self, Operation, Passed, ResultShape, Routine};
use cufc_sema::intrinsic::Class;
use cufc_sema::{Designator, Expr, ExprKind, SelectorKind, Subscript, Type, Variable};
use cufc_syntax::Diagnostic;

use super::operand::intrinsic_type;
use super::{Lowerer, Result};

impl Lowerer<'_> {
    /// Rewrites an expression whose value the host needs.
    pub(super) fn read(&mut self, expr: &Expr) -> Result<()> {
        if self.is_rewritten(expr) {
            return Ok(());
        }
        if self.program.is_device_data(expr) {
            self.fetch(expr)?;
        } else if !self.reduce_on_device(expr)? {
            self.rewrite_parts(expr)?;
        }
        self.finish_respelling(expr.span);
        Ok(())
    }

    /// Rewrites an expression that stands for its place, if it is a variable, so that only its subscripts are read.
    pub(super) fn refer(&mut self, expr: &Expr) -> Result<()> {
        if expr.designator().is_some() || self.program.returns_device_data(expr) {
            self.rewrite_parts(expr)
        } else {
            self.read(expr)
        }
    }

    /// An operand may be met twice, as the bound of an allocation is. Its second rewriting would wrap its first.
    fn is_rewritten(&mut self, expr: &Expr) -> bool {
        !matches!(expr.kind, ExprKind::Convert(_)) && !self.rewritten.insert(expr.span)
    }

    fn rewrite_parts(&mut self, expr: &Expr) -> Result<()> {
        match &expr.kind {
            ExprKind::Call(call) => self.call(call, expr.span, false),
            ExprKind::Intrinsic(intrinsic, arguments)
                if intrinsic.name == "c_loc" && arguments.iter().flatten().any(|data| self.lacks_target(data)) =>
            {
                arguments.iter().flatten().try_for_each(|data| self.address_without_target(expr, data))
            }
            ExprKind::Intrinsic(intrinsic, arguments) if intrinsic.class == Class::Inquiry => {
                arguments.iter().enumerate().try_for_each(|(place, argument)| match argument {
                    Some(subject) if place == 0 || intrinsic.position("dim").is_none() => self.refer(subject),
                    Some(other) => self.read(other),
                    None => Ok(()),
                })
            }
            _ => {
                self.check_no_hidden_copy(expr)?;
                expr.operands().into_iter().try_for_each(|operand| self.read(operand))
            }
        }
    }

    fn lacks_target(&self, data: &Expr) -> bool {
        let may_be_target = |part: &Variable| part.target || part.pointer || part.associate || part.parameter;
        let is_plain = data.ty != Type::Unknown && data.ty != Type::Assumed && !data.ty.is_polymorphic();
        is_plain && data.designator().is_some_and(|own| !self.program.parts(own).any(may_be_target))
    }

    /// nvfortran's `c_loc` takes any variable, and the NVTX module that many programs carry relies on that.
    fn address_without_target(&mut self, call: &Expr, data: &Expr) -> Result<()> {
        self.refer(data)?;
        let passed = Passed::Address { ty: self.dummy_type(data.ty, data.span)?, array: data.rank > 0, changed: false };
        let (routine, result) = (self.address_routine(8), (self.exact_type(call.ty, call.span)?, ResultShape::Scalar));
        let reference = self.function_reference(&routine, vec![(passed, self.text(data.span))], result);
        self.splice(call.span, reference);
        Ok(())
    }

    fn fetch(&mut self, expr: &Expr) -> Result<()> {
        if self.program.has_component(expr.ty, &|part| part.allocatable) {
            let problem = Diagnostic::unsupported(
                expr.span,
                "a device object with allocatable components can only be assigned or passed on",
            );
            return self.refuse(problem.hint("assign it to a host variable first"));
        }
        if expr.rank > 0 && !is_plain_section(self, expr) {
            return self.gather(expr);
        }
        self.rewrite_parts(expr)?;
        let (value, result) =
            (self.value(expr)?, self.exact_type(expr.ty.derived().map_or(expr.ty, Type::Derived), expr.span)?);
        let bytes = self.element_bytes(expr.ty, expr.span)?;
        let site = (Passed::Text, self.site(expr.span, &[expr.span, expr.span]).literal());
        let reference = if expr.rank > 0 && !matches!(expr.ty, Type::Character { .. }) {
            let source = (Passed::View { ty: value.ty, rank: Some(expr.rank), changed: false }, value.text);
            self.function_reference(
                entry::FETCH.name,
                vec![source, site],
                (result, ResultShape::Like { dummy: 0, dimensions: (1..=expr.rank).collect() }),
            )
        } else if expr.rank > 0 {
            return self.refuse(Diagnostic::unsupported(
                expr.span,
                "a device array of characters can only be assigned or passed on",
            ));
        } else {
            let source = (Passed::Address { ty: value.ty, array: false, changed: false }, value.text);
            let shape = if expr.ty.derived().is_some() { ResultShape::Allocated } else { ResultShape::Scalar };
            let reader = self.reader(expr.ty);
            self.function_reference(
                &reader,
                vec![source, (Passed::Number, format!("{bytes}_8")), site],
                (result, shape),
            )
        };
        self.splice(expr.span, reference);
        Ok(())
    }

    /// The symbol of a function that returns a scalar of this type, given its device address, its size and a site.
    fn reader(&mut self, ty: Type) -> String {
        let raw = |name: &str| (Passed::Number, name.to_owned());
        let read = |result| Operation::Call {
            symbol: entry::READ.name.into(),
            arguments: vec![result, raw("source"), raw("bytes"), raw("site")],
        };
        let mut dummies = vec!["source", "bytes", "site"];
        let (purpose, result, body) = match ty {
            // gfortran passes the address and length of a character result ahead of the arguments.
            Type::Character { .. } => {
                dummies.splice(..0, ["buffer", "length"]);
                ("text".to_owned(), None, vec![read(raw("buffer"))])
            }
            Type::Derived(_) | Type::Class(_) => {
                let allocate = Operation::Fortran("cufc_result = malloc(max(bytes, 1_8))".into());
                ("object".to_owned(), Some("integer(8)".to_owned()), vec![allocate, read(raw("cufc_result"))])
            }
            _ => {
                let name = self.program.type_name(ty);
                let result = (
                    Passed::Address { ty: intrinsic_type(&name), array: false, changed: true },
                    "cufc_result".to_owned(),
                );
                (name.replace(['(', ')'], ""), Some(name), vec![read(result)])
            }
        };
        let dummies = dummies.into_iter().map(String::from).collect();
        self.shared_routine(&format!("read_{purpose}"), Routine { dummies, result, body, ..Routine::default() })
    }

    /// Adds a routine to the file, unless it has one for this purpose already.
    pub(super) fn shared_routine(&mut self, purpose: &str, routine: Routine) -> String {
        let name = format!("cufc_{purpose}_{}", self.tag);
        if !self.plan.routines.iter().any(|each| each.name == name) {
            self.plan.routines.push(Routine { name: name.clone(), ..routine });
        }
        name
    }

    /// A function that takes a `c_ptr` or `c_devptr` by value, and gives it as an integer of this kind.
    fn address_routine(&mut self, kind: u8) -> String {
        let routine = Routine {
            dummies: vec!["address".into()],
            result: Some(format!("integer({kind})")),
            body: vec![Operation::Fortran("cufc_result = address".into())],
            ..Routine::default()
        };
        self.shared_routine(&format!("address{kind}"), routine)
    }

    /// Passes a `c_ptr` or `c_devptr` so that the runtime can tell it from typed data.
    pub(super) fn mark_address(&mut self, address: &Expr) -> Result<()> {
        let kind = cufc_abi::descriptor::ADDRESS_KIND;
        let (value, widen) = (self.value(address)?, self.address_routine(kind));
        let result = (intrinsic_type(&format!("integer({kind})")), ResultShape::Scalar);
        let text = self.function_reference(&widen, vec![(Passed::ByValue(value.ty), value.text)], result);
        self.splice(address.span, text);
        Ok(())
    }

    /// The `c_ptr` inside a `c_devptr`.
    pub(super) fn unwrap_device_address(&mut self, address: &Expr) -> Result<()> {
        let value = self.value(address)?;
        let text = if address.designator().is_some() {
            format!("{}%cptr", value.text)
        } else {
            let identity = self.address_routine(8);
            let c_ptr =
                host::Type::Derived { name: "c_ptr".into(), module: Some("iso_c_binding".into()), polymorphic: false };
            self.function_reference(
                &identity,
                vec![(Passed::ByValue(value.ty), value.text)],
                (c_ptr, ResultShape::Scalar),
            )
        };
        self.splice(address.span, text);
        Ok(())
    }
}

/// How many selectors of an array designator make its array. Any after them pick a part of each element.
pub(super) fn array_prefix(lowerer: &Lowerer, designator: &Designator) -> usize {
    let mut rank = lowerer.program.variable(designator.base).map_or(0, |base| base.rank());
    for (index, selector) in designator.path.iter().enumerate() {
        match &selector.kind {
            SelectorKind::Subscripts(all) => {
                rank = all.iter().filter(|each| !matches!(each, Subscript::Index(one) if one.rank == 0)).count()
            }
            _ if rank > 0 => return index,
            SelectorKind::Component(owner, at) => rank = lowerer.program[*owner].components[*at].data.rank(),
            _ => {}
        }
    }
    designator.path.len()
}

/// Whether gfortran passes an array by descriptor as it is. It would copy any other on the host.
pub(super) fn is_plain_section(lowerer: &Lowerer, expr: &Expr) -> bool {
    expr.designator().is_none_or(|own| !own.has_vector_subscript() && array_prefix(lowerer, own) == own.path.len())
}
