//! Closing the approvals whose authority is withdrawn. That is done in the transaction that withdraws it, so no later
//! grant can bring them back, however soon it comes and whichever process makes it.

use anyhow::Result;

use super::{Registry, Snapshot};
use crate::model::approval::{Approval, ApprovalState, BY_GATEWAY, HeldRequest, UNREADABLE};
use crate::model::refusal::Refusal;
use crate::policy::{recheck, recheck_grant};
use crate::store::Store;

impl Registry {
    /// Inside a transaction: whether the very latest authority covers a write that is about to be held.
    pub fn check_hold(&self, store: &Store, approval: &Approval, held: &HeldRequest) -> Result<Result<(), Refusal>> {
        self.catch_up(store)?;
        Ok(recheck(&self.current().snapshot.authority, approval, held))
    }

    /// Inside a transaction.
    pub fn is_revoked_now(&self, store: &Store, approval: &Approval) -> Result<bool> {
        self.catch_up(store).map(|()| self.current().snapshot.is_revoked(&approval.workspace, &approval.command))
    }

    /// Inside the transaction by which `by` puts `next` in force for the workspaces that `is_changed` picks.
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
            let held = store.open_held(&self.master, &approval)?;
            let covered = match &held {
                Some(held) => recheck(&next.authority, &approval, held),
                None => recheck_grant(&next.authority, &approval).map(drop),
            };
            match (approval.state, covered) {
                // It is being sent. Should nothing leave, the mark keeps it from being used again.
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
