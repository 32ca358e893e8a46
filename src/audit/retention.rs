//! Pruning old calls. Each chain keeps a sealed note of where it now begins, so that the rest still verifies.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail};
use jiff::Timestamp;

use super::ChainKey;
use crate::store::{ChainHead, Store};

/// Few enough that the write lock is held for a moment only.
const ENTRIES_AT_ONCE: usize = 1000;

/// Removes the next entries from before `cutoff`, and tells whether there were any.
pub fn prune(store: &Store, key: &ChainKey, cutoff: Timestamp) -> Result<bool> {
    // Looked at first without the write lock, since there is seldom anything to do.
    if chains_to_prune(store, cutoff, 1)?.0.is_empty() {
        return Ok(false);
    }
    store.transact(|store| {
        let (chains, count) = chains_to_prune(store, cutoff, ENTRIES_AT_ONCE)?;
        let (mut starts, mut fault, mut last) = (HashMap::new(), None, None);
        for id in chains {
            let start = store.chain_start(id)?;
            fault = fault.or(start.as_ref().and_then(|start| key.start_fault(start)));
            starts.insert(id, start.map(|start| (start.length, start.head)).unwrap_or_default());
        }
        // Checked first, or an entry could be got rid of by changing its time.
        store.oldest_entries(count, |entry, mac, seq| {
            let (length, head) = starts.entry(entry.chain).or_default();
            fault = fault.take().or_else(|| key.fault(*length, head, entry, mac));
            (*length, *head, last) = (entry.position, mac.into(), Some(seq));
        })?;
        if let Some(fault) = fault {
            bail!("nothing is pruned, since the records have been tampered with: {fault}");
        }
        let starts: Vec<ChainHead> =
            starts.into_iter().map(|(id, (length, head))| key.seal_start(id, length, head)).collect();
        last.map_or(Ok(false), |seq| store.prune_entries(seq, &starts).map(|()| true))
    })
}

/// Of the oldest entries up to the first that must stay: their chains, and how many they are.
fn chains_to_prune(store: &Store, cutoff: Timestamp, limit: usize) -> Result<(HashSet<i64>, usize)> {
    let (mut chains, mut count, mut is_old) = (HashSet::new(), 0, true);
    store.oldest_entries(limit, |entry, _, _| {
        is_old &= entry.time < cutoff.as_microsecond();
        if is_old {
            chains.insert(entry.chain);
            count += 1;
        }
    })?;
    Ok((chains, count))
}
