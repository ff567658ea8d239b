//! Calls that the callee's own interface would not let through.
//!
//! gfortran knows no `ignore_tkr` that leaves a dummy usable, and no dummy that takes the descriptor of an allocatable
//! of any type, as `cudaMalloc` does. Such a call goes straight to the callee's symbol, through an interface that is
//! made for its actual arguments.

use cufc_abi::entry;
use cufc_ir::host::{Passed, ResultShape};
use cufc_sema::{ANY_RANK, Call, Expr, ExprKind, Intent, Origin, Route, ScopeKind, Shape, SymbolId, Type, Variable};
use cufc_syntax::{Diagnostic, Span};

use super::declaration::keeps_contiguous;
use super::operand::intrinsic_type;
use super::{Lowerer, Result};

/// Whether an array's first element must stand for it. gfortran passes a polymorphic scalar and a polymorphic array in
/// different containers, and packs a `class(*)` array as if each element had eight bytes.
fn goes_by_element(actual: &Expr, dummy: &Variable) -> bool {
    match dummy.ty.is_polymorphic() {
        true => (actual.rank == 0) != (dummy.rank() == 0) && dummy.rank() != ANY_RANK,
        false => actual.ty == Type::Unlimited && actual.rank > 0 && matches!(dummy.shape, Shape::Explicit(_)),
    }
}

/// The type of a dummy that receives an argument's data. A polymorphic one would receive gfortran's container instead.
fn type_of_data(ty: Type) -> Type {
    match ty {
        Type::Unlimited => Type::Assumed,
        Type::Class(declared) => Type::Derived(declared),
        own => own,
    }
}

impl Lowerer<'_> {
    pub(super) fn needs_own_interface(&self, call: &Call, dummies: &[Option<Variable>]) -> bool {
        // A kernel in this file that is launched without an interface. gfortran would demand one for its stub.
        let callee = &self.program[call.procedure];
        if self.program[callee.scope].symbol == Some(call.procedure)
            && self.program.signature(call.procedure).is_some_and(|own| own.target.is_kernel())
        {
            return true;
        }
        let is_elemental = self.program.signature(call.procedure).is_some_and(|own| own.elemental);
        let mut pairs =
            call.arguments.iter().zip(dummies).filter_map(|(actual, dummy)| actual.as_ref().zip(dummy.as_ref()));
        pairs.any(|(actual, dummy)| {
            // Through a generic, gfortran allows no sequence association.
            let is_sequence = actual.rank > 0 && matches!(dummy.shape, Shape::Explicit(_));
            let same_rank = actual.rank == dummy.rank() || (is_sequence && !matches!(call.route, Route::Generic(_)));
            let suits = (actual.ty == dummy.ty || [Type::Assumed, Type::Unknown].contains(&dummy.ty))
                && (same_rank || is_elemental || dummy.rank() == ANY_RANK);
            // Fortran lets no type with bindings go to `type(*)`, but cufc's own procedures take every type.
            let bound = actual
                .ty
                .derived()
                .is_some_and(|id| !self.program[id].bindings.is_empty() || self.program[id].has_final);
            let too_rich = dummy.ty == Type::Assumed && (bound || actual.ty.is_polymorphic()) && self.is_bundled(call);
            too_rich
                || self.is_null_address(call, actual, dummy)
                || dummy.takes_object
                || (dummy.ignore.contains(['t', 'k', 'r']) && !suits && actual.ty != Type::Unknown)
        })
    }

    /// A library takes `null()` for an array that it can do without.
    fn is_null_address(&self, call: &Call, actual: &Expr, dummy: &Variable) -> bool {
        matches!(actual.kind, ExprKind::Intrinsic(intrinsic, _) if intrinsic.name == "null")
            && matches!(dummy.shape, Shape::Explicit(_))
            && self.is_bundled(call)
    }

    pub(super) fn call_by_symbol(
        &mut self,
        call: &Call,
        dummies: &[Option<Variable>],
        span: Span,
        statement: bool,
    ) -> Result<()> {
        let signature = self.program.signature(call.procedure).cloned().unwrap_or_default();
        let result = signature.result.map(|result| self.program.reference(result, span));
        let described =
            |dummy: &Variable| matches!(dummy.shape, Shape::Assumed(_) | Shape::Deferred(_) | Shape::AssumedRank);
        let unusual = |dummy: &Variable| {
            (dummy.optional && dummy.value && !self.is_bundled(call))
                || (signature.binding_name.is_some() && described(dummy))
        };
        let plain = !matches!(call.route, Route::Binding { .. })
            && result.iter().all(|own| own.rank == 0)
            && (!signature.elemental || call.arguments.iter().flatten().all(|actual| actual.rank == 0))
            && !dummies.iter().flatten().any(unusual);
        let Some(symbol) = self.linker_symbol(call.procedure).filter(|_| plain) else {
            let problem =
                Diagnostic::unsupported(call.name, "`ignore_tkr` cannot excuse an argument of this procedure");
            return self.refuse(problem.hint("pass an argument of the dummy's own type and rank"));
        };
        let (mut arguments, mut hidden) = (Vec::new(), Vec::new());
        for (actual, dummy) in call.arguments.iter().zip(dummies) {
            arguments.push(match (actual, dummy) {
                (None, _) => (Passed::Number, "0_8".to_owned()),
                (Some(actual), Some(dummy)) if self.is_null_address(call, actual, dummy) => {
                    (Passed::Number, "0_8".to_owned())
                }
                (Some(actual), _) if dummy.is_none() || matches!(actual.kind, ExprKind::Procedure(_)) => {
                    (Passed::Procedure, self.text(actual.span))
                }
                (Some(actual), Some(Variable { value: true, ty: Type::Integer(8), .. }))
                    if matches!(actual.ty, Type::Integer(_)) && actual.rank == 0 =>
                {
                    (Passed::Number, format!("({}) + 0_8", self.text(actual.span)))
                }
                (Some(actual), Some(dummy)) if goes_by_element(actual, dummy) => self.first_element(actual, dummy)?,
                (Some(actual), dummy) => {
                    (self.passed_as_written(actual, &dummy.clone().unwrap_or_default())?, self.text(actual.span))
                }
            });
            // gfortran appends a flag for each optional value, to say whether it is present.
            if dummy.as_ref().is_some_and(|own| own.optional && own.value) {
                hidden.push((Passed::Number, format!("{}_8", u8::from(actual.is_some()))));
            }
            if let (Some(actual), Some(Variable { takes_object: true, .. })) = (actual, dummy) {
                hidden.push((Passed::Numbers, self.object(actual)?.form()));
            }
        }
        let result = result.map(|own| self.exact_type(own.ty, span)).transpose()?.map(|ty| (ty, ResultShape::Scalar));
        let reference = self.procedure_reference(&symbol, [arguments, hidden].concat(), result);
        self.splice(span, if statement { format!("call {reference}") } else { reference });
        Ok(())
    }

    fn first_element(&mut self, actual: &Expr, dummy: &Variable) -> Result<(Passed, String)> {
        if actual.rank == 0 || self.program.whole(actual).is_none() {
            let message = "where the argument or the dummy is polymorphic, `ignore_tkr` needs a whole array here";
            return self.refuse(Diagnostic::unsupported(actual.span, message));
        }
        let array = self.text(actual.span);
        let mut starts: Vec<String> =
            (1..=actual.rank).map(|dimension| format!("lbound({array}, {dimension}, 8)")).collect();
        if !self.is_contiguous(actual) {
            let checks = self.checks_of_sequence(actual, &starts)?;
            starts[0] += &checks;
        }
        let ty = self.dummy_type(if dummy.ty.is_polymorphic() { dummy.ty } else { Type::Assumed }, actual.span)?;
        Ok((Passed::Address { ty, array: false, changed: true }, format!("{array}({})", starts.join(", "))))
    }

    /// Terms of value 0 that stop the program unless an array is contiguous. They compare the addresses of elements,
    /// since gfortran's `is_contiguous` is true of any `class(*)` array.
    fn checks_of_sequence(&mut self, actual: &Expr, starts: &[String]) -> Result<String> {
        let (array, site) = (self.text(actual.span), self.site(actual.span, &[actual.span]).literal());
        let ty = self.dummy_type(type_of_data(actual.ty), actual.span)?;
        let address = Passed::Address { ty, array: false, changed: false };
        let element = |subscripts: &[String]| (address.clone(), format!("{array}({})", subscripts.join(", ")));
        let mut stride = format!("min(1_8, size({array}, kind=8)) * (storage_size({array}, 8) / 8)");
        let mut checks = String::new();
        for dimension in 1..=starts.len() {
            let (mut last, extent) = (starts.to_vec(), format!("size({array}, {dimension}, 8)"));
            last[dimension - 1] = format!("ubound({array}, {dimension}, 8)");
            let bytes = (Passed::Number, format!("({extent} - 1) * {stride}"));
            let arguments = vec![element(starts), element(&last), bytes, (Passed::Text, site.clone())];
            let result = (intrinsic_type("integer(8)"), ResultShape::Scalar);
            checks += &format!(" + {}", self.function_reference(entry::CHECK_SEQUENCE.name, arguments, result));
            stride += &format!(" * {extent}");
        }
        Ok(checks)
    }

    fn passed_as_written(&mut self, actual: &Expr, dummy: &Variable) -> Result<Passed> {
        let own_type =
            dummy.takes_object || dummy.ty == Type::Assumed || (!dummy.ignore.is_empty() && !dummy.ty.is_polymorphic());
        let wants_data = dummy.ignore.contains('t') && dummy.ty != Type::Assumed && !dummy.takes_object;
        let ty = match actual.ty {
            _ if !own_type => dummy.ty,
            own if wants_data => type_of_data(own),
            own => own,
        };
        let ty = self.dummy_type(ty, actual.span)?;
        if dummy.takes_object || dummy.allocatable || dummy.pointer {
            let Some(own) = self.program.whole(actual).filter(|own| own.allocatable || own.pointer) else {
                let message = format!("`{}` must be allocatable or a pointer here", self.sources.text(actual.span));
                return self.refuse(Diagnostic::error(actual.span, message));
            };
            let emptied = dummy.allocatable && !dummy.takes_object && dummy.intent == Some(Intent::Out);
            return Ok(Passed::Object { ty, rank: actual.rank, pointer: own.pointer, emptied });
        }
        // gfortran's container for a polymorphic array has another layout for each rank.
        let has_container = dummy.ty.is_polymorphic();
        let contiguous = dummy.contiguous
            && keeps_contiguous(dummy)
            && (1..ANY_RANK).contains(&actual.rank)
            && !self.is_contiguous(actual)
            && !self.program.is_device_data(actual);
        let changed = dummy.intent != Some(Intent::In);
        let shaped = |ty| Passed::Shaped { ty, rank: actual.rank, contiguous, optional: dummy.optional, changed };
        Ok(match dummy.shape {
            // Data that is given for a C pointer stands for its address.
            _ if dummy.value && actual.rank == 0 && dummy.ty.derived().is_some() == actual.ty.derived().is_some() => {
                Passed::ByValue(ty)
            }
            _ if self.program.stands_for_array(actual, dummy) => Passed::ByValue(ty),
            Shape::Assumed(_) if actual.rank != dummy.rank() => {
                return self.refuse(Diagnostic::unsupported(
                    actual.span,
                    "`ignore_tkr` cannot change the rank of an assumed-shape dummy",
                ));
            }
            Shape::Explicit(_) if has_container && dummy.rank() > 1 => {
                let message = "`ignore_tkr` cannot excuse an argument beside this polymorphic array";
                let problem = Diagnostic::unsupported(actual.span, message);
                return self.refuse(problem.hint("give the array's dummy an assumed shape"));
            }
            _ if contiguous && wants_data && actual.ty == Type::Unlimited && !has_container => {
                let message = "`ignore_tkr` cannot give a `class(*)` array that may be strided to a contiguous dummy";
                return self.refuse(Diagnostic::unsupported(actual.span, message));
            }
            Shape::Assumed(_) if has_container || contiguous => shaped(ty),
            Shape::AssumedRank if contiguous && !has_container => shaped(ty),
            Shape::Assumed(_) | Shape::AssumedRank => Passed::View { ty, rank: None, changed: true },
            _ => Passed::Address { ty, array: actual.rank > 0, changed: true },
        })
    }

    /// The symbol that gfortran gives an external or module procedure.
    pub(super) fn linker_symbol(&self, procedure: SymbolId) -> Option<String> {
        let symbol = &self.program[procedure];
        if let Some(label) = self.program.binding_name(procedure) {
            return Some(label);
        }
        let home = &self.program[symbol.scope];
        match self.program.procedure(procedure)?.origin {
            Origin::External => Some(format!("{}_", symbol.name)),
            Origin::Contained if home.kind == ScopeKind::Module && home.parent.is_none() => {
                Some(format!("__{}_MOD_{}", self.module_name(symbol.scope), symbol.name))
            }
            _ => None,
        }
    }
}
