//! Digests of what was erased lately. They keep old tokens dead, and late writes from bringing an actor back.

use anyhow::Result;
use jiff::Timestamp;

use super::value::params;
use super::{Store, now_ms};
use crate::model::incarnation::Incarnation;

pub struct Tombstone {
    pub digest: Vec<u8>,
    pub version: i64,
    /// Milliseconds since 1970.
    pub expires: i64,
}

impl Store {
    /// Call it in the transaction of [`Self::erase_rows`], after that.
    pub fn add_tombstone(&self, digest: &[u8], expires: Timestamp, life: Option<&Incarnation>) -> Result<()> {
        self.execute(
            "INSERT INTO tombstones VALUES (?1, (SELECT authority FROM versions), ?2, ?3) ON CONFLICT (digest)
             DO UPDATE SET version = excluded.version, life = coalesce(excluded.life, tombstones.life),
             expires = CASE WHEN tombstones.expires > excluded.expires THEN tombstones.expires ELSE excluded.expires END",
            params![digest, expires.as_millisecond(), life.map(serde_json::to_string).transpose()?],
        )
    }

    pub fn tombstones_after(&self, version: i64) -> Result<Vec<Tombstone>> {
        self.query_all("SELECT digest, version, expires FROM tombstones WHERE version > ?1", params![version], |row| {
            Ok(Tombstone { digest: row.get(0)?, version: row.get(1)?, expires: row.get(2)? })
        })
    }

    /// The incarnation that an erased workspace id must continue from.
    pub fn erased_incarnation(&self, digest: &[u8]) -> Result<Option<Incarnation>> {
        Ok(self.query_json("SELECT life FROM tombstones WHERE digest = ?1 AND life NOTNULL", params![digest])?.pop())
    }

    /// Whether the credential of this version has been erased, so that nothing more may be stored for it.
    pub fn is_erased_credential(&self, version: &[u8]) -> Result<bool> {
        let sql = "SELECT version FROM tombstones WHERE digest = ?1";
        Ok(self.query_optional(sql, params![version], |_| Ok(()))?.is_some())
    }

    pub(super) fn delete_expired_tombstones(&self) -> Result<()> {
        self.execute("DELETE FROM tombstones WHERE expires <= ?1", params![now_ms()])
    }
}
