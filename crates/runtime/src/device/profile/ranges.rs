//! The ranges and marks that a program sets through NVTX. Callers make sure that the profile is on.

use std::collections::BTreeMap;
use std::time::Instant;

use super::{Account, Profile, Track, profile};

/// A program that never ends its ranges must not use up memory, so those beyond this many are left out.
const MOST_OPEN: usize = 10_000;

struct Started {
    account: Account,
    time: Instant,
}

#[derive(Default)]
struct Stack {
    ranges: Vec<Started>,
    /// How many were pushed on top of these, and left out.
    untracked: usize,
}

/// The ranges that have not ended.
#[derive(Default)]
pub(super) struct Open {
    /// By thread and domain.
    nested: BTreeMap<(Track, usize), Stack>,
    /// By our own handle, each with the handle that NVIDIA's tool gave it.
    free: BTreeMap<i64, (Started, i64)>,
    handles: i64,
}

fn begin(profile: &mut Profile, name: String) -> Started {
    Started { account: Account { row: profile.table.row_of_range(name), bytes: 0 }, time: Instant::now() }
}

fn close(profile: &mut Profile, track: Track, range: Started) {
    profile.book_host(range.account, track, range.time..Instant::now());
}

pub fn push(domain: usize, name: String) {
    let mut profile = profile();
    let range = begin(&mut profile, name);
    let stack = profile.open_ranges.nested.entry((Track::of_this_thread(), domain)).or_default();
    if stack.ranges.len() < MOST_OPEN { stack.ranges.push(range) } else { stack.untracked += 1 }
}

pub fn pop(domain: usize) {
    let (mut profile, track) = (profile(), Track::of_this_thread());
    let stack = profile.open_ranges.nested.entry((track, domain)).or_default();
    if stack.untracked != 0 {
        stack.untracked -= 1;
    } else if let Some(range) = stack.ranges.pop() {
        close(&mut profile, track, range);
    }
}

pub fn mark(name: String) {
    let mut profile = profile();
    let Started { account, time } = begin(&mut profile, name);
    profile.book_host(account, Track::of_this_thread(), time..time);
}

/// Gives a handle that stands for `foreign`, which need not be unique when no tool listens.
pub fn start(name: String, foreign: i64) -> i64 {
    let mut profile = profile();
    let range = begin(&mut profile, name);
    let open = &mut profile.open_ranges;
    open.handles += 1;
    open.free.insert(open.handles, (range, foreign));
    if open.free.len() > MOST_OPEN {
        open.free.pop_first();
    }
    open.handles
}

/// Gives back the handle that [`start`] was given.
pub fn end(handle: i64) -> Option<i64> {
    let mut profile = profile();
    let (range, foreign) = profile.open_ranges.free.remove(&handle)?;
    close(&mut profile, Track::Ranges, range);
    Some(foreign)
}

/// Ends what the program has left open.
pub(super) fn close_all(profile: &mut Profile) {
    let open = std::mem::take(&mut profile.open_ranges);
    for ((track, _), stack) in open.nested {
        stack.ranges.into_iter().rev().for_each(|range| close(profile, track, range));
    }
    open.free.into_values().for_each(|(range, _)| close(profile, Track::Ranges, range));
}
