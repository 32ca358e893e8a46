//! Keeps one guest from using up the connections and the memory that others need.
//!
//! A connection is a stranger until it shows a valid token, and from then on takes a place in that workspace's share.
//! A full share refuses its own workspace. Nobody knows whose the strangers are, so the oldest makes way for a new one.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use dashmap::DashMap;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use super::memory::{Account, MemoryLimits, Reservation, Usage};
use crate::config::Limits;
use crate::egress::share_of_files;
use crate::model::refusal::Refusal;
use crate::wire::Code;

const USUAL_PLACES: usize = 4096;
/// A place can hold a connection to an upstream too, so strangers and one full share leave two fifths of the files.
const FILES_FOR_EACH_PLACE: usize = 5;
/// Strangers that were told to go and still hold a file. Accepting waits for them.
const MOST_LEAVING: usize = 64;

tokio::task_local! {
    /// Kept with the task, so that no door can forget to count its guest.
    static VISIT: RefCell<Visit>;
}

pub(super) struct Crowd {
    usual_places: usize,
    strangers: Mutex<Strangers>,
    leaving: Arc<Semaphore>,
    shares: DashMap<String, Share>,
    /// Of all workspaces together.
    memory: Arc<AtomicUsize>,
}

type Leave = Option<OwnedSemaphorePermit>;

#[derive(Default)]
struct Strangers {
    arrivals: u64,
    present: BTreeMap<u64, oneshot::Sender<Leave>>,
}

#[derive(Default)]
struct Share {
    places: usize,
    memory: Arc<Mutex<Usage>>,
}

/// A connection, or an HTTP/2 stream.
pub struct Visitor {
    visit: Visit,
    told_to_leave: oneshot::Receiver<Leave>,
}

struct Visit {
    crowd: Arc<Crowd>,
    /// Its number, while it is a stranger.
    arrival: Option<u64>,
    workspace: Option<String>,
    account: Option<Arc<Account>>,
    /// What counts until the request ends.
    kept: Reservation,
}

impl Crowd {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            usual_places: share_of_files(FILES_FOR_EACH_PLACE).min(USUAL_PLACES),
            strangers: Mutex::default(),
            leaving: Semaphore::new(MOST_LEAVING).into(),
            shares: DashMap::new(),
            memory: Arc::default(),
        })
    }

    pub async fn welcome(self: &Arc<Self>, limits: &Limits) -> Visitor {
        let leave = self.leaving.clone().acquire_owned().await.ok();
        let (tell, told_to_leave) = oneshot::channel();
        let mut strangers = self.strangers();
        if strangers.present.len() >= self.places(limits).max(self.usual_places)
            && let Some((_, oldest)) = strangers.present.pop_first()
        {
            oldest.send(leave).ok();
        }
        let arrival = strangers.arrivals;
        strangers.arrivals += 1;
        strangers.present.insert(arrival, tell);
        Visitor { visit: self.visit(Some(arrival)), told_to_leave }
    }

    pub fn stream(self: &Arc<Self>) -> Visitor {
        Visitor { visit: self.visit(None), told_to_leave: oneshot::channel().1 }
    }

    /// Counts this task's visitor, if it has one, as one of `workspace`'s.
    pub fn place(&self, workspace: &str, limits: &Limits) -> Result<(), Refusal> {
        let placed = VISIT.try_with(|visit| {
            let mut visit = visit.borrow_mut();
            visit.join(workspace, self.places(limits))?;
            let limits = MemoryLimits::of(limits);
            if visit.account.as_ref().is_none_or(|account| account.limits != limits) {
                let account = |share: &Share| Account::new(limits, self.memory.clone(), share.memory.clone()).into();
                visit.account = self.shares.get(workspace).map(|share| account(&share));
            }
            Ok(())
        });
        placed.unwrap_or(Ok(()))
    }

    fn visit(self: &Arc<Self>, arrival: Option<u64>) -> Visit {
        Visit { crowd: self.clone(), arrival, workspace: None, account: None, kept: Reservation::default() }
    }

    fn places(&self, limits: &Limits) -> usize {
        limits.max_connections.map_or(self.usual_places, |most| most as usize)
    }

    fn strangers(&self) -> MutexGuard<'_, Strangers> {
        self.strangers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn give_back(&self, workspace: &str) {
        self.shares.remove_if_mut(workspace, |_, share| {
            share.places -= 1;
            share.places == 0
        });
    }
}

impl Visitor {
    /// Only a stranger's `work` is ever cut short, and it has no call under way.
    pub async fn attend<T>(self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            done = VISIT.scope(self.visit.into(), work) => Some(done),
            Ok(_leave) = self.told_to_leave => None,
        }
    }

    /// An empty one, against the share of this task's workspace.
    pub fn reservation() -> Reservation {
        Reservation::new(VISIT.try_with(|visit| visit.borrow().account.clone()).ok().flatten())
    }

    pub fn reserve(bytes: usize) -> Result<Reservation, Refusal> {
        let memory = Self::reservation();
        memory.grow(bytes).map(|()| memory)
    }

    /// Counts `bytes` more as being in memory, until [`Self::end_request`].
    pub fn buffer(bytes: usize) -> Result<(), Refusal> {
        Self::reserve(bytes).map(Self::keep)
    }

    /// Lets `memory` count until [`Self::end_request`].
    pub fn keep(memory: Reservation) {
        VISIT.try_with(|visit| visit.borrow_mut().kept.absorb(memory)).ok();
    }

    pub fn end_request() {
        VISIT.try_with(|visit| visit.borrow().kept.shrink_to(0)).ok();
    }
}

impl Visit {
    fn join(&mut self, workspace: &str, most: usize) -> Result<(), Refusal> {
        if self.workspace.as_deref() == Some(workspace) {
            return Ok(());
        }
        let hint = "Close some connections or let some calls end, then try again.";
        let mut share = self.crowd.shares.entry(workspace.into()).or_default();
        if share.places >= most {
            let message = format!("this workspace has {most} connections open already");
            return Err(Refusal::new(Code::RateLimited, message, hint));
        }
        share.places += 1;
        drop(share);
        if self.arrival.is_some_and(|arrival| self.crowd.strangers().present.remove(&arrival).is_none()) {
            self.crowd.give_back(workspace);
            return Err(Refusal::new(Code::Unavailable, "this connection was too slow to show a token", "Try again."));
        }
        self.arrival = None;
        self.leave();
        self.workspace = Some(workspace.into());
        Ok(())
    }

    fn leave(&mut self) {
        if let Some(arrival) = self.arrival.take() {
            self.crowd.strangers().present.remove(&arrival);
        }
        if let Some(workspace) = self.workspace.take() {
            (self.account, self.kept) = Default::default();
            self.crowd.give_back(&workspace);
        }
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        self.leave();
    }
}
