//! The value of `cudaMemset`, converted to the type of the elements as an assignment would convert it.

use cufc_abi::descriptor::type_code::{COMPLEX, INTEGER, LOGICAL, REAL};

use crate::core::transfer;
use crate::support::error::{Result, invalid};
use crate::support::fortran::View;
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

/// The bytes of one element.
pub fn converted(value: View, wanted: Type) -> Result<Vec<u8>> {
    let Some(section) = value.section().filter(|section| section.axes.is_empty()) else {
        return invalid("the value is not a scalar");
    };
    // The value may itself lie on the device.
    let mut bytes = vec![0; section.element_bytes];
    transfer::assign(&Section::packed(bytes.as_mut_ptr() as usize, bytes.len(), []), &section)?;
    if type_of(value) == wanted {
        return Ok(bytes);
    }
    match read(type_of(value), &bytes).and_then(|number| write(number, wanted)) {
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
