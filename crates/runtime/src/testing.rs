//! Helpers for the runtime's tests, which run on the device that the environment selects.

use std::process::Command;

use fastrand::Rng;

use crate::support::section::{Axis, Section};

/// A section from [`random_section`] lies within this many elements of its start.
pub const SECTION_ROOM: usize = 16 * 16 * 16;

pub fn random_extents(random: &mut Rng) -> Vec<usize> {
    (0..random.usize(0..=3)).map(|_| random.usize(0..=5).max(random.usize(0..=2))).collect()
}

/// A section of an array at `start`, with random steps in both directions.
pub fn random_section(random: &mut Rng, start: usize, element_bytes: usize, extents: &[usize]) -> Section {
    let mut section = Section { base: start, element_bytes, axes: Vec::new() };
    let (mut unit, is_whole) = (element_bytes, random.u8(..4) == 0);
    for &extent in extents {
        let (step, margin) = if is_whole { (1, 0) } else { (random.usize(1..=3), random.usize(0..=3)) };
        let (reach, is_reversed) = (extent.saturating_sub(1) * step, !is_whole && random.u8(..4) == 0);
        section.base += unit * (random.usize(0..=margin) + if is_reversed { reach } else { 0 });
        section.axes.push(Axis { extent, stride: (unit * step) as isize * if is_reversed { -1 } else { 1 } });
        unit *= reach + 1 + margin;
    }
    section
}

/// The address of each element, in array element order.
pub fn addresses(section: &Section) -> Vec<usize> {
    section.axes.iter().fold(vec![section.base], |inner, axis| {
        let offsets = (0..axis.extent as isize).map(|index| index * axis.stride);
        offsets.flat_map(|offset| inner.iter().map(move |address| address.wrapping_add_signed(offset))).collect()
    })
}

/// Settings are read once in a process, so the other tests run again in a process of their own.
#[test]
fn all_holds_in_strict_mode_on_two_devices() {
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--skip", "all_holds_in_strict_mode"])
        .envs([("CUFC_DEVICE", "cpu"), ("CUFC_STRICT", "1"), ("CUFC_CPU_DEVICES", "2"), ("CUFC_CPU_THREADS", "3")])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
}
