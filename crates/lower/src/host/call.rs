//! References to procedures in host code.

use cufc_abi::entry;
use cufc_ir::host::{Allocator, Operation, Passed, ResultShape};
use cufc_sema::intrinsic::Intrinsic;
use cufc_sema::{Call, Expr, Intent, Route, SelectorKind, Shape, Spelling, Subscript, Type, Variable};
use cufc_syntax::{Diagnostic, Span};

use super::copies::must_be_managed;
use super::expression::is_plain_section;
use super::generic::binding_alias;
use super::operand::intrinsic_type;
use super::{Lowerer, Result};

impl Lowerer<'_> {
    /// Rewrites a reference in place. `span` is the whole of it, which for a `statement` includes CALL.
    pub(super) fn call(&mut self, call: &Call, span: Span, statement: bool) -> Result<()> {
        let signature = self.program.signature(call.procedure).filter(|own| own.target.on_host() && !own.pure);
        let result = signature.and_then(|own| self.program.variable(own.result?));
        let has_status =
            self.is_bundled(call) && result.is_some_and(|own| own.ty == Type::Integer(4) && own.rank() == 0);
        let dummies = self.dummies(call);
        self.arguments(call, &dummies)?;
        // A BLAS routine has no status to wrap, so its site is the last one entered before it starts.
        if !has_status && self.is_bundled(call) && self.program[call.procedure].name.starts_with("cufc_blas_") {
            let size =
                call.arguments.iter().zip(&dummies).find(|(_, dummy)| dummy.as_ref().is_some_and(|own| own.value));
            size.and_then(|(actual, _)| actual.as_ref())
                .into_iter()
                .for_each(|size| self.announce_site(call, &dummies, span, size.span));
        }
        self.reference(call, &dummies, span, statement)?;
        if self.respellings.get(&span) == Some(&Spelling::Call) {
            self.finish_respelling(span);
        }
        if has_status {
            self.announce_site(call, &dummies, span, span);
        }
        Ok(())
    }

    /// Tells the runtime the line of a call of a bundled procedure, which takes no site of its own.
    ///
    /// The site is entered and left within the integer expression at `around`, so it is right wherever the reference
    /// stands, and also when an argument makes such a call itself.
    fn announce_site(&mut self, call: &Call, dummies: &[Option<Variable>], span: Span, around: Span) {
        let pairs = call.arguments.iter().zip(dummies);
        let data = pairs
            .filter_map(|(actual, dummy)| actual.as_ref().filter(|_| dummy.as_ref().is_some_and(|own| !own.value)));
        let mut site = self.site(span, &data.map(|actual| actual.span).collect::<Vec<_>>());
        site.names.resize(2, String::new());
        site.names.push(self.sources.text(call.name).to_owned());
        let status = || (intrinsic_type("integer(4)"), ResultShape::Scalar);
        let enter = self.function_reference(entry::ENTER_CALL.name, vec![(Passed::Text, site.literal())], status());
        let sum = format!("{enter} + ({}) + 0_8", self.text(around));
        let text = self.function_reference(entry::LEAVE_CALL.name, vec![(Passed::Number, sum)], status());
        self.splice(around, text);
    }

    fn arguments(&mut self, call: &Call, dummies: &[Option<Variable>]) -> Result<()> {
        if let Route::Binding { object, operator: false, .. } = &call.route {
            self.refer(object)?;
        }
        for (actual, dummy) in call.arguments.iter().zip(dummies) {
            if let Some(actual) = actual {
                self.argument(call, actual, dummy.as_ref())?;
            }
        }
        Ok(())
    }

    fn reference(&mut self, call: &Call, dummies: &[Option<Variable>], span: Span, statement: bool) -> Result<()> {
        if self.needs_own_interface(call, dummies) {
            return self.call_by_symbol(call, dummies, span, statement);
        }
        for (actual, dummy) in call.arguments.iter().zip(dummies) {
            actual.iter().zip(dummy).for_each(|(actual, dummy)| self.start_sequence(actual, dummy));
        }
        // In a host and device procedure, gfortran finds the host's counterpart of a device specific by itself.
        let device_only =
            self.program.signature(call.procedure).is_some_and(|own| own.target == cufc_sema::Target::Device);
        if self.has_left_generic(call) && !device_only {
            self.name_specific(call, span, statement);
        }
        Ok(())
    }

    /// gfortran lets no element of an assumed-shape or pointer array go to an array dummy. The rest of its column may,
    /// and has the same address wherever the array is contiguous.
    fn start_sequence(&mut self, actual: &Expr, dummy: &Variable) {
        let Some(element) = actual.designator().filter(|_| actual.rank == 0) else { return };
        let is_described = |array: &Variable| array.pointer || matches!(array.shape, Shape::Assumed(_));
        if let Some(SelectorKind::Subscripts(subscripts)) = element.path.last().map(|last| &last.kind)
            && let Some(Subscript::Index(first)) = subscripts.first()
            && matches!(dummy.shape, Shape::Explicit(_))
            && !matches!(actual.ty, Type::Character { .. })
            && self.program.parts(element).last().is_some_and(is_described)
        {
            self.splice(first.span, format!("{}:", self.text(first.span)));
        }
    }

    pub(super) fn dummies(&self, call: &Call) -> Vec<Option<Variable>> {
        let declared = self.program.signature(call.procedure).map_or(&[][..], |own| &own.dummies);
        (0..call.arguments.len()).map(|place| self.program.variable(*declared.get(place)?).cloned()).collect()
    }

    pub(super) fn is_bundled(&self, call: &Call) -> bool {
        self.program.procedure(call.procedure).is_some() && self.program[self.program[call.procedure].scope].bundled
    }

    /// Whether a dummy receives the value of device data rather than its place.
    fn takes_value(&self, call: &Call, dummy: &Variable) -> bool {
        let for_host =
            self.program.signature(call.procedure).is_some_and(|own| own.target.on_host()) && !self.is_bundled(call);
        let takes_any_memory = dummy.memory.is_some() || dummy.ignore.contains('d') || dummy.ty == Type::Assumed;
        dummy.value
            || (for_host
                && !takes_any_memory
                && dummy.rank() == 0
                && dummy.intent == Some(Intent::In)
                && !dummy.ty.is_polymorphic())
    }

    fn argument(&mut self, call: &Call, actual: &Expr, dummy: Option<&Variable>) -> Result<()> {
        if dummy.is_some_and(|dummy| self.takes_value(call, dummy)) {
            self.read(actual)?;
        } else if dummy.is_some_and(|dummy| must_be_managed(actual, dummy)) {
            let problem = Diagnostic::unsupported(actual.span, "an expression for a managed dummy in this statement");
            return self.refuse(problem.hint("assign it to a managed variable first"));
        } else if actual.rank > 0 && self.program.is_device_data(actual) && !is_plain_section(self, actual) {
            let problem = Diagnostic::unsupported(
                actual.span,
                "a vector subscript or a part of each element of a device array cannot be an argument here",
            );
            return self.refuse(problem.hint("assign it to a device array first"));
        } else {
            self.refer(actual)?;
        }
        match (dummy.filter(|_| self.is_bundled(call)), actual.ty) {
            (Some(dummy), Type::Integer(own)) if dummy.value && dummy.ty != actual.ty => {
                let (text, kind) = (self.text(actual.span), dummy.ty.kind().unwrap_or(own));
                self.splice(
                    actual.span,
                    if kind > own { format!("({text}) + 0_{kind}") } else { format!("int({text}, {kind})") },
                );
            }
            (Some(dummy), _)
                if dummy.ty == Type::Assumed
                    && (self.is_device_address(actual) || self.is_host_scalar_of(actual, "c_ptr"))
                    && self.program[call.procedure].name != "cufc_devloc" =>
            {
                self.mark_address(actual)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether an expression is a `c_devptr` in host memory.
    fn is_device_address(&self, expr: &Expr) -> bool {
        self.is_host_scalar_of(expr, "c_devptr")
            && expr.ty.derived().is_some_and(|id| self.program[self.program[id].scope].bundled)
    }

    fn is_host_scalar_of(&self, expr: &Expr, type_name: &str) -> bool {
        let has_name = |id: cufc_sema::TypeId| self.program[id].name == type_name;
        expr.rank == 0 && expr.ty.derived().is_some_and(has_name) && !self.program.is_device_data(expr)
    }

    fn has_left_generic(&self, call: &Call) -> bool {
        match call.route {
            Route::Generic(generic) => self.leaves(generic, call.procedure),
            _ => self.program.is_hidden_from_gfortran(call.procedure),
        }
    }

    fn name_specific(&mut self, call: &Call, span: Span, statement: bool) {
        let alias = match &call.route {
            Route::Direct | Route::Binding { generic: false, .. } => return,
            Route::Generic(generic) | Route::Operator(generic) => self.reach_specific(*generic, call.procedure),
            Route::Binding { name, operator: false, .. } => binding_alias(name),
            Route::Binding { object, name, .. } => format!("{}%{}", self.text(object.span), binding_alias(name)),
        };
        let object = match &call.route {
            Route::Operator(_) => None,
            Route::Binding { object, operator: true, .. } => Some(object.span),
            _ => return self.splice(call.name, alias),
        };
        let operands = call.arguments.iter().flatten().filter(|operand| Some(operand.span) != object);
        let operands: Vec<String> = operands.map(|operand| self.text(operand.span)).collect();
        self.splice(span, format!("{}{alias}({})", if statement { "call " } else { "" }, operands.join(", ")));
    }

    pub(super) fn intrinsic_statement(
        &mut self,
        intrinsic: &Intrinsic,
        arguments: &[Option<Expr>],
    ) -> Result<Option<Vec<Operation>>> {
        match (intrinsic.name, arguments) {
            ("move_alloc", [Some(from), Some(to), ..]) => {
                self.refer(from)?;
                self.refer(to)?;
                self.move_alloc(from, to)
            }
            ("c_f_pointer", [Some(address), Some(pointer), extents]) => {
                self.c_f_pointer(address, pointer, extents.as_ref())
            }
            _ => arguments.iter().flatten().try_for_each(|argument| self.set_on_host(argument)).map(|()| None),
        }
    }

    /// A block keeps its allocator when it moves, so the two variables must agree on it.
    fn move_alloc(&mut self, from: &Expr, to: &Expr) -> Result<Option<Vec<Operation>>> {
        let [source, destination] =
            [from, to].map(|side| super::operand::allocator(self.program, self.memory_of(side), from.ty));
        let suits = source == destination || destination == Allocator::Default && source != Allocator::Device;
        if suits || (destination == Allocator::Device && matches!(source, Allocator::Managed | Allocator::Unified)) {
            return Ok(None);
        }
        let name = |own: Allocator| if own == Allocator::Default { "host" } else { own.name() };
        let message = format!(
            "`move_alloc` cannot move {} memory to `{}`, which is {} data",
            name(source),
            self.sources.text(to.span),
            name(destination)
        );
        self.refuse(Diagnostic::error(from.span, message).hint("assign it instead, and deallocate the source"))
    }

    fn c_f_pointer(
        &mut self,
        address: &Expr,
        pointer: &Expr,
        extents: Option<&Expr>,
    ) -> Result<Option<Vec<Operation>>> {
        [address].into_iter().chain(extents).try_for_each(|input| self.read(input))?;
        self.refer(pointer)?;
        if self.program.whole(pointer).is_some_and(|own| own.allocatable) && self.memory_of(pointer).is_some() {
            let (object, address) = (self.object(pointer)?, self.value(address)?);
            return Ok(Some(vec![Operation::Borrow {
                object,
                address,
                extents: extents.map(|each| self.text(each.span)),
            }]));
        }
        if self.is_device_address(address) {
            self.unwrap_device_address(address)?;
        }
        Ok(None)
    }

    /// Rewrites a variable that gfortran's own code may set.
    pub(super) fn set_on_host(&mut self, variable: &Expr) -> Result<()> {
        if let cufc_sema::ExprKind::ImpliedDo(_, items) = &variable.kind {
            return items.iter().try_for_each(|item| self.set_on_host(item));
        }
        if self.program.is_device_data(variable) {
            let problem = Diagnostic::unsupported(
                variable.span,
                format!("this statement cannot set `{}`, which is in device memory", self.sources.text(variable.span)),
            );
            return self.refuse(problem.hint("use a host variable here, and assign that"));
        }
        self.refer(variable)
    }
}
