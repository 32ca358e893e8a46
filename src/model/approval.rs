//! Approvals: a person's decision on one exact call.

use std::time::Duration;

use http::{HeaderMap, HeaderName};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::command_rule::{CommandRule, RuleOffer};
use super::phrase::Phrase;
use super::push::PushSummary;
use super::scope::HeldScope;
use super::stored_json::{MAX_DEPTH, depth};

/// The `decided_by` of an approval that the gateway closed by itself.
pub const BY_GATEWAY: &str = "keyhatch";
pub const UNREADABLE: &str = "what was stored of it cannot be read";
/// If a gateway dies, its guests count as waiting for at most this much longer.
pub const WAITING_LEASE: Duration = Duration::from_secs(5);

/// A request to approve one call. It includes only the arguments in `resource`. The rest are encrypted separately, and
/// erased once the approval is settled.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Approval {
    pub id: String,
    pub state: ApprovalState,
    pub workspace: String,
    pub actor: Option<String>,
    /// The command that first requested it.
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
    /// The gateway's progress in sending the request on the guest's behalf.
    pub run: Option<Run>,
    /// The result of the last attempt to send the request.
    pub result: Option<Attempt>,
    /// The first command that was told of the denial, or that the gateway sent the request itself.
    pub told: Option<String>,
    /// Whether it was closed because its authority ended or it could not be read, rather than denied by a person.
    #[serde(default)]
    pub withdrawn: bool,
    /// Whether its row in the store is corrupt. If so, the lost fields are empty and it cannot be approved.
    #[serde(default)]
    pub damaged: bool,
    /// Whether the call only reads. Its approval then serves only its own command, and `run` does nothing.
    #[serde(default)]
    pub read_only: bool,
    /// Whether the answer was for the rest of the command. It then serves no other command.
    #[serde(default)]
    pub for_command: bool,
    /// An earlier approval of the same call, which expired unused.
    pub replaces: Option<String>,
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
    /// The id of the call's record.
    pub call: String,
    pub outcome: String,
    pub status: Option<u16>,
    /// Why the request was not sent or got no response, or why the upstream rejected a push that the gateway sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

impl Approval {
    pub fn noun(&self) -> &'static str {
        if self.read_only { "read" } else { "write" }
    }

    /// Call it for a pending call that `rule` covers. Nobody has seen this call, so it must not outlive the rule.
    pub fn approve_by(&mut self, rule: &CommandRule) {
        self.expires_at = self.expires_at.min(rule.expires_at);
        (self.state, self.for_command) = (ApprovalState::Approved, true);
        (self.decided_by, self.decided_at) = (Some(rule.decided_by.clone()), Some(Timestamp::now()));
    }

    /// Whether it can still lead to a call.
    pub fn is_open(&self, now: Timestamp) -> bool {
        matches!(self.state, ApprovalState::Pending | ApprovalState::Approved) && now < self.expires_at
    }

    /// The state at `now`. The stored state can lag, since only a running gateway marks approvals as expired.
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

/// The request that is stored, encrypted, while a call waits for approval.
#[derive(Debug, Serialize, Deserialize)]
pub struct HeldRequest {
    pub door: String,
    /// The token's claims, under which the call is decided again.
    pub claims: Value,
    /// The version of the grant's credential, if it was stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account: Option<String>,
    /// Kept as text, since parsed JSON takes many times the memory.
    pub args: Box<RawValue>,
    pub method: String,
    pub url: String,
    /// Set if the guest sent a raw HTTP request instead of naming a tool.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub own: Option<HeldRawRequest>,
    #[serde(default)]
    pub details: HeldDetails,
    #[serde(default, skip_serializing_if = "HeldScope::is_empty")]
    pub scope: HeldScope,
    /// What it would change, if it is a git push.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub push: Option<PushSummary>,
}

/// What the gateway knew of a call when it held it. The process that shows it may not know the connector or the workspace.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct HeldDetails {
    pub title: Option<Phrase>,
    /// A clause that follows "because".
    pub why: Option<Phrase>,
    /// JSON Pointers to the arguments that hold base64.
    pub base64: Vec<String>,
    /// The same for base64 in the alphabet for URLs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub base64url: Vec<String>,
    /// The arguments that are sent as headers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub header_arguments: Vec<String>,
    /// A GraphQL mutation's own arguments, with its variables resolved.
    pub input: Option<Box<RawValue>>,
    pub offer: Option<RuleOffer>,
}

impl HeldRequest {
    /// Whether the gateway has all of it, and so could send it without the guest.
    pub fn is_whole(&self) -> bool {
        self.own.as_ref().is_none_or(|own| own.body.is_some())
    }

    /// The headers of a raw request. `None` for a call by name, or if they cannot be read.
    pub fn headers(&self) -> Option<HeaderMap> {
        let mut headers = HeaderMap::new();
        for (name, value) in &self.own.as_ref()?.headers {
            headers.try_append(HeaderName::try_from(name).ok()?, value.try_into().ok()?).ok()?;
        }
        Some(headers)
    }

    pub fn is_too_deep(&self) -> bool {
        depth(self.args.get()) > MAX_DEPTH
    }

    /// Returns `None` if the arguments are invalid or nest too deeply to show.
    pub fn parse_args(&self) -> Option<Value> {
        serde_json::from_str(self.args.get()).ok().filter(|_| !self.is_too_deep())
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct HeldRawRequest {
    pub headers: Vec<(String, String)>,
    /// Base64. `None` if the guest has more of the body to send, so the gateway cannot send it on the guest's behalf.
    pub body: Option<String>,
}

/// Binds a held request to its approval.
pub fn sealing_context(id: &str) -> String {
    format!("held/{id}")
}
