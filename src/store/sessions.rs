//! Connect sessions that nobody has finished yet.

use std::collections::HashMap;

use anyhow::Result;

use super::{CONNECT, Store};

impl Store {
    /// The body of each one's chore, by its id.
    pub fn open_sessions(&self) -> Result<HashMap<String, String>> {
        let mut select = self.0.prepare_cached("SELECT id, body FROM chores WHERE kind = ?")?;
        Ok(select.query_map([CONNECT], |row| Ok((row.get(0)?, row.get(1)?)))?.collect::<Result<_, _>>()?)
    }
}
