//! Stores workspace incarnations, and cleans up when one ends. Call the methods that write inside a transaction.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::approval_row::PAST_INCARNATION_SUFFIX;
use super::value::params;
use super::{Definition, INCARNATION, Store, WORKSPACE};
use crate::model::approval::{Approval, ApprovalState, BY_GATEWAY};
use crate::model::incarnation::{Incarnation, IncarnationEnd, WorkspaceOwner};
use crate::model::last_id_at;

/// The kind and id of the one definition that holds a [`TtlLimit`].
const TTL_LIMIT: &str = "ttl_limit";
const INCARNATION_ENDED: &str = "its workspace was removed, or has changed hands";

/// Bounds the expiry of the tokens that have been issued.
#[derive(Default, Serialize, Deserialize)]
struct TtlLimit {
    /// `limits.max_ttl`, as a gateway last loaded it.
    max_ttl: Duration,
    /// The latest expiry of a token minted under an earlier `max_ttl`.
    last_expiry: Timestamp,
}

impl Store {
    /// Returns the latest recorded incarnation.
    pub fn incarnation(&self, workspace: &str) -> Result<Option<Incarnation>> {
        self.definition_spec(INCARNATION, workspace)
    }

    /// Whether this incarnation is the current one. Call it in the transaction that stores something for it.
    pub fn is_current_incarnation(&self, workspace: &str, incarnation: &Incarnation) -> Result<bool> {
        Ok(match self.incarnation(workspace)? {
            Some(recorded) => !recorded.has_ended && recorded.number() == incarnation.number(),
            // One that was recorded has been erased since.
            None => incarnation.number.is_none(),
        })
    }

    /// When the latest incarnation of `workspace` began, if it had a predecessor and had begun by `time`.
    pub fn incarnation_start(&self, workspace: &str, time: Timestamp) -> Result<Option<Timestamp>> {
        Ok(self.incarnation(workspace)?.and_then(|incarnation| incarnation.began).filter(|began| *began <= time))
    }

    pub fn save_max_ttl(&self, max_ttl: Duration) -> Result<()> {
        if self.definition_spec::<TtlLimit>(TTL_LIMIT, TTL_LIMIT)?.is_some_and(|limit| limit.max_ttl == max_ttl) {
            return Ok(());
        }
        let limit = TtlLimit { max_ttl, last_expiry: self.incarnation_end_now()?.last_expiry };
        self.save_definition(&Definition::new(TTL_LIMIT, TTL_LIMIT, Some(serde_json::to_string(&limit)?)))
    }

    /// The end to record for an incarnation that ends now.
    pub fn incarnation_end_now(&self) -> Result<IncarnationEnd> {
        let (at, limit) =
            (Timestamp::now(), self.definition_spec::<TtlLimit>(TTL_LIMIT, TTL_LIMIT)?.unwrap_or_default());
        Ok(IncarnationEnd { at, last_expiry: limit.last_expiry.max(at.checked_add(limit.max_ttl)?) })
    }

    /// Replaces `last`, and cleans up after any incarnation that this ends.
    pub fn save_incarnation(
        &self,
        workspace: &str,
        last: Option<&Incarnation>,
        incarnation: &Incarnation,
    ) -> Result<()> {
        self.save_definition(&Definition::new(INCARNATION, workspace, Some(serde_json::to_string(incarnation)?)))?;
        match (last, incarnation.began) {
            _ if incarnation.has_ended => self.close_items_before(workspace, Timestamp::MAX),
            (Some(last), _) if last.number == incarnation.number => Ok(()),
            (Some(_), _) => self.archive_items_before(workspace, Timestamp::MAX),
            (None, Some(began)) => self.archive_items_before(workspace, began),
            (None, None) => self.close_approvals_of_other_owners(workspace, &incarnation.owner),
        }
    }

    /// For a workspace with no recorded incarnation, which only `keyhatch run` has served.
    pub fn close_approvals_of_other_owners(&self, workspace: &str, owner: &WorkspaceOwner) -> Result<()> {
        self.close_approvals_if(workspace, |approval| {
            WorkspaceOwner::new(approval.actor.as_deref(), owner.in_file) != *owner
        })
    }

    /// Migrates a format 4 store, which has no incarnations, by deriving them from its authority entries.
    pub(super) fn derive_incarnations(&self) -> Result<()> {
        #[derive(Deserialize)]
        struct Recorded {
            authority: Option<Holder>,
        }
        #[derive(Deserialize)]
        struct Holder {
            actor: Option<String>,
        }
        if self
            .query_optional("SELECT id FROM definitions WHERE kind = ?1 LIMIT 1", params![INCARNATION], |_| Ok(()))?
            .is_some()
        {
            return Ok(());
        }
        let sql = "SELECT workspace, time, body FROM entries WHERE kind = 'authority' AND workspace NOT LIKE 'run:%'
                   ORDER BY workspace, seq";
        let mut lives = BTreeMap::<String, Incarnation>::new();
        self.0.query(sql, &[], &mut |row| {
            // Skip a tampered entry: `audit verify` reports it.
            if let (Ok(at), Ok(Recorded { authority })) =
                (Timestamp::from_microsecond(row.get(1)?), serde_json::from_str(row.get(2)?))
            {
                let (id, owner) =
                    (row.get(0)?, authority.map(|holder| WorkspaceOwner::new(holder.actor.as_deref(), false)));
                let incarnation = Incarnation::next(lives.get(&id), owner, IncarnationEnd { at, last_expiry: at });
                lives.extend(incarnation.map(|incarnation| (id, incarnation)));
            }
            Ok(())
        })?;
        lives.into_iter().try_for_each(|(id, mut incarnation)| {
            // Existing revocations, counts and digests are stored under the keys of incarnation 0.
            (incarnation.number, incarnation.owner.in_file) =
                (Some(0), self.definition_spec::<IgnoredAny>(WORKSPACE, &id)?.is_none());
            self.save_incarnation(&id, None, &incarnation)
        })
    }

    /// Denies the approvals and drops the questions and suggestions that were made before `time`, and every link.
    fn close_items_before(&self, workspace: &str, time: Timestamp) -> Result<()> {
        self.delete_links(workspace, None)?;
        self.close_approvals_if(workspace, |approval| approval.created_at < time)?;
        self.close_host_questions(|question| question.key.workspace == workspace && question.created_at < time)?;
        self.execute(
            "DELETE FROM suggestions WHERE workspace = ?1 AND id <= ?2",
            params![workspace, last_id_at("sug", time)],
        )
    }

    /// Closes them, and also removes the approvals from the workspace's list. Lookups by id or actor still find them.
    fn archive_items_before(&self, workspace: &str, time: Timestamp) -> Result<()> {
        self.close_items_before(workspace, time)?;
        let sql = "UPDATE approvals SET workspace = workspace || CAST(?3 AS TEXT) WHERE workspace = ?1 AND id <= ?2";
        self.execute(sql, params![workspace, last_id_at("apr", time), PAST_INCARNATION_SUFFIX])
    }

    fn close_approvals_if(&self, workspace: &str, is_stale: impl Fn(&Approval) -> bool) -> Result<()> {
        for mut approval in self.open_approvals(workspace, None)?.into_iter().filter(&is_stale) {
            self.withdraw_approval(&mut approval, BY_GATEWAY, INCARNATION_ENDED)?;
        }
        // Mark those being sent, so that they cannot be reused if the request never goes out.
        let is_being_sent =
            |approval: &Approval| approval.workspace == workspace && approval.state == ApprovalState::Executed;
        let mut stale = self.approvals_unsettled()?.into_iter().filter(is_being_sent).filter(is_stale);
        stale.try_for_each(|approval| self.save_approval(&Approval { withdrawn: true, ..approval }))
    }
}
