//! The read that a tool's `summary` declares.

use std::sync::Arc;

use super::lookups::compile_lookup;
use super::{Grant, HeldPermit, Permit};
use crate::connector::{Tool, ToolArgs};

impl HeldPermit {
    /// The read's tool and its permit. `None` if `tool` declares none, or `args` lack a value that it needs.
    pub fn summary_lookup(&self, grant: &Grant, tool: &Tool, args: &ToolArgs) -> Option<(Arc<Tool>, Permit)> {
        let (read, read_args) = tool.summary.as_ref()?.lookups.iter().find_map(|declared| {
            let read = grant.connector.tools.get(&declared.tool)?;
            Some((read, declared.for_call(read, args)?))
        })?;
        let request = compile_lookup(grant, read, read_args)?;
        Some((read.clone(), self.for_lookup(request)?))
    }
}
