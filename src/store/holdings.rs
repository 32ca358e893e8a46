//! Finds what the store holds about one actor, for export and erasure.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;

use anyhow::Result;
use serde::Deserialize;
use serde_json::json;

use super::value::params;
use super::{Definition, PINS, Store, StoredEntry};
use crate::model::incarnation::WorkspaceOwner;

/// The workspaces, commands and credentials that are, or were, an actor's.
#[derive(Default)]
pub struct Holdings {
    pub actor: String,
    pub workspaces: BTreeMap<String, Tenure>,
    pub commands: CommandIds,
    pub credentials: BTreeSet<String>,
}

/// An actor's ownership of one workspace id.
#[derive(Default)]
pub struct Tenure {
    /// Whether the id has had another owner, or a life with no actor. The id itself is then not erased.
    pub is_shared: bool,
    /// In microseconds since 1970. Each lasts until another owner begins.
    pub periods: Vec<Range<i64>>,
    /// When the actor's last life ended, if it has.
    pub ended: Option<i64>,
    /// The key of the life that is under way.
    pub present_key: Option<String>,
}

/// Each is a workspace id and a command id.
#[derive(Default)]
pub struct CommandIds {
    pub own: BTreeSet<(String, String)>,
    /// Those that other owners of the actor's workspaces used.
    pub of_others: HashSet<(String, String)>,
}

/// The places in which stored JSON says whose it is. A guest's values are nested elsewhere, so they cannot pose as these.
#[derive(Deserialize)]
struct Owned {
    actor: Option<String>,
    /// A webhook's event.
    data: Option<Inner>,
    /// A credential.
    spec: Option<Inner>,
    /// A command rule.
    key: Option<Inner>,
}

#[derive(Deserialize)]
struct Inner {
    actor: Option<String>,
    owner: Option<String>,
}

impl Holdings {
    /// A call with a token of a life that has ended is recorded with no actor, so its workspace and command decide.
    pub fn has_call(&self, entry: &StoredEntry) -> bool {
        match (&entry.actor, entry.workspace.as_ref().and_then(|id| self.workspaces.get(id))) {
            (Some(actor), _) => *actor == self.actor,
            (None, Some(tenure)) if tenure.is_shared => {
                self.has_command_of(entry) && !self.commands.of_others.contains(&command_of(entry))
            }
            (None, tenure) => tenure.is_some(),
        }
    }

    /// Also true of an old token's refusal under a command id that the actor and another owner both used.
    pub fn may_have_call(&self, entry: &StoredEntry) -> bool {
        self.has_call(entry) || entry.entry().is_refused_token() && self.has_command_of(entry)
    }

    /// Whether a ceiling, rate or revocation that is kept under the key of this life can go. Those of a life that is
    /// under way stay, since they limit its owner.
    pub fn has_count(&self, life_key: &str, command: Option<&str>) -> bool {
        // All runs count their ceilings under the prefix of their workspaces' ids.
        if let ("run:", Some(command)) = (life_key, command) {
            return self.commands.own.iter().any(|(workspace, id)| workspace.starts_with(life_key) && id == command);
        }
        let workspace = life_key.split_once('#').map_or(life_key, |(id, _)| id);
        let is_own = |command: &str| self.commands.own.contains(&(workspace.into(), command.into()));
        self.workspaces.get(workspace).is_some_and(|tenure| {
            !tenure.is_shared || tenure.present_key.as_deref() != Some(life_key) && command.is_none_or(is_own)
        })
    }

    fn has_command_of(&self, entry: &StoredEntry) -> bool {
        self.commands.own.contains(&command_of(entry))
    }
}

impl Store {
    /// The definitions that name the actor as their owner, without their secrets.
    pub fn definitions_of(&self, actor: &str) -> Result<Vec<Definition>> {
        let sql =
            "SELECT kind, id, spec FROM definitions WHERE instr(spec, ?1) > 0 OR instr(spec, ?2) > 0 ORDER BY version";
        let mut found = self.query_all(sql, params![json!(actor).to_string(), owner_digest(actor)], |row| {
            Ok(Definition::new(row.get(0)?, row.get(1)?, row.get(2)?))
        })?;
        found.retain(|definition| is_owned_by(definition.spec.as_deref().unwrap_or_default(), actor));
        Ok(found)
    }

    /// The tools that MCP servers listed for these credentials.
    pub fn pins_of(&self, credentials: &BTreeSet<String>) -> Result<Vec<Definition>> {
        let mut found = Vec::new();
        for reference in credentials {
            let sql = "SELECT id, spec FROM definitions WHERE kind = ?1 AND instr(id, ?2) > 0";
            let last_item = format!(",{}]", json!(reference));
            found.extend(
                self.query_all(sql, params![PINS, last_item], |row| {
                    Ok(Definition::new(PINS, row.get(0)?, row.get(1)?))
                })?,
            );
        }
        Ok(found)
    }

    /// The id, kind and body of each queued webhook, host question or Connect session of the actor.
    pub fn tasks_of(&self, actor: &str) -> Result<Vec<(String, String, String)>> {
        let sql = "SELECT id, kind, body FROM chores WHERE instr(body, ?1) > 0 ORDER BY id";
        let mut found: Vec<(String, String, String)> =
            self.query_all(sql, params![json!(actor).to_string()], |row| {
                Ok((row.get(0)?, row.get(1)?, row.get(2).unwrap_or_default()))
            })?;
        found.retain(|(.., body)| is_owned_by(body, actor));
        Ok(found)
    }

    /// Scans the whole log, and once more for each workspace that has had another owner.
    pub fn command_ids(&self, Holdings { actor, workspaces, .. }: &Holdings) -> Result<CommandIds> {
        let sql = "SELECT DISTINCT workspace, command FROM entries WHERE actor = ?1 AND workspace NOTNULL AND command NOTNULL";
        let own = self.query_all(sql, params![actor], |row| Ok((row.get(0)?, row.get(1)?)))?;
        let mut ids = CommandIds { own: own.into_iter().collect(), of_others: HashSet::new() };
        for (workspace, tenure) in workspaces {
            let sql = "SELECT id, started FROM commands WHERE workspace = ?1";
            for (id, started) in self.query_all(sql, params![workspace], |row| Ok((row.get(0)?, row.get::<i64>(1)?)))? {
                if tenure.periods.iter().any(|period| period.contains(&started)) {
                    ids.own.insert((workspace.clone(), id));
                } else {
                    ids.of_others.insert((workspace.clone(), id));
                }
            }
            if tenure.is_shared {
                // A life with no actor shows only by the calls that it was allowed.
                let sql = "SELECT DISTINCT command FROM entries WHERE workspace = ?1 AND command NOTNULL
                           AND (actor != ?2 OR actor ISNULL AND instr(body, '\"status\":null') = 0)";
                let theirs = self.query_all(sql, params![workspace, actor], |row| Ok((workspace.clone(), row.get(0)?)));
                ids.of_others.extend(theirs?);
            }
        }
        Ok(ids)
    }
}

pub(super) fn owner_digest(actor: &str) -> String {
    WorkspaceOwner::new(Some(actor), false).actor
}

fn is_owned_by(json: &str, actor: &str) -> bool {
    let Ok(Owned { actor: named, data, spec, key }) = serde_json::from_str(json) else { return false };
    named.or(data.or(spec).and_then(|inner| inner.actor)).is_some_and(|named| named == actor)
        || key.and_then(|key| key.owner).is_some_and(|owner| owner == owner_digest(actor))
}

fn command_of(entry: &StoredEntry) -> (String, String) {
    (entry.workspace.clone().unwrap_or_default(), entry.command.clone().unwrap_or_default())
}
