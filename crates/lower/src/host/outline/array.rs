//! Array expressions with device operands, as one kernel that computes an element in each iteration.
//!
//! The runtime sees the operands: it checks their shapes, stages those in host memory, and guards against overlap.

use cufc_abi::entry::{along, operand_mode};
use cufc_ir::host::{self, Operation, Parameter, Passed, ResultShape, Start, Value};
use cufc_sema::{BinaryOp, Branch, DataAttribute, Designator, Expr, ExprKind, Selector, SelectorKind, Shape, StmtKind};
use cufc_sema::{Subscript, SymbolId, Type, Variable};
use cufc_syntax::{Diagnostic, Span};

use super::{Outline, assignment, binary, guarded, scalar};
use crate::host::expression::array_prefix;
use crate::host::operand::Temporaries;
use crate::host::{Lowerer, Result};

pub(super) struct Fusion {
    pub outline: Outline,
    /// The dimension, from 1, that each iteration keeps whole in the operands that it reads.
    along: Option<usize>,
    /// The operands so far, by their text.
    operands: Vec<(String, SymbolId)>,
    /// The position among the stub's arguments of the first operand that is read.
    pub model: Option<usize>,
    /// Whether the stub is a function whose result takes its shape from `model`.
    returns_array: bool,
    /// Whether an iteration depends on where it is, or on elements other than its own.
    pub keeps_shape: bool,
}

impl Lowerer<'_> {
    pub(super) fn begin_fusion(&mut self, purpose: &str, depth: usize, along: Option<usize>, place: Span) -> Fusion {
        Fusion {
            outline: self.begin_outline(purpose, depth, place),
            along,
            operands: Vec::new(),
            model: None,
            returns_array: false,
            keeps_shape: false,
        }
    }

    pub(super) fn finish_fusion(
        &mut self,
        fusion: Fusion,
        body: cufc_sema::Block,
        afterwards: Vec<String>,
    ) -> (String, Vec<(Passed, String)>) {
        let along = fusion
            .along
            .map_or(if fusion.keeps_shape { along::KEEP_SHAPE } else { along::NONE }, |dimension| dimension as i64);
        let how = Start::Elementwise { along, site: self.site(fusion.outline.place, &[]) };
        self.finish_outline(fusion.outline, body, how, afterwards)
    }

    /// `target = value`, where `mask` holds.
    pub(in crate::host) fn fused_assignment(
        &mut self,
        target: &Expr,
        value: &Expr,
        mask: Option<&Expr>,
        place: Span,
    ) -> Result<Operation> {
        let mut temporaries = Temporaries::default();
        let scatters = target.designator().is_some_and(Designator::has_vector_subscript);
        if scatters && !self.is_reachable(target) {
            // gfortran would pass a copy of the left side, and not copy it back.
            let copy = self.evaluate(&mut temporaries, target, place)?;
            let body = vec![self.fused_assignment(&copy, value, mask, place)?, self.plain_assignment(target, &copy)];
            return Ok(Operation::Block { locals: Vec::new(), body: temporaries.around(body) });
        }
        // The runtime finds overlap only among operands, and an array with a vector subscript is none.
        let gathers = value.any(&mut |part| part.designator().is_some_and(Designator::has_vector_subscript));
        let value = if (scatters || gathers) && self.may_share_storage(target, value) {
            let copy =
                self.temporary(&mut temporaries, value, Some(DataAttribute::Device).filter(|_| value.rank > 0))?;
            temporaries.setup.extend(self.assignment(&copy, value, place)?);
            copy
        } else {
            value.clone()
        };
        let mut fusion = self.begin_fusion("assignment", target.rank, None, place);
        let reads_target = [Some(&value), mask]
            .into_iter()
            .flatten()
            .any(|each| self.has_elementwise_operand(each, &|part| self.key(part.span) == self.key(target.span)));
        let element = if self.is_reallocated(target) && mask.is_none() && !reads_target && value.rank > 0 {
            self.allocated_result(&mut fusion, target)?
        } else {
            let whole = mask.is_none()
                && !reads_target
                && target.designator().is_some_and(|own| array_prefix(self, own) == own.path.len());
            self.array_element(&mut fusion, target, if whole { operand_mode::WRITE } else { operand_mode::UPDATE })?
        };
        let mask = mask.map(|mask| self.fuse(&mut fusion, mask)).transpose()?;
        let body = vec![guarded(mask, assignment(element, self.fuse(&mut fusion, &value)?))];
        let (symbol, arguments) = self.finish_fusion(fusion, body, Vec::new());
        let mut operations = vec![Operation::Call { symbol, arguments }];
        operations.splice(..0, self.keep_lower_bounds(target, &value, place)?);
        Ok(Operation::Block { locals: Vec::new(), body: temporaries.around(operations) })
    }

    /// A conversion of a whole array passes its bounds on to a left side that has to be allocated.
    fn keep_lower_bounds(&mut self, target: &Expr, value: &Expr, place: Span) -> Result<Vec<Operation>> {
        let source = value.unconverted();
        if !self.is_reallocated(target) || self.program.whole(source).is_none_or(|own| own.rank() == 0) {
            return Ok(Vec::new());
        }
        let (object, site) = (self.object(target)?, self.site(place, &[target.span]));
        let left = object.value.text.clone();
        let release =
            Operation::Fortran(format!("if (.not. ({})) deallocate({left})", self.same_shape(target, source)));
        let allocate = Operation::Allocate {
            object,
            bounds: self.bounds_of(source),
            status: None,
            pinned: None,
            stream: None,
            site,
        };
        let when = |condition: String, operation: Operation| Operation::If {
            condition,
            then: vec![operation],
            otherwise: Vec::new(),
        };
        Ok(vec![when(format!("allocated({left})"), release), when(format!(".not. allocated({left})"), allocate)])
    }

    fn may_share_storage(&self, target: &Expr, value: &Expr) -> bool {
        let aliased = |own: &Designator| {
            self.program.parts(own).any(|part| part.pointer || part.associate || part.cray_pointer.is_some())
        };
        let Some(left) = target.designator().filter(|_| self.is_reachable(target)) else { return false };
        value.any(&mut |part| {
            self.is_reachable(part)
                && part.designator().is_some_and(|own| own.base == left.base || aliased(own) || aliased(left))
        })
    }

    /// Whether kernels can touch this data where it is.
    pub(in crate::host) fn is_reachable(&self, expr: &Expr) -> bool {
        self.memory_of(expr).is_some_and(|memory| memory != DataAttribute::Pinned)
            || self.program.returns_device_data(expr)
    }

    /// Rewrites a device array that no descriptor can describe as a function that returns its value.
    pub(in crate::host) fn gather(&mut self, expr: &Expr) -> Result<()> {
        self.array_function("gather", expr, None, |this, fusion| this.fuse(fusion, expr))
    }

    /// Rewrites an array-valued expression as a function, each element of whose result is the one that `element` builds.
    pub(super) fn array_function(
        &mut self,
        purpose: &str,
        expr: &Expr,
        along: Option<usize>,
        element: impl FnOnce(&mut Self, &mut Fusion) -> Result<Expr>,
    ) -> Result<()> {
        if matches!(expr.ty, Type::Character { .. }) {
            return self.refuse(Diagnostic::unsupported(
                expr.span,
                "a device array of characters can only be assigned or passed on",
            ));
        }
        let mut fusion = self.begin_fusion(purpose, expr.rank, along, expr.span);
        fusion.returns_array = true;
        // gfortran passes the descriptor of an array result ahead of the arguments.
        let data = Value { text: "result".into(), ty: host::Type::Raw, rank: expr.rank };
        fusion.outline.pass(Parameter::Operand {
            data,
            mode: operand_mode::WRITE,
            site: self.site(expr.span, &[expr.span]),
        });
        let result = self.operand_dummy(&mut fusion, expr, None);
        let target = self.element(&fusion, result, None);
        let body = vec![assignment(target, element(self, &mut fusion)?)];
        fusion.outline.routine.dummies.insert(0, "result".into());
        let dimensions = (1..=expr.rank + usize::from(along.is_some())).filter(|&each| Some(each) != along).collect();
        let shape = ResultShape::Like { dummy: fusion.model.unwrap_or_default(), dimensions };
        let (symbol, arguments) = self.finish_fusion(fusion, body, Vec::new());
        let result = (self.exact_type(expr.ty, expr.span)?, shape);
        let reference = self.function_reference(&symbol, arguments, result);
        self.splice(expr.span, reference);
        Ok(())
    }

    /// What an expression is for one iteration.
    pub(super) fn fuse(&mut self, fusion: &mut Fusion, expr: &Expr) -> Result<Expr> {
        if expr.rank == 0 {
            return self.fuse_scalar(fusion, expr);
        }
        let is_converted_variable = matches!(&expr.kind, ExprKind::Convert(inner) if inner.rank > 0);
        if self.is_elementwise(expr)
            && (is_converted_variable || self.has_elementwise_operand(expr, &|part| self.is_reachable(part)))
        {
            let mut element = Expr { rank: usize::from(fusion.along.is_some()), ..expr.clone() };
            for operand in element.operands_mut() {
                *operand = self.fuse(fusion, operand)?;
            }
            return Ok(element);
        }
        self.array_element(fusion, expr, operand_mode::READ)
    }

    fn fuse_scalar(&mut self, fusion: &mut Fusion, expr: &Expr) -> Result<Expr> {
        let symbol = match &expr.kind {
            ExprKind::Constant(_) => return Ok(expr.clone()),
            ExprKind::Convert(inner) => return Ok(super::converted(self.fuse_scalar(fusion, inner)?, expr.ty)),
            // An element might be one that the kernel overwrites, so only a scalar variable is read in place.
            _ if expr.symbol().is_some() && self.program.is_device_data(expr) => {
                self.capture_address(&mut fusion.outline, expr, scalar(expr.ty))?
            }
            _ => self.capture_value(&mut fusion.outline, expr, scalar(expr.ty))?,
        };
        Ok(self.program.reference(symbol, expr.span))
    }

    fn array_element(&mut self, fusion: &mut Fusion, expr: &Expr, mode: i64) -> Result<Expr> {
        let along = fusion.along.filter(|_| mode == operand_mode::READ);
        let Some(designator) = expr.designator().filter(|_| self.is_reachable(expr)) else {
            let operand = self.operand(fusion, expr, mode)?;
            return Ok(self.element(fusion, operand, along));
        };
        let length = array_prefix(self, designator);
        let array = self.prefix(designator, length);
        let mut element = if array.designator().is_some_and(Designator::has_vector_subscript) {
            self.indexed_element(fusion, designator, length)?
        } else {
            let operand = self.operand(fusion, &array, mode)?;
            self.element(fusion, operand, along)
        };
        if let ExprKind::Variable(own) = &mut element.kind {
            let mut rest = Designator { path: designator.path[length..].to_vec(), ..designator.clone() };
            for subscript in rest.operands_mut() {
                *subscript = self.fuse_scalar(fusion, subscript)?;
            }
            own.path.extend(rest.path);
        }
        Ok(Expr { ty: expr.ty, ..element })
    }

    /// An element of `array(i, list, k)`: the whole array goes to the kernel, and the list is the operand.
    fn indexed_element(&mut self, fusion: &mut Fusion, designator: &Designator, length: usize) -> Result<Expr> {
        let (whole, mut selector) = (self.prefix(designator, length - 1), designator.path[length - 1].clone());
        if fusion.outline.counters.len() != 1 || fusion.along.is_some() {
            let problem = Diagnostic::unsupported(
                selector.span,
                "in host code, a device array with a vector subscript must be of rank 1",
            );
            return self.refuse(problem.hint("use a `!$cuf kernel do` loop"));
        }
        let base = self.capture_array(&mut fusion.outline, &whole, true)?;
        if let SelectorKind::Subscripts(subscripts) = &mut selector.kind {
            for subscript in subscripts {
                if let Subscript::Index(index) = subscript {
                    *index = self.fuse(fusion, index)?;
                }
            }
        }
        let span = selector.span;
        Ok(Expr::new(ExprKind::Variable(Designator { base, name: span, path: vec![selector] }), whole.ty, 0, span))
    }

    fn operand(&mut self, fusion: &mut Fusion, array: &Expr, mode: i64) -> Result<SymbolId> {
        let key = self.key(array.span);
        if let Some(&(_, known)) = fusion.operands.iter().find(|(text, _)| *text == key && array.designator().is_some())
        {
            return Ok(known);
        }
        self.refer(array)?;
        let value = self.value(array)?;
        let rank = fusion.outline.counters.len() + usize::from(fusion.along.is_some());
        if array.rank != rank {
            return self.refuse(Diagnostic::error(
                array.span,
                format!("`{}` does not have rank {rank}, as the other arrays here do", self.sources.text(array.span)),
            ));
        }
        if mode == operand_mode::READ {
            fusion.model = fusion.model.or(Some(fusion.outline.arguments.len()));
        }
        // Only a dummy of assumed rank is optional, and so shows that its argument is not allocated.
        let passed = Passed::View {
            ty: value.ty,
            rank: fusion.returns_array.then_some(rank),
            changed: mode != operand_mode::READ,
        };
        let data = fusion.outline.receive(passed, value.text, rank);
        fusion.outline.pass(Parameter::Operand { data, mode, site: self.site(fusion.outline.place, &[array.span]) });
        Ok(self.operand_dummy(fusion, array, Some(key)))
    }

    fn allocated_result(&mut self, fusion: &mut Fusion, target: &Expr) -> Result<Expr> {
        self.refer(target)?;
        let object = self.object(target)?;
        let address = fusion.outline.receive(object.passed(), object.value.text.clone(), 0);
        fusion.outline.pass(Parameter::Result {
            address,
            object,
            site: self.site(fusion.outline.place, &[target.span]),
        });
        let result = self.operand_dummy(fusion, target, None);
        Ok(self.element(fusion, result, None))
    }

    fn operand_dummy(&mut self, fusion: &mut Fusion, array: &Expr, key: Option<String>) -> SymbolId {
        let shape = Shape::Assumed(vec![Expr::from_integer(1, array.span); array.rank]);
        let dummy =
            self.dummy(&mut fusion.outline, array.span, Variable { shape, collapsible: true, ..scalar(array.ty) });
        fusion.operands.extend(key.map(|key| (key, dummy)));
        dummy
    }

    /// This iteration's element of an operand, or its whole line `along` a dimension.
    fn element(&self, fusion: &Fusion, operand: SymbolId, along: Option<usize>) -> Expr {
        let span = fusion.outline.place;
        let index = |&counter: &SymbolId| {
            Subscript::Index(binary(BinaryOp::Add, self.program.reference(counter, span), Expr::from_integer(1, span)))
        };
        let mut subscripts: Vec<Subscript> = fusion.outline.counters.iter().map(index).collect();
        along.into_iter().for_each(|dimension| subscripts.insert(dimension - 1, Subscript::Range(Box::default())));
        let path = vec![Selector { kind: SelectorKind::Subscripts(subscripts), span }];
        let ty = self.program.reference(operand, span).ty;
        Expr::new(
            ExprKind::Variable(Designator { base: operand, name: span, path }),
            ty,
            usize::from(along.is_some()),
            span,
        )
    }

    /// A WHERE that sets device arrays: a kernel for each mask that must be kept, and one for each assignment.
    pub(in crate::host) fn device_where(&mut self, branches: &[Branch], place: Span) -> Result<Vec<Operation>> {
        if let [Branch { condition, body }] = branches
            && let [only] = body.as_slice()
            && let StmtKind::Assign { target, value } = &only.kind
        {
            return Ok(vec![self.fused_assignment(target, value, condition.as_ref(), place)?]);
        }
        let mut temporaries = Temporaries::default();
        self.where_branches(&mut temporaries, branches, None)?;
        Ok(temporaries.around(Vec::new()))
    }

    fn where_branches(
        &mut self,
        temporaries: &mut Temporaries,
        branches: &[Branch],
        mut pending: Option<Expr>,
    ) -> Result<()> {
        let within = |outer: &Option<Expr>, mask: Expr| {
            Some(outer.clone().map_or(mask.clone(), |outer| binary(BinaryOp::And, outer, mask)))
        };
        for Branch { condition, body } in branches {
            let mut taken = pending.clone();
            if let Some(condition) = condition {
                let mask = self.temporary(
                    temporaries,
                    &Expr { ty: Type::Logical(1), ..condition.clone() },
                    Some(DataAttribute::Device),
                )?;
                temporaries.setup.push(self.fused_assignment(&mask, condition, None, condition.span)?);
                taken = within(&pending, mask.clone());
                pending = within(
                    &pending,
                    Expr { kind: ExprKind::Not(Box::new(mask.clone())), span: condition.span, ..mask },
                );
            }
            for inner in body {
                match &inner.kind {
                    StmtKind::Assign { target, value } => {
                        temporaries.setup.push(self.fused_assignment(target, value, taken.as_ref(), inner.span)?)
                    }
                    StmtKind::Where(nested) => self.where_branches(temporaries, nested, taken.clone())?,
                    StmtKind::Continue => {}
                    _ => {
                        return self.refuse(Diagnostic::unsupported(
                            inner.span,
                            "a WHERE on device arrays can hold only intrinsic assignments",
                        ));
                    }
                }
            }
        }
        Ok(())
    }
}
