//! Whether any text matches both a glob and a JSON Schema `pattern`.

use std::sync::{Arc, LazyLock};

use indexmap::IndexSet;
use regex_automata::hybrid::dfa::DFA;
use regex_automata::nfa::thompson;
use regex_automata::{Input, MatchKind};

const MAX_NFA_BYTES: usize = 1 << 20;
const MAX_STATES: usize = 2000;
const MAX_CACHED: u64 = 256;

/// DFAs are cached, because every stored workspace is checked at each start, and most share their connectors.
static DFA_CACHE: LazyLock<moka::sync::Cache<String, Option<Arc<DFA>>>> =
    LazyLock::new(|| moka::sync::Cache::new(MAX_CACHED));

/// Returns `None` if it cannot decide: `regex` needs backtracking, or has too many states.
pub(super) fn overlaps(glob: &str, regex: &str) -> Option<bool> {
    let dfa = DFA_CACHE.get_with_by_ref(regex, || compile(regex).map(Arc::new))?;
    let cache = &mut dfa.create_cache();
    let any_byte: Vec<u8> = dfa.byte_classes().representatives(..).filter_map(|unit| unit.as_u8()).collect();
    // The DFA states that are reachable by some text which matches the glob so far.
    let mut states = IndexSet::from([dfa.start_state_forward(cache, &Input::new("")).ok()?]);
    for byte in glob.bytes() {
        if byte == b'*' {
            let mut done = 0;
            while let Some(&state) = states.get_index(done) {
                for &byte in &any_byte {
                    states.insert(dfa.next_state(cache, state, byte).ok()?);
                }
                done += 1;
                if done > MAX_STATES {
                    return None;
                }
            }
        } else {
            states = states.iter().map(|&state| dfa.next_state(cache, state, byte).ok()).collect::<Option<_>>()?;
        }
        // A `pattern` needs to match only a part of the text, so the rest can be anything.
        if states.iter().any(|state| state.is_match()) {
            return Some(true);
        }
    }
    states.iter().try_fold(false, |found, &state| Some(found || dfa.next_eoi_state(cache, state).ok()?.is_match()))
}

fn compile(regex: &str) -> Option<DFA> {
    // Clearing a full cache would invalidate the states that the search holds, so it fails instead.
    let config = DFA::config().match_kind(MatchKind::All).minimum_cache_clear_count(Some(0));
    let nfa = thompson::Config::new().nfa_size_limit(Some(MAX_NFA_BYTES));
    DFA::builder().configure(config).thompson(nfa).build(&jsonschema_regex::to_rust_regex(regex).ok()?).ok()
}
