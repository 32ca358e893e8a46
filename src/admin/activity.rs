//! Calls in sum: by time and by command.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::{Admin, Result};
use crate::model::activity::Period;
use crate::store::{ActivityFilter, CallTally, CommandTally};

/// How long a request waits for the sums to catch up with the log.
const CATCH_UP_FOR: Duration = Duration::from_millis(300);
/// Lets the writer of records at the store between two rounds.
pub(super) const PAUSE: Duration = Duration::from_millis(5);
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
