//! The tables that tell the runtime where a type keeps its allocatable components, and their registration.

use cufc_abi::layout::{Component, Element, Layout, Storage, Type as Entry};
use cufc_ir::host::{Procedure, Routine, Site};
use cufc_sema::{ScopeKind, SymbolKind, TypeId};

use super::fetch::raw;
use super::placement::{component_allocator, has_allocatables};
use super::prelude::*;

/// The types in a table, each with the memory that its components inherit.
struct Table {
    /// How many entries come before those of `types`.
    first: usize,
    types: Vec<(TypeId, Option<DataAttribute>)>,
}

impl Rewriter<'_> {
    pub(super) fn has_known_layout(&self, ty: Type) -> bool {
        let is_obscure = |part: &Variable| part.coarray || (part.allocatable && part.ty == Type::Unknown);
        ty.derived().is_none_or(|id| self.program[id].layout.is_some()) && !self.program.has_component(ty, &is_obscure)
    }

    pub(super) fn layout_of_type(
        &mut self,
        root: TypeId,
        memory: Option<DataAttribute>,
        place: Span,
    ) -> Result<Vec<i64>> {
        self.complete(Vec::new(), Table { first: 0, types: vec![(root, memory)] }, place)
    }

    /// A table whose first type has the object as its only component.
    pub(super) fn layout_of_object(&mut self, object: &Expr, allocator: Allocator, place: Span) -> Result<Vec<i64>> {
        let mut table = Table { first: 1, types: Vec::new() };
        let element = self.element_layout(object.ty, self.program.memory_of(object), &mut table, place)?;
        let storage = Storage::Allocatable { rank: object.rank, allocator, element };
        self.complete(vec![Entry { bytes: 0, components: vec![Component { offset: 0, storage }] }], table, place)
    }

    fn complete(&mut self, mut entries: Vec<Entry>, mut table: Table, place: Span) -> Result<Vec<i64>> {
        while let Some(&(id, inherited)) = table.types.get(entries.len() - table.first) {
            if !self.has_known_layout(Type::Derived(id)) {
                let name = &self.program[id].name;
                let message = format!(
                    "`{name}` has components in CUDA memory and a layout that cufc does not know, so it cannot be copied as a whole"
                );
                return self.refuse(
                    Diagnostic::unsupported(place, message)
                        .hint("define `assignment(=)` for it, or assign each component"),
                );
            }
            let mut components = Vec::new();
            for component in self.program[id].components.clone() {
                let storage = self.component_storage(&component, inherited, &mut table, place)?;
                components.extend(storage.map(|storage| Component { offset: component.offset as usize, storage }));
            }
            entries.push(Entry { bytes: self.element_bytes(Type::Derived(id), place)? as usize, components });
        }
        Ok(Layout { types: entries }.encode())
    }

    fn component_storage(
        &mut self,
        cufc_sema::Component { data, length_offset, .. }: &cufc_sema::Component,
        inherited: Option<DataAttribute>,
        table: &mut Table,
        place: Span,
    ) -> Result<Option<Storage>> {
        let memory = data.memory.or(inherited);
        if data.pointer || !(data.allocatable || has_allocatables(self.program, data.ty)) {
            return Ok(None);
        }
        let element = match (data.ty, *length_offset) {
            (Type::Character { kind, .. }, Some(offset)) => {
                Element::Text { kind: kind.into(), length_offset: offset as usize }
            }
            (ty, _) => self.element_layout(ty, memory, table, place)?,
        };
        Ok(Some(match element {
            Element::Derived { index } if !data.allocatable => {
                let count = data.shape.constant_extents().unwrap_or_default().iter().product::<i64>() as usize;
                Storage::Inline { count, index }
            }
            _ => Storage::Allocatable {
                rank: data.rank(),
                allocator: component_allocator(self.program, memory, data),
                element,
            },
        }))
    }

    fn element_layout(
        &mut self,
        ty: Type,
        memory: Option<DataAttribute>,
        table: &mut Table,
        place: Span,
    ) -> Result<Element> {
        Ok(match ty {
            Type::Class(_) | Type::Unlimited => Element::Polymorphic { unlimited: ty == Type::Unlimited },
            Type::Derived(id) if has_allocatables(self.program, ty) => {
                let position = table.types.iter().position(|known| *known == (id, memory)).unwrap_or_else(|| {
                    table.types.push((id, memory));
                    table.types.len() - 1
                });
                Element::Derived { index: table.first + position }
            }
            _ => Element::Plain { bytes: self.element_bytes(ty, place)? as usize },
        })
    }

    /// Tells the runtime about the current scope's types, for when it meets them as dynamic types.
    pub(super) fn register_layouts(&mut self) -> Result<Vec<Operation>> {
        // The components of any type may inherit a memory, but a procedure would register its types at each call.
        let takes_all = self.program.options.cuda
            && matches!(self.program[self.scope].kind, ScopeKind::Module | ScopeKind::Program);
        let mut operations = Vec::new();
        for symbol in self.program[self.scope].symbols.clone() {
            let (SymbolKind::Type(id), span) = (self.program[symbol].kind.clone(), self.program[symbol].span) else {
                continue;
            };
            let (ty, definition) = (Type::Derived(id), &self.program[id]);
            let is_wanted = self.is_owner(ty) || (takes_all && has_allocatables(self.program, ty));
            if is_wanted
                && !definition.is_abstract
                && !definition.sequence
                && self.has_known_layout(ty)
                && !self.context.pure
            {
                operations.extend(self.enclosed(|this| this.register_layout(id, span))?);
            }
        }
        Ok(operations)
    }

    fn register_layout(&mut self, id: TypeId, span: Span) -> Result<Vec<Operation>> {
        let ty = Type::Derived(id);
        let sample = self.declare_temporary(Variable { ty, save: true, ..Variable::default() }, span)?;
        let layout = self.layout_of_type(id, None, span)?;
        let copy = self.program.has_component(ty, &|part| part.allocatable && part.memory.is_some()).then(|| {
            let dummies = ["source", "destination"].map(raw);
            let site = Site { names: vec![self.program[id].name.clone()], ..self.site(span, &[]) };
            let mut arguments: Vec<Argument> =
                dummies.iter().map(|dummy| Argument::number(dummy.reference())).collect();
            arguments.extend([Argument::table(&layout), Argument::site(&site)]);
            let (name, body) =
                (self.fresh_symbol("copy"), vec![Operation::Call(Callee::Runtime(entry::COPY_OBJECT).call(arguments))]);
            self.plan.routines.push(Routine {
                name: name.clone(),
                dummies: dummies.into(),
                body,
                ..Routine::default()
            });
            Procedure::Symbol(name)
        });
        Ok(vec![Operation::RegisterLayout { sample: self.place(&sample)?, layout, copy }])
    }
}
