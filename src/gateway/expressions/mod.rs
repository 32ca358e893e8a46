//! Runs jq expressions in worker processes.
//!
//! jaq cannot be interrupted, and aborts when it runs out of stack or memory. So expressions run where the kernel
//! limits them, and where they can be killed. A workspace uses one worker at a time, and workspaces take turns.

mod process;
mod worker;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::Semaphore;

use self::process::Process;
pub use self::worker::run_as_worker;
use super::turns::Turns;
use super::{Reservation, Visitor};
use crate::model::footprint::{footprint, max_footprint};
use crate::model::jq::{Failure, Job};
use crate::model::json::parse_strict;
use crate::model::refusal::Refusal;
use crate::policy::{self, Ask, Authority, Caller};
use crate::wire::Code;

const MAX_WORKERS: usize = 4;
const QUEUE_TIMEOUT: Duration = Duration::from_secs(10);
/// An ordinary expression ends within this, for a guest that has half-closed or a gateway that is stopping.
const GIVE_UP_AFTER: Duration = Duration::from_secs(1);

pub struct Workers {
    turns: Turns,
    places: Semaphore,
    idle: Mutex<Vec<Process>>,
}

impl Default for Workers {
    fn default() -> Self {
        Self { turns: Turns::default(), places: Semaphore::new(MAX_WORKERS), idle: Mutex::default() }
    }
}

impl Workers {
    /// Runs the `shape` that the decision on `ask` needs, if it needs one. The memory is that of the shaped values.
    pub async fn shape(
        &self,
        authority: &Authority,
        caller: &Caller,
        ask: Ask,
        give_up: impl Future<Output = ()>,
    ) -> (Ask, Reservation) {
        let memory = Visitor::reservation();
        let Ask::Named(intent) = ask else { return (ask, memory) };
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
            parse_strict(&text).map(Some).map_err(|error| Failure::Fault(format!("cannot make the request: {error}")))
        };
        let shaped = Box::pin(shaping).await.transpose();
        (if let Some(shaped) = shaped { Ask::Shaped(intent, shaped.into()) } else { intent.into() }, memory)
    }

    /// Gives the result as JSON text, and adds that to `memory`.
    pub(super) async fn run(
        &self,
        workspace: &str,
        job: &Job,
        memory: &Reservation,
        give_up: impl Future<Output = ()>,
    ) -> Result<Vec<u8>, Failure> {
        let work = async {
            let queue = async { (self.turns.take(workspace).await, self.places.acquire().await) };
            let _turn = tokio::time::timeout(QUEUE_TIMEOUT, queue).await.map_err(|_| {
                Refusal::new(Code::RateLimited, "too many expressions are waiting to run", "Make fewer calls at once.")
            })?;
            let idle = std::iter::from_fn(|| self.idle().pop()).find_map(Process::if_alive);
            let mut process = idle.map_or_else(Process::spawn, Ok)?;
            let result = process.run(job, memory).await?;
            if process.is_reusable() {
                self.idle().push(process);
            }
            result.map_err(Failure::Fault)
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

    pub(super) fn forget_unused(&self) {
        self.turns.forget_unused();
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Process>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
