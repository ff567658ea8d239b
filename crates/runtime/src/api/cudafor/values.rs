//! The value of `cudaMemset`, converted to the type of the elements as an assignment would convert it.

use cufc_abi::descriptor::ClassScalar;
use cufc_abi::descriptor::type_code::{CHARACTER, COMPLEX, DERIVED, INTEGER, LOGICAL, REAL, UNKNOWN};
use cufc_abi::device::{TYPE_BYTES_SHIFT, type_number};

use crate::core::transfer;
use crate::support::error::{Result, invalid};
use crate::support::fortran::View;
use crate::support::instances;
use crate::support::section::Section;

/// gfortran's code for a type, and the bytes of one element.
pub type Type = (i8, usize);

/// What a `c_devptr` points to.
pub const BYTE: Type = (INTEGER, 1);

#[derive(Clone, Copy)]
enum Number {
    Whole(i128),
    Parts(f64, f64),
}

pub fn type_of(view: View) -> Type {
    view.header().map_or(BYTE, |header| (header.type_code, header.element_bytes))
}

/// A `class(*)` scalar. Unlike a descriptor, it tells its type under every gfortran.
#[repr(C)]
pub struct Value {
    object: ClassScalar,
    /// Counts the characters of a text, and is 0 for any other value.
    length: usize,
}

impl Value {
    fn ty(&self) -> Type {
        // SAFETY: a polymorphic argument points to its type's table.
        let table = unsafe { &*self.object.table };
        let names = [(INTEGER, "INTEGER", 1), (LOGICAL, "LOGICAL", 1), (REAL, "REAL", 1), (COMPLEX, "COMPLEX", 2)];
        let is_named = |name, parts| type_number(&format!("{name}({})", table.bytes / parts)) == table.hash as u32;
        match names.into_iter().find(|&(_, name, parts)| is_named(name, parts)) {
            Some((code, ..)) => (code, table.bytes),
            None if self.length > 0 => (CHARACTER, (table.dynamic_type(self.length) >> TYPE_BYTES_SHIFT) as usize),
            None => (DERIVED, table.bytes),
        }
    }
}

/// The bytes of one element.
pub fn converted(value: &Value, wanted: Type) -> Result<Vec<u8>> {
    let own @ (code, size) = value.ty();
    // The value may itself lie on the device.
    let mut bytes = vec![0; size];
    let section = Section::packed(instances::current(value.object.data as usize), size, []);
    transfer::assign(&Section::packed(bytes.as_mut_ptr() as usize, size, []), &section)?;
    let is_number = |code| matches!(code, INTEGER | LOGICAL | REAL | COMPLEX);
    if own == wanted || (size == wanted.1 && !is_number(code) && !is_number(wanted.0)) {
        return Ok(bytes);
    }
    if wanted.0 == UNKNOWN {
        if bytes.iter().any(|&byte| byte != 0) {
            return invalid(
                "gfortran 10 and 11 do not tell the type of this scalar, so only 0 can fill it; assign to it",
            );
        }
        return Ok(vec![0; wanted.1]);
    }
    match read(own, &bytes).and_then(|number| write(number, wanted)) {
        Some(converted) => Ok(converted),
        None => invalid("the value cannot be converted to the type of the elements"),
    }
}

fn read((code, size): Type, bytes: &[u8]) -> Option<Number> {
    let real = |bytes: &[u8]| match bytes.len() {
        4 => Some(f32::from_le_bytes(bytes.try_into().ok()?).into()),
        _ => Some(f64::from_le_bytes(bytes.try_into().ok()?)),
    };
    match code {
        INTEGER | LOGICAL => {
            let sign = if bytes.last()?.cast_signed() < 0 { 0xff } else { 0 };
            let extended = std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(sign));
            Some(Number::Whole(i128::from_le_bytes(extended)))
        }
        REAL => Some(Number::Parts(real(bytes)?, 0.0)),
        COMPLEX => Some(Number::Parts(real(&bytes[..size / 2])?, real(&bytes[size / 2..])?)),
        _ => None,
    }
}

fn write(number: Number, (code, size): Type) -> Option<Vec<u8>> {
    let real = |number: Number, size: usize| match (number, size) {
        (Number::Whole(whole), 4) => Some((whole as f32).to_le_bytes().to_vec()),
        (Number::Whole(whole), 8) => Some((whole as f64).to_le_bytes().to_vec()),
        (Number::Parts(real, _), 4) => Some((real as f32).to_le_bytes().to_vec()),
        (Number::Parts(real, _), 8) => Some(real.to_le_bytes().to_vec()),
        _ => None,
    };
    let (whole, imaginary) = match number {
        Number::Whole(whole) => (whole, 0.0),
        Number::Parts(real, imaginary) => (real as i128, imaginary),
    };
    match (code, number) {
        (INTEGER, _) => Some(whole.to_le_bytes().get(..size)?.to_vec()),
        (LOGICAL, Number::Whole(_)) => Some(i128::from(whole != 0).to_le_bytes().get(..size)?.to_vec()),
        (REAL, _) => real(number, size),
        (COMPLEX, _) => Some([real(number, size / 2)?, real(Number::Parts(imaginary, 0.0), size / 2)?].concat()),
        // No assignment gives a number to a character or a structure. Each byte takes it, as in C.
        (_, Number::Whole(_)) => Some(vec![whole as u8; size]),
        (_, Number::Parts(..)) => None,
    }
}
