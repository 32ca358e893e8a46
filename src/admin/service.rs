//! The `Admin` handle. The sibling modules add its operations, one subject to a file.

use std::sync::Arc;

use super::Result;
use crate::audit::Recorder;
use crate::catalog::Registry;
use crate::gateway::Gateway;

#[derive(Clone)]
pub struct Admin {
    pub registry: Arc<Registry>,
    /// The recorder of the gateway that runs in this process, if there is one.
    pub(super) recorder: Option<Arc<Recorder>>,
}

impl Admin {
    pub fn new(registry: Arc<Registry>) -> Self {
        Self { registry, recorder: None }
    }

    pub fn from_gateway(gateway: &Gateway) -> Self {
        Self { registry: gateway.registry.clone(), recorder: Some(gateway.recorder.clone()) }
    }

    /// Stores queued records, so that a host that queries right after a command has ended sees all of its calls.
    pub(super) async fn flush_records(&self) -> Result<()> {
        match &self.recorder {
            Some(recorder) => recorder.flush().await.map_err(|refusal| anyhow::Error::from(refusal).into()),
            None => Ok(()),
        }
    }
}
