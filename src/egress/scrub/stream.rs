//! Scrubs a stream, in which a secret may be split across pieces.
//!
//! Only line breaks, lengths and alphabets decide what is held back, never the secret. Holding back just a prefix of
//! the secret would be a timing side channel, through which a guest could guess it byte by byte.

use std::ops::Range;
use std::sync::Arc;

use bytes::{Bytes, BytesMut};

use super::layer::{ESCAPE_DEPTH, escape_start, merge};
use super::limits::MAX_FORM_BYTES;
use super::{Scrubber, masked, wrapping};

/// More than any form can take up: a byte is at most six when escaped, and 36 when escaped twice.
pub(super) const WINDOW: usize = 64 * MAX_FORM_BYTES;
/// The most that a form takes up when it is wrapped, with indentation or separators.
const WRAPPED_WINDOW: usize = 16 * MAX_FORM_BYTES;
/// The longest escape is a surrogate pair that is escaped twice.
const MAX_ESCAPE_BYTES: usize = 72;
/// Git's keep-alive packet is treated as a line end: no form contains it, and holding it back would defeat it.
const GIT_KEEP_ALIVE: &[u8] = b"0005\x01";

pub(in crate::egress) struct ScrubStream {
    scrubber: Arc<Scrubber>,
    /// The unfinished line or wrapped block, not yet scrubbed.
    pub(super) held: BytesMut,
    /// How much of `held` has gone out already: the lines in which a wrapped secret may have begun, or the start of an
    /// escape. Without that, a run of backslashes would pair up differently, and hide a secret after it.
    already_released: usize,
    /// Parts of `held` that belong to a secret found earlier.
    carried: Vec<Range<usize>>,
}

impl ScrubStream {
    pub fn new(scrubber: Arc<Scrubber>) -> Self {
        Self { scrubber, held: BytesMut::new(), already_released: 0, carried: Vec::new() }
    }

    pub fn scrubber(&self) -> &Arc<Scrubber> {
        &self.scrubber
    }

    /// Adds a piece, and returns the scrubbed bytes that can be released now.
    pub fn push(&mut self, piece: Bytes, last: bool) -> Bytes {
        let total = self.held.len() + piece.len();
        let lines_end = match memchr::memrchr2(b'\n', b'\r', &piece) {
            _ if piece.ends_with(GIT_KEEP_ALIVE) => total,
            found => found.map_or(0, |at| self.held.len() + at + 1),
        };
        // Waiting for two windows means that no byte is searched more than twice.
        let is_long_line = total - lines_end.max(self.already_released) > 2 * WINDOW;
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
            (escape_boundary(&text, total - WINDOW), total - WINDOW, total)
        } else {
            let near = lines_end.saturating_sub(WRAPPED_WINDOW);
            let paragraph = near + wrapping::paragraph_start(&text[near..lines_end]);
            let release =
                (lines_end - wrapping::unfinished_encoding_len(&text[paragraph..lines_end])).max(self.already_released);
            (paragraph.min(release), release, lines_end)
        };
        let mut found = self.scrubber.find(&text[..search]);
        found.append(&mut self.carried);
        merge(&mut found);
        let fresh = std::mem::replace(&mut self.already_released, release - keep);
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

/// The last offset up to `cut` that is not inside an escape, so that unescaping can resume there.
fn escape_boundary(text: &[u8], cut: usize) -> usize {
    let from = text[..cut].iter().rposition(|byte| !byte.is_ascii_graphic()).unwrap_or(0);
    (from + escape_start(&text[from..cut + MAX_ESCAPE_BYTES], cut - from, ESCAPE_DEPTH)).max(cut - MAX_ESCAPE_BYTES)
}
