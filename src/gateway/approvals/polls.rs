//! Tells a held call from a poll: the same command sending it again while it waits.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use jiff::Timestamp;

use crate::model::approval::Approval;

/// Beyond this many they are forgotten, and the next poll of each counts as a held call.
const MAX_REMEMBERED: usize = 10_000;

/// The approvals and commands whose first held call has ended. Several commands can wait for one approval.
#[derive(Default)]
pub struct Polls(Mutex<HashSet<(String, String)>>);

impl Polls {
    /// Notes that `approval` is still pending for a call that began at `began`, and returns whether that was a poll.
    pub fn note(&self, approval: &Approval, command: &str, began: Timestamp) -> bool {
        // This holds across restarts and replicas too.
        if approval.command == command && approval.created_at < began {
            return true;
        }
        let mut seen = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if seen.len() >= MAX_REMEMBERED {
            seen.clear();
        }
        !seen.insert((approval.id.clone(), command.into()))
    }
}
