//! References to procedures, on the caller's side of [`super::convention`].

use cufc_sema::{BindingKind, Call, Origin, Route, ScopeId, Signature, TypeId};

use super::actual::Actual;
use super::convention::{self, Argument, Form, returned_in_register};
use super::descriptor::{Descriptor, DescriptorSlot, has_descriptor};
use super::prelude::*;
use super::variables::Pending;

#[derive(Clone)]
struct Passed<'a> {
    actual: Actual<'a>,
    /// For an optional dummy that is passed on.
    present: Option<Operand>,
}

#[derive(Clone, Copy)]
struct Callee<'a> {
    symbol: SymbolId,
    scope: ScopeId,
    signature: &'a Signature,
}

impl<'a> FunctionLowerer<'a> {
    pub fn is_elemental(&self, call: &Call) -> bool {
        self.program.signature(call.procedure).is_some_and(|signature| signature.elemental)
    }

    /// Calls a function once, and gives its result.
    pub fn call_function(&mut self, call: &'a Call) -> Result<Object<'a>> {
        let (callee, actuals) = self.prepare(call)?;
        self.result_of(callee, actuals)
    }

    fn result_of(&mut self, callee: Callee<'a>, actuals: Vec<Passed<'a>>) -> Result<Object<'a>> {
        self.invoke(callee, actuals)?.map_or_else(|| self.invalid("a subroutine is used as a function"), Ok)
    }

    /// A reference to an elemental function with array arguments.
    pub fn map_function(&mut self, call: &'a Call, ty: Type) -> Result<Array<'a>> {
        let (callee, actuals) = self.prepare(call)?;
        Ok(Array::new(self.element(ty, None)?, common_extents(&actuals), move |this, at| {
            let actuals = this.elements(&actuals, at)?;
            let result = this.result_of(callee, actuals)?;
            this.read(&result)
        }))
    }

    /// Calls a subroutine; an elemental one for each element that `mask` selects.
    pub fn call_subroutine(&mut self, call: &'a Call, mask: Option<&Array<'a>>) -> Result<()> {
        let (callee, mut actuals) = self.prepare(call)?;
        if !callee.signature.elemental {
            return self.invoke(callee, actuals).map(drop);
        }
        // A defined assignment reads its whole right side first.
        if let ([Some(target), Some(value)], [_, right]) = (&call.arguments[..], &mut actuals[..])
            && matches!(call.route, Route::Operator(_) | Route::Binding { operator: true, .. })
            && value.rank > 0
            && super::overlap::needs_temporary(self.program, target, value)
        {
            let array = match &right.actual {
                Actual::Variable(object) => self.array_of(object)?,
                Actual::Array(array) => array.clone(),
                Actual::Absent | Actual::Scalar(..) => return self.invalid("this assignment has no value"),
            };
            right.actual = Actual::Variable(Object::Memory(self.materialise(&array)?));
        }
        self.each_selected(&common_extents(&actuals), mask, &mut |this, at| {
            let actuals = this.elements(&actuals, at)?;
            this.invoke(callee, actuals).map(drop)
        })
    }

    fn prepare(&mut self, call: &'a Call) -> Result<(Callee<'a>, Vec<Passed<'a>>)> {
        let callee = self.callee(call)?;
        let mut actuals = Vec::new();
        for (expr, &dummy) in call.arguments.iter().zip(&callee.signature.dummies) {
            let present = expr.as_ref().and_then(|expr| self.optional_presence(expr));
            let actual = match expr {
                None => Actual::Absent,
                Some(expr) => self.actual(expr, self.data(dummy)?)?,
            };
            actuals.push(Passed { actual, present: present.filter(|_| self.data(dummy).is_ok_and(|d| d.optional)) });
        }
        Ok((callee, actuals))
    }

    /// Whether the optional dummy that an expression names is present.
    pub fn optional_presence(&self, expr: &Expr) -> Option<Operand> {
        let symbol = expr.symbol().filter(|&symbol| self.data(symbol).is_ok_and(|data| data.optional))?;
        self.presence.get(&symbol).copied()
    }

    fn callee(&self, call: &'a Call) -> Result<Callee<'a>> {
        let (program, symbol) = (self.program, call.procedure);
        let name = &program[symbol].name;
        let procedure = program.procedure(symbol);
        if procedure.is_some_and(|procedure| matches!(procedure.origin, Origin::Dummy | Origin::Pointer)) {
            return self.unsupported(format!("a call through the dummy procedure or procedure pointer `{name}`"));
        }
        if let Route::Binding { object, name, .. } = &call.route
            && let Type::Class(declared) = object.ty
            && is_overridden(program, declared, name)
        {
            return self
                .unsupported(format!("dispatch on the dynamic type, as the overridden binding `{name}` needs,"));
        }
        match procedure.and_then(|procedure| procedure.interface).zip(program.signature(symbol)) {
            Some((scope, signature)) if signature.dummies.len() == call.arguments.len() => {
                Ok(Callee { symbol, scope, signature })
            }
            _ => self.invalid(format!("`{name}` needs an explicit interface to be called from device code")),
        }
    }

    /// The arguments of one call of an elemental procedure.
    fn elements(&mut self, actuals: &[Passed<'a>], at: &[Operand]) -> Result<Vec<Passed<'a>>> {
        let element = |passed: &Passed<'a>| {
            let actual = match &passed.actual {
                Actual::Variable(Object::Memory(view)) => Actual::Variable(Object::Memory(self.element_of(view, at)?)),
                Actual::Array(array) => Actual::Scalar(array.element.ty, array.get(self, at)?),
                scalar => scalar.clone(),
            };
            Ok(Passed { actual, ..*passed })
        };
        actuals.iter().map(element).collect()
    }

    fn invoke(&mut self, callee: Callee<'a>, actuals: Vec<Passed<'a>>) -> Result<Option<Object<'a>>> {
        let (mut copies, mut arguments) = (Vec::new(), Vec::new());
        for (&dummy, passed) in callee.signature.dummies.iter().zip(actuals) {
            let mut argument = self.pass(self.data(dummy)?, passed.actual, &mut copies)?;
            if let (Some(present), Form::Address(at) | Form::Descriptor(at) | Form::Array(View { base: at, .. })) =
                (passed.present, &mut argument.form)
            {
                *at = self.e.select(present, *at, Operand::Null);
            }
            arguments.push((dummy, argument));
        }
        let mut result = None;
        if let Some(symbol) = callee.signature.result {
            let (object, address) = self.result_storage(symbol, &arguments)?;
            let data = self.data(symbol)?;
            arguments.splice(..0, address.map(|address| (symbol, convention::result_argument(data, address))));
            result = Some(object);
        }
        let returned = self.transfer_control(callee, arguments)?;
        if let Some((value, result)) = returned.zip(result.as_ref()) {
            self.write(result, Value::Simple(value))?;
        }
        self.copy_back(copies)?;
        Ok(result)
    }

    fn transfer_control(
        &mut self,
        callee: Callee<'a>,
        arguments: Vec<(SymbolId, Argument)>,
    ) -> Result<Option<Operand>> {
        if !super::is_inlined(self.program, callee.scope) {
            let operands = arguments.iter().flat_map(|(_, argument)| argument.operands()).collect();
            let result =
                callee.signature.result.and_then(|result| returned_in_register(self.program.variable(result)?));
            return Ok(self.e.builder().call(&self.program.device_name(callee.symbol), operands, result));
        }
        if self.active.contains(&callee.scope) {
            return self
                .unsupported(format!("the recursive internal procedure `{}`", self.program[callee.symbol].name));
        }
        let (span, pending) = (self.span, arguments.into_iter().map(|(dummy, argument)| (dummy, Some(argument))));
        let result = self.activate(callee.scope, callee.signature, pending.collect());
        self.locate(span);
        result
    }

    /// Where a function's result will be, and the address to pass unless it comes back in a register.
    fn result_storage(
        &mut self,
        symbol: SymbolId,
        arguments: &[(SymbolId, Argument)],
    ) -> Result<(Object<'a>, Option<Operand>)> {
        let data = self.data(symbol)?;
        if returned_in_register(data).is_some() {
            return Ok((self.registers(data.ty)?, None));
        }
        // The result's bounds speak of the callee's dummies, which in a recursive call are ours too.
        let own = (self.objects.clone(), self.presence.clone());
        let mut pending: Pending = arguments.iter().map(|(dummy, argument)| (*dummy, Some(argument.clone()))).collect();
        self.declare_dependencies(data, &mut pending)?;
        let element = self.declared_element(data, None)?;
        let shape = (!has_descriptor(data)).then(|| self.explicit_view(Operand::Null, data, element)).transpose()?;
        (self.objects, self.presence) = own;
        let Some(shape) = shape else {
            let (name, at) = (&self.program[symbol].name, self.empty_descriptor(data.rank()));
            let slot = DescriptorSlot { name, data, element, descriptor: Descriptor::Memory(at) };
            self.cleanups.extend(data.allocatable.then(|| Cleanup::Deallocate(slot.clone())));
            return Ok((Object::DescriptorSlot(slot), Some(at)));
        };
        let view = self.temporary(element, &shape.extents());
        self.own_components(&view);
        Ok((Object::Memory(view.clone()), Some(view.base)))
    }
}

/// The shape of an elemental reference: that of an array argument, if possible of one that cannot be absent.
fn common_extents(actuals: &[Passed]) -> Vec<Operand> {
    let shapes = actuals.iter().map(|passed| match &passed.actual {
        Actual::Variable(Object::Memory(view)) => (passed.present.is_some(), view.extents()),
        Actual::Array(array) => (false, array.extents.clone()),
        _ => (false, Vec::new()),
    });
    let arrays = shapes.filter(|(_, extents)| !extents.is_empty());
    arrays.min_by_key(|(optional, _)| *optional).map(|(_, extents)| extents).unwrap_or_default()
}

/// Whether some extension of `declared` that this file can see binds `name` to another procedure.
fn is_overridden(program: &Program, declared: TypeId, name: &str) -> bool {
    let bound = |id: TypeId| {
        program[id].bindings.iter().find_map(|binding| match binding.kind {
            BindingKind::Specific { procedure, .. } if binding.name == name => procedure,
            _ => None,
        })
    };
    let deferred = bound(declared).and_then(|procedure| program.procedure(procedure)?.interface);
    let deferred = deferred.is_some_and(|scope| program[scope].kind == cufc_sema::ScopeKind::InterfaceBody);
    let mut extensions = (0..program.types.len() as u32).map(TypeId).filter(|&id| program.extends(id, declared));
    (deferred && program[declared].is_abstract) || extensions.any(|id| bound(id) != bound(declared))
}
