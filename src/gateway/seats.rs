//! How many tunnels each command has open. They last as long as its token, so without a cap it could use up all files.

use std::sync::Arc;

use dashmap::DashMap;

use crate::model::refusal::Refusal;
use crate::policy::Claims;
use crate::wire::Code;

#[derive(Clone, Default)]
pub(super) struct Seats(Arc<DashMap<[String; 2], u32>>);

/// Given up when dropped.
pub struct Seat {
    seats: Seats,
    command: [String; 2],
}

impl Seats {
    pub fn take(&self, workspace: &str, claims: &Claims, most: u32) -> Result<Seat, Refusal> {
        let seat = Seat { seats: self.clone(), command: [workspace.into(), claims.cmd.clone()] };
        let taken = *self.0.entry(seat.command.clone()).and_modify(|taken| *taken += 1).or_insert(1);
        if taken > most {
            let message = format!("this command has {most} tunnels open already");
            return Err(Refusal::new(Code::RateLimited, message, "Close some connections, then try again."));
        }
        Ok(seat)
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.seats.0.remove_if_mut(&self.command, |_, taken| {
            *taken -= 1;
            *taken == 0
        });
    }
}
