//! Telling the host of each `approval.*` event, again and again until it has heard.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde::de::IgnoredAny;

use super::Gateway;
use crate::credential::signed_post;
use crate::store::{Chore, WEBHOOK};

/// Seconds before each further try: a little over a day in all.
const WAITS: [u64; 10] = [1, 5, 30, 120, 600, 1800, 3600, 3 * 3600, 8 * 3600, 12 * 3600];

impl Gateway {
    /// Tries every event that is due.
    pub async fn deliver_events(&self) -> Result<()> {
        while let Some(event) = self.registry.db.run(|store| store.due_chore(WEBHOOK)).await? {
            let again_in = self.deliver(&event).await.err().and_then(|error| {
                let wait = WAITS.get(event.tries as usize);
                tracing::warn!(
                    event = event.id,
                    error = format!("{error:#}"),
                    giving_up = wait.is_none(),
                    "the webhook failed"
                );
                wait.copied().map(Duration::from_secs)
            });
            self.registry.db.run(move |store| store.end_try(&event.id, again_in)).await?;
        }
        Ok(())
    }

    async fn deliver(&self, event: &Chore) -> Result<()> {
        let generation = self.current();
        let Some(hook) = generation.snapshot.config.approvals.webhook.clone() else { return Ok(()) };
        if serde_json::from_str::<IgnoredAny>(&event.body).is_err() {
            tracing::error!(event = event.id, "a damaged event was dropped");
            return Ok(());
        }
        let (id, body) = (event.id.clone(), event.body.clone());
        let permit = tokio::task::spawn_blocking(move || signed_post(&hook, &id, body)).await??;
        let status = generation.access.egress.fetch(&permit).await?.status;
        ensure!(status.is_success(), "it answered {status}");
        Ok(())
    }
}
