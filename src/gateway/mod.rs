//! The one path: decide, count, add the credential, send, scrub, record.

mod call;
mod meter;
mod reply;

use std::sync::Arc;

use anyhow::Result;
use arc_swap::ArcSwap;
use jiff::Timestamp;

use self::meter::Meter;
pub use self::reply::{Refused, Reply};
use crate::audit::{ChainKey, Metrics, Recorder};
use crate::catalog::Snapshot;
use crate::config::StateDir;
use crate::credential::Keyring;
use crate::egress::Egress;
use crate::model::record::{Door, Record};
use crate::model::refusal::Refusal;
use crate::policy::{Caller, Claims, TokenKeys};
use crate::store::{MasterKey, Store};

pub struct Gateway {
    current: ArcSwap<Generation>,
    keys: TokenKeys,
    meter: Meter,
    pub recorder: Arc<Recorder>,
    pub metrics: Arc<Metrics>,
}

/// All that a reload replaces. A call keeps the generation that it began with.
pub struct Generation {
    pub snapshot: Snapshot,
    pub egress: Egress,
    pub keyring: Keyring,
}

impl Generation {
    pub fn new(snapshot: Snapshot, own_ports: Vec<std::net::SocketAddr>, state: &StateDir) -> Result<Self> {
        let egress = Egress::new(&snapshot.config, own_ports, state.path())?;
        Ok(Self { keyring: Keyring::load(&snapshot.authority), egress, snapshot })
    }
}

impl Gateway {
    pub fn start(generation: Generation, state: &StateDir) -> Result<Self> {
        let keys = state.token_keys()?;
        let store = Store::open(&state.database())?;
        let chain_key = ChainKey::load(&store, &MasterKey::parse(&state.master_key()?)?)?;
        let meter = Meter::recovered(store.ceilings()?);
        let metrics = Arc::new(Metrics::new()?);
        let recorder = Recorder::start(store, chain_key, metrics.clone())?;
        Ok(Self { current: ArcSwap::from_pointee(generation), keys, meter, recorder, metrics })
    }

    pub fn current(&self) -> Arc<Generation> {
        self.current.load_full()
    }

    pub fn replace(&self, generation: Generation) {
        self.current.store(generation.into());
    }

    /// A refusal here has been recorded.
    pub async fn authenticate(&self, door: Door, token: &str) -> Result<Caller, Refused> {
        let caller = match self.keys.verify(token) {
            Ok(caller) => caller,
            Err(refusal) => return Err(self.refuse(door, None, refusal).await),
        };
        let in_time = caller.claims.check_time(Timestamp::now(), self.current.load().snapshot.config.limits.max_ttl.0);
        match in_time {
            Ok(()) => Ok(caller),
            Err(refusal) => Err(self.refuse(door, Some(&caller.claims), refusal).await),
        }
    }

    /// Records a request that a door could not turn into an intent.
    pub async fn refuse(&self, door: Door, claims: Option<&Claims>, refusal: Refusal) -> Refused {
        let record = new_record(&self.current.load().snapshot, door, claims);
        Refused::close(self.recorder.begin(record).await, refusal)
    }

    /// Frees the counts of commands so long silent that no token which they used can still be valid.
    pub fn forget_idle_commands(&self) {
        let longest_token = self.current.load().snapshot.config.limits.max_ttl.0 + std::time::Duration::from_secs(60);
        let cutoff = Timestamp::now().saturating_sub(longest_token).unwrap_or(Timestamp::MIN);
        self.meter.forget_before(cutoff);
        self.recorder.forget_ceilings(cutoff);
    }
}

fn new_record(snapshot: &Snapshot, door: Door, claims: Option<&Claims>) -> Box<Record> {
    let mut record = Box::new(Record::new(door));
    if let Some(claims) = claims {
        record.actor = snapshot.authority.workspaces.get(&claims.ws).and_then(|workspace| workspace.spec.actor.clone());
        record.workspace = Some(claims.ws.clone());
        record.command = Some(claims.cmd.clone());
        record.session = claims.session.clone();
    }
    record
}
