//! Which instance of module data an address from Fortran stands for.
//!
//! Each device has its own instance of a static variable, and each host thread its own current device, but all threads
//! share the variable's descriptor. So the address that a thread passes may be that of another device's instance.

use std::sync::OnceLock;

/// Gives the address in the current device's instance, and any other address as it is.
type Translation = fn(usize) -> usize;

/// Absent until the program changes its device, so that other programs pay nothing.
static TRANSLATION: OnceLock<Translation> = OnceLock::new();

pub fn translate_with(translation: Translation) {
    TRANSLATION.get_or_init(|| translation);
}

pub fn current(address: usize) -> usize {
    TRANSLATION.get().map_or(address, |translate| translate(address))
}
