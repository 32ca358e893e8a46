//! Redirects to `download_hosts` that commands may follow, shared between replicas.

use std::time::Duration;

use anyhow::Result;

use super::value::params;
use super::{Store, from_now_ms, now_ms};

impl Store {
    pub fn add_download_redirect(&self, digest: &[u8], lifetime: Duration) -> Result<()> {
        let renew = "ON CONFLICT (digest) DO UPDATE SET expires = excluded.expires";
        self.0.insert("download_redirects", renew, 2, params![digest, from_now_ms(lifetime)])
    }

    pub fn has_download_redirect(&self, digest: &[u8]) -> Result<bool> {
        let sql = "SELECT expires FROM download_redirects WHERE digest = ?1 AND expires > ?2";
        Ok(self.query_optional(sql, params![digest, now_ms()], |_| Ok(()))?.is_some())
    }

    pub(super) fn delete_expired_download_redirects(&self) -> Result<()> {
        self.execute("DELETE FROM download_redirects WHERE expires <= ?1", params![now_ms()])
    }
}
