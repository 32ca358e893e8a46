//! Calls in sum: by time and by command.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::{Admin, Result};
use crate::model::activity::Period;
use crate::model::approval::ApprovalState;
use crate::store::{ActivityFilter, ApprovalFilter, CallTally, CommandTally};

/// How long a request waits for the sums to catch up with the log.
const CATCH_UP_FOR: Duration = Duration::from_millis(300);
/// Lets the writer of records at the store between two rounds.
const PAUSE: Duration = Duration::from_millis(5);
const COMMANDS_A_PAGE: usize = 30;

pub struct Activity {
    pub as_of: Timestamp,
    pub calls: Vec<CallTally>,
    pub commands: Vec<CommandTally>,
    /// The `before` of the next page of commands.
    pub next: Option<i64>,
    /// Entries that have yet to be counted.
    pub behind: i64,
}

impl Admin {
    pub async fn activity(&self, filter: ActivityFilter, period: Period, before: Option<i64>) -> Result<Activity> {
        let (behind, as_of) = (self.catch_up().await?, Timestamp::now());
        let read = self.registry.reader.run(move |store| {
            let mut commands = store.command_tallies(&filter, before.unwrap_or(i64::MAX), COMMANDS_A_PAGE + 1)?;
            let more = commands.len() > COMMANDS_A_PAGE;
            commands.truncate(COMMANDS_A_PAGE);
            let next = commands.last().filter(|_| more).map(|command| command.place);
            Ok(Activity { as_of, calls: store.call_tallies(&filter, period, as_of)?, commands, next, behind })
        });
        Ok(read.await?)
    }

    pub async fn tally_all(&self) -> anyhow::Result<()> {
        self.tally_for(Duration::MAX).await.map(drop)
    }

    /// Removes the calls that are older than `records.retain`, once they have been counted.
    pub async fn prune_records(&self) -> anyhow::Result<()> {
        let config = self.registry.current().snapshot.config.clone();
        let Some(retain) = config.records.retain else { return Ok(()) };
        let mut cutoff = Timestamp::now().checked_sub(retain.0)?;
        // An approver must see all that the command has read.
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
            tokio::time::sleep(PAUSE).await;
        }
    }

    /// Tells how many entries are still left.
    pub(super) async fn catch_up(&self) -> Result<i64> {
        self.flush_records().await?;
        Ok(self.tally_for(CATCH_UP_FOR).await?)
    }

    async fn tally_for(&self, patience: Duration) -> anyhow::Result<i64> {
        let began = Instant::now();
        loop {
            let presummed = self.recorder.as_ref().map(|recorder| recorder.presummed.clone()).unwrap_or_default();
            let left = self.registry.reader.run(move |store| store.tally(&presummed)).await?;
            if left == 0 || began.elapsed() > patience {
                return Ok(left);
            }
            tokio::time::sleep(PAUSE).await;
        }
    }
}
