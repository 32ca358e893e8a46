//! Which processes are using a shared store, and whose turn it is to do what only one of them may.

use std::time::Duration;

use anyhow::Result;

use super::value::params;
use super::{Store, from_now_ms, now_ms};

/// A process that has been silent for longer is taken for dead.
const LONGEST_SILENCE_MS: i64 = 10_000;

impl Store {
    /// The keys of each process that is alive.
    pub fn replicas(&self) -> Result<Vec<Option<String>>> {
        self.all("SELECT keys FROM replicas WHERE seen > ?1", params![now_ms() - LONGEST_SILENCE_MS], |row| row.get(0))
    }

    pub fn show_life(&self, id: &str, keys: Option<&str>) -> Result<()> {
        self.0.insert("replicas", "ON CONFLICT (id) DO UPDATE SET seen = excluded.seen", 3, params![id, now_ms(), keys])
    }

    /// Also forgets those that died.
    pub fn leave(&self, id: &str) -> Result<()> {
        self.run("DELETE FROM replicas WHERE id = ?1 OR seen <= ?2", params![id, now_ms() - LONGEST_SILENCE_MS])
    }

    /// Whether `holder` has the turn for the next `length`. It can shorten or lengthen a turn that it has.
    pub fn take_turn(&self, name: &str, holder: &str, length: Duration) -> Result<bool> {
        let sql = "INSERT INTO turns VALUES (?1, ?2, ?3) ON CONFLICT (name)
                   DO UPDATE SET holder = excluded.holder, until = excluded.until WHERE turns.holder = ?2 OR turns.until <= ?4";
        Ok(self.0.execute(sql, params![name, holder, from_now_ms(length), now_ms()])? == 1)
    }

    pub fn end_turn(&self, name: &str, holder: &str) -> Result<()> {
        self.run("DELETE FROM turns WHERE name = ?1 AND holder = ?2", params![name, holder])
    }
}
