//! A thread-local limit on the steps, memory and stack that one validation may use.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// Reading this many bytes of text costs one step.
pub(super) const BYTES_PER_STEP: usize = 16;
/// Half of a runtime thread's stack.
const MAX_STACK_BYTES: usize = 1 << 20;

thread_local! {
    static STEPS: Cell<usize> = const { Cell::new(0) };
    static BYTES: Cell<usize> = const { Cell::new(0) };
    static STACK_START: Cell<usize> = const { Cell::new(0) };
}

#[derive(Debug, PartialEq)]
pub(in crate::connector) struct TooCostly;

pub(super) struct ValidationBudget {
    pub steps: usize,
    pub bytes: usize,
}

impl ValidationBudget {
    /// The validator cannot be told to stop, so [`spend`] unwinds to here. Unlike a panic, that prints nothing.
    pub fn run<T>(self, work: impl FnOnce() -> T) -> Result<T, TooCostly> {
        STEPS.set(self.steps);
        BYTES.set(self.bytes);
        STACK_START.set(stack_position());
        catch_unwind(AssertUnwindSafe(work)).map_err(|_| TooCostly)
    }
}

/// Call this only within [`Budget::run`]. It unwinds if the steps or the stack are used up.
#[inline]
pub(super) fn spend(steps: usize) {
    match STEPS.get().checked_sub(steps) {
        Some(left) if STACK_START.get().abs_diff(stack_position()) <= MAX_STACK_BYTES => STEPS.set(left),
        _ => abort_validation(),
    }
}

/// Charges for memory that is kept until the work ends.
pub(super) fn spend_bytes(bytes: usize) {
    match BYTES.get().checked_sub(bytes) {
        Some(left) => BYTES.set(left),
        None => abort_validation(),
    }
}

#[cold]
fn abort_validation() -> ! {
    resume_unwind(Box::new(TooCostly))
}

#[inline]
fn stack_position() -> usize {
    let local = 0_u8;
    (&raw const local).addr()
}
