//! Charges memory to the request that the current task is serving. Outside a guest's connection, there is no limit.

use super::connections::with_current;
use super::memory::Reservation;
use crate::model::refusal::Refusal;

/// Returns an empty reservation.
pub fn reservation() -> Reservation {
    Reservation::new(with_current(|connection| connection.account.clone()).flatten())
}

pub fn reserve(bytes: usize) -> Result<Reservation, Refusal> {
    let memory = reservation();
    memory.grow(bytes).map(|()| memory)
}

/// Counts `bytes` until [`end_request`].
pub fn charge(bytes: usize) -> Result<(), Refusal> {
    reserve(bytes).map(keep)
}

/// Keeps `memory` counted until [`end_request`].
pub fn keep(memory: Reservation) {
    with_current(|connection| connection.kept.absorb(memory));
}

pub fn end_request() {
    with_current(|connection| connection.kept.shrink_to(0));
}
