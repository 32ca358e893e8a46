//! Removing old records.

use jiff::Timestamp;

use super::Admin;
use super::activity::BATCH_PAUSE;
use crate::model::approval::ApprovalState;
use crate::store::ApprovalFilter;

impl Admin {
    /// Removes the calls that are older than `records.retain`, once they have been counted.
    pub async fn prune_records(&self) -> anyhow::Result<()> {
        let config = self.registry.current().snapshot.config.clone();
        let Some(retain) = config.records.retain else { return Ok(()) };
        let mut cutoff = Timestamp::now().checked_sub(retain.0)?;
        // Keep the records of commands with pending approvals: an approver must see everything that they have read.
        let pending = ApprovalFilter { state: Some(ApprovalState::Pending), ..ApprovalFilter::default() };
        if let Some(oldest) = self.registry.reader.run(move |store| store.approvals(&pending, "", 1)).await?.first() {
            cutoff = cutoff.min(oldest.created_at.checked_sub(config.limits.max_ttl.0)?);
        }
        self.tally_all().await?;
        loop {
            let key = self.registry.chain_key.clone();
            if !self.registry.reader.run(move |store| crate::audit::prune(store, &key, cutoff)).await? {
                return Ok(());
            }
            tokio::time::sleep(BATCH_PAUSE).await;
        }
    }
}
