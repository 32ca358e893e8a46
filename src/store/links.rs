//! The links that a host has made for its users. A link works only while it has a row here.

use anyhow::Result;
use jiff::Timestamp;
use sha2::{Digest, Sha256};

use super::value::{Conditions, params};
use super::{Store, now_ms};
use crate::model::new_id;

#[derive(Clone, Copy, PartialEq)]
pub enum LinkPurpose {
    Connect = 0,
    Approve = 1,
}

impl LinkPurpose {
    fn as_str(self) -> &'static str {
        match self {
            Self::Connect => "connect",
            Self::Approve => "approval",
        }
    }

    fn digest(self, token: &str) -> Vec<u8> {
        Sha256::new_with_prefix([self as u8]).chain_update(token).finalize().to_vec()
    }
}

impl Store {
    /// Returns the link's id. The token is not stored.
    pub fn add_link(&self, purpose: LinkPurpose, token: &str, workspace: &str, expires: Timestamp) -> Result<String> {
        let (id, digest) = (new_id("lnk"), purpose.digest(token));
        let sql = "INSERT INTO links VALUES (?1, ?2, ?3, ?4, ?5)";
        self.execute(sql, params![&id, workspace, &digest, expires.as_millisecond(), purpose.as_str()])?;
        Ok(id)
    }

    /// Returns `None` for a link that is unknown, revoked or expired.
    pub fn linked_workspace(&self, purpose: LinkPurpose, token: &str) -> Result<Option<String>> {
        let sql = "SELECT workspace FROM links WHERE digest = ?1 AND expires > ?2";
        self.query_optional(sql, params![&purpose.digest(token), now_ms()], |row| row.get(0))
    }

    /// Returns `None` for a link that is unknown, revoked or expired.
    pub fn link_id(&self, purpose: LinkPurpose, token: &str) -> Result<Option<String>> {
        let sql = "SELECT id FROM links WHERE digest = ?1 AND expires > ?2";
        self.query_optional(sql, params![&purpose.digest(token), now_ms()], |row| row.get(0))
    }

    /// Deletes one of the workspace's links, or all of them. Returns how many there were.
    pub fn delete_links(&self, workspace: &str, id: Option<&str>) -> Result<usize> {
        let wanted = Conditions::default().and("workspace = ?", workspace).and("id = ?", id);
        self.0.execute(&format!("DELETE FROM links WHERE TRUE{}", wanted.sql), &wanted.params)
    }

    /// The id, purpose and expiry of each of the workspace's links that still works.
    pub fn links_of(&self, workspace: &str) -> Result<Vec<(String, String, Timestamp)>> {
        let sql = "SELECT id, purpose, expires FROM links WHERE workspace = ?1 AND expires > ?2";
        self.query_all(sql, params![workspace, now_ms()], |row| {
            Ok((row.get(0)?, row.get(1)?, Timestamp::from_millisecond(row.get(2)?)?))
        })
    }

    pub(super) fn delete_expired_links(&self) -> Result<()> {
        self.execute("DELETE FROM links WHERE expires <= ?1", params![now_ms()])
    }
}
