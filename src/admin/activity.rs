//! Call statistics, aggregated by time and by command.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::{Admin, Result};
use crate::model::activity::Period;
use crate::store::{ActivityFilter, CallTally, CommandTally, Store};

/// How long a request waits for the tallies to catch up with the audit log.
const CATCH_UP_TIMEOUT: Duration = Duration::from_millis(300);
/// The pause between two batches, in which the record writer can get the store's write lock.
pub(super) const BATCH_PAUSE: Duration = Duration::from_millis(5);
const COMMANDS_PER_PAGE: usize = 30;

pub struct Activity {
    pub as_of: Timestamp,
    pub calls: Vec<CallTally>,
    pub commands: Vec<CommandTally>,
    /// The `before` of the next page of commands.
    pub next: Option<i64>,
    /// The number of log entries that have not been counted yet.
    pub uncounted: i64,
}

impl Admin {
    pub async fn activity(&self, filter: ActivityFilter, period: Period, before: Option<i64>) -> Result<Activity> {
        let (uncounted, as_of) = (self.catch_up_tallies().await?, Timestamp::now());
        let read = self.registry.reader.run(move |store| {
            let mut commands = store.command_tallies(&filter, before.unwrap_or(i64::MAX), COMMANDS_PER_PAGE + 1)?;
            let more = commands.len() > COMMANDS_PER_PAGE;
            commands.truncate(COMMANDS_PER_PAGE);
            let next = commands.last().filter(|_| more).map(|command| command.cursor);
            Ok(Activity { as_of, calls: store.call_tallies(&filter, period, as_of)?, commands, next, uncounted })
        });
        Ok(read.await?)
    }

    pub async fn tally_all(&self) -> anyhow::Result<()> {
        loop {
            self.tally_with_timeout(Duration::MAX).await?;
            if !self.registry.reader.run(Store::add_missing_spans).await? {
                return Ok(());
            }
            tokio::time::sleep(BATCH_PAUSE).await;
        }
    }

    /// Counts new log entries for a short time, and returns how many are still uncounted.
    pub(super) async fn catch_up_tallies(&self) -> Result<i64> {
        self.flush_records().await?;
        Ok(self.tally_with_timeout(CATCH_UP_TIMEOUT).await?)
    }

    async fn tally_with_timeout(&self, timeout: Duration) -> anyhow::Result<i64> {
        let began = Instant::now();
        loop {
            let presummed = self.recorder.as_ref().map(|recorder| recorder.tally_buffer.clone()).unwrap_or_default();
            let left = self.registry.reader.run(move |store| store.tally(&presummed)).await?;
            if left == 0 || began.elapsed() > timeout {
                return Ok(left);
            }
            tokio::time::sleep(BATCH_PAUSE).await;
        }
    }
}
