//! A person's say on one exact write.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::stored_json::{MAX_DEPTH, depth};

/// The `decided_by` of an approval that the gateway closed by itself.
pub const BY_GATEWAY: &str = "keyhatch";
pub const UNREADABLE: &str = "what was stored of it cannot be read";

/// Holds none of the request's arguments but `resource`: those are sealed apart, and erased once it is settled.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Approval {
    pub id: String,
    pub state: ApprovalState,
    pub workspace: String,
    pub actor: Option<String>,
    /// The command that first asked.
    pub command: String,
    pub session: Option<String>,
    pub connector: String,
    pub grant: String,
    pub tool: String,
    pub credential: Option<String>,
    /// The arguments that the tool marks `audit: true`.
    pub resource: Map<String, Value>,
    #[schemars(with = "String")]
    pub created_at: Timestamp,
    #[schemars(with = "String")]
    pub expires_at: Timestamp,
    pub decided_by: Option<String>,
    #[schemars(with = "Option<String>")]
    pub decided_at: Option<Timestamp>,
    pub reason: Option<String>,
    /// How far the gateway is with sending it in the guest's place.
    pub run: Option<Run>,
    /// How the last try at sending it ended.
    pub result: Option<Attempt>,
    /// The first command that heard of the denial, or of the gateway's own sending.
    pub told: Option<String>,
    /// Whether it was closed because its authority ended or it could not be read, and not by a person's refusal.
    #[serde(default)]
    pub withdrawn: bool,
    /// Whether its row in the store was damaged. What was lost is left empty, and it cannot be approved.
    #[serde(default)]
    pub damaged: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalState {
    Pending,
    Approved,
    Executed,
    // The default, so that an approval whose state was left out leads to no write.
    #[default]
    Denied,
    Expired,
}

impl ApprovalState {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Approved => "approved",
            Self::Executed => "executed",
            Self::Denied => "denied",
            Self::Expired => "expired",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Run {
    Asked,
    Started,
    Sent,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Attempt {
    /// The id of its record.
    pub call: String,
    pub outcome: String,
    pub status: Option<u16>,
    /// Why the gateway did not send it in the guest's place, where it is still approved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

impl Approval {
    /// Whether it can still lead to a write.
    pub fn is_open(&self, now: Timestamp) -> bool {
        matches!(self.state, ApprovalState::Pending | ApprovalState::Approved) && now < self.expires_at
    }

    /// Only a running gateway stores that an approval has expired.
    pub fn state_at(&self, now: Timestamp) -> ApprovalState {
        match self.state {
            ApprovalState::Pending | ApprovalState::Approved if !self.is_open(now) => ApprovalState::Expired,
            state => state,
        }
    }

    pub fn is(&self, state: ApprovalState, now: Timestamp) -> bool {
        self.state == state && now < self.expires_at
    }
}

/// What is sealed while a write waits.
#[derive(Debug, Serialize, Deserialize)]
pub struct HeldRequest {
    pub door: String,
    /// The token's claims, under which the call is decided again.
    pub claims: Value,
    /// The version of the grant's credential, where that was stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account: Option<String>,
    /// As text, since parsed JSON takes many times the room.
    pub args: Box<RawValue>,
    pub method: String,
    pub url: String,
    /// Present where the guest sent a request of its own, and did not name a tool.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub own: Option<OwnRequest>,
}

impl HeldRequest {
    pub fn is_too_deep(&self) -> bool {
        depth(self.args.get()) > MAX_DEPTH
    }

    /// `None` if they cannot be shown.
    pub fn parse_args(&self) -> Option<Value> {
        serde_json::from_str(self.args.get()).ok().filter(|_| !self.is_too_deep())
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct OwnRequest {
    pub headers: Vec<(String, String)>,
    /// Base64. Absent where the guest has more to send, so that it cannot be sent in the guest's place.
    pub body: Option<String>,
}

/// Binds a held request to its approval.
pub fn sealing_context(id: &str) -> String {
    format!("held/{id}")
}
