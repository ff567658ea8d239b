//! References to procedures, on the caller's side of [`super::convention`].

use cufc_sema::{BindingKind, Call, Intent, Origin, Route, ScopeId, Shape, Signature, TypeId};

use super::convention::{self, Argument, Form, has_assumed_length, passed_in_registers, returned_in_register};
use super::holder::{Descriptor, Holder, has_descriptor, is_null};
use super::prelude::*;
use super::value::machine_type;
use super::variables::Pending;

/// An actual argument that has been evaluated.
#[derive(Clone)]
enum Actual<'a> {
    Absent,
    Variable(Object<'a>),
    Scalar(Type, Value),
    Array(Array<'a>),
}

#[derive(Clone)]
struct Passed<'a> {
    actual: Actual<'a>,
    /// For an optional dummy that is passed on.
    present: Option<Operand>,
}

/// A temporary that stands in for a variable during a call.
struct Copy<'a> {
    original: Object<'a>,
    copy: View,
    /// Whether it must be copied back.
    changed: Operand,
}

#[derive(Clone, Copy)]
struct Callee<'a> {
    symbol: SymbolId,
    scope: ScopeId,
    signature: &'a Signature,
}

impl<'a> Lowerer<'a> {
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

    fn actual(&mut self, expr: &'a Expr, dummy: &Variable) -> Result<Actual<'a>> {
        if is_null(expr) && dummy.pointer {
            let (element, descriptor) = (self.element(dummy.ty, Some(ZERO))?, self.empty_descriptor(dummy.rank()));
            let view = self.e.dense(self.e.load(Ptr, descriptor), element, &vec![(ONE, ZERO); dummy.rank()]);
            return Ok(Actual::Variable(Object::Memory(view)));
        }
        Ok(match self.designated(expr)? {
            _ if is_null(expr) => Actual::Absent,
            Some(Object::Holder(holder)) if !has_descriptor(dummy) => {
                Actual::Variable(Object::Memory(self.contents(&holder)))
            }
            Some(object) => Actual::Variable(object),
            None if expr.rank == 0 => Actual::Scalar(expr.ty, self.scalar(expr)?),
            None => Actual::Array(self.array(expr)?),
        })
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
        for Copy { original, copy, changed } in copies {
            self.when(changed, |this| this.copy_elements(&original, &Object::Memory(copy)))?;
        }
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
            let holder = Holder { name, data, element, descriptor: Descriptor::Memory(at) };
            self.cleanups.extend(data.allocatable.then(|| Cleanup::Deallocate(holder.clone())));
            return Ok((Object::Holder(holder), Some(at)));
        };
        let view = self.temporary(element, &shape.extents());
        self.own_components(&view);
        Ok((Object::Memory(view.clone()), Some(view.base)))
    }

    fn pass(&mut self, dummy: &'a Variable, actual: Actual<'a>, copies: &mut Vec<Copy<'a>>) -> Result<Argument> {
        if let Some(part) = passed_in_registers(dummy) {
            let (first, second) = match actual {
                Actual::Variable(object) => self.read(&object)?.parts(),
                Actual::Scalar(_, value) => value.parts(),
                Actual::Absent | Actual::Array(_) => return self.invalid("a VALUE argument must be a scalar"),
            };
            let stored = |value| self.e.convert(part, value);
            return Ok(Argument::new(Form::Value(stored(first), second.map(stored))));
        }
        let (form, length) = match actual {
            Actual::Variable(Object::Holder(holder)) => {
                let at = match holder.descriptor {
                    _ if dummy.intent == Some(Intent::Out) => self.changeable(&holder)?,
                    Descriptor::Memory(at) => at,
                    Descriptor::Host(_) | Descriptor::Passed(_) => self.descriptor_of(&self.contents(&holder)),
                };
                (Form::Descriptor(at), holder.element.bytes)
            }
            Actual::Absent if has_descriptor(dummy) => (Form::Descriptor(Operand::Null), ZERO),
            actual => {
                let view = self.addressable(dummy, actual, copies)?;
                (self.reference(dummy, &view)?, view.element.bytes)
            }
        };
        Ok(Argument { form, length: has_assumed_length(dummy).then_some(length), present: None })
    }

    fn reference(&self, dummy: &Variable, view: &View) -> Result<Form> {
        if has_descriptor(dummy) {
            return Ok(Form::Descriptor(self.descriptor_of(view)));
        }
        let Shape::Assumed(lower) = &dummy.shape else { return Ok(Form::Address(view.base)) };
        if lower.len() != view.dimensions.len() || view.assumed_size {
            return self.invalid("an assumed-shape dummy needs an array of its rank and of known size");
        }
        let mut passed = self.shaped(view.base, dummy, view.dimensions.clone())?;
        for dimension in &mut passed.dimensions {
            dimension.stride = match view.scale % passed.scale {
                0 => self.e.mul(dimension.stride, Operand::i64(view.scale / passed.scale)),
                _ => self.e.div(self.e.byte_stride(view, dimension), Operand::i64(passed.scale)),
            };
        }
        Ok(Form::Array(passed))
    }

    /// An argument in memory, laid out as its dummy needs it.
    fn addressable(&mut self, dummy: &Variable, actual: Actual<'a>, copies: &mut Vec<Copy<'a>>) -> Result<View> {
        let changed = Operand::bool(dummy.intent != Some(Intent::In) && !dummy.value);
        match actual {
            Actual::Absent => {
                Ok(self.e.dense(Operand::Null, self.element(dummy.ty, Some(ZERO))?, &vec![(ONE, ZERO); dummy.rank()]))
            }
            Actual::Scalar(ty, value) if machine_type(ty).is_some() => self.spill(ty, value),
            Actual::Scalar(ty, value) => Ok(View::scalar(value.first(), self.element(ty, value.parts().1)?)),
            Actual::Array(array) => self.materialise(&array),
            Actual::Variable(original @ Object::Registers(ty, register, _)) => {
                // A variable that is passed twice must not have two copies that compete on the way back.
                let twin =
                    |each: &&mut Copy| matches!(each.original, Object::Registers(_, other, _) if other == register);
                if let Some(earlier) = copies.iter_mut().find(twin) {
                    earlier.changed = self.e.or(earlier.changed, changed);
                    return Ok(earlier.copy.clone());
                }
                let value = self.read(&original)?;
                let copy = self.spill(ty, value)?;
                copies.push(Copy { original, copy: copy.clone(), changed });
                Ok(copy)
            }
            Actual::Variable(Object::Holder(holder)) => Ok(self.contents(&holder)),
            Actual::Variable(Object::Memory(view)) => {
                let takes_strides = matches!(dummy.shape, Shape::Assumed(_) | Shape::Deferred(_)) && !dummy.contiguous;
                if view.contiguous || (takes_strides && !view.has_vector()) {
                    return Ok(view);
                }
                self.pack(view, changed, copies)
            }
        }
    }

    /// A contiguous form of an array, which is a copy only if the array turns out not to be contiguous.
    fn pack(&mut self, view: View, changed: Operand, copies: &mut Vec<Copy<'a>>) -> Result<View> {
        let e = self.e;
        let (scattered, mut extents) = (e.not(e.is_contiguous(&view)), view.extents());
        let bounds: Vec<_> = extents.iter().map(|&extent| (ONE, extent)).collect();
        let needed = if view.has_vector() { scattered } else { e.and(scattered, e.test(Ne, view.base)) };
        if extents.iter().any(|extent| extent.as_int().is_none()) {
            extents.iter_mut().take(1).for_each(|first| *first = e.select(needed, *first, ZERO));
        }
        let copy = e.dense(self.temporary(view.element, &extents).base, view.element, &bounds);
        let packed = View { base: e.select(needed, copy.base, view.base), ..copy.clone() };
        let original = Object::Memory(view);
        self.when(needed, |this| this.copy_elements(&Object::Memory(copy.clone()), &original))?;
        copies.push(Copy { original, copy, changed: e.and(needed, changed) });
        Ok(packed)
    }

    fn copy_elements(&mut self, to: &Object<'a>, from: &Object<'a>) -> Result<()> {
        let from = self.array_of(from)?;
        match to {
            Object::Memory(view) => self.fill(view, &from),
            scalar => from.get(self, &[]).and_then(|value| self.write(scalar, value)),
        }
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
