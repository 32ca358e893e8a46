//! Replica heartbeats, and leases on work that only one replica may do at a time.

use std::time::Duration;

use anyhow::Result;

use super::value::params;
use super::{Store, from_now_ms, now_ms};

/// A replica with no heartbeat for this long counts as dead.
const HEARTBEAT_TIMEOUT_MS: i64 = 10_000;

impl Store {
    /// Returns the key fingerprints of each live replica.
    pub fn replicas(&self) -> Result<Vec<Option<String>>> {
        self.query_all("SELECT keys FROM replicas WHERE seen > ?1", params![now_ms() - HEARTBEAT_TIMEOUT_MS], |row| {
            row.get(0)
        })
    }

    pub fn record_heartbeat(&self, id: &str, keys: Option<&str>) -> Result<()> {
        self.0.insert("replicas", "ON CONFLICT (id) DO UPDATE SET seen = excluded.seen", 3, params![id, now_ms(), keys])
    }

    /// Also deletes dead replicas.
    pub fn deregister_replica(&self, id: &str) -> Result<()> {
        self.execute("DELETE FROM replicas WHERE id = ?1 OR seen <= ?2", params![id, now_ms() - HEARTBEAT_TIMEOUT_MS])
    }

    /// Tries to take the lease `name` for `length`. Its current holder can shorten or extend it.
    pub fn acquire_lease(&self, name: &str, holder: &str, length: Duration) -> Result<bool> {
        let sql = "INSERT INTO turns VALUES (?1, ?2, ?3) ON CONFLICT (name)
                   DO UPDATE SET holder = excluded.holder, until = excluded.until WHERE turns.holder = ?2 OR turns.until <= ?4";
        Ok(self.0.execute(sql, params![name, holder, from_now_ms(length), now_ms()])? == 1)
    }

    pub fn release_lease(&self, name: &str, holder: &str) -> Result<()> {
        self.execute("DELETE FROM turns WHERE name = ?1 AND holder = ?2", params![name, holder])
    }
}
