//! The report that a memory is full.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::core::order;
use crate::device::backend;
use crate::device::registry::{Block, REGISTRY};
use crate::support::error::{Code, Error};
use crate::support::fortran::Site;
use crate::support::report::amount;
use crate::support::system::lock;

const LISTED: usize = 5;

/// Why `wanted` cannot be allocated.
///
/// The device is waited for first. If a kernel has failed, that is the thing to report: the size may be its wrong
/// result, and the memory is of no use anyway.
pub(super) fn explain(wanted: &Block) -> Error {
    if let Some(fault) = order::synchronise().err().filter(|error| error.code.is_sticky()) {
        return fault;
    }
    let mut message = format!("out of {} memory: {} asked for", wanted.place.memory.name(), amount(wanted.bytes));
    if let (true, Ok(free)) = (wanted.place.is_device(), backend().free_memory()) {
        message += &format!(", {} free", amount(free));
    }
    let holders = holders(wanted);
    if !holders.is_empty() {
        let total = holders.iter().map(|holder| holder.bytes).sum();
        message += &format!("\n  the program holds {}, the largest first:", amount(total));
    }
    for Holder { site, bytes, blocks } in holders.iter().take(LISTED) {
        let several = if *blocks > 1 { format!(" {blocks} times") } else { String::new() };
        message +=
            &format!("\n    {} in {}, allocated{several} at {site}", amount(*bytes), site.quote(0, "a temporary"));
    }
    Code::OUT_OF_MEMORY.because(message)
}

/// The live blocks of one site. They are counted together, since a leak consists of many small ones.
#[derive(Default)]
struct Holder {
    site: Site,
    bytes: usize,
    blocks: usize,
}

/// Those that compete with `wanted` for room, the largest first.
fn holders(wanted: &Block) -> Vec<Holder> {
    let competes = |block: &&Block| {
        if wanted.place.is_device() {
            !block.place.is_host() && block.place.device == wanted.place.device
        } else {
            !block.place.is_device()
        }
    };
    let mut by_site = BTreeMap::<usize, Holder>::new();
    for block in lock(&REGISTRY).blocks().filter(competes) {
        let holder = by_site.entry(block.site.address()).or_default();
        *holder = Holder { site: block.site, bytes: holder.bytes + block.bytes, blocks: holder.blocks + 1 };
    }
    let mut holders: Vec<_> = by_site.into_values().collect();
    holders.sort_by_key(|holder| Reverse(holder.bytes));
    holders
}
