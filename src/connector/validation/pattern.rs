//! A schema's regular expressions. A match cannot be interrupted, so its cost is charged before it begins.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::OnceLock;

use jsonschema::error::ValidationErrorKind;
use jsonschema::json::{Json, SerdeJson};
use jsonschema::{PatternOptions, ValidationError, Validator};
use regex_automata::Input;
use regex_automata::hybrid::dfa::{Cache, DFA};
use serde_json::{Value, json};

use super::budget::{BYTES_PER_STEP, spend};

/// A match whose worst case is at most this many steps is not worth measuring.
const CHEAP_STEPS: usize = 128;
/// This is about the number of states in the largest pattern that compiles.
const MAX_STATES: usize = 1 << 18;
const MAX_DFA_BYTES: usize = 1 << 20;
/// A backtracking match is tried with each limit in turn, so that it is charged for about what it needs.
const BACKTRACK_LIMITS: [usize; 9] = [1 << 2, 1 << 4, 1 << 6, 1 << 8, 1 << 10, 1 << 12, 1 << 14, 1 << 16, 1 << 18];

thread_local! {
    /// DFA caches, and the bytes that each has been charged for, by the pattern's address. They are cleared after each
    /// validation.
    static CACHES: RefCell<BTreeMap<usize, (Cache, usize)>> = const { RefCell::new(BTreeMap::new()) };
}

#[derive(Debug)]
pub(super) struct Pattern {
    pub source: String,
    states: usize,
    engine: RegexEngine,
}

#[derive(Debug)]
enum RegexEngine {
    Linear { validator: Validator, dfa: OnceLock<Option<Box<DFA>>> },
    Backtracking(Box<[OnceLock<Option<Validator>>; BACKTRACK_LIMITS.len()]>),
}

impl Pattern {
    /// Compiles the value of the keyword `pattern`.
    pub fn for_text(source: &Value) -> Result<Self, ValidationError<'static>> {
        let engine = match linear_engine(source) {
            Some(engine) => engine,
            None => jsonschema::validator_for(&json!({"pattern": source})).map(|_| backtracking_engine())?,
        };
        Ok(Self::new(source.as_str().unwrap_or_default(), engine))
    }

    /// Compiles a key of `patternProperties`, which the validator matches itself. Its engine backtracks on `\b`.
    pub fn for_names(source: &str) -> Option<Self> {
        let pattern = Self::for_text(&source.into()).ok()?;
        let has_boundary = ["\\b", "\\B", "\\<", "\\>"].iter().any(|boundary| source.contains(boundary));
        Some(if has_boundary { Self::new(source, backtracking_engine()) } else { pattern })
    }

    fn new(source: &str, engine: RegexEngine) -> Self {
        Self { source: source.into(), states: estimate_states(source), engine }
    }

    /// Charges the budget for a match that the validator is about to make.
    pub fn charge(&self, name: &str) {
        match (&self.engine, self.worst_case_steps(name)) {
            (RegexEngine::Linear { .. }, steps @ ..=CHEAP_STEPS) => spend(1 + steps / 8),
            _ => drop(SerdeJson::with_string_node(&mut (), name, |name| self.matches(name))),
        }
    }

    pub fn matches(&self, value: &Value) -> bool {
        let Some(text) = value.as_str() else { return true };
        match &self.engine {
            RegexEngine::Linear { validator, dfa } => {
                let steps = self.worst_case_steps(text);
                if steps > CHEAP_STEPS
                    && let Some(dfa) = dfa.get_or_init(|| lazy_dfa(&self.source))
                    && let Some(matches) = self.search_dfa(dfa, text)
                {
                    return matches;
                }
                // A small pattern almost always runs at the speed of a DFA.
                spend(if steps > CHEAP_STEPS { steps } else { 1 + steps / 8 });
                validator.is_valid(value)
            }
            RegexEngine::Backtracking(validators) => self.backtrack(&**validators, value, text),
        }
    }

    /// At worst, each byte of the text is tried in each state of the pattern.
    fn worst_case_steps(&self, text: &str) -> usize {
        self.states.saturating_mul(text.len() + 1) / BYTES_PER_STEP
    }

    /// Matches with the lazy DFA, one transition per byte. Returns `None` if its states overflow the cache.
    fn search_dfa(&self, dfa: &DFA, text: &str) -> Option<bool> {
        spend(1 + text.len() / BYTES_PER_STEP);
        CACHES.with_borrow_mut(|caches| {
            let address = std::ptr::from_ref(self).addr();
            let (cache, charged) = caches.entry(address).or_insert_with(|| (dfa.create_cache(), 0));
            let found = dfa.try_search_fwd(cache, &Input::new(text).earliest(true));
            let before = std::mem::replace(charged, cache.memory_usage());
            spend(charged.saturating_sub(before) / 4);
            found.ok().map(|found| found.is_some())
        })
    }

    fn backtrack(&self, validators: &[OnceLock<Option<Validator>>], value: &Value, text: &str) -> bool {
        let live_states = self.states.min(self.source.len().saturating_mul(text.len()));
        let mut pass = 1 + text.len().saturating_mul(1 + live_states / 16) / BYTES_PER_STEP;
        // A look-around in a repeated group can read the text again at each byte, with no backtrack to count.
        let repeats_a_group = [")*", ")+", "){"].iter().any(|repeat| self.source.contains(repeat));
        if repeats_a_group {
            pass = pass.saturating_mul(1 + text.len() / 256);
        }
        for (limit, validator) in BACKTRACK_LIMITS.into_iter().zip(validators) {
            spend(limit.saturating_mul(pass));
            let options =
                jsonschema::options().with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(limit));
            let validator = validator.get_or_init(|| options.build(&json!({"pattern": self.source})).ok());
            match validator.as_ref().map(|validator| validator.validate(value)) {
                Some(Ok(())) => return true,
                Some(Err(error)) if matches!(error.kind(), ValidationErrorKind::Pattern { .. }) => return false,
                _ => {}
            }
        }
        // Abort the validation: neither result is safe, since a `not` would turn "no match" into a pass.
        spend(usize::MAX);
        false
    }
}

pub(super) fn clear_caches() {
    CACHES.with_borrow_mut(BTreeMap::clear);
}

fn linear_engine(source: &Value) -> Option<RegexEngine> {
    let options = jsonschema::options().with_pattern_options(PatternOptions::regex());
    Some(RegexEngine::Linear { validator: options.build(&json!({"pattern": source})).ok()?, dfa: OnceLock::new() })
}

fn backtracking_engine() -> RegexEngine {
    RegexEngine::Backtracking(Box::default())
}

fn lazy_dfa(source: &str) -> Option<Box<DFA>> {
    let config =
        DFA::config().cache_capacity(MAX_DFA_BYTES).minimum_cache_clear_count(Some(0)).unicode_word_boundary(true);
    DFA::builder().configure(config).build(&jsonschema_regex::to_rust_regex(source).ok()?).ok().map(Box::new)
}

/// Estimates the number of states. A count such as `{9}` adds states, and one on a group multiplies them.
fn estimate_states(source: &str) -> usize {
    let (mut states, mut before) = (source.len(), "");
    for (index, piece) in source.split('{').enumerate() {
        if index > 0 {
            let counts = piece.split('}').next().unwrap_or_default().split(',');
            let count = counts.filter_map(|count| count.trim().parse().ok()).max().unwrap_or(1_usize);
            let multiplies = before.trim_end().ends_with([')', '}', '?', '*', '+']);
            states = if multiplies { states.saturating_mul(count.max(1)) } else { states.saturating_add(count) };
        }
        before = piece;
    }
    states.min(MAX_STATES)
}
