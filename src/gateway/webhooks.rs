//! Delivers queued events to the host's webhooks, with retries.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde::de::IgnoredAny;

use crate::catalog::{Generation, Registry};
use crate::config::{Config, Hook};
use crate::credential::signed_post;
use crate::store::{CREDENTIAL_WEBHOOK_TASK, QueuedTask, WEBHOOK_TASK};

/// These add up to a little over a day.
const RETRY_DELAYS_SECONDS: [u64; 10] = [1, 5, 30, 120, 600, 1800, 3600, 3 * 3600, 8 * 3600, 12 * 3600];

#[derive(Clone, Copy)]
pub enum Webhook {
    Approvals,
    Credentials,
}

impl Webhook {
    fn task_kind(self) -> &'static str {
        match self {
            Self::Approvals => WEBHOOK_TASK,
            Self::Credentials => CREDENTIAL_WEBHOOK_TASK,
        }
    }

    fn hook(self, config: &Config) -> Option<Hook> {
        match self {
            Self::Approvals => config.approvals.webhook.clone(),
            Self::Credentials => config.credential_webhook.clone(),
        }
    }
}

pub async fn deliver_due_events(registry: &Registry, webhook: Webhook) -> Result<()> {
    while let Some(event) = registry.db.run(move |store| store.claim_due_task(webhook.task_kind())).await? {
        let retry_in = deliver(&registry.current(), webhook, &event).await.err().and_then(|error| {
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

async fn deliver(generation: &Generation, webhook: Webhook, event: &QueuedTask) -> Result<()> {
    let Some(hook) = webhook.hook(&generation.snapshot.config) else { return Ok(()) };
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
