//! The hash chain. Each entry's MAC covers the previous MAC, so edits, gaps and truncation are detected.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64URL;
use ring::hmac;
use serde::Serialize;

use crate::store::{ChainHead, LogEntry, MasterKey, Store};

const MAX_REPORTED_ERRORS: usize = 100;

/// Random bytes that an entry's MAC covers. Once erasure has deleted them, the MAC cannot confirm a guess at the entry.
pub(super) type Salt = [u8; 16];

#[derive(Clone)]
pub struct ChainKey(hmac::Key);

impl ChainKey {
    pub fn load(store: &Store, master: &MasterKey) -> Result<Self> {
        Ok(Self(hmac::Key::new(hmac::HMAC_SHA256, &store.get_or_create_key("audit", master)?)))
    }

    pub(super) fn entry_mac(&self, previous: &[u8], entry: LogEntry<'_>) -> hmac::Tag {
        match entry.salt {
            Some(salt) => self.sign_entry(b'F', previous, entry, salt),
            None => self.sign_entry(b'E', previous, entry, &[]),
        }
    }

    /// Vouches that `entry` is what erasure left of the entry that has this MAC.
    pub(super) fn erasure_seal(&self, previous: &[u8], entry: LogEntry<'_>, mac: &[u8]) -> hmac::Tag {
        self.sign_entry(b'X', previous, entry, mac)
    }

    /// Whether a gateway wrote or erased `entry` after the one whose MAC is `previous`.
    pub fn is_authentic(&self, previous: &[u8], entry: LogEntry<'_>, mac: &[u8]) -> bool {
        match entry.seal {
            Some(seal) => entry.salt.is_none() && self.erasure_seal(previous, entry, mac).as_ref() == seal,
            None => self.entry_mac(previous, entry).as_ref() == mac,
        }
    }

    /// `purpose` is a letter that no other use of the key starts with.
    pub(super) fn digest(&self, purpose: &[u8; 1], text: &str) -> hmac::Tag {
        hmac::sign(&self.0, &[purpose, text.as_bytes()].concat())
    }

    fn sign_entry(&self, purpose: u8, previous: &[u8], entry: LogEntry<'_>, suffix: &[u8]) -> hmac::Tag {
        let LogEntry { chain, position, kind, id, time, workspace, command, actor, body, .. } = entry;
        let mut covered = Vec::with_capacity(body.len() + 256);
        covered.push(purpose);
        covered.extend_from_slice(previous);
        for number in [chain, position, time] {
            covered.extend_from_slice(&number.to_be_bytes());
        }
        for text in [Some(kind), Some(id), workspace, command, actor, Some(body)] {
            covered.extend_from_slice(&text.map_or(u32::MAX, |text| text.len() as u32).to_be_bytes());
            covered.extend_from_slice(text.unwrap_or_default().as_bytes());
        }
        covered.extend_from_slice(suffix);
        hmac::sign(&self.0, &covered)
    }

    /// Signs a spool frame, so that only a holder of the key can get a record replayed into a chain.
    pub(super) fn sign_spooled(&self, payload: &[u8]) -> hmac::Tag {
        let mut context = hmac::Context::with_key(&self.0);
        context.update(b"P");
        context.update(payload);
        context.sign()
    }

    /// Returns why `entry` cannot follow a chain of `length` entries that ends in `head`.
    pub(super) fn entry_error(&self, length: i64, head: &[u8], entry: LogEntry<'_>, mac: &[u8]) -> Option<String> {
        if entry.position != length + 1 {
            return Some(format!("chain {}: entry {} follows entry {length}", entry.chain, entry.position));
        }
        (!self.is_authentic(head, entry, mac))
            .then(|| format!("chain {}: entry {} was changed", entry.chain, entry.position))
    }

    pub fn seal(&self, id: i64, length: i64, head: Vec<u8>) -> ChainHead {
        self.seal_as(b"H", id, length, head)
    }

    /// Seals the point up to which a chain has been pruned.
    pub(super) fn seal_start(&self, id: i64, length: i64, head: Vec<u8>) -> ChainHead {
        self.seal_as(b"S", id, length, head)
    }

    pub(super) fn start_error(&self, start: &ChainHead) -> Option<String> {
        (self.seal_start(start.id, start.length, start.head.clone()) != *start)
            .then(|| format!("chain {}: its first {} entries were not pruned by a gateway", start.id, start.length))
    }

    fn seal_as(&self, kind: &[u8], id: i64, length: i64, head: Vec<u8>) -> ChainHead {
        let covered = [kind, &id.to_be_bytes(), &length.to_be_bytes(), &head].concat();
        ChainHead { id, length, seal: hmac::sign(&self.0, &covered).as_ref().into(), head }
    }
}

/// A chain's head as it is logged: `CHAIN:LENGTH:HASH`. A copy kept elsewhere reveals a database rollback.
#[derive(Clone, Debug, PartialEq)]
pub struct Checkpoint {
    pub chain: i64,
    pub length: i64,
    pub head: Vec<u8>,
}

impl fmt::Display for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.chain, self.length, BASE64URL.encode(&self.head))
    }
}

impl FromStr for Checkpoint {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut parts = text.splitn(3, ':');
        let mut parse = || {
            Some(Self {
                chain: parts.next()?.parse().ok()?,
                length: parts.next()?.parse().ok()?,
                head: BASE64URL.decode(parts.next()?).ok()?,
            })
        };
        parse().ok_or("expected CHAIN:LENGTH:HASH, as the gateway logs it")
    }
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Verification {
    pub entries: u64,
    /// The number of entries deleted for being older than `records.retain`.
    pub pruned: i64,
    /// How many of `entries` have had their personal parts erased.
    pub erased: u64,
    pub heads: Vec<String>,
    pub faults: Vec<String>,
}

pub fn verify(store: &Store, key: &ChainKey, expected: Vec<Checkpoint>) -> Result<Verification> {
    store.snapshot(|store| verify_snapshot(store, key, expected))
}

fn verify_snapshot(store: &Store, key: &ChainKey, mut expected: Vec<Checkpoint>) -> Result<Verification> {
    let mut reached = BTreeMap::<i64, (i64, Vec<u8>)>::new();
    let (mut entries, mut pruned, mut erased, mut errors) = (0, 0, 0, Vec::new());
    for start in store.chain_starts()? {
        errors.extend(key.start_error(&start));
        expected.retain(|logged| logged.chain != start.id || logged.length > start.length);
        pruned = start.length.saturating_add(pruned);
        reached.insert(start.id, (start.length, start.head));
    }
    store.each_entry(|entry, mac| {
        let (length, head) = reached.entry(entry.chain).or_default();
        let error = key.entry_error(*length, head, entry, mac);
        errors.extend(error.filter(|_| errors.len() < MAX_REPORTED_ERRORS));
        expected.retain(|logged| (logged.chain, logged.length, &logged.head[..]) != (entry.chain, entry.position, mac));
        (*length, *head) = (entry.position, mac.into());
        entries += 1;
        erased += u64::from(entry.seal.is_some());
    })?;

    let (heads, mut previous) = (store.chain_heads()?, 0);
    for stored in &heads {
        if stored.id > previous + 1 {
            errors.push(format!("chain {} is missing", previous + 1));
        }
        previous = stored.id;
        let (length, head) = reached.remove(&stored.id).unwrap_or_default();
        if key.seal(stored.id, length, head) != *stored {
            errors.push(format!("chain {}: it ends at entry {length}, which is not its sealed head", stored.id));
        }
    }
    errors.extend(reached.keys().map(|chain| format!("chain {chain}: its head is missing")));
    errors.extend(expected.iter().map(|logged| format!("the logged head {logged} is not in the store")));
    let heads = heads.into_iter().filter(|stored| stored.length > 0);
    let heads =
        heads.map(|stored| Checkpoint { chain: stored.id, length: stored.length, head: stored.head }.to_string());
    Ok(Verification { entries, pruned, erased, heads: heads.collect(), faults: errors })
}
