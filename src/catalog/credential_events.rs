//! Queues the `credential.*` events of `credential_webhook`, each in the transaction that stores what it reports.

use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::json;

use super::{Registry, Snapshot};
use crate::model::new_id;
use crate::policy::Account;
use crate::store::{CONNECTOR, CREDENTIAL, CREDENTIAL_WEBHOOK_TASK, Definition, Store};

impl Registry {
    /// Reports each credential that has failed or recovered since its last event, whichever process found that out.
    pub async fn report_health_changes(self: &Arc<Self>) -> Result<()> {
        if self.current().snapshot.config.credential_webhook.is_none() {
            return Ok(());
        }
        let registry = self.clone();
        let report = move |store: &Store| {
            // Usually there is nothing to report, so look before taking the write lock.
            if health_changes(store, &registry.current().snapshot)?.is_empty() {
                return Ok(());
            }
            store.transact(|store| {
                registry.catch_up(store)?;
                let snapshot = &registry.current().snapshot;
                health_changes(store, snapshot)?.into_iter().try_for_each(|(account, failure)| {
                    store.set_reported_failure(&account.reference, &account.version, failure.is_some())?;
                    queue(store, snapshot, &account, failure.as_deref())
                })
            })
        };
        self.db.run(report).await
    }
}

/// Reports the credentials that `definitions` store, and those that a change to their connector disconnects.
pub(super) fn report_stored(
    store: &Store,
    definitions: &[Definition],
    before: &Snapshot,
    after: &Snapshot,
) -> Result<()> {
    if after.config.credential_webhook.is_none() {
        return Ok(());
    }
    for definition in definitions.iter().filter(|definition| definition.kind == CREDENTIAL) {
        let Some(account) = after.authority.accounts.get(&definition.id) else { continue };
        // An account from a broker may be stored although it was refused.
        let health = store.health(&account.reference, &account.version)?;
        let failure = health.unresolved.or(health.failed_check);
        store.set_reported_failure(&account.reference, &account.version, failure.is_some())?;
        queue(store, after, account, failure.as_deref())?;
    }
    if definitions.iter().any(|definition| definition.kind == CONNECTOR) {
        for (reference, why) in after.unusable_credentials.iter() {
            let Some(account) = before.authority.accounts.get(reference) else { continue };
            queue(store, before, account, Some(why.as_str()))?;
        }
    }
    Ok(())
}

/// Returns each account whose last event is out of date, with the cause if it has failed. Health is also kept for
/// credentials that are being checked or have just been removed, and those are not reported.
fn health_changes(store: &Store, snapshot: &Snapshot) -> Result<Vec<(Arc<Account>, Option<String>)>> {
    let changes = store.unreported_health()?.into_iter().filter_map(|row| {
        let account =
            snapshot.authority.accounts.get(&row.reference).filter(|own| own.version[..] == row.version[..])?;
        let failure = row.unresolved.or(row.failed_check);
        (failure.is_some() != row.reported_failure).then(|| (account.clone(), failure))
    });
    Ok(changes.collect())
}

fn queue(store: &Store, snapshot: &Snapshot, account: &Account, failure: Option<&str>) -> Result<()> {
    let mut grants = Vec::new();
    // An event is erased with the credential's actor, so it must not name another actor's workspace.
    for workspace in snapshot.authority.workspaces.values().filter(|workspace| workspace.spec.actor == account.actor) {
        let own =
            workspace.spec.connectors.iter().filter(|grant| grant.reference() == Some(account.reference.as_str()));
        grants.extend(own.map(|grant| json!({"workspace": workspace.id, "grant": grant.id()})));
    }
    // A credential is stored even if its check gave no verdict, and the host must not take it for a working one.
    let health = store.health(&account.reference, &account.version)?;
    let unchecked = health.source_outage.or(health.check_outage);
    let event = json!({
        "type": if failure.is_some() { "credential.failed" } else { "credential.connected" },
        "timestamp": Timestamp::now(),
        "data": {
            "credential": account.reference,
            "connector": account.connector.id,
            "actor": account.actor,
            "grants": grants,
            "reason": failure.or(unchecked.as_deref()),
        },
    });
    store.enqueue_task(CREDENTIAL_WEBHOOK_TASK, &new_id("msg"), &event.to_string())
}
