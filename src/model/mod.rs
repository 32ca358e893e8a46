//! The data types that every layer shares. Nothing here does I/O.

pub mod activity;
pub mod approval;
pub mod autonomy;
pub mod command_rule;
pub mod credential;
pub mod footprint;
pub mod git_packet;
pub mod hidden_text;
pub mod host;
pub mod host_list;
pub mod host_question;
pub mod host_template;
pub mod incarnation;
pub mod jq;
pub mod json;
pub mod notation;
pub mod path;
pub mod phrase;
pub mod problem;
pub mod published_port;
pub mod push;
pub mod receipt;
pub mod record;
pub mod refusal;
pub mod request;
pub mod route;
pub mod scope;
pub mod stored_json;
pub mod suggestion;
pub mod text;
pub mod value_rule;
pub mod workspace;

use std::fmt::Write;

/// A fresh id that sorts by time and cannot be guessed, such as `call_019b5…`.
pub fn new_id(prefix: &str) -> String {
    new_id_at(prefix, jiff::Timestamp::now())
}

/// Returns when `new_id` made `id`.
pub fn time_of_id(id: &str) -> Option<jiff::Timestamp> {
    let number = u128::from_str_radix(id.rsplit_once('_')?.1, 16).ok()?;
    jiff::Timestamp::from_millisecond((number >> 64) as i64).ok()
}

/// Returns an upper bound on the ids made up to `time`.
pub fn last_id_at(prefix: &str, time: jiff::Timestamp) -> String {
    format_id(prefix, time, u64::MAX)
}

fn new_id_at(prefix: &str, time: jiff::Timestamp) -> String {
    format_id(prefix, time, rand::random())
}

fn format_id(prefix: &str, time: jiff::Timestamp, random: u64) -> String {
    const DIGITS: usize = 27;
    let number = (time.as_millisecond() as u128) << 64 | u128::from(random);
    let mut id = String::with_capacity(prefix.len() + 1 + DIGITS);
    write!(id, "{prefix}_{number:0DIGITS$x}").ok();
    id
}
