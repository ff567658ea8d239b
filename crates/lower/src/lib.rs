//! From a checked program to IR.
//!
//! Host code becomes CUF operations and changes to the source. On the way, analysis outlines its device array
//! expressions into device procedures, which are then lowered with the kernel loops' and with those that the source defines.

mod device;
mod rewrite;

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
    let (host, found) = rewrite::rewrite(program, sources);
    let mut unit = Unit { host, ..Unit::default() };
    program.admit(found, &mut diagnostics);
    // Device lowering stops at the first error in each procedure, so it goes round again without those statements.
    while diagnostics.iter().filter(|message| message.is_error()).count() < limits::ERRORS {
        match device::lower(program, sources) {
            Ok(module) => unit.device = module,
            Err(found) => {
                if program.admit(found, &mut diagnostics) {
                    continue;
                }
            }
        }
        break;
    }
    rewrite::back_static_data(program, &mut unit.device);
    unit.host.edits.extend(program.damage.statements.iter().map(|&statement| rewrite::removal(statement, sources)));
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
