//! Whether a grant would work, as far as the gateway knows.

use std::collections::BTreeSet;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use crate::credential::{CredentialError, Verified, local_source_error};
use crate::model::problem::KeyPath;
use crate::model::workspace::GrantSpec;
use crate::policy::{Account, AccountBinding, Grant, Workspace};
use crate::store::{CredentialHealth, Store};

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Readiness {
    Connected,
    /// The account's source or provider gave no verdict when last asked. The gateway keeps asking.
    CouldNotCheck,
    /// The grant has no account.
    Granted,
    Error,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Status {
    pub readiness: Readiness,
    /// Beside `connected`, it says that nothing has checked the credential, or that calls carry none.
    pub reason: Option<String>,
    /// Whether calls go without a key, although the connector takes one.
    #[serde(skip)]
    pub is_keyless: bool,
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
    fn new(readiness: Readiness, reason: impl Into<String>) -> Self {
        Self { readiness, reason: Some(reason.into()), is_keyless: false }
    }

    pub(super) fn from_error(reason: Option<String>) -> Self {
        let readiness = if reason.is_some() { Readiness::Error } else { Readiness::Connected };
        Self { readiness, reason, is_keyless: false }
    }

    /// Takes in a failure that has just been seen, unless something worse is known.
    pub(super) fn note_failure(&mut self, error: &CredentialError) {
        let is_outage = Verified::from(error.clone()).is_inconclusive();
        let readiness = if is_outage { Readiness::CouldNotCheck } else { Readiness::Error };
        if readiness >= self.readiness {
            *self = Self::new(readiness, &error.reason);
        }
    }
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self.readiness {
            Readiness::Connected => "connected",
            Readiness::CouldNotCheck => "could not check",
            Readiness::Granted => "granted",
            Readiness::Error => "error",
        })?;
        self.reason.as_ref().map_or(Ok(()), |reason| write!(f, ": {reason}"))
    }
}

pub(super) fn of_account(store: &Store, account: &Account) -> Result<(Status, CredentialHealth)> {
    let health = store.health(&account.reference, &account.version)?;
    Ok((of_health(account, &health), health))
}

/// A refusal stands until the credential is accepted again, whatever outage follows it.
fn of_health(account: &Account, health: &CredentialHealth) -> Status {
    let refusal = health.unresolved.as_ref().or(health.failed_check.as_ref()).or(health.rejected_call.as_ref());
    if let Some(why) = local_source_error(account).or(refusal.cloned()) {
        Status::new(Readiness::Error, why)
    } else if let Some(why) = health.source_outage.as_ref().or(health.check_outage.as_ref()) {
        Status::new(Readiness::CouldNotCheck, why)
    } else if health.has_passed_check {
        Status::from_error(None)
    } else {
        let why = if account.auth.verify.is_some() { " yet" } else { ", since its connector declares no `verify`" };
        Status::new(Readiness::Connected, format!("not checked{why}"))
    }
}

/// The status of the grant at `index` in the workspace's definition.
pub(super) fn of_grant(store: &Store, workspace: &Workspace, index: usize, spec: &GrantSpec) -> Result<GrantStatus> {
    let at = KeyPath::default().name("connectors").index(index);
    let error = workspace.problems.iter().find(|error| error.key.is_within(&at)).map(|error| error.message.clone());
    let Some(grant) = workspace.grants.get(spec.id()) else {
        return Ok(GrantStatus { status: Status::from_error(error), scopes: Scopes::default() });
    };
    let health = grant.account().map(|account| store.health(&account.reference, &account.version));
    let health = health.transpose()?.unwrap_or_default();
    let status = match &grant.binding {
        AccountBinding::Account(account) => match account.first_foreign_host(spec) {
            Some(host) => Status::new(Readiness::Error, format!("its account is not for {host}")),
            None => of_health(account, &health),
        },
        AccountBinding::NoneNeeded if grant.connector.auth.takes_account() => {
            Status { is_keyless: true, ..Status::new(Readiness::Connected, "it has no account, so calls carry no key") }
        }
        AccountBinding::NoneNeeded => Status::from_error(None),
        AccountBinding::NotConnected => Status::new(Readiness::Granted, "no account is connected"),
        AccountBinding::Broken(why) => Status::new(Readiness::Error, why),
    };
    let has_signed_in = grant.account().is_some_and(|account| account.source.sign_in().is_some());
    let (held, wanted) = (health.scopes, if has_signed_in { health.wanted_scopes } else { Vec::new() });
    Ok(GrantStatus {
        status: if error.is_some() { Status::from_error(error) } else { status },
        scopes: compare_scopes(grant, held, &wanted),
    })
}

/// A workspace has the status of its worst grant.
pub(super) fn of_workspace<'a>(grants: impl Iterator<Item = (&'a str, &'a Status)>) -> Status {
    match grants.max_by_key(|(_, status)| (status.readiness, status.reason.is_some(), !status.is_keyless)) {
        Some((id, worst)) => Status { reason: worst.reason.as_ref().map(|why| format!("{id}: {why}")), ..*worst },
        None => Status::new(Readiness::Granted, "it has no grants"),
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
