//! A question to a person: may this command reach a host that its workspace does not allow?

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::command_rule::CommandKey;
use super::workspace::Allow;

/// The prefix of a question's id.
pub const HOST_QUESTION: &str = "hst";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HostQuestion {
    pub id: String,
    pub key: CommandKey,
    pub actor: Option<String>,
    /// The host that the guest first asked for. It is canonical, so a name in another script is in its `xn--` form.
    pub host: String,
    /// What a yes adds to the command's `allow`.
    pub entry: Allow,
    /// Sentences that say what a yes allows.
    pub effects: Vec<String>,
    pub created_at: Timestamp,
    pub expires_at: Timestamp,
}

impl HostQuestion {
    /// The entry as `--allow` takes it.
    pub fn name(&self) -> String {
        match &self.entry {
            Allow::Host(named) => named.to_string(),
            limited => limited.to_string(),
        }
    }
}
