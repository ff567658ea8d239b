//! From a checked program to IR.
//!
//! Host code becomes CUF operations and changes to the source. On the way, its kernel loops and device array
//! expressions are outlined into device procedures, which are then lowered with those that the source defines.

mod device;
mod host;

use cufc_abi::descriptor::type_code;
use cufc_ir::Unit;
use cufc_sema::{Program, Type};
use cufc_syntax::{Diagnostic, Sources};

/// Lowers a program in which analysis found no error. The unit is fit for use only if no diagnostic is an error.
pub fn lower(program: &mut Program, sources: &Sources) -> (Unit, Vec<Diagnostic>) {
    let (host, mut diagnostics) = host::lower(program, sources);
    let mut unit = Unit { host, ..Unit::default() };
    if !diagnostics.iter().any(Diagnostic::is_error) {
        match device::lower(program, sources) {
            Ok(module) => unit.device = module,
            Err(errors) => diagnostics.extend(errors),
        }
        host::back_descriptors_with_managed_memory(program, &mut unit.device);
    }
    (unit, diagnostics)
}

/// gfortran's code for a type, as its descriptors hold it.
fn type_code(ty: Type) -> i8 {
    match ty {
        Type::Integer(_) => type_code::INTEGER,
        Type::Logical(_) => type_code::LOGICAL,
        Type::Real(_) => type_code::REAL,
        Type::Complex(_) => type_code::COMPLEX,
        Type::Character { .. } => type_code::CHARACTER,
        _ => type_code::DERIVED,
    }
}
