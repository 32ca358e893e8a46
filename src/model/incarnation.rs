//! Workspace incarnations.
//!
//! An incarnation starts when a workspace is created or its `actor` changes, and ends at its removal or the next such
//! change. Tokens, links, approvals, suggestions and counts belong to one incarnation.

use std::borrow::Cow;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::text::hex;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Incarnation {
    /// Counts from 0. `None` for a workspace that the store has no record of.
    pub number: Option<u64>,
    pub owner: WorkspaceOwner,
    /// `None` for the first incarnation.
    pub began: Option<Timestamp>,
    /// The end of the previous incarnation, or of this one once `has_ended` is set.
    pub last_end: Option<IncarnationEnd>,
    pub has_ended: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WorkspaceOwner {
    /// A digest of the actor, since it goes into tokens and outlives the workspace.
    pub actor: String,
    pub in_file: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct IncarnationEnd {
    pub at: Timestamp,
    /// The latest expiry of any token that was valid at `at`.
    pub last_expiry: Timestamp,
}

impl WorkspaceOwner {
    pub fn new(actor: Option<&str>, in_file: bool) -> Self {
        Self { actor: hex(&Sha256::digest(serde_json::json!(actor).to_string())[..8]), in_file }
    }
}

impl Incarnation {
    /// Returns the state after `last`, given the workspace's `owner` (`None` if removed). If `last` ends, it ends at
    /// `end`.
    pub fn next(last: Option<&Self>, owner: Option<WorkspaceOwner>, end: IncarnationEnd) -> Option<Self> {
        match (last, owner) {
            (None, owner) => owner.map(|owner| Self { number: Some(0), owner, ..Self::default() }),
            (Some(last), None) => Some(last.ended(end)),
            (Some(last), Some(owner)) => Some(last.transferred_to(owner, end)),
        }
    }

    /// The incarnation as this process sees it. If that differs from `recorded`, it is the one that will begin once a
    /// gateway loads the same files. Until then, only a token that names it is accepted.
    pub fn effective(recorded: Option<&Self>, owner: WorkspaceOwner) -> Self {
        match recorded {
            Some(recorded) => {
                recorded.transferred_to(owner, IncarnationEnd { at: Timestamp::MAX, last_expiry: Timestamp::MAX })
            }
            None => Self { owner, ..Self::default() },
        }
    }

    pub fn number(&self) -> u64 {
        self.number.unwrap_or(0)
    }

    /// The key for the counts, caches and sessions of this incarnation of the workspace `id`.
    pub fn key<'a>(&self, id: &'a str) -> Cow<'a, str> {
        match self.number() {
            0 => id.into(),
            // No id can contain `#`.
            number => format!("{id}#{number}").into(),
        }
    }

    fn ended(&self, end: IncarnationEnd) -> Self {
        Self { has_ended: true, last_end: if self.has_ended { self.last_end } else { Some(end) }, ..self.clone() }
    }

    fn transferred_to(&self, owner: WorkspaceOwner, end: IncarnationEnd) -> Self {
        // A stored workspace that stops being shadowed by the config file is a new incarnation.
        if !self.has_ended && self.owner.actor == owner.actor && (owner.in_file || !self.owner.in_file) {
            return Self { owner, ..self.clone() };
        }
        Self { number: Some(self.number() + 1), owner, began: Some(end.at), has_ended: false, ..self.ended(end) }
    }
}
