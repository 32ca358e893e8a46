//! Prunes old calls. Each chain keeps a sealed marker of its new start, so that the rest still verifies.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail};
use jiff::Timestamp;

use super::ChainKey;
use crate::store::{ChainHead, Store};

/// Keeps the write lock brief.
const PRUNE_BATCH_SIZE: usize = 1000;

/// Deletes the next batch of entries older than `cutoff`, and returns whether there were any.
pub fn prune(store: &Store, key: &ChainKey, cutoff: Timestamp) -> Result<bool> {
    // Check without the write lock first, since there is seldom anything to prune.
    if chains_to_prune(store, cutoff, 1)?.0.is_empty() {
        return Ok(false);
    }
    store.transact(|store| {
        let (chains, count) = chains_to_prune(store, cutoff, PRUNE_BATCH_SIZE)?;
        let (mut starts, mut error, mut last) = (HashMap::new(), None, None);
        for id in chains {
            let start = store.chain_start(id)?;
            error = error.or(start.as_ref().and_then(|start| key.start_error(start)));
            starts.insert(id, start.map(|start| (start.length, start.head)).unwrap_or_default());
        }
        // Verify the entries first, or someone could get one deleted by changing its time.
        store.oldest_entries(count, |entry, mac, seq| {
            let (length, head) = starts.entry(entry.chain).or_default();
            error = error.take().or_else(|| key.entry_error(*length, head, entry, mac));
            (*length, *head, last) = (entry.position, mac.into(), Some(seq));
        })?;
        if let Some(error) = error {
            bail!("nothing is pruned, since the records have been tampered with: {error}");
        }
        let starts: Vec<ChainHead> =
            starts.into_iter().map(|(id, (length, head))| key.seal_start(id, length, head)).collect();
        last.map_or(Ok(false), |seq| store.prune_entries(seq, &starts).map(|()| true))
    })
}

/// Returns the chains and the number of the oldest entries, up to the first one that must be kept.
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
