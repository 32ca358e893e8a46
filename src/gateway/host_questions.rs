//! While a person follows approvals, a request to a host that is not allowed waits for their answer.
//!
//! Nothing here allows anything. An answer is a command rule, which policy reads when it then decides the request.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::Timestamp;
use tokio::sync::{Mutex, watch};

use super::{CallContext, Gateway, GiveUp};
use crate::catalog::{Registry, Snapshot};
use crate::model::command_rule::CommandKey;
use crate::model::host::Origin;
use crate::model::host_question::{HOST_QUESTION, HostQuestion};
use crate::model::new_id;
use crate::model::refusal::Refusal;
use crate::model::text::quote;
use crate::model::workspace::Allow;
use crate::policy::{self, Claims};
use crate::store::{Followed, Store};
use crate::wire::Code;

/// A question outlasts the request that raised it, so that a late answer helps the next attempt.
const QUESTION_TTL: Duration = Duration::from_secs(600);
const MAX_OPEN_PER_COMMAND: usize = 5;
const MAX_OPEN_PER_WORKSPACE: usize = 20;
const MAX_OPEN: usize = 200;
const FOLLOWER_POLL_INTERVAL: Duration = Duration::from_millis(250);

pub struct HostQuestions {
    registry: Arc<Registry>,
    /// With the time at which it was read. Requests queue here, so that a flood of them shares a few queries.
    followed: Mutex<Option<(Instant, Followed)>>,
    add_lock: Mutex<()>,
    last_asked: watch::Sender<String>,
}

impl Gateway {
    /// Call it before the decision on a request or a tunnel to `origin`. It may move `context` to a later generation.
    pub(super) async fn ask_about_host(
        &self,
        context: &mut CallContext,
        origin: &Origin,
        give_up: GiveUp<'_>,
    ) -> Result<(), Refusal> {
        if entry_to_ask_about(&context.generation.snapshot, context.claims(), origin).is_some() {
            Box::pin(self.wait_for_answer(context, origin, give_up)).await?;
        }
        policy::check_host_not_denied(context.authority(), context.claims(), origin)
    }

    /// Whether a request to `origin`, which the workspace does not allow, could pass on a person's word.
    pub async fn may_allow_host(&self, context: &CallContext, origin: &Origin) -> bool {
        let claims = context.claims();
        policy::host_rule(context.authority(), claims, origin).is_some_and(|rule| rule.is_allowed)
            || entry_to_ask_about(&context.generation.snapshot, claims, origin).is_some()
                && self.host_questions.is_followed(&claims.ws, Duration::ZERO).await
    }

    /// Also returns `Ok` if nobody can be asked, since policy then refuses the host as usual.
    async fn wait_for_answer(
        &self,
        context: &mut CallContext,
        origin: &Origin,
        mut give_up: GiveUp<'_>,
    ) -> Result<(), Refusal> {
        let (questions, caller) = (&self.host_questions, context.caller.clone());
        let claims = &caller.claims;
        if !questions.is_followed(&claims.ws, Duration::ZERO).await {
            return Ok(());
        }
        let mut changed = self.registry.changed.subscribe();
        let question = questions.find_or_add(claims, origin).await?;
        let left = |question: &HostQuestion| Duration::try_from(question.expires_at.duration_since(Timestamp::now()));
        let wait = question.as_ref().and_then(|question| left(question).ok()).unwrap_or_default();
        let mut timeout = std::pin::pin!(tokio::time::sleep(wait.min(context.config().approvals.wait.0)));
        loop {
            self.tokens.check_not_revoked(context).await?;
            claims.check_time(Timestamp::now(), context.config().limits.max_ttl.0)?;
            let is_open =
                question.is_some() && entry_to_ask_about(&context.generation.snapshot, claims, origin).is_some();
            if !is_open || !questions.is_followed(&claims.ws, FOLLOWER_POLL_INTERVAL).await {
                return Ok(());
            }
            tokio::select! {
                biased;
                () = &mut give_up => return Err(unanswered(origin)),
                _ = changed.changed() => {}
                () = &mut timeout => return Err(unanswered(origin)),
                () = tokio::time::sleep(FOLLOWER_POLL_INTERVAL) => {}
            }
        }
    }
}

impl HostQuestions {
    pub(super) fn new(registry: Arc<Registry>, last_asked: watch::Sender<String>) -> Self {
        Self { registry, followed: Mutex::default(), add_lock: Mutex::default(), last_asked }
    }

    /// Uses what was read up to `max_age` before the call. If the store cannot say, nobody follows.
    async fn is_followed(&self, workspace: &str, max_age: Duration) -> bool {
        let called_at = Instant::now();
        let mut known = self.followed.lock().await;
        if known.as_ref().is_none_or(|(read_at, _)| *read_at + max_age <= called_at) {
            let read_at = Instant::now();
            *known = Some((read_at, self.registry.db.run(Store::followed).await.unwrap_or_default()));
        }
        known.as_ref().is_some_and(|(_, followed)| followed.includes(workspace))
    }

    /// Returns `None` if the host has been settled meanwhile, or if too many questions are open.
    async fn find_or_add(&self, claims: &Claims, origin: &Origin) -> Result<Option<HostQuestion>, Refusal> {
        let _turn = self.add_lock.lock().await;
        let (registry, claims, origin) = (self.registry.clone(), claims.clone(), origin.clone());
        let found = self.registry.db.run(move |store| {
            let look_up = |store: &Store| look_up(store, &registry.current().snapshot, &claims, &origin);
            // Look first without the write lock, since a guest can repeat a request as often as it likes.
            match look_up(store)? {
                Lookup::New(_) => store.transact(|store| {
                    let found = match registry.recheck_token(store, &claims)? {
                        Ok(()) => look_up(store)?,
                        Err(_) => Lookup::None,
                    };
                    if let Lookup::New(question) = &found {
                        store.add_host_question(question)?;
                    }
                    Ok(found)
                }),
                found => Ok(found),
            }
        });
        match found.await {
            Ok(Lookup::New(question)) => {
                self.last_asked.send_replace(question.host.clone());
                Ok(Some(question))
            }
            Ok(Lookup::Open(question)) => Ok(Some(question)),
            Ok(Lookup::None) => Ok(None),
            Err(error) => {
                tracing::error!(%error, "cannot store a question about a host");
                Err(Refusal::store_down())
            }
        }
    }
}

enum Lookup {
    Open(HostQuestion),
    /// It has yet to be stored.
    New(HostQuestion),
    None,
}

fn look_up(store: &Store, snapshot: &Snapshot, claims: &Claims, origin: &Origin) -> Result<Lookup> {
    let Some(new) = new_question(snapshot, claims, origin) else { return Ok(Lookup::None) };
    let open = store.open_host_questions()?;
    if let Some(same) = open.iter().find(|old| old.key == new.key && old.entry == new.entry) {
        return Ok(Lookup::Open(same.clone()));
    }
    let has_room = open.len() < MAX_OPEN
        && open.iter().filter(|old| old.key.workspace == new.key.workspace).count() < MAX_OPEN_PER_WORKSPACE
        && open.iter().filter(|old| old.key == new.key).count() < MAX_OPEN_PER_COMMAND;
    Ok(if has_room { Lookup::New(new) } else { Lookup::None })
}

fn new_question(snapshot: &Snapshot, claims: &Claims, origin: &Origin) -> Option<HostQuestion> {
    let (workspace, entry) = (snapshot.workspace_of(claims)?, entry_to_ask_about(snapshot, claims, origin)?);
    let (config, now) = (&snapshot.config, Timestamp::now());
    let mut effects = policy::effects_of_allowing(&snapshot.authority, &entry, origin);
    // An entry with no port covers both of the web's.
    let ports = [origin.port, 443, 80].map(|port| Origin { port, ..origin.clone() });
    if ports.iter().any(|origin| entry.admits(origin) && config.egress.may_resolve_to_private(origin)) {
        effects.push("`allow_private` covers it, so it may be on your own network.".into());
    }
    Some(HostQuestion {
        id: new_id(HOST_QUESTION),
        key: CommandKey::new(&workspace.id, &workspace.incarnation, &claims.cmd),
        actor: workspace.spec.actor.clone(),
        host: origin.authority(),
        entry,
        effects,
        created_at: now,
        expires_at: now.checked_add(QUESTION_TTL.max(config.approvals.wait.0)).ok()?,
    })
}

fn entry_to_ask_about(snapshot: &Snapshot, claims: &Claims, origin: &Origin) -> Option<Allow> {
    policy::host_to_ask_about(&snapshot.authority, claims, origin, &snapshot.config.approvals.never_ask)
}

fn unanswered(origin: &Origin) -> Refusal {
    Refusal::new(
        Code::HostNotAllowed,
        format!("{} is not allowed. A person has been asked, and has not answered yet", quote(&origin.authority())),
        "Tell the user. Once they allow it, the same request goes through.",
    )
    .recorded_whole()
}
