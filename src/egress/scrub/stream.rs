//! Scrubbing across the borders of a stream's pieces.
//!
//! What is held back is decided without the secret, by line breaks, lengths and alphabets. Holding just what looks like
//! the start of the secret would let a guest guess it, byte by byte, from what stalls.

use std::ops::Range;
use std::sync::Arc;

use bytes::{Bytes, BytesMut};

use super::forms::MAX_FORM_BYTES;
use super::layer::{ESCAPE_DEPTH, escape_start, merge};
use super::{Scrubber, masked, wrapping};

/// More than any form can take up: a byte is at most six when escaped, and 36 when escaped twice.
pub(super) const WINDOW: usize = 64 * MAX_FORM_BYTES;
/// As much as a form takes up when it is wrapped, with indentation or separators.
const WRAPPED_WINDOW: usize = 16 * MAX_FORM_BYTES;
/// A surrogate pair, escaped twice.
const MAX_ESCAPE_BYTES: usize = 72;
/// It ends a line, since no spelling of a secret holds it, and it is of no use late.
const GIT_KEEP_ALIVE: &[u8] = b"0005\x01";

pub(in crate::egress) struct ScrubStream {
    scrubber: Arc<Scrubber>,
    /// The unfinished line or wrapped block, as it came.
    pub(super) held: BytesMut,
    /// How much of `held` has gone out already: the lines in which a wrapped secret may have begun, or the start of an
    /// escape. Without that, a run of backslashes would pair up differently, and hide a secret after it.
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
        let lines_end = match memchr::memrchr2(b'\n', b'\r', &piece) {
            _ if piece.ends_with(GIT_KEEP_ALIVE) => total,
            found => found.map_or(0, |at| self.held.len() + at + 1),
        };
        // Waiting for two windows means that no byte is searched more than twice.
        let is_long_line = total - lines_end.max(self.lead) > 2 * WINDOW;
        if !last && !is_long_line && lines_end == 0 {
            self.held.extend_from_slice(&piece);
            return Bytes::new();
        }
        let text = if self.held.is_empty() {
            piece
        } else {
            self.held.extend_from_slice(&piece);
            std::mem::take(&mut self.held).freeze()
        };
        let (keep, release, search) = if last {
            (total, total, total)
        } else if is_long_line {
            (whole_escapes_from(&text, total - WINDOW), total - WINDOW, total)
        } else {
            let near = lines_end.saturating_sub(WRAPPED_WINDOW);
            let paragraph = near + wrapping::paragraph_start(&text[near..lines_end]);
            let release = (lines_end - wrapping::unfinished(&text[paragraph..lines_end])).max(self.lead);
            (paragraph.min(release), release, lines_end)
        };
        let mut found = self.scrubber.find(&text[..search]);
        found.append(&mut self.carried);
        merge(&mut found);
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
    let from = text[..cut].iter().rposition(|byte| !byte.is_ascii_graphic()).unwrap_or(0);
    (from + escape_start(&text[from..cut + MAX_ESCAPE_BYTES], cut - from, ESCAPE_DEPTH)).max(cut - MAX_ESCAPE_BYTES)
}
