//! Limits a command's open tunnels. They last as long as its token, so it could otherwise use up the file descriptors.

use std::sync::Arc;

use dashmap::DashMap;

use crate::model::refusal::Refusal;
use crate::wire::Code;

/// The number of open tunnels, by workspace and command.
#[derive(Clone, Default)]
pub(super) struct TunnelLimits(Arc<DashMap<[String; 2], u32>>);

/// Counts one tunnel until it is dropped.
pub struct TunnelSlot {
    limits: TunnelLimits,
    key: [String; 2],
}

impl TunnelLimits {
    pub fn take(&self, workspace: &str, command: &str, max: u32) -> Result<TunnelSlot, Refusal> {
        let slot = TunnelSlot { limits: self.clone(), key: [workspace.into(), command.into()] };
        let open = *self.0.entry(slot.key.clone()).and_modify(|open| *open += 1).or_insert(1);
        if open > max {
            let message = format!("this command has {max} tunnels open already");
            return Err(Refusal::new(Code::RateLimited, message, "Close some connections, then try again."));
        }
        Ok(slot)
    }
}

impl Drop for TunnelSlot {
    fn drop(&mut self) {
        self.limits.0.remove_if_mut(&self.key, |_, open| {
            *open -= 1;
            *open == 0
        });
    }
}
