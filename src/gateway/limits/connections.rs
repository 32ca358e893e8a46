//! Keeps one guest from using up the connections and the memory that others need.
//!
//! A connection is unauthenticated until it shows a valid token, and then counts against that workspace's share. A full
//! share refuses only its own workspace. Unauthenticated connections have no known owner, so a new one evicts the oldest.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use dashmap::DashMap;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use super::memory::{MemoryAccount, MemoryLimits, Reservation, Usage};
use crate::config::Limits;
use crate::egress::fd_limit_share;
use crate::model::refusal::Refusal;
use crate::wire::Code;

const DEFAULT_MAX_CONNECTIONS: usize = 4096;
/// A connection may also hold one to an upstream. So the unauthenticated ones and one full share leave two fifths of the
/// file descriptors free.
const FILES_PER_CONNECTION: usize = 5;
/// Evicted connections hold a file descriptor until they close. With this many of them, accepting waits.
const MAX_CLOSING: usize = 64;

tokio::task_local! {
    /// Task-local, so that no door can forget to count its guest.
    static CONNECTION: RefCell<ConnectionState>;
}

pub(super) struct ConnectionLimits {
    default_max: usize,
    unauthenticated: Mutex<Unauthenticated>,
    closing: Arc<Semaphore>,
    shares: DashMap<String, Share>,
    /// The memory that all workspaces use together.
    memory: Arc<AtomicUsize>,
}

/// An evicted connection holds this permit of `closing` until it has closed.
type Eviction = Option<OwnedSemaphorePermit>;

#[derive(Default)]
struct Unauthenticated {
    next_id: u64,
    open: BTreeMap<u64, oneshot::Sender<Eviction>>,
}

/// What one workspace uses.
#[derive(Default)]
struct Share {
    connections: usize,
    memory: Arc<Mutex<Usage>>,
}

/// Counts a connection, or an HTTP/2 stream, until it is dropped.
pub struct ConnectionGuard {
    state: ConnectionState,
    evicted: oneshot::Receiver<Eviction>,
}

pub(super) struct ConnectionState {
    limits: Arc<ConnectionLimits>,
    /// Its key in [`Unauthenticated`], until it shows a token.
    unauthenticated_id: Option<u64>,
    workspace: Option<String>,
    pub account: Option<Arc<MemoryAccount>>,
    /// Memory that counts until the request ends.
    pub kept: Reservation,
}

/// Returns `None` in a task that serves no guest's connection.
pub(super) fn with_current<T>(work: impl FnOnce(&mut ConnectionState) -> T) -> Option<T> {
    CONNECTION.try_with(|connection| work(&mut connection.borrow_mut())).ok()
}

impl ConnectionLimits {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            default_max: fd_limit_share(FILES_PER_CONNECTION).min(DEFAULT_MAX_CONNECTIONS),
            unauthenticated: Mutex::default(),
            closing: Semaphore::new(MAX_CLOSING).into(),
            shares: DashMap::new(),
            memory: Arc::default(),
        })
    }

    pub async fn accept(self: &Arc<Self>, limits: &Limits) -> ConnectionGuard {
        let eviction = self.closing.clone().acquire_owned().await.ok();
        let (evict, evicted) = oneshot::channel();
        let mut unauthenticated = self.unauthenticated();
        if unauthenticated.open.len() >= self.max_connections(limits).max(self.default_max)
            && let Some((_, oldest)) = unauthenticated.open.pop_first()
        {
            oldest.send(eviction).ok();
        }
        let id = unauthenticated.next_id;
        unauthenticated.next_id += 1;
        unauthenticated.open.insert(id, evict);
        ConnectionGuard { state: self.new_state(Some(id)), evicted }
    }

    pub fn accept_stream(self: &Arc<Self>) -> ConnectionGuard {
        ConnectionGuard { state: self.new_state(None), evicted: oneshot::channel().1 }
    }

    /// Moves the current task's connection, if it has one, to the share of `workspace`.
    pub fn assign(&self, workspace: &str, limits: &Limits) -> Result<(), Refusal> {
        let assigned = with_current(|connection| {
            connection.join(workspace, self.max_connections(limits))?;
            let limits = MemoryLimits::of(limits);
            if connection.account.as_ref().is_none_or(|account| account.limits != limits) {
                let account =
                    |share: &Share| MemoryAccount::new(limits, self.memory.clone(), share.memory.clone()).into();
                connection.account = self.shares.get(workspace).map(|share| account(&share));
            }
            Ok(())
        });
        assigned.unwrap_or(Ok(()))
    }

    fn new_state(self: &Arc<Self>, unauthenticated_id: Option<u64>) -> ConnectionState {
        let kept = Reservation::default();
        ConnectionState { limits: self.clone(), unauthenticated_id, workspace: None, account: None, kept }
    }

    fn max_connections(&self, limits: &Limits) -> usize {
        limits.max_connections.map_or(self.default_max, |max| max as usize)
    }

    fn unauthenticated(&self) -> MutexGuard<'_, Unauthenticated> {
        self.unauthenticated.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn release(&self, workspace: &str) {
        self.shares.remove_if_mut(workspace, |_, share| {
            share.connections -= 1;
            share.connections == 0
        });
    }
}

impl ConnectionGuard {
    /// Runs `work` as this connection's, and returns `None` if it is evicted. Only an unauthenticated connection ever
    /// is, so no call is cut short.
    pub async fn run<T>(self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            done = CONNECTION.scope(self.state.into(), work) => Some(done),
            Ok(_eviction) = self.evicted => None,
        }
    }
}

impl ConnectionState {
    fn join(&mut self, workspace: &str, max: usize) -> Result<(), Refusal> {
        if self.workspace.as_deref() == Some(workspace) {
            return Ok(());
        }
        let hint = "Close some connections or let some calls end, then try again.";
        let mut share = self.limits.shares.entry(workspace.into()).or_default();
        if share.connections >= max {
            let message = format!("this workspace has {max} connections open already");
            return Err(Refusal::new(Code::RateLimited, message, hint));
        }
        share.connections += 1;
        drop(share);
        if self.unauthenticated_id.is_some_and(|id| self.limits.unauthenticated().open.remove(&id).is_none()) {
            self.limits.release(workspace);
            return Err(Refusal::new(Code::Unavailable, "this connection was too slow to show a token", "Try again."));
        }
        self.unauthenticated_id = None;
        self.leave();
        self.workspace = Some(workspace.into());
        Ok(())
    }

    fn leave(&mut self) {
        if let Some(id) = self.unauthenticated_id.take() {
            self.limits.unauthenticated().open.remove(&id);
        }
        if let Some(workspace) = self.workspace.take() {
            (self.account, self.kept) = Default::default();
            self.limits.release(&workspace);
        }
    }
}

impl Drop for ConnectionState {
    fn drop(&mut self) {
        self.leave();
    }
}
