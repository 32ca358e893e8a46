//! The gateway's periodic background tasks.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::watch;
use tokio_util::task::TaskTracker;

use crate::admin::Admin;
use crate::audit;
use crate::catalog::SYNC_INTERVAL;
use crate::gateway::{
    Gateway, HEARTBEAT_INTERVAL, RENEW_COUNTS_INTERVAL, RETURN_UNUSED_INTERVAL, Webhook, deliver_due_events,
};

const QUEUE_POLL_INTERVAL: Duration = Duration::from_millis(250);
/// At most 60 requests a minute, which leaves most of Nango's rate limit for token requests.
const CONNECT_POLL_INTERVAL: Duration = Duration::from_secs(1);
const HEALTH_POLL_INTERVAL: Duration = Duration::from_secs(1);
const OUTAGE_RETRY_INTERVAL: Duration = Duration::from_secs(2);
const DISCOVERY_INTERVAL: Duration = Duration::from_secs(1);
const TALLY_INTERVAL: Duration = Duration::from_secs(5);
const RECOVERY_INTERVAL: Duration = Duration::from_secs(2);
const PRUNE_INTERVAL: Duration = Duration::from_secs(60);
const CLEANUP_INTERVAL: Duration = Duration::from_secs(600);

type BoxFuture<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// Starts the tasks that every gateway needs, including an embedded one. Each is spawned separately, so that a slow
/// webhook delays nothing else. Approved writes that they send are tracked in `calls`.
pub(super) fn start_essential(gateway: &Arc<Gateway>, calls: &TaskTracker, stopping: &watch::Receiver<bool>) {
    let (calls, stopping) = (calls.clone(), stopping.clone());
    spawn_periodic(
        "sync with the store",
        SYNC_INTERVAL,
        gateway,
        |gateway| async move { gateway.registry.sync().await },
    );
    spawn_periodic("process approvals", QUEUE_POLL_INTERVAL, gateway, move |gateway| {
        let (calls, stopping) = (calls.clone(), *stopping.borrow());
        async move { if stopping { Ok(()) } else { gateway.process_approvals(&calls).await } }
    });
    spawn_periodic("erase old receipts", PRUNE_INTERVAL, gateway, |gateway| async move {
        gateway.registry.db.run(|store| store.erase_old_receipts()).await
    });
    if gateway.registry.db.is_shared {
        spawn_periodic("send a heartbeat", HEARTBEAT_INTERVAL, gateway, blocking(|gateway| gateway.heartbeat.send()));
        spawn_periodic(
            "return unused calls",
            RETURN_UNUSED_INTERVAL,
            gateway,
            blocking(|gateway| gateway.limiter.return_unused_calls()),
        );
        spawn_periodic(
            "renew the run's counts",
            RENEW_COUNTS_INTERVAL,
            gateway,
            blocking(|gateway| gateway.limiter.renew_run_counts()),
        );
    }
}

pub(super) fn start_webhook(gateway: &Arc<Gateway>, webhook: Webhook) {
    spawn_periodic("deliver events", QUEUE_POLL_INTERVAL, gateway, move |gateway| async move {
        deliver_due_events(&gateway.registry, webhook).await
    });
}

pub(super) fn start_all(gateway: &Arc<Gateway>, calls: &TaskTracker, stopping: &watch::Receiver<bool>) {
    start_essential(gateway, calls, stopping);
    start_webhook(gateway, Webhook::Approvals);
    start_webhook(gateway, Webhook::Credentials);
    spawn_periodic("report credentials' health", HEALTH_POLL_INTERVAL, gateway, |gateway| async move {
        gateway.registry.report_health_changes().await
    });
    spawn_periodic("check credentials after an outage", OUTAGE_RETRY_INTERVAL, gateway, |gateway| async move {
        let generation = gateway.registry.current();
        generation.access.retry_outages(&generation.snapshot.authority).await
    });
    spawn_periodic(
        "recover approvals",
        RECOVERY_INTERVAL,
        gateway,
        blocking(|gateway| gateway.approvals.recover_abandoned()),
    );
    spawn_periodic("poll for connections", CONNECT_POLL_INTERVAL, gateway, |gateway| async move {
        Admin::from_gateway(&gateway).poll_connect_sessions().await
    });
    spawn_periodic("discover tools", DISCOVERY_INTERVAL, gateway, |gateway| async move {
        gateway.mcp.discover_new_servers();
        Ok(())
    });
    spawn_periodic("replay spools", QUEUE_POLL_INTERVAL, gateway, |gateway| async move {
        let (folder, key) = (gateway.registry.state.path().to_owned(), gateway.registry.chain_key.clone());
        gateway.registry.reader.run(move |store| audit::replay(store, &folder, || Ok(key))).await
    });
    spawn_periodic("tally", TALLY_INTERVAL, gateway, |gateway| async move {
        Admin::from_gateway(&gateway).tally_all().await
    });
    spawn_periodic("prune records", PRUNE_INTERVAL, gateway, |gateway| async move {
        Admin::from_gateway(&gateway).prune_records().await
    });
    spawn_periodic("forget idle commands", CLEANUP_INTERVAL, gateway, blocking(Gateway::forget_idle_commands));
}

fn blocking(work: fn(&Gateway) -> Result<()>) -> impl Fn(Arc<Gateway>) -> BoxFuture<Result<()>> {
    move |gateway| Box::pin(async move { tokio::task::spawn_blocking(move || work(&gateway)).await? })
}

fn spawn_periodic<Fut: Future<Output = Result<()>> + Send>(
    name: &'static str,
    interval: Duration,
    gateway: &Arc<Gateway>,
    work: impl Fn(Arc<Gateway>) -> Fut + Send + 'static,
) {
    let gateway = gateway.clone();
    // Boxed, so that all the tasks share one copy of tokio's task code.
    let task: BoxFuture<()> = Box::pin(async move {
        let mut was_failing = false;
        loop {
            let failure = work(gateway.clone()).await.err();
            if let Some(error) = failure.as_ref().filter(|_| !was_failing) {
                tracing::warn!(chore = name, error = format!("{error:#}"), "a chore failed");
            }
            was_failing = failure.is_some();
            tokio::time::sleep(interval).await;
        }
    });
    tokio::spawn(task);
}
