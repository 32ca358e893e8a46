//! One lock for each workspace, so that a workspace that floods a shared resource queues only behind itself.

use std::sync::Arc;

use dashmap::DashMap;
use tokio::sync::{Mutex, OwnedMutexGuard};

#[derive(Default)]
pub(super) struct WorkspaceLocks(DashMap<String, Arc<Mutex<()>>>);

impl WorkspaceLocks {
    pub async fn lock(&self, workspace: &str) -> OwnedMutexGuard<()> {
        let lock = self.0.entry(workspace.into()).or_default().clone();
        lock.lock_owned().await
    }

    pub fn remove_unused(&self) {
        self.0.retain(|_, lock| Arc::strong_count(lock) > 1);
    }
}
