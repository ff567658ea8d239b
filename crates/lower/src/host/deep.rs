//! Copies of derived types whose allocatable components are CUDA data.
//!
//! gfortran would read device components from the host, and would put managed ones on its own heap. The runtime
//! copies them instead, guided by a table of the type's layout.

use cufc_abi::layout::{Component, Element, Layout, Storage, Type as Entry};
use cufc_ir::host::{Depth, Operation, Value};
use cufc_sema::intrinsic::Class;
use cufc_sema::{BindingKind, DataAttribute, Expr, ExprKind, SymbolKind, Type, TypeId, Variable};
use cufc_syntax::{Diagnostic, Span};

use super::expression::is_plain_section;
use super::operand::{Temporaries, allocator};
use super::{Lowerer, Result};

/// The types in a layout table, each with the memory that its components inherit.
type Tabled = Vec<(TypeId, Option<DataAttribute>)>;

impl Lowerer<'_> {
    /// Whether a value of this declared type may own CUDA data that passes `test`, as far as this file can tell.
    fn may_own(&self, ty: Type, test: &dyn Fn(&Variable) -> bool) -> bool {
        let owns = |ty: Type| self.program.has_component(ty, &|part| part.allocatable && test(part));
        let types = || (0..self.program.types.len() as u32).map(TypeId);
        let extension_owns = |ty: Type| match ty {
            Type::Class(base) => types().any(|id| self.program.extends(id, base) && owns(Type::Derived(id))),
            _ => false,
        };
        owns(ty)
            || extension_owns(ty)
            || self.program.has_component(ty, &|part| part.allocatable && extension_owns(part.ty))
    }

    fn may_own_explicitly(&self, ty: Type) -> bool {
        self.may_own(ty, &|part| part.memory.is_some() && !part.memory_implied)
    }

    pub(super) fn needs_deep_copy(&self, target: &Expr, value: &Expr) -> bool {
        let inherited =
            [target, value].iter().any(|side| self.has_attribute(side)) && self.may_own(value.ty, &|_| true);
        let implied = !matches!(value.kind, ExprKind::Call(_))
            && is_plain_section(self, value)
            && self.may_own(value.ty, &|part| part.memory.is_some());
        inherited
            || self.may_own_explicitly(value.ty)
            || (implied && !value.ty.is_polymorphic() && self.obstacle(value.ty).is_none())
    }

    /// Refuses an expression for which gfortran would copy CUDA components by itself.
    pub(super) fn check_no_hidden_copy(&mut self, expr: &Expr) -> Result<()> {
        match &expr.kind {
            ExprKind::Structure(values) => {
                let components = expr.ty.derived().map(|id| self.program[id].components.clone()).unwrap_or_default();
                for (value, component) in values
                    .iter()
                    .zip(components)
                    .filter_map(|(value, component)| Some((value.as_ref()?, component.data)))
                {
                    let is_null = matches!(value.kind, ExprKind::Intrinsic(intrinsic, _) if intrinsic.name == "null");
                    if component.pointer {
                        self.refer(value)?;
                        self.rewritten.insert(value.span);
                    } else if component.allocatable
                        && component.memory.is_some()
                        && !component.memory_implied
                        && !is_null
                    {
                        let problem = Diagnostic::unsupported(
                            value.span,
                            "a structure constructor cannot give a value to an allocatable component in CUDA memory",
                        );
                        return self.refuse(problem.hint("assign to the component instead"));
                    } else if value.designator().is_some() {
                        self.check_plain_copy(value)?;
                    }
                }
                Ok(())
            }
            ExprKind::Array(_) | ExprKind::Parenthesized(_) => self.check_plain_copy(expr),
            ExprKind::Intrinsic(intrinsic, _) if intrinsic.class != Class::Inquiry => self.check_plain_copy(expr),
            _ => Ok(()),
        }
    }

    pub(super) fn check_plain_copy(&mut self, expr: &Expr) -> Result<()> {
        if !self.may_own_explicitly(expr.ty) {
            return Ok(());
        }
        let message = format!(
            "a value of {} cannot be copied here, since it has allocatable components in CUDA memory",
            self.program.type_name(expr.ty)
        );
        self.refuse(
            Diagnostic::unsupported(expr.span, message).hint("assign whole variables or sections, one statement each"),
        )
    }

    pub(super) fn deep_assignment(
        &mut self,
        target: &Expr,
        value: &Expr,
        place: Span,
    ) -> Result<Option<Vec<Operation>>> {
        self.refer(target)?;
        let mut temporaries = Temporaries::default();
        let source = if value.designator().is_some() {
            self.refer(value).map(|()| value.clone())?
        } else {
            // gfortran hands over the components of a function result without copying them.
            self.read(value)?;
            let is_handed_over = matches!(value.kind, ExprKind::Call(_)) && target.rank == value.rank;
            if is_handed_over && self.memory_of(target).is_none() && !target.ty.is_polymorphic() {
                return Ok(None);
            }
            let kept = self.temporary(&mut temporaries, value, None)?;
            temporaries.setup.push(self.plain_assignment(&kept, value));
            kept
        };
        if !self.is_reallocated(target) || source.rank < target.rank {
            return Ok(Some(temporaries.around(self.copy_into(target, &source, place)?)));
        }
        // The copy is complete before the old value goes, since the source may be a part of it.
        let fresh = self.declare_temporary(&mut temporaries, self.allocatable_like(target), target.span)?;
        let [name, left] = [&fresh, target].map(|each| self.text(each.span));
        let mut renew = self.allocate_like(&fresh, &source, place)?;
        renew.extend(self.copy_into(&fresh, &source, place)?);
        renew.extend(
            [format!("if (allocated({left})) deallocate({left})"), format!("call move_alloc({name}, {left})")]
                .map(Operation::Fortran),
        );
        if target.ty.is_polymorphic() {
            return Ok(Some(temporaries.around(renew)));
        }
        let same =
            self.declare_temporary(&mut temporaries, Variable { ty: Type::Logical(4), ..Variable::default() }, place)?;
        let same = self.text(same.span);
        temporaries.setup.push(Operation::Fortran(format!("{same} = allocated({left})")));
        temporaries.setup.extend(
            (target.rank > 0)
                .then(|| Operation::Fortran(format!("if ({same}) {same} = {}", self.same_shape(target, &source)))),
        );
        let then = self.copy_into(target, &source, place)?;
        Ok(Some(temporaries.around(vec![Operation::If { condition: same, then, otherwise: renew }])))
    }

    fn allocatable_like(&self, target: &Expr) -> Variable {
        let shape = self.program.whole(target).map(|own| own.shape.clone()).unwrap_or_default();
        Variable { ty: target.ty, shape, allocatable: true, memory: self.memory_of(target), ..Variable::default() }
    }

    fn allocate_like(&mut self, fresh: &Expr, model: &Expr, place: Span) -> Result<Vec<Operation>> {
        let objects = vec![cufc_sema::Allocation { object: fresh.clone(), bounds: Vec::new(), span: fresh.span }];
        let statement = cufc_sema::Allocate { objects, mold: Some(model.clone()), ..Default::default() };
        let plain = self.plain_allocate(&statement, &statement.objects[0], Some(model), None);
        Ok(self.allocate(&statement, place)?.unwrap_or(vec![plain]))
    }

    /// Copies into a variable that has the source's shape and dynamic type already.
    pub(super) fn copy_into(&mut self, target: &Expr, source: &Expr, place: Span) -> Result<Vec<Operation>> {
        if let Some(side) = [target, source].into_iter().find(|side| side.rank > 0 && !is_plain_section(self, side)) {
            self.check_plain_copy(side)?;
        }
        let site = self.site(place, &[target.span, source.span]);
        let (mut destination, mut value) = (self.value(target)?, self.value(source)?);
        let Type::Derived(id) = target.ty else {
            return self.copy_dynamic(destination, value, site, place);
        };
        if let Some(reason) = self.obstacle(target.ty) {
            let message = format!(
                "`{}` has components in CUDA memory and {reason}, so it cannot be copied as a whole",
                self.program[id].name
            );
            return self.refuse(
                Diagnostic::unsupported(place, message).hint("define `assignment(=)` for it, or assign each component"),
            );
        }
        destination.ty = self.dummy_type(target.ty, place)?;
        value.ty = destination.ty.clone();
        let depth = Depth::Deep(self.layout(id, self.memory_of(target), place)?.encode());
        Ok(vec![Operation::Transfer { destination, source: value, depth, site }])
    }

    /// Copies polymorphic data element by element.
    fn copy_dynamic(
        &mut self,
        mut destination: Value,
        mut source: Value,
        site: cufc_ir::host::Site,
        place: Span,
    ) -> Result<Vec<Operation>> {
        let mut temporaries = Temporaries::default();
        let (mut loops, mut subscripts) = (Vec::new(), Vec::new());
        for dimension in 1..=destination.rank {
            let index = self.declare_temporary(
                &mut temporaries,
                Variable { ty: Type::Integer(8), ..Variable::default() },
                place,
            )?;
            let index = self.text(index.span);
            loops.push(Operation::Fortran(format!(
                "do {index} = 0, ubound({0}, {dimension}, 8) - lbound({0}, {dimension}, 8)",
                destination.text
            )));
            subscripts.push(index);
        }
        let mut ends = vec![Operation::Fortran("end do".into()); loops.len()];
        for (side, name) in
            [(&mut destination, "cufc_to"), (&mut source, "cufc_from")].into_iter().filter(|(side, _)| side.rank > 0)
        {
            loops.insert(0, Operation::Fortran(format!("associate ({name} => {})", side.text)));
            ends.push(Operation::Fortran("end associate".into()));
            let indices: Vec<String> = subscripts
                .iter()
                .zip(1..)
                .map(|(index, dimension)| format!("lbound({name}, {dimension}, 8) + {index}"))
                .collect();
            side.text = format!("{name}({})", indices.join(", "));
        }
        let copy = Operation::Transfer { destination, source, depth: Depth::Dynamic, site };
        Ok(temporaries.around([loops, vec![copy], ends].concat()))
    }

    /// What intrinsic assignment of this type does that the runtime's copy would leave out.
    fn obstacle(&self, ty: Type) -> Option<&'static str> {
        let assigns = |id: TypeId| {
            self.program[id]
                .bindings
                .iter()
                .any(|own| own.name == "assignment(=)" && matches!(own.kind, BindingKind::Generic(_)))
        };
        if self.program.has_component(ty, &|part| !part.pointer && part.ty.derived().is_some_and(assigns)) {
            Some("a component with a defined assignment")
        } else if self.program.layout(ty).is_none()
            || self.program.has_component(ty, &|part| part.coarray || (part.allocatable && part.ty == Type::Unknown))
        {
            Some("a layout that cufc does not know")
        } else {
            None
        }
    }

    /// Tells the runtime about the current scope's types, for copies that meet them as dynamic types.
    pub(super) fn register_layouts(&mut self) -> Result<Vec<Operation>> {
        let mut operations = Vec::new();
        for symbol in self.program[self.scope].symbols.clone() {
            let (SymbolKind::Type(id), span) = (self.program[symbol].kind.clone(), self.program[symbol].span) else {
                continue;
            };
            let ty = Type::Derived(id);
            if self.may_own_explicitly(ty)
                && !self.program[id].is_abstract
                && !self.program[id].sequence
                && self.obstacle(ty).is_none()
                && !self.context.pure
            {
                let mut temporaries = Temporaries::default();
                let sample =
                    self.declare_temporary(&mut temporaries, Variable { ty, save: true, ..Variable::default() }, span)?;
                let registration = Operation::RegisterLayout {
                    sample: self.text(sample.span),
                    layout: self.layout(id, None, span)?.encode(),
                };
                operations.extend(temporaries.around(vec![registration]));
            }
        }
        Ok(operations)
    }

    fn layout(&mut self, root: TypeId, memory: Option<DataAttribute>, place: Span) -> Result<Layout> {
        let (mut tabled, mut types): (Tabled, Vec<Entry>) = (vec![(root, memory)], Vec::new());
        while let Some(&(id, inherited)) = tabled.get(types.len()) {
            let mut components = Vec::new();
            for component in self.program[id].components.clone() {
                let storage = self.component_storage(&component, inherited, &mut tabled, place)?;
                components.extend(storage.map(|storage| Component { offset: component.offset as usize, storage }));
            }
            types.push(Entry { bytes: self.element_bytes(Type::Derived(id), place)? as usize, components });
        }
        Ok(Layout { types })
    }

    fn component_storage(
        &mut self,
        component: &cufc_sema::Component,
        inherited: Option<DataAttribute>,
        tabled: &mut Tabled,
        place: Span,
    ) -> Result<Option<Storage>> {
        let data = &component.data;
        let memory = data.memory.or(inherited);
        let nested = data.ty.derived().filter(|_| {
            !data.pointer && !data.ty.is_polymorphic() && self.program.has_component(data.ty, &|part| part.allocatable)
        });
        let index = nested.map(|id| {
            tabled.iter().position(|known| *known == (id, memory)).unwrap_or_else(|| {
                tabled.push((id, memory));
                tabled.len() - 1
            })
        });
        if !data.allocatable {
            let count = data.shape.constant_extents().unwrap_or_default().iter().product::<i64>() as usize;
            return Ok(index.map(|index| Storage::Inline { count, index }));
        }
        let element = match (index, data.ty, component.length_offset) {
            (Some(index), ..) => Element::Derived { index },
            (_, Type::Class(_) | Type::Unlimited, _) => Element::Polymorphic { unlimited: data.ty == Type::Unlimited },
            (_, Type::Character { kind, .. }, Some(offset)) => {
                Element::Text { kind: kind.into(), length_offset: offset as usize }
            }
            _ => Element::Plain { bytes: self.element_bytes(data.ty, place)? as usize },
        };
        Ok(Some(Storage::Allocatable {
            rank: data.rank(),
            allocator: allocator(self.program, memory, data.ty),
            element,
        }))
    }
}
