//! Short-lived facts about approvals, kept as leases: that a guest waits for one, and which requests continue an approved
//! read. Call the methods that write inside a transaction.

use std::time::Duration;

use anyhow::Result;

use super::value::params;
use super::{Store, now_ms};

impl Store {
    /// Says for `length` that a guest of the process `gateway` waits for the approval `id`.
    pub fn mark_guest_waiting(&self, id: &str, gateway: &str, length: Duration) -> Result<()> {
        self.acquire_lease(&format!("waiting/{id}/{gateway}"), &format!("waiting/{id}"), length).map(drop)
    }

    pub fn mark_guest_gone(&self, id: &str, gateway: &str) -> Result<()> {
        self.release_lease(&format!("waiting/{id}/{gateway}"), &format!("waiting/{id}"))?;
        self.delete_expired_leases()
    }

    pub fn is_guest_waiting(&self, id: &str) -> Result<bool> {
        let sql = "SELECT name FROM turns WHERE holder = ?1 AND until > ?2 LIMIT 1";
        Ok(self.query_optional(sql, params![&format!("waiting/{id}"), now_ms()], |_| Ok(()))?.is_some())
    }

    /// For `length`, a request with one of these keys continues the call that the approval `id` let through.
    pub fn add_continuations(&self, id: &str, keys: &[String], length: Duration) -> Result<()> {
        self.delete_expired_leases()?;
        keys.iter().try_for_each(|key| {
            self.delete_continuation(key)?;
            self.acquire_lease(&format!("read/{key}"), id, length).map(drop)
        })
    }

    /// The id of the approval.
    pub fn continuation(&self, key: &str) -> Result<Option<String>> {
        let sql = "SELECT holder FROM turns WHERE name = ?1 AND until > ?2";
        self.query_optional(sql, params![&format!("read/{key}"), now_ms()], |row| row.get(0))
    }

    pub fn delete_continuation(&self, key: &str) -> Result<()> {
        self.execute("DELETE FROM turns WHERE name = ?1", params![&format!("read/{key}")])
    }

    fn delete_expired_leases(&self) -> Result<()> {
        self.execute("DELETE FROM turns WHERE until <= ?1", params![now_ms()])
    }
}
