//! Closes approvals whose authority is withdrawn.
//!
//! This happens in the transaction that withdraws it, so no later grant from any process can revive them.

use anyhow::Result;

use super::{Registry, Snapshot};
use crate::model::approval::{Approval, ApprovalState, BY_GATEWAY, HeldRequest, UNREADABLE};
use crate::model::refusal::Refusal;
use crate::policy::{recheck, recheck_grant};
use crate::store::Store;

impl Registry {
    /// Checks a write that is about to be held against the latest authority. Call it inside a transaction. The outer
    /// error is the store's.
    pub fn check_hold(&self, store: &Store, approval: &Approval, held: &HeldRequest) -> Result<Result<(), Refusal>> {
        self.catch_up(store)?;
        Ok(recheck(&self.current().snapshot.authority, approval, held))
    }

    /// Checks against the latest revocations. Call it inside a transaction.
    pub fn is_revoked_now(&self, store: &Store, approval: &Approval) -> Result<bool> {
        self.catch_up(store).map(|()| self.current().snapshot.is_revoked(&approval.workspace, &approval.command))
    }

    /// Call it in the transaction in which `by` activates `next`. `is_changed` selects the workspaces to check.
    pub(super) fn close_withdrawn(
        &self,
        store: &Store,
        next: &Snapshot,
        by: &str,
        is_changed: impl Fn(&str) -> bool,
    ) -> Result<()> {
        for mut approval in store.approvals_held()?.into_iter().filter(|approval| is_changed(&approval.workspace)) {
            if approval.damaged {
                continue;
            }
            let held = store.unseal_held_request(&self.master, &approval)?;
            let covered = match &held {
                Some(held) => recheck(&next.authority, &approval, held),
                None => recheck_grant(&next.authority, &approval).map(drop),
            };
            match (approval.state, covered) {
                // A call has claimed it, and has yet to store a result. Mark it, so that it cannot be reused if the request never goes out.
                (ApprovalState::Executed, Err(_)) => store.save_approval(&Approval { withdrawn: true, ..approval })?,
                (ApprovalState::Pending | ApprovalState::Approved, Err(refusal)) => {
                    store.withdraw_approval(&mut approval, by, &refusal.message)?;
                }
                (ApprovalState::Approved, Ok(())) if held.is_none() => {
                    store.withdraw_approval(&mut approval, BY_GATEWAY, UNREADABLE)?;
                }
                _ => {}
            }
        }
        Ok(())
    }
}
