//! The nouns that every layer shares. Nothing here does I/O.

pub mod activity;
pub mod approval;
pub mod credential;
pub mod host;
pub mod jq;
pub mod json;
pub mod notation;
pub mod path;
pub mod problem;
pub mod record;
pub mod refusal;
pub mod route;
pub mod suggestion;
pub mod text;
pub mod workspace;

/// A fresh id that sorts by time and cannot be guessed, such as `call_019b5…`.
pub fn new_id(prefix: &str) -> String {
    format!("{prefix}_{:011x}{:016x}", jiff::Timestamp::now().as_millisecond(), rand::random::<u64>())
}
