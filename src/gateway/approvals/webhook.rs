//! Delivers `approval.*` events to the host's webhook, with retries.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde::de::IgnoredAny;

use crate::catalog::{Generation, Registry};
use crate::credential::signed_post;
use crate::store::{QueuedTask, WEBHOOK_TASK};

/// These add up to a little over a day.
const RETRY_DELAYS_SECONDS: [u64; 10] = [1, 5, 30, 120, 600, 1800, 3600, 3 * 3600, 8 * 3600, 12 * 3600];

pub(super) async fn deliver_due_events(registry: &Registry) -> Result<()> {
    while let Some(event) = registry.db.run(|store| store.claim_due_task(WEBHOOK_TASK)).await? {
        let retry_in = deliver(&registry.current(), &event).await.err().and_then(|error| {
            let delay = RETRY_DELAYS_SECONDS.get(event.tries as usize);
            tracing::warn!(
                event = event.id,
                error = format!("{error:#}"),
                giving_up = delay.is_none(),
                "the webhook failed"
            );
            delay.copied().map(Duration::from_secs)
        });
        registry.db.run(move |store| store.finish_attempt(&event.id, retry_in)).await?;
    }
    Ok(())
}

async fn deliver(generation: &Generation, event: &QueuedTask) -> Result<()> {
    let Some(hook) = generation.snapshot.config.approvals.webhook.clone() else { return Ok(()) };
    if serde_json::from_str::<IgnoredAny>(&event.body).is_err() {
        tracing::error!(event = event.id, "a damaged event was dropped");
        return Ok(());
    }
    let (config, id, body) = (generation.snapshot.config.clone(), event.id.clone(), event.body.clone());
    let permit = tokio::task::spawn_blocking(move || signed_post(&hook, &config.pins, &id, body)).await??;
    let status = generation.access.egress.fetch(&permit).await?.status;
    ensure!(status.is_success(), "it answered {status}");
    Ok(())
}
