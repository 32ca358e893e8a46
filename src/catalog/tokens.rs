//! Builds and checks call token claims against a snapshot.

use jiff::Timestamp;

use super::Snapshot;
use crate::audit::ChainKey;
use crate::model::refusal::Refusal;
use crate::policy::{Claims, CommandSpec, Workspace};
use crate::wire::Code;

#[derive(Debug)]
pub enum MintError {
    Revoked,
    Invalid(String),
}

impl Snapshot {
    /// Builds the claims of every token. Returns `None` for a workspace with nothing attached.
    pub fn claims(&self, workspace: &Workspace, spec: CommandSpec) -> Result<Option<Claims>, MintError> {
        if spec.id.as_ref().is_some_and(|command| self.is_revoked(&workspace.id, command)) {
            return Err(MintError::Revoked);
        }
        spec.claims(workspace, Timestamp::now(), self.config.limits.max_ttl).map_err(MintError::Invalid)
    }

    /// Refuses a token whose command is revoked, or that may belong to another incarnation of its workspace.
    pub fn check_token(&self, claims: &Claims) -> Result<(), Refusal> {
        if self.is_revoked(&claims.ws, &claims.cmd) {
            return Err(Refusal::new(
                Code::TokenRevoked,
                "this command's token has been revoked",
                "Stop, and do not retry.",
            ));
        }
        claims.check_targets(&self.authority)?;
        let workspace = self.authority.workspaces.get(&claims.ws);
        workspace.map_or(Ok(()), |workspace| claims.check_incarnation(workspace, self.config.limits.max_ttl.0))
    }

    /// Refuses a token of a workspace that was erased with its actor. It is dead anyway, but should be told to stop.
    pub fn check_not_erased(&self, key: &ChainKey, Claims { ws, .. }: &Claims) -> Result<(), Refusal> {
        if !self.authority.workspaces.contains_key(ws) && self.tombstones.contains(&key.tombstone(ws, None)) {
            return Err(Refusal::new(
                Code::TokenRevoked,
                "this token's workspace has ended",
                "Stop, and do not retry.",
            ));
        }
        Ok(())
    }

    /// Returns the token's workspace, unless it was removed or is in another incarnation.
    pub fn workspace_of(&self, claims: &Claims) -> Option<&Workspace> {
        let workspace = self.authority.workspaces.get(&claims.ws)?;
        claims.check_incarnation(workspace, self.config.limits.max_ttl.0).is_ok().then_some(&**workspace)
    }
}
