//! Runs jq expressions in worker processes.
//!
//! jaq cannot be interrupted, and aborts when it runs out of stack or memory. So expressions run where the kernel
//! limits them, and where they can be killed. A workspace uses one worker at a time, and workspaces take turns.

mod process;
mod worker;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::Semaphore;

use self::process::WorkerProcess;
pub use self::worker::run_as_worker;
use super::limits::{Reservation, request_memory};
use super::workspace_locks::WorkspaceLocks;
use crate::model::footprint::{footprint, max_footprint};
use crate::model::jq::{JqError, JqJob};
use crate::model::json::parse_strict;
use crate::model::refusal::Refusal;
use crate::policy::{self, Authority, CallRequest, Caller};
use crate::wire::Code;

const MAX_WORKERS: usize = 4;
const QUEUE_TIMEOUT: Duration = Duration::from_secs(10);
/// An ordinary expression ends within this, so it still completes if the guest half-closes or the gateway is stopping.
const GIVE_UP_AFTER: Duration = Duration::from_secs(1);

pub struct Workers {
    locks: WorkspaceLocks,
    permits: Semaphore,
    idle: Mutex<Vec<WorkerProcess>>,
}

impl Default for Workers {
    fn default() -> Self {
        Self { locks: WorkspaceLocks::default(), permits: Semaphore::new(MAX_WORKERS), idle: Mutex::default() }
    }
}

impl Workers {
    /// Runs the `shape` that the decision on `request` needs, if it needs one. The reservation covers its result.
    pub async fn shape(
        &self,
        authority: &Authority,
        caller: &Caller,
        request: CallRequest,
        give_up: impl Future<Output = ()>,
    ) -> (CallRequest, Reservation) {
        let memory = request_memory::reservation();
        let CallRequest::Named(intent) = request else { return (request, memory) };
        if !policy::is_shaped(authority, caller, &intent) {
            return (intent.into(), memory);
        }
        let shaping = async {
            // The arguments are copied to be checked, and then written out.
            memory.grow(2 * footprint(&intent.args))?;
            let Some(job) = policy::shape_job(authority, caller, &intent) else { return Ok(None) };
            memory.shrink_to(job.args.len());
            let text = self.run(&caller.claims.ws, &job, &memory, give_up).await?;
            memory.grow(max_footprint(&text))?;
            parse_strict(&text)
                .map(Some)
                .map_err(|error| JqError::Evaluation(format!("cannot make the request: {error}")))
        };
        let shaped = Box::pin(shaping).await.transpose();
        (if let Some(shaped) = shaped { CallRequest::Shaped(intent, shaped.into()) } else { intent.into() }, memory)
    }

    /// Returns the result as JSON text, and adds that to `memory`.
    pub(super) async fn run(
        &self,
        workspace: &str,
        job: &JqJob,
        memory: &Reservation,
        give_up: impl Future<Output = ()>,
    ) -> Result<Vec<u8>, JqError> {
        let work = async {
            let queue = async { (self.locks.lock(workspace).await, self.permits.acquire().await) };
            let _permit = tokio::time::timeout(QUEUE_TIMEOUT, queue).await.map_err(|_| {
                Refusal::new(Code::RateLimited, "too many expressions are waiting to run", "Make fewer calls at once.")
            })?;
            let idle = std::iter::from_fn(|| self.idle().pop()).find_map(WorkerProcess::if_alive);
            let mut process = idle.map_or_else(WorkerProcess::spawn, Ok)?;
            let result = process.run(job, memory).await?;
            if process.is_reusable() {
                self.idle().push(process);
            }
            result.map_err(JqError::Evaluation)
        };
        let given_up = async {
            tokio::time::sleep(GIVE_UP_AFTER).await;
            give_up.await;
        };
        tokio::select! {
            biased;
            result = work => result,
            () = given_up => {
                let message = "the tool's expression was stopped, since its guest has left or the gateway is stopping";
                Err(Refusal::new(Code::Unavailable, message, "Try again.").into())
            }
        }
    }

    pub(super) fn remove_unused_locks(&self) {
        self.locks.remove_unused();
    }

    fn idle(&self) -> MutexGuard<'_, Vec<WorkerProcess>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
