//! Works out from the history of authority which workspaces, credentials and changes were an actor's.
//!
//! The history is the source because it is authenticated, and because it outlasts what it describes.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::Result;
use serde::Deserialize;

use crate::audit::{ChainKey, Change};
use crate::catalog::Snapshot;
use crate::store::{CREDENTIAL, Holdings, LogEntry, SHARED_CHAIN, Store};

pub(super) const ERASE_ACTION: &str = "actor.erase";

/// A summary of the shared chain, from one actor's side.
pub(super) struct History {
    actor: String,
    events: Vec<Event>,
    last_seq: i64,
    head: Vec<u8>,
    length: i64,
    /// Whether the chain verified. If not, it may give someone else's records to the actor.
    pub is_intact: bool,
}

/// A change, and the authority that it gave to workspaces.
struct Event {
    place: Place,
    /// `None` if it is damaged.
    change: Option<Change>,
    states: Vec<State>,
}

/// Where an entry is, and the MAC before it.
#[derive(Clone)]
pub(super) struct Place {
    pub seq: i64,
    pub previous: Vec<u8>,
}

struct State {
    place: Place,
    workspace: String,
    time: i64,
    owner: Owner,
    credentials: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Owner {
    /// The workspace was removed, or its owner has been erased.
    Nobody,
    Actor,
    /// Another actor, or none.
    Other,
}

/// The entries of the history that say something of the actor.
#[derive(Default)]
pub(super) struct Mentions {
    pub changes: Vec<ChangeMention>,
    /// `authority` entries, each with whether it names the actor. Those that do come last.
    pub states: Vec<(Place, bool)>,
}

pub(super) struct ChangeMention {
    pub place: Place,
    /// Whether the change concerns the actor alone. Otherwise only its `workspaces` are the actor's.
    pub is_whole: bool,
    pub workspaces: HashSet<String>,
}

impl History {
    pub fn new(actor: &str) -> Self {
        Self { actor: actor.into(), events: Vec::new(), last_seq: 0, head: Vec::new(), length: 0, is_intact: true }
    }

    /// Reads what has been added since the last call. Call it inside a transaction or a snapshot.
    pub fn catch_up(&mut self, store: &Store, key: &ChainKey) -> Result<()> {
        let last_seq = store.last_seq()?;
        store.each_shared_entry(std::mem::replace(&mut self.last_seq, last_seq), |entry, mac, seq| {
            self.is_intact &= key.is_authentic(&self.head, entry, mac);
            self.length = entry.position;
            let previous = std::mem::replace(&mut self.head, mac.into());
            self.add(entry, Place { seq, previous });
        })?;
        let reached = (self.length > 0).then(|| key.seal(SHARED_CHAIN, self.length, self.head.clone()));
        self.is_intact &= store.chain_head(SHARED_CHAIN)? == reached;
        Ok(())
    }

    /// Leaves out the commands, which the history does not have.
    pub fn holdings(&self, store: &Store, snapshot: &Snapshot) -> Result<Holdings> {
        let mut holdings = Holdings { actor: self.actor.clone(), ..Holdings::default() };
        let (mut last_owners, mut shared) = (HashMap::new(), HashSet::new());
        for State { workspace, time, owner, .. } in self.states() {
            let last = last_owners.get(workspace).copied();
            if *owner == Owner::Actor {
                let tenure = holdings.workspaces.entry(workspace.clone()).or_default();
                if last != Some(Owner::Actor) {
                    tenure.periods.push(last.map_or(i64::MIN, |_| *time)..i64::MAX);
                }
                tenure.ended = None;
            } else if let (Some(Owner::Actor), Some(tenure)) = (last, holdings.workspaces.get_mut(workspace)) {
                tenure.ended.get_or_insert(*time);
                if let (Owner::Other, Some(period)) = (owner, tenure.periods.last_mut()) {
                    period.end = *time;
                }
            }
            if *owner == Owner::Other {
                shared.insert(workspace);
            }
            if *owner != Owner::Nobody {
                last_owners.insert(workspace, *owner);
            }
        }
        for (id, tenure) in &mut holdings.workspaces {
            tenure.is_shared = shared.contains(id);
            if tenure.is_shared {
                let present = store.incarnation(id)?.filter(|life| !life.has_ended);
                tenure.present_key = present.map(|life| life.key(id).into());
            }
        }
        let stored = store.definition_ids(CREDENTIAL)?;
        holdings.credentials = self.credentials();
        holdings.credentials.retain(|id| !stored.contains(id) && !snapshot.config.credentials.contains_key(id));
        let own = store.definitions_of(&self.actor)?.into_iter().filter(|definition| definition.kind == CREDENTIAL);
        holdings.credentials.extend(own.map(|definition| definition.id));
        Ok(holdings)
    }

    /// The credentials that the actor's grants have named.
    pub fn granted_credentials(&self) -> BTreeSet<&String> {
        self.credentials_named_by(Owner::Actor).collect()
    }

    pub fn mentions(&self, holdings: &Holdings) -> Mentions {
        let is_sole = |id: &String| holdings.workspaces.get(id).is_some_and(|tenure| !tenure.is_shared);
        // Each workspace's last owner, and whether it still exists.
        let (mut mentions, mut before) = (Mentions::default(), HashMap::<&String, (Owner, bool)>::new());
        for Event { place, change, states } in &self.events {
            let after: HashMap<_, _> = states.iter().map(|state| (&state.workspace, state.owner)).collect();
            let affected: HashSet<_> =
                change.iter().flat_map(|change| &change.workspaces).chain(after.keys().copied()).collect();
            // A handover is also the other owner's.
            let is_own = |id: &&String| match (before.get(*id), after.get(*id)) {
                _ if is_sole(id) => true,
                (_, Some(Owner::Other)) | (Some((Owner::Other, true)), _) => false,
                (_, Some(Owner::Actor)) | (Some((Owner::Actor, _)), _) => true,
                _ => false,
            };
            let workspaces: HashSet<String> = affected.iter().copied().filter(is_own).cloned().collect();
            let is_only_own = !affected.is_empty() && workspaces.len() == affected.len();
            let is_whole = change.as_ref().map_or(is_only_own, |change| is_about(change, holdings, is_only_own));
            let involves = |id: &&String| {
                after.get(*id) == Some(&Owner::Actor) || before.get(*id).is_some_and(|last| last.0 == Owner::Actor)
            };
            let is_by_actor = change.as_ref().is_some_and(|change| change.by == self.actor);
            if is_whole || !workspaces.is_empty() || is_by_actor && affected.iter().any(involves) {
                let workspaces = workspaces.clone();
                mentions.changes.push(ChangeMention { place: place.clone(), is_whole, workspaces });
            }
            for State { place, workspace, owner, .. } in states {
                if *owner == Owner::Actor || workspaces.contains(workspace) {
                    mentions.states.push((place.clone(), *owner == Owner::Actor));
                }
                match owner {
                    Owner::Nobody => before.get_mut(workspace).into_iter().for_each(|last| last.1 = false),
                    owner => drop(before.insert(workspace, (*owner, true))),
                }
            }
        }
        // So an erasure that is cut off can still tell what is left to do.
        mentions.states.sort_by_key(|(_, names_actor)| *names_actor);
        mentions
    }

    /// The references that the actor has had, whoever has them now.
    fn credentials(&self) -> BTreeSet<String> {
        // Before format 6, a change did not say whose its credential was. It then counts as that of its only user.
        let mut references: BTreeSet<_> = self.credentials_named_by(Owner::Actor).cloned().collect();
        let changes = || self.events.iter().filter_map(|event| event.change.as_ref());
        let is_known_to_be_anothers = |change: &&Change| {
            change.action == "credential.put" && change.actor.as_ref().is_some_and(|actor| *actor != self.actor)
        };
        let of_others = changes().filter(is_known_to_be_anothers).map(|change| &change.target);
        for reference in self.credentials_named_by(Owner::Other).chain(of_others) {
            references.remove(reference);
        }
        let is_own = |change: &&Change| {
            change.actor.as_ref() == Some(&self.actor)
                || change.action.starts_with("credential.") && change.via == "link" && change.by == self.actor
        };
        references.extend(changes().filter(is_own).map(|change| change.target.clone()));
        references
    }

    fn credentials_named_by(&self, owner: Owner) -> impl Iterator<Item = &String> {
        self.states().filter(move |state| state.owner == owner).flat_map(|state| &state.credentials)
    }

    fn states(&self) -> impl Iterator<Item = &State> {
        self.events.iter().flat_map(|event| &event.states)
    }

    fn add(&mut self, entry: LogEntry<'_>, place: Place) {
        #[derive(Deserialize)]
        struct Recorded {
            authority: Option<Authority>,
        }
        #[derive(Deserialize)]
        struct Authority {
            actor: Option<String>,
            #[serde(default)]
            grants: Vec<Grant>,
        }
        #[derive(Deserialize)]
        struct Grant {
            credential: Option<String>,
        }
        if entry.kind == "change" {
            // From format 6 on, no actor means that it has none. That is kept as an empty name, which no actor has.
            let actor = entry.actor.or(entry.salt.map(|_| "")).map(String::from);
            let change = serde_json::from_str(entry.body).ok().map(|change| Change { actor, ..change });
            return self.events.push(Event { place, change, states: Vec::new() });
        }
        let (Some(workspace), Some(event)) = (entry.workspace, self.events.last_mut()) else { return };
        let authority = serde_json::from_str::<Recorded>(entry.body).ok().and_then(|recorded| recorded.authority);
        let (owner, grants) = authority.map_or((Owner::Nobody, Vec::new()), |Authority { actor, grants }| {
            (if actor.as_ref() == Some(&self.actor) { Owner::Actor } else { Owner::Other }, grants)
        });
        let credentials = grants.into_iter().filter_map(|grant| grant.credential).collect();
        event.states.push(State { place, workspace: workspace.into(), time: entry.time, owner, credentials });
    }
}

/// `is_only_own` says that it affected some of the actor's workspaces, and no others.
fn is_about(change: &Change, Holdings { actor, credentials, .. }: &Holdings, is_only_own: bool) -> bool {
    match change.action.split('.').next().unwrap_or_default() {
        "credential" => match change.actor.as_deref() {
            None | Some("") => credentials.contains(&change.target) || change.via == "link" && change.by == *actor,
            Some(named) => named == actor,
        },
        "tools" => change.via == "discovery" && credentials.contains(&change.by),
        // These are the operator's, whomever they affected.
        "actor" | "config" | "connector" | "oauth_client" => false,
        _ => is_only_own || change.workspaces.is_empty() && change.by == *actor,
    }
}
