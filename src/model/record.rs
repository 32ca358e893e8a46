//! The record of one call.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::new_id_at;
use super::refusal::Refusal;
use crate::wire::Code;

/// The key in a record's `resource` that has, for each opt-in, the names of what was dropped for the lack of it.
pub const DROPPED_WITHOUT: &str = "dropped_without";

/// The audit record of one call. It never holds a secret, a token or a body.
#[derive(Clone, Debug, Default, Serialize, schemars::JsonSchema)]
pub struct Record {
    pub id: String,
    #[schemars(with = "String")]
    pub time: Timestamp,
    pub command: Option<String>,
    pub workspace: Option<String>,
    pub actor: Option<String>,
    pub session: Option<String>,
    #[schemars(with = "String")]
    pub door: Door,
    pub connector: Option<String>,
    /// The grant's id, which is the guest's name for the connector.
    pub grant: Option<String>,
    pub tool: Option<String>,
    pub credential: Option<String>,
    pub method: Option<String>,
    pub host: Option<String>,
    pub path: Option<String>,
    /// The arguments that the tool marks `audit: true`.
    pub resource: Map<String, Value>,
    pub mutating: bool,
    pub approval: Option<String>,
    pub decided_by: Option<String>,
    #[schemars(with = "String")]
    pub outcome: Outcome,
    /// Why the gateway refused the call, or could not complete it. It quotes nothing of the arguments or the response.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Whether it repeats a call of the same command, which still waits for approval.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub poll: bool,
    pub status: Option<u16>,
    pub duration_ms: Option<f64>,
    /// The number of calls that this record represents. It is more than one only in a flood of refusals.
    pub count: u64,
    /// The W3C `traceparent` header of the guest's request, if it sent a valid one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<String>,
    /// Whether its actor has been erased. Nothing in it then says whose it was, or what it acted on.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub erased: bool,
}

impl Record {
    pub fn new(door: Door) -> Self {
        let time = Timestamp::now();
        Self { id: new_id_at("call", time), time, door, count: 1, ..Self::default() }
    }

    pub fn fail(&mut self, refusal: &Refusal) {
        (self.outcome, self.reason) = (Outcome::Failed(refusal.code), Some(refusal.recorded_reason()));
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Door {
    #[default]
    Shim,
    Proxy,
    /// A test run from the console.
    Console,
    BaseUrl,
    Mcp,
}

impl Door {
    pub fn named(name: &str) -> Self {
        [Self::Shim, Self::Proxy, Self::BaseUrl, Self::Mcp, Self::Console]
            .into_iter()
            .find(|door| door.as_str() == name)
            .unwrap_or_default()
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Shim => "shim",
            Self::Proxy => "proxy",
            Self::Console => "console",
            Self::BaseUrl => "base_url",
            Self::Mcp => "mcp",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Outcome {
    Ok,
    UpstreamError,
    Mock,
    /// The call began, but its result was not recorded. Or it is a write that was sent, and got no usable response.
    #[default]
    Unknown,
    Failed(Code),
}

impl Outcome {
    /// A write that may have reached its upstream has not failed just because the connection did.
    pub fn for_sent_write(self) -> Self {
        if matches!(self, Self::Failed(Code::UpstreamFailed | Code::UpstreamTimeout)) { Self::Unknown } else { self }
    }

    pub fn names() -> impl Iterator<Item = &'static str> {
        let failures = Code::ALL.iter().copied().map(Self::Failed);
        [Self::Ok, Self::UpstreamError, Self::Mock, Self::Unknown].into_iter().chain(failures).map(Self::as_str)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::UpstreamError => "upstream_error",
            Self::Mock => "mock",
            Self::Unknown => "unknown",
            Self::Failed(code) => code.as_str(),
        }
    }
}

impl Serialize for Door {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl Serialize for Outcome {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

/// Identifies a ceiling: a command's own, or that of one of its grants.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CeilingKey {
    pub workspace: String,
    pub command: String,
    /// `None` for the command's own ceiling.
    pub grant: Option<String>,
}

/// The ceiling that a call counts against.
#[derive(Debug, Serialize, Deserialize)]
pub struct Charge {
    pub key: CeilingKey,
    /// The count must be kept at least until this Unix time, in seconds.
    pub keep_until: i64,
}
