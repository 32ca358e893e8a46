//! One workspace's held writes use the store one at a time, so that a flood of them queues behind itself alone.

use std::sync::Arc;

use dashmap::DashMap;
use tokio::sync::{Mutex, OwnedMutexGuard};

#[derive(Default)]
pub(super) struct Turns(DashMap<String, Arc<Mutex<()>>>);

impl Turns {
    pub async fn take(&self, workspace: &str) -> OwnedMutexGuard<()> {
        let queue = self.0.entry(workspace.into()).or_default().clone();
        queue.lock_owned().await
    }

    pub fn forget_unused(&self) {
        self.0.retain(|_, queue| Arc::strong_count(queue) > 1);
    }
}
