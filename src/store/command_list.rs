//! Lists the commands that were started through the admin API, or that have made a call.

use anyhow::Result;

use super::Store;
use super::value::Conditions;

/// When a command was last started or made a call, in microseconds since 1970; its workspace; and its id.
pub type CommandCursor = (i64, String, String);

impl Store {
    /// The most recently active come first. Calls count once they have been tallied.
    pub fn commands(
        &self,
        workspace: Option<&str>,
        after: Option<&CommandCursor>,
        limit: usize,
    ) -> Result<Vec<CommandCursor>> {
        let mut wanted = Conditions::default().and("workspace = ?", workspace);
        let beyond = after.map_or_else(String::new, |(time, workspace, id)| {
            let (time, workspace, id) = (wanted.param(*time), wanted.param(workspace), wanted.param(id));
            format!("HAVING (max(time), workspace, command) < ({time}, {workspace}, {id})")
        });
        let (limit, conditions) = (wanted.param(limit), &wanted.sql);
        let sql = format!(
            "SELECT max(time), workspace, command FROM (
                 SELECT time, workspace, command FROM command_tallies WHERE calls > 0 AND command != ''{conditions}
                 UNION ALL SELECT started, workspace, id FROM commands WHERE TRUE{conditions}
             ) AS seen GROUP BY workspace, command {beyond} ORDER BY 1 DESC, 2 DESC, 3 DESC LIMIT {limit}"
        );
        self.query_all(&sql, &wanted.params, |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))
    }
}
