//! Which allocator data comes from.
//!
//! gfortran handles some device data by itself, from the host: descriptors of components, objects to finalise, polymorphic objects and
//! deferred lengths when it allocates them, scalar components when it copies them, and scalar results when it takes
//! their value. Such data is *backed* by managed memory.

use cufc_sema::ScopeKind;

use super::prelude::*;

pub(super) fn has_allocatables(program: &Program, ty: Type) -> bool {
    program.has_component(ty, &|part| part.allocatable)
}

pub(super) fn is_finalised(program: &Program, ty: Type) -> bool {
    let has_final = |ty: Type| ty.derived().is_some_and(|id| program[id].has_final);
    has_final(ty) || program.has_component(ty, &|part| !part.pointer && has_final(part.ty))
}

/// Whether gfortran's code touches every object of this type.
fn is_tended(program: &Program, ty: Type) -> bool {
    is_finalised(program, ty) || program.has_component(ty, &|part| part.allocatable || part.pointer)
}

pub(super) fn is_sized_at_run_time(ty: Type) -> bool {
    ty.is_polymorphic() || matches!(ty, Type::Character { length: None, .. })
}

fn needs_backing(program: &Program, data: &Variable, is_component: bool) -> bool {
    let is_scalar = data.rank() == 0;
    is_tended(program, data.ty)
        || (data.allocatable && (is_sized_at_run_time(data.ty) || (is_component && is_scalar)))
        || (data.result && is_scalar && !data.pointer)
}

fn allocator(memory: Option<DataAttribute>, is_backed: impl FnOnce() -> bool) -> Allocator {
    match memory {
        None => Allocator::Default,
        Some(DataAttribute::Pinned) => Allocator::Pinned,
        Some(DataAttribute::Managed) => Allocator::Managed,
        Some(DataAttribute::Unified) => Allocator::Unified,
        Some(_) if is_backed() => Allocator::Managed,
        Some(_) => Allocator::Device,
    }
}

/// The allocator of a component that lives in this memory.
pub(super) fn component_allocator(program: &Program, memory: Option<DataAttribute>, data: &Variable) -> Allocator {
    allocator(memory, || needs_backing(program, data, true))
}

/// The allocator of a whole variable or component.
pub(super) fn allocator_of(program: &Program, object: &Expr) -> Allocator {
    // gfortran's routines for a dynamic type do not know that its components may have inherited a memory.
    let is_inherited_dynamically = || {
        program.whole(object).is_some_and(|data| data.memory.is_none())
            && object.designator().is_some_and(|named| program.has_part(named, |part| part.ty.is_polymorphic()))
    };
    allocator(program.memory_of(object), || is_backed(program, object) || is_inherited_dynamically())
}

/// Whether device data is certain to lie in managed memory.
pub(super) fn is_backed(program: &Program, expr: &Expr) -> bool {
    let Some(designator) = expr.designator() else {
        return program.result_of(expr).is_some_and(|result| needs_backing(program, result, false));
    };
    let parts: Vec<&Variable> = program.parts(designator).collect();
    let block = parts.iter().rposition(|part| part.allocatable || part.pointer).unwrap_or(0);
    let selected = program.selector(designator.base).filter(|_| block == 0);
    parts.get(block).is_some_and(|data| needs_backing(program, data, block > 0))
        || selected.is_some_and(|selector| is_backed(program, selector))
}

/// Moves the static device data that needs it to managed memory.
pub(crate) fn back_static_data(program: &Program, device: &mut cufc_ir::Module) {
    let modules = program.own_scopes().filter(|&scope| program[scope].kind == ScopeKind::Module);
    for &symbol in modules.flat_map(|scope| &program[scope].symbols) {
        if program.variable(symbol).is_some_and(|data| data.on_device() && is_tended(program, data.ty)) {
            let name = program.device_name(symbol);
            for variable in device.variables.iter_mut().filter(|variable| variable.name == name) {
                variable.attribute = cufc_ir::DataAttribute::Managed;
            }
        }
    }
}

/// The allocator of a temporary array of a plain type.
pub(super) fn allocator_for(program: &Program, memory: DataAttribute, ty: Type) -> Allocator {
    allocator(Some(memory), || is_tended(program, ty))
}

/// Whether a finaliser may read device data when this ends, which it does on the host.
pub(super) fn has_finalised_device_data(program: &Program, data: &Expr) -> bool {
    (program.is_device_data(data) && is_finalised(program, data.ty))
        || program
            .has_component(data.ty, &|part| part.allocatable && part.on_device() && is_finalised(program, part.ty))
}
