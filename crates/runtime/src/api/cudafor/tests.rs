//! The module `cudafor` and the runtime agree on what each has to state for itself.

use super::devices::{PROPERTIES, WIDE_PROPERTIES};
use crate::support::error::CODES;

const MODULE: &str = include_str!("../../../../../modules/cudafor.cuf");

#[test]
fn error_codes_have_the_same_numbers() {
    for (number, name, _) in CODES.iter().filter(|(_, name, _)| name.starts_with("cuda")) {
        assert!([',', '\n'].iter().any(|end| MODULE.contains(&format!(" {name} = {number}{end}"))), "{name}");
    }
}

#[test]
fn device_properties_are_in_the_same_order() {
    let definition = MODULE.split_once("totalGlobalMem").unwrap().1.split_once("end type").unwrap().0;
    let words = definition.split(|character: char| !character.is_ascii_alphanumeric());
    let declared: Vec<_> = words.filter(|&word| word.len() > 1 && word != "integer").collect();
    let mut filled: Vec<_> = WIDE_PROPERTIES.iter().chain(&PROPERTIES).map(|(name, _)| *name).collect();
    filled.dedup();
    assert_eq!(declared, filled);
}
