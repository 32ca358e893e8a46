//! What a request carries from its door through every step.

use std::borrow::Cow;
use std::pin::Pin;
use std::sync::Arc;

use super::mcp::ProgressSender;
use crate::catalog::{Generation, Registry};
use crate::config::Config;
use crate::model::record::Door;
use crate::policy::{Authority, Caller, Claims};

/// Completes when there is no point in waiting any longer: the guest has disconnected, or the gateway is stopping.
pub type GiveUp<'a> = Pin<&'a mut (dyn Future<Output = ()> + Send)>;

#[derive(Clone)]
pub struct CallContext {
    pub door: Door,
    pub caller: Arc<Caller>,
    /// Loaded once, when the request's head arrives. Only [`Self::refresh`] replaces it.
    pub generation: Arc<Generation>,
    /// Set by a door that can pass on an MCP server's progress.
    pub progress: Option<ProgressSender>,
}

impl CallContext {
    pub fn new(door: Door, caller: Arc<Caller>, generation: Arc<Generation>) -> Self {
        Self { door, caller, generation, progress: None }
    }

    pub fn claims(&self) -> &Claims {
        &self.caller.claims
    }

    pub fn authority(&self) -> &Authority {
        &self.generation.snapshot.authority
    }

    pub fn config(&self) -> &Arc<Config> {
        &self.generation.snapshot.config
    }

    /// Identifies the workspace in the keys of counts, caches and sessions.
    pub(super) fn workspace_key(&self) -> Cow<'_, str> {
        self.authority().incarnation_key(&self.claims().ws)
    }

    /// Call it after a wait, such as for a body or a person, during which the generation may have been replaced.
    pub(super) fn refresh(&mut self, registry: &Registry) {
        if let Some(newer) = registry.replacement_of(&self.generation) {
            self.generation = newer;
        }
    }
}
