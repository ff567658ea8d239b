//! The statement that each host thread is carrying out, for code that is handed no site of its own.
//!
//! An entry point with a site enters it for as long as it runs. Generated code does the same around each call of
//! `cudafor`, whose arguments may make further calls, so the sites form a stack.

use std::cell::Cell;

use crate::support::fortran::Site;

/// Sites that lie deeper than this overwrite the outermost ones.
const DEPTH: usize = 16;
/// Where a call's site has the name of the function.
const FUNCTION_NAME: usize = 2;

struct Stack {
    sites: [Cell<Site>; DEPTH],
    depth: Cell<usize>,
}

thread_local! {
    /// It has no destructor, so exit handlers and signal handlers can read it.
    static STACK: Stack = const { Stack { sites: [const { Cell::new(Site::NONE) }; DEPTH], depth: Cell::new(0) } };
}

pub fn enter(site: Site) {
    STACK.with(|stack| stack.sites[stack.depth.replace(stack.depth.get() + 1) % DEPTH].set(site));
}

pub fn leave() {
    STACK.with(|stack| stack.depth.set(stack.depth.get().saturating_sub(1)));
}

/// The innermost site, or [`Site::NONE`]. For a call of `cudafor` it names the first two data arguments.
pub fn current() -> Site {
    STACK.with(|stack| stack.depth.get().checked_sub(1).map_or(Site::NONE, |top| stack.sites[top % DEPTH].get()))
}

/// The last outermost site that this thread entered, whether or not it has left it.
pub fn latest() -> Site {
    STACK.with(|stack| stack.sites[0].get())
}

/// The function that a site calls, as the program spells it.
pub fn function(site: Site) -> Option<String> {
    site.name(FUNCTION_NAME)
}

/// Keeps a site entered until it is dropped.
pub struct Entered(());

impl Entered {
    pub fn new(site: Site) -> Self {
        enter(site);
        Self(())
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        leave();
    }
}
