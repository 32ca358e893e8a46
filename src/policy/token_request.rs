//! Validating a host's request for a call token, and turning it into the token's claims.

use jiff::Timestamp;

use super::{Claims, Workspace};
use crate::model::new_id;
use crate::model::notation::Span;
use crate::model::text::{quote, suggest};
use crate::model::workspace::Mode;

const DEFAULT_TTL: Span = Span::seconds(15 * 60);

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CommandSpec {
    pub workspace: String,
    /// Default: a new one. Tokens with the same id share one ceiling.
    pub id: Option<String>,
    /// Default: 15m.
    pub ttl: Option<Span>,
    /// `discard` is another name for `read_only`. Default: `live`.
    #[serde(default)]
    #[schemars(schema_with = "mode_schema")]
    pub mode: Option<Mode>,
    pub max_calls: Option<u64>,
    pub tools: Option<Vec<String>>,
    /// What the command is to work on, each as `CONNECTOR:VALUE`.
    pub targets: Option<Vec<String>>,
    pub session: Option<String>,
}

impl CommandSpec {
    /// Returns `None` if the workspace has no active grant and no allowed host.
    pub fn claims(self, workspace: &Workspace, now: Timestamp, max_ttl: Span) -> Result<Option<Claims>, String> {
        let Self { id, ttl, mode, max_calls, tools, targets, session, .. } = self;
        if !workspace.has_any_access(mode.unwrap_or_default()) {
            return Ok(None);
        }
        let ttl = ttl.map_or(DEFAULT_TTL.0.min(max_ttl.0), |ttl| ttl.0);
        if ttl.is_zero() || ttl > max_ttl.0 {
            return Err(format!("the token's lifetime must be above zero, and at most `limits.max_ttl` ({max_ttl})"));
        }
        for entry in tools.iter().flatten() {
            check_tool(entry, workspace)?;
        }
        for entry in targets.iter().flatten() {
            workspace.check_target(entry)?;
        }
        let (cmd, exp) = (id.unwrap_or_else(|| new_id("cmd")), now.as_duration().as_secs_f64() + ttl.as_secs_f64());
        let claims = Claims {
            ws: workspace.id.clone(),
            cmd,
            exp,
            mode,
            max_calls,
            tools,
            targets,
            session,
            ..Claims::default()
        };
        claims.check_labels().map(|()| Some(claims.issued_for(workspace, now)))
    }
}

/// The derived schema of `Mode` lacks its alias.
fn mode_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    let names = schemars::json_schema!({"type": "string", "enum": ["live", "read_only", "discard", "mock"]});
    schemars::json_schema!({"anyOf": [names, {"type": "null"}]})
}

/// Rejects an unknown entry of `tools`, since a typo would produce a token that silently lacks the tool.
fn check_tool(entry: &str, workspace: &Workspace) -> Result<(), String> {
    let mut known = Vec::new();
    for (id, grant) in &workspace.grants {
        let granted = grant
            .connector
            .tools
            .keys()
            .chain(grant.connector.opt_ins.keys())
            .filter(|tool| grant.terms(tool).is_some());
        known.extend(granted.map(String::as_str).chain(["*"]).map(|tool| format!("{id}.{tool}")));
    }
    let may_be_discovered = entry.split_once('.').is_some_and(|(id, tool)| {
        workspace.grants.get(id).is_some_and(|grant| grant.connector.needs_discovery() && grant.terms(tool).is_some())
    });
    if may_be_discovered || known.iter().any(|name| name == entry) {
        return Ok(());
    }
    Err(format!("{} is not a granted tool. {}", quote(entry), suggest(entry, known.iter().map(String::as_str))))
}
