//! Array expressions with device operands, as a region that computes an element in each iteration.
//!
//! The runtime sees the operands: it checks their shapes, stages those in host memory, and guards against overlap.

use cufc_syntax::{Diagnostic, Sources, Span};

use super::builder::{Builder, Result, assignment, guarded, scalar};
use super::capture::capture_in_place;
use super::index_map::{Fusible, IndexMap};
use super::{Capture, Destination, Mode, Region, Role, Space, Traversal, has_own_kernels};
use crate::intrinsic::Class;
use crate::{
    BinaryOp, Block, Call, Designator, Expr, ExprKind, Place, Program, ScopeId, Selector, SelectorKind, Shape,
};
use crate::{Intent, Stmt, StmtKind, Subscript, SymbolId, Type, Variable};

/// Whether kernels compute with values of this type.
pub fn suits_kernels(ty: Type) -> bool {
    match ty {
        Type::Integer(kind) | Type::Real(kind) | Type::Complex(kind) | Type::Logical(kind) => kind <= 8,
        Type::Derived(_) => true,
        Type::Character { .. } | Type::Class(_) | Type::Unlimited | Type::Assumed | Type::Unknown => false,
    }
}

/// Whether it is a number or a logical that kernels compute with.
pub fn is_number(ty: Type) -> bool {
    suits_kernels(ty) && ty.derived().is_none()
}

/// Whether the device can apply an operation to each element by itself.
pub fn is_elementwise(program: &Program, expr: &Expr) -> bool {
    let is_elemental = match &expr.kind {
        ExprKind::Convert(_) | ExprKind::Parenthesized(_) | ExprKind::Negate(_) | ExprKind::Not(_) => true,
        ExprKind::Binary(..) => true,
        ExprKind::Intrinsic(intrinsic, arguments) => {
            let is_in_doubt = |(position, actual): (usize, &Option<Expr>)| {
                intrinsic.is_optional(position)
                    && actual.as_ref().is_some_and(|actual| program.is_optional_dummy(actual))
            };
            intrinsic.class == Class::Elemental && !arguments.iter().enumerate().any(is_in_doubt)
        }
        ExprKind::Call(call) => {
            program.signature(call.procedure).is_some_and(|callee| callee.elemental && callee.target.on_device())
        }
        _ => false,
    };
    let is_plain = |value: &Expr| suits_kernels(value.ty) && !program.has_component(value.ty, &|part| part.allocatable);
    let is_operand =
        |value: &Expr| is_plain(value) || (value.rank > 0 && program.is_reachable(value) && suits_kernels(value.ty));
    is_elemental && is_plain(expr) && expr.operands().into_iter().all(is_operand)
}

/// Whether an array expression has an operand that passes `test`, and that a kernel would take element by element.
pub fn has_elementwise_operand(program: &Program, expr: &Expr, test: &dyn Fn(&Expr) -> bool) -> bool {
    let is_inside = || expr.operands().into_iter().any(|operand| has_elementwise_operand(program, operand, test));
    expr.rank > 0 && (test(expr) || (is_elementwise(program, expr) && is_inside()))
}

/// Whether kernels would take an array that passes `test` into an expression, in any order of its elements, or have
/// to work out a part of the expression anyway.
pub fn has_kernel_operand(program: &Program, expr: &Expr, test: &dyn Fn(&Expr) -> bool) -> bool {
    has_elementwise_operand(program, expr, &|operand| {
        test(operand)
            || IndexMap::of(program, operand).is_some_and(|map| has_kernel_operand(program, map.source, test))
            || has_own_kernels(program, operand)
    })
}

/// Whether an array is device data, or kernels work it out from some.
pub fn is_computed_on_device(program: &Program, expr: &Expr) -> bool {
    has_kernel_operand(program, expr, &|operand| program.is_device_data(operand))
}

/// Whether a kernel applies an array's vector subscript, and picks the part of each element, by itself. Any other
/// array is an operand as it is written.
pub fn is_selected_by_kernel(program: &Program, array: &Expr, is_set: bool) -> bool {
    let Some(designator) = array.designator().filter(|_| program.is_reachable(array)) else { return false };
    let elements = program.prefix(designator, program.array_length(designator));
    // In `order(order) = ...` the subscripts are read before any element is stored.
    let mut is_itself =
        |part: &Expr| part.rank > 0 && part.designator().is_some_and(|read| program.may_alias(read, designator));
    let subscripts_itself = is_set && array.operands().into_iter().any(|subscript| subscript.any(&mut is_itself));
    let is_list = array.rank == 1 && !subscripts_itself;
    suits_kernels(elements.ty) && suits_kernels(array.ty) && (is_list || !designator.has_vector_subscript())
}

/// The region of a function that returns the elements of `array`.
pub fn gather(program: &mut Program, sources: &Sources, scope: ScopeId, array: &Expr) -> Result<Region> {
    let mut fusion = Fusion::new(Builder::new(program, sources, scope, "gather", array.rank, array.span));
    let result = fusion.destination(Destination::Returned(array));
    let body = vec![assignment(fusion.element(result), fusion.fuse(array)?)];
    Ok(fusion.finish(body))
}

/// The region of a call of an elemental subroutine on device arrays, if kernels can address all its arguments.
pub fn elemental_call(
    program: &mut Program,
    sources: &Sources,
    scope: ScopeId,
    call: &Call,
    place: Span,
) -> Result<Option<Region>> {
    let pairs: Vec<(&Expr, bool)> =
        program.argument_pairs(call).map(|(actual, dummy)| (actual, dummy.is_some_and(is_output))).collect();
    let suits = |&(actual, is_set): &(&Expr, bool)| {
        let is_addressed =
            || actual.rank > 0 && is_selected_by_kernel(program, actual, true) && !program.is_optional_dummy(actual);
        let is_alone = || {
            pairs.iter().filter(|(other, _)| other.any(&mut |part| program.is_same_place(part, actual))).count() == 1
        };
        let has_list = actual.any(&mut |part| part.designator().is_some_and(Designator::has_vector_subscript));
        suits_kernels(actual.ty) && !has_list && (!is_set || (is_addressed() && is_alone()))
    };
    let is_elemental =
        program.signature(call.procedure).is_some_and(|callee| callee.elemental && callee.target.on_device());
    let output = pairs.iter().find(|(actual, is_set)| *is_set && program.is_device_data(actual));
    let Some(rank) = output.filter(|_| is_elemental && pairs.iter().all(suits)).map(|(actual, _)| actual.rank) else {
        return Ok(None);
    };
    let mut fusion = Fusion::new(Builder::new(program, sources, scope, "call", rank, place));
    let mut element = call.clone();
    fusion.arguments(&mut element)?;
    Ok(Some(fusion.finish(vec![Stmt { kind: StmtKind::Call(Box::new(element)), label: None, span: place }])))
}

fn is_output(dummy: &Variable) -> bool {
    !dummy.value && dummy.intent != Some(Intent::In)
}

/// `target = value`, where `mask` holds.
pub struct Assignment<'a> {
    pub target: &'a Expr,
    pub value: &'a Expr,
    pub mask: Option<&'a Expr>,
    /// Whether the target takes the value's shape.
    pub reallocates: bool,
    pub place: Span,
}

impl Assignment<'_> {
    pub fn region(&self, program: &mut Program, sources: &Sources, scope: ScopeId) -> Result<Region> {
        let Assignment { target, value, mask, reallocates, place } = *self;
        let array = |expr: &Expr| {
            let named = expr.designator()?;
            program.place_of(&program.prefix(named, program.array_length(named)))
        };
        let is_target = |operand: &Expr| array(operand).is_some_and(|read| Some(read) == array(target));
        let reads_target =
            mask.into_iter().chain([value]).any(|side| has_elementwise_operand(program, side, &is_target));
        let is_overwritten = mask.is_none() && !reads_target;
        let takes_whole_elements =
            target.designator().is_none_or(|named| program.array_length(named) == named.path.len());
        let keeps_shape = has_elementwise_operand(program, value, &|operand| program.is_same_place(operand, target));

        let mut fusion = Fusion::new(Builder::new(program, sources, scope, "assignment", target.rank, place));
        fusion.is_masked = mask.is_some();
        let element = if reallocates && mask.is_none() && !keeps_shape && value.rank > 0 {
            let result = fusion.builder.capture(target, Mode::Reallocated, operand_dummy(target));
            fusion.element(result)
        } else {
            fusion.array_element(
                target,
                if is_overwritten && takes_whole_elements { Role::Write } else { Role::Update },
            )?
        };
        let mask = mask.map(|mask| fusion.fuse(mask)).transpose()?;
        let body = vec![guarded(mask, assignment(element, fusion.fuse(value)?))];
        Ok(fusion.finish(body))
    }
}

pub(super) struct Fusion<'a> {
    pub builder: Builder<'a>,
    pub traversal: Traversal,
    /// Whether elements are left out, so that the host must not compute them all.
    pub is_masked: bool,
    pub fusible: Fusible,
    /// What an iteration takes of each operand, as the runtime passes it.
    pub subscripts: Vec<Subscript>,
    /// The position among those of each axis of the expression at hand.
    pub axes: Vec<usize>,
    /// What sets the variables in the subscripts.
    pub prelude: Block,
    pub operands: Vec<(Place, SymbolId)>,
    pub last_operand: Option<SymbolId>,
}

impl<'a> Fusion<'a> {
    pub fn new(builder: Builder<'a>) -> Self {
        let index = |&counter: &SymbolId| {
            let one = Expr::from_integer(1, builder.place);
            Subscript::Index(Expr::binary(BinaryOp::Add, builder.reference(counter), one))
        };
        Fusion {
            traversal: Traversal::Any,
            is_masked: false,
            fusible: Fusible::All,
            subscripts: builder.counters.iter().map(index).collect(),
            axes: (0..builder.counters.len()).collect(),
            prelude: Vec::new(),
            operands: Vec::new(),
            last_operand: None,
            builder,
        }
    }

    pub fn finish(mut self, body: Block) -> Region {
        self.prelude.extend(body);
        self.builder.finish(Space::Elements(self.traversal), self.prelude)
    }

    fn takes_lines(&self) -> bool {
        !self.subscripts.iter().all(Subscript::is_scalar)
    }

    /// What an expression is for one iteration.
    pub fn fuse(&mut self, expr: &Expr) -> Result<Expr> {
        if expr.rank == 0 {
            return self.scalar(expr);
        }
        let program = &*self.builder.program;
        if let Some(map) = IndexMap::of(program, expr).filter(|map| map.is_among(self.fusible))
            && expr.rank == self.axes.len()
        {
            return self.mapped(&map, Self::fuse);
        }
        let is_on_device = self.is_masked
            || matches!(expr.kind, ExprKind::Convert(_))
            || has_kernel_operand(program, expr, &|operand| program.is_reachable(operand));
        if !is_elementwise(program, expr) || !is_on_device {
            return self.array_element(expr, Role::Read);
        }
        let mut element = Expr { rank: usize::from(self.takes_lines()), ..expr.clone() };
        if let ExprKind::Call(call) = &mut element.kind {
            self.arguments(call)?;
        } else {
            for operand in element.operands_mut() {
                *operand = self.fuse(operand)?;
            }
        }
        Ok(element)
    }

    fn arguments(&mut self, call: &mut Call) -> Result<()> {
        for position in 0..call.arguments.len() {
            let is_optional = self.builder.program.dummy(call, position).is_some_and(|dummy| dummy.optional);
            let is_set = self.builder.program.dummy(call, position).is_some_and(is_output);
            let Some(actual) = &mut call.arguments[position] else { continue };
            *actual = match self.builder.program.presence(actual).filter(|_| is_optional) {
                _ if is_set && actual.rank > 0 => self.array_element(actual, Role::Update)?,
                Some(_) if actual.rank > 0 => self.array_element(actual, Role::Optional)?,
                Some(presence) => self.optional_scalar(actual, presence)?,
                None => self.fuse(actual)?,
            };
        }
        Ok(())
    }

    fn optional_scalar(&mut self, actual: &Expr, presence: Expr) -> Result<Expr> {
        let dummy = Variable { optional: true, ..scalar(actual.ty) };
        let symbol = if self.builder.program.is_reachable(actual) {
            self.builder.capture(actual, Mode::Address, dummy)
        } else {
            let symbol = self.builder.capture_value(actual, dummy)?;
            self.builder.captures.push(Capture { source: presence, mode: Mode::Value(4) });
            symbol
        };
        Ok(self.builder.program.reference(symbol, actual.span))
    }

    fn scalar(&mut self, expr: &Expr) -> Result<Expr> {
        let program = &*self.builder.program;
        // An element might be one that the kernel overwrites, so only a variable of its own is read in place.
        let is_apart = expr.symbol().and_then(|symbol| program.variable(symbol)).is_some_and(|data| {
            data.on_device() && !data.pointer && data.selector.is_none() && data.cray_pointer.is_none()
        });
        let symbol = match &expr.kind {
            ExprKind::Constant(_) => return Ok(expr.clone()),
            ExprKind::Convert(inner) if suits_kernels(inner.ty) => return Ok(self.scalar(inner)?.converted(expr.ty)),
            _ if is_apart => self.builder.capture(expr, Mode::Address, scalar(expr.ty)),
            _ => self.builder.capture_value(expr, scalar(expr.ty))?,
        };
        Ok(self.builder.program.reference(symbol, expr.span))
    }

    pub fn array_element(&mut self, expr: &Expr, role: Role) -> Result<Expr> {
        let is_selected = |named: &&Designator| {
            is_selected_by_kernel(self.builder.program, expr, matches!(role, Role::Write | Role::Update))
                && (!self.takes_lines() || !named.has_vector_subscript())
        };
        let Some(designator) = expr.designator().filter(is_selected) else {
            let operand = self.operand(expr, role)?;
            return Ok(self.element(operand));
        };
        let length = self.builder.program.array_length(designator);
        let mut element = if designator.has_vector_subscript() {
            self.indexed_element(designator, length)?
        } else {
            let operand = self.operand(&self.builder.program.prefix(designator, length), role)?;
            self.element(operand)
        };
        let mut rest = Designator { path: designator.path[length..].to_vec(), ..designator.clone() };
        for subscript in rest.operands_mut() {
            *subscript = self.scalar(subscript)?;
        }
        if let ExprKind::Variable(whole) = &mut element.kind {
            whole.path.extend(rest.path);
        }
        Ok(Expr { ty: expr.ty, ..element })
    }

    /// An element of `array(i, list, k)`: the whole array goes to the kernel, and the list is the operand.
    fn indexed_element(&mut self, designator: &Designator, length: usize) -> Result<Expr> {
        let whole = self.builder.program.prefix(designator, length - 1);
        let base = capture_in_place(&mut self.builder, &whole)?;
        if let crate::SymbolKind::Variable(dummy) = &mut self.builder.program[base].kind {
            dummy.target = true;
        }
        let mut selector = designator.path[length - 1].clone();
        if let SelectorKind::Subscripts(subscripts) = &mut selector.kind {
            for subscript in subscripts {
                if let Subscript::Index(index) = subscript {
                    *index = self.fuse(index)?;
                }
            }
        }
        let span = selector.span;
        Ok(Expr::new(ExprKind::Variable(Designator { base, name: span, path: vec![selector] }), whole.ty, 0, span))
    }

    fn operand(&mut self, array: &Expr, role: Role) -> Result<SymbolId> {
        let place = self.builder.program.place_of(array);
        if let Some(&(_, known)) = self.operands.iter().find(|(known, _)| Some(known) == place.as_ref()) {
            return Ok(*self.last_operand.insert(known));
        }
        let rank = self.axes.len();
        if array.rank != rank {
            let name = self.builder.sources.text(array.span);
            let message = format!("`{name}` does not have rank {rank}, as the other arrays here do");
            return Err(Box::new(Diagnostic::error(array.span, message)));
        }
        let seen = Expr { rank: self.subscripts.len(), ..array.clone() };
        let dummy = Variable {
            optional: role == Role::Optional,
            dense_axis: self.axes.first().copied().unwrap_or(0),
            ..operand_dummy(&seen)
        };
        let symbol = self.builder.capture(array, Mode::Operand(role, seen.rank), dummy);
        self.last_operand = Some(symbol);
        self.operands.extend(place.map(|place| (place, symbol)));
        Ok(symbol)
    }

    /// An operand's extent along an axis, counted from 0.
    pub fn extent(&self, operand: SymbolId, axis: usize) -> Expr {
        let span = self.builder.place;
        let arguments = vec![self.builder.reference(operand), Expr::from_integer(axis as i64 + 1, span)];
        Expr::intrinsic("size", arguments, Type::Integer(8), span)
    }

    /// This iteration's element of an operand, or its line.
    pub fn element(&self, operand: SymbolId) -> Expr {
        let span = self.builder.place;
        let path = vec![Selector { kind: SelectorKind::Subscripts(self.subscripts.clone()), span }];
        let kind = ExprKind::Variable(Designator { base: operand, name: span, path });
        Expr::new(kind, self.builder.reference(operand).ty, usize::from(self.takes_lines()), span)
    }
}

pub(super) fn operand_dummy(array: &Expr) -> Variable {
    let shape = Shape::Assumed(vec![Expr::from_integer(1, array.span); array.rank]);
    Variable { shape, collapsible: true, ..scalar(array.ty) }
}
