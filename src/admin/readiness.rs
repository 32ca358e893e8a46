//! Whether a grant would work, as far as the gateway knows.

use std::collections::BTreeSet;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use crate::credential::local_source_error;
use crate::model::problem::KeyPath;
use crate::model::workspace::GrantSpec;
use crate::policy::{Account, AccountBinding, Grant, Workspace};
use crate::store::Store;

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Readiness {
    Connected,
    /// The grant has no account.
    Granted,
    Error,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Status {
    pub readiness: Readiness,
    pub reason: Option<String>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Scopes {
    /// The narrowest scopes that cover the granted tools.
    pub needed: Vec<String>,
    /// The connection's scopes. This, `missing` and `excess` are `null` if the provider does not report them.
    pub held: Option<Vec<String>>,
    pub missing: Option<Vec<String>>,
    /// Scopes that are held, but broader than needed or not needed at all.
    pub excess: Option<Vec<String>>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct GrantStatus {
    #[serde(flatten)]
    pub status: Status,
    pub scopes: Scopes,
}

impl Status {
    pub(super) fn from_error(reason: Option<String>) -> Self {
        Self { readiness: if reason.is_some() { Readiness::Error } else { Readiness::Connected }, reason }
    }
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", format!("{:?}", self.readiness).to_lowercase())?;
        self.reason.as_ref().map_or(Ok(()), |reason| write!(f, ": {reason}"))
    }
}

/// An account's status, and its scopes if they are known.
pub(super) fn of_account(store: &Store, account: &Account) -> Result<(Status, Option<Vec<String>>)> {
    let health = store.health(&account.reference, &account.version)?;
    Ok((Status::from_error(local_source_error(account).or(health.unresolved).or(health.failed_check)), health.scopes))
}

/// The status of the grant at `index` in the workspace's definition.
pub(super) fn of_grant(store: &Store, workspace: &Workspace, index: usize, spec: &GrantSpec) -> Result<GrantStatus> {
    let at = KeyPath::default().name("connectors").index(index);
    let error = workspace.problems.iter().find(|error| error.key.is_within(&at)).map(|error| error.message.clone());
    let Some(grant) = workspace.grants.get(spec.id()) else {
        return Ok(GrantStatus { status: Status::from_error(error), scopes: Scopes::default() });
    };
    let (status, held) = match &grant.binding {
        AccountBinding::Account(account) => of_account(store, account)?,
        AccountBinding::NoneNeeded => (Status::from_error(None), None),
        AccountBinding::NotConnected => {
            (Status { readiness: Readiness::Granted, reason: Some("no account is connected".into()) }, None)
        }
        AccountBinding::Broken(why) => (Status::from_error(Some(why.clone())), None),
    };
    let wanted = match grant.account().filter(|account| account.source.sign_in().is_some()) {
        Some(account) => store.health(&account.reference, &account.version)?.wanted_scopes,
        None => Vec::new(),
    };
    Ok(GrantStatus {
        status: if error.is_some() { Status::from_error(error) } else { status },
        scopes: compare_scopes(grant, held, &wanted),
    })
}

/// A workspace has the status of its worst grant.
pub(super) fn of_workspace<'a>(grants: impl Iterator<Item = (&'a str, &'a Status)>) -> Status {
    match grants.max_by_key(|(_, status)| status.readiness) {
        Some((id, worst)) => {
            Status { readiness: worst.readiness, reason: worst.reason.as_ref().map(|why| format!("{id}: {why}")) }
        }
        None => Status { readiness: Readiness::Granted, reason: Some("it has no grants".into()) },
    }
}

/// `wanted` are the scopes that an MCP server has asked for.
fn compare_scopes(grant: &Grant, held: Option<Vec<String>>, wanted: &[String]) -> Scopes {
    let asked: BTreeSet<&String> = grant.usable_tools().flat_map(|(tool, _)| &tool.scopes).chain(wanted).collect();
    let needed = grant.connector.minimal_scopes(asked.iter().copied());
    let missing = |held: &Vec<String>| {
        let within = grant.connector.expand_scopes(held);
        needed.iter().filter(|scope| !within.contains(scope)).cloned().collect()
    };
    let consent = grant.connector.auth.consent();
    let useful = grant.connector.expand_scopes(needed.iter().chain(consent.iter().flat_map(|own| &own.scopes)));
    // A server that names its own scopes does not say which tools need them.
    let is_excess = |has: &&String| !useful.contains(has) && !consent.is_some_and(|own| own.is_discovered());
    let excess = |held: &Vec<String>| held.iter().filter(is_excess).cloned().collect();
    Scopes { missing: held.as_ref().map(missing), excess: held.as_ref().map(excess), held, needed }
}
