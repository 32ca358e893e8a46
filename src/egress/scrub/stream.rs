//! Scrubbing across the borders of a stream's pieces.
//!
//! What is held back depends on line breaks and lengths alone. Holding just what looks like the start of the
//! secret would let a guest guess it, byte by byte, from what stalls.

use std::ops::Range;
use std::sync::Arc;

use bytes::{Bytes, BytesMut};

use super::forms::LONGEST_FORM;
use super::unescape::{can_be_in_escape, escape_start};
use super::{ESCAPE_DEPTH, Scrubber, masked};

/// More than any form can take up: a byte is at most six when escaped, and 36 when escaped twice.
pub(super) const WINDOW: usize = 64 * LONGEST_FORM;
/// A surrogate pair, escaped twice.
const LONGEST_ESCAPE: usize = 72;

pub(in crate::egress) struct ScrubStream {
    scrubber: Arc<Scrubber>,
    /// The unfinished line, as it came.
    pub(super) held: BytesMut,
    /// How much of `held` has gone out already: the start of an escape. Without it, a run of backslashes would pair
    /// up differently, and hide a secret after it.
    lead: usize,
    /// Parts of `held` that belong to a secret found earlier.
    carried: Vec<Range<usize>>,
}

impl ScrubStream {
    pub fn new(scrubber: Arc<Scrubber>) -> Self {
        Self { scrubber, held: BytesMut::new(), lead: 0, carried: Vec::new() }
    }

    pub fn scrubber(&self) -> &Arc<Scrubber> {
        &self.scrubber
    }

    /// Gives what may go out now.
    pub fn push(&mut self, piece: Bytes, last: bool) -> Bytes {
        let total = self.held.len() + piece.len();
        let lines_end = memchr::memrchr2(b'\n', b'\r', &piece).map_or(0, |at| self.held.len() + at + 1);
        let (release, search) = if last {
            (total, total)
        } else if total - lines_end.max(self.lead) > 2 * WINDOW {
            // Waiting for two windows means that no byte is searched more than twice.
            (total - WINDOW, total)
        } else {
            (lines_end, lines_end)
        };
        if release == 0 {
            self.held.extend_from_slice(&piece);
            return Bytes::new();
        }
        let text = if self.held.is_empty() {
            piece
        } else {
            self.held.extend_from_slice(&piece);
            std::mem::take(&mut self.held).freeze()
        };
        let mut found = self.scrubber.find(&text[..search], ESCAPE_DEPTH);
        found.append(&mut self.carried);
        let keep = if release < search { whole_escapes_from(&text, release) } else { release };
        let fresh = std::mem::replace(&mut self.lead, release - keep);
        self.held.extend_from_slice(&text[keep..]);
        let beyond = found.iter().filter(|range| range.end > release);
        self.carried.extend(beyond.map(|range| range.start.saturating_sub(keep)..range.end - keep));
        if found.is_empty() {
            text.slice(fresh..release)
        } else {
            Bytes::from(masked(&text[..release], &found)).slice(fresh..)
        }
    }
}

/// The last place up to `cut` from which `text` unescapes as it does from its start.
fn whole_escapes_from(text: &[u8], cut: usize) -> usize {
    let from = text[..cut].iter().rposition(|byte| !can_be_in_escape(*byte)).unwrap_or(0);
    (from + escape_start(&text[from..cut + LONGEST_ESCAPE], cut - from, ESCAPE_DEPTH)).max(cut - LONGEST_ESCAPE)
}
