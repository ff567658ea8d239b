//! From a checked program to IR.
//!
//! Host code becomes CUF operations and changes to the source. On the way, its kernel loops and device array
//! expressions are outlined into device procedures, which are then lowered with those that the source defines.

mod device;
mod host;

use cufc_abi::descriptor::type_code;
use cufc_ir::Unit;
use cufc_sema::{Program, Type};
use cufc_syntax::{Diagnostic, Sources, limits};

/// Lowers what analysis has left of a program. If either finds an error, the unit lacks what is in `program.damage`,
/// and is fit only for the host compiler to look for more.
pub fn lower(program: &mut Program, sources: &Sources) -> (Unit, Vec<Diagnostic>) {
    let mut diagnostics = Vec::new();
    if program.damage.is_total() {
        return (Unit::default(), diagnostics);
    }
    let (host, found) = host::lower(program, sources);
    let mut unit = Unit { host, ..Unit::default() };
    admit(found, program, &mut diagnostics);
    // Device lowering stops at the first error in each procedure, so it goes round again without those statements.
    while diagnostics.iter().filter(|each| each.is_error()).count() < limits::ERRORS {
        match device::lower(program, sources).map_err(|found| admit(found, program, &mut diagnostics)) {
            Err(true) => continue,
            Err(false) => {}
            Ok(module) => unit.device = module,
        }
        break;
    }
    host::back_descriptors_with_managed_memory(program, &mut unit.device);
    unit.host.edits.extend(program.damage.statements.iter().map(|&statement| host::removal(statement)));
    (unit, diagnostics)
}

/// Keeps the messages that are no consequences of earlier errors, and takes their statements out of the program. Says
/// whether there were any.
fn admit(mut found: Vec<Diagnostic>, program: &mut Program, diagnostics: &mut Vec<Diagnostic>) -> bool {
    for refusal in &mut found {
        if let Some(cause) = program.cause_of(refusal).filter(|_| refusal.is_error()) {
            refusal.clone_from(cause);
        }
    }
    let damage = &program.damage;
    found.retain(|new| damage.spares(new) && (new.is_error() || damage.is_empty()) && !diagnostics.contains(new));
    found.iter().filter(|new| new.is_error()).for_each(|error| program.excise(error.span));
    diagnostics.extend_from_slice(&found);
    !found.is_empty()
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
