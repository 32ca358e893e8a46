//! Records each change of authority on the shared chain, in the transaction that makes it.

use anyhow::Result;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::chain::Salt;
use super::{ChainKey, Checkpoint};
use crate::model::new_id;
use crate::store::{LogEntry, SHARED_CHAIN, Store};

/// Who made a change.
#[derive(Clone, Debug)]
pub struct Author {
    /// What the gateway verified: which key was presented, or `cli`, `file`, `connect`, `link` or `discovery`.
    pub via: &'static str,
    /// The name that the key's holder supplied.
    pub by: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    pub id: String,
    #[schemars(with = "String")]
    pub time: Timestamp,
    pub by: String,
    /// How the change was made: `admin`, `approver`, `suggester`, `cli`, `file`, `connect`, `link` or `discovery`.
    pub via: String,
    /// What was done, such as `grant.put` or `approval.deny`.
    pub action: String,
    pub target: String,
    /// The workspaces that the change affected.
    pub workspaces: Vec<String>,
    /// Whether what it said of an erased actor has been removed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub erased: bool,
    /// The actor of the credential that it stores or removes, so that erasure finds it.
    #[serde(skip)]
    pub actor: Option<String>,
}

impl Change {
    pub fn new(author: &Author, action: &str, target: &str) -> Self {
        let (by, via) = (author.by.clone(), author.via.into());
        Self {
            id: new_id("chg"),
            time: Timestamp::now(),
            by,
            via,
            action: action.into(),
            target: target.into(),
            workspaces: vec![],
            erased: false,
            actor: None,
        }
    }

    /// Call it inside a transaction. `authority` is each workspace's new authority, or `null` if it was removed.
    pub fn record(mut self, store: &Store, key: &ChainKey, authority: Vec<(String, Value)>) -> Result<()> {
        self.time = Timestamp::now();
        self.workspaces.extend(authority.iter().map(|(workspace, _)| workspace.clone()));
        self.workspaces.sort();
        self.workspaces.dedup();
        let (mut length, mut head) =
            store.chain_head(SHARED_CHAIN)?.map(|head| (head.length, head.head)).unwrap_or_default();
        let states = authority
            .into_iter()
            .map(|(id, state)| ("authority", Some(id), json!({"change": self.id, "authority": state})));
        for (kind, workspace, body) in [("change", None, json!(self))].into_iter().chain(states) {
            length += 1;
            let (time, workspace, body) = (self.time.as_microsecond(), workspace.as_deref(), &body.to_string());
            let salt: Salt = rand::random();
            let entry = LogEntry {
                chain: SHARED_CHAIN,
                position: length,
                kind,
                id: &self.id,
                time,
                workspace,
                command: None,
                actor: self.actor.as_deref().filter(|_| workspace.is_none()),
                body,
                salt: Some(&salt),
                seal: None,
            };
            head = key.entry_mac(&head, entry).as_ref().into();
            store.add_entries([(entry, &head[..])])?;
        }
        store.save_head(&key.seal(SHARED_CHAIN, length, head.clone()))?;
        // A CLI command prints its own result.
        if self.via != "cli" {
            let head = Checkpoint { chain: SHARED_CHAIN, length, head };
            tracing::info!(action = self.action, target = self.target, by = self.by, changes_head = %head, "change");
        }
        Ok(())
    }
}
