//! Decodes one layer of encoding, and maps matches in the result back to the original text. Encoders differ in what
//! they escape and where they break lines, so their output cannot be searched for directly.

use std::ops::Range;

use super::limits::MAX_FORM_BYTES;
use super::{hexdump, runs, unescape, wrapping};

/// How many nested layers of escaping are decoded, as for a URL in a page inside a JSON string.
pub(super) const ESCAPE_DEPTH: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layer {
    /// Percent-encoding, backslashes and HTML entities. Decoding them together saves passes over the text.
    Escapes,
    QuotedPrintable,
    /// The zero bytes of UTF-16 and UTF-32.
    WideText,
    LineBreaks,
    /// Spaces and tabs, which replace line breaks in a header value.
    Blanks,
    /// The separators between bytes that are written as numbers.
    Separators,
    Hexdump,
}

/// A text with one layer decoded.
pub(super) struct DecodedText {
    pub bytes: Vec<u8>,
    /// The ranges around decoded bytes. Only these can contain a form that the original text does not.
    pub changed: Vec<Range<usize>>,
}

impl Layer {
    /// Calls `edit` with each encoded range of `text` and its decoding, in order. No form is shorter than `shortest`.
    pub fn for_each_edit(self, text: &[u8], shortest: usize, edit: impl FnMut(Range<usize>, &[u8])) {
        match self {
            Self::Escapes => unescape::escapes(text, edit),
            Self::QuotedPrintable => unescape::quoted_printable(text, edit),
            Self::WideText => runs::zero_bytes(text, shortest, edit),
            Self::LineBreaks => wrapping::line_breaks(text, edit),
            Self::Blanks => wrapping::blanks(text, edit),
            Self::Separators => runs::separators(text, shortest, edit),
            Self::Hexdump => hexdump::rows(text, edit),
        }
    }

    /// Returns `None` if `text` does not contain this layer.
    pub fn decode(self, text: &[u8], shortest: usize) -> Option<DecodedText> {
        let (mut bytes, mut changed, mut copied) = (Vec::new(), Vec::<Range<usize>>::new(), 0);
        self.for_each_edit(text, shortest, |source, decoded| {
            bytes.reserve(text.len() - copied);
            bytes.extend_from_slice(&text[copied..source.start]);
            let start = bytes.len().saturating_sub(MAX_FORM_BYTES);
            bytes.extend_from_slice(decoded);
            let end = bytes.len() + MAX_FORM_BYTES;
            match changed.last_mut() {
                Some(last) if last.end >= start => last.end = end,
                _ => changed.push(start..end),
            }
            copied = source.end;
        });
        let last = changed.last_mut()?;
        bytes.extend_from_slice(&text[copied..]);
        last.end = last.end.min(bytes.len());
        Some(DecodedText { bytes, changed })
    }

    /// Maps `ranges` of the decoded text back to `text`. It decodes again, as matches are rare and a map is large.
    pub fn source_ranges(self, text: &[u8], shortest: usize, mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
        if ranges.is_empty() {
            return ranges;
        }
        merge(&mut ranges);
        let mut ends = ranges.iter().flat_map(|range| [range.start, range.end - 1]).peekable();
        let (mut sources, mut in_view, mut in_text) = (Vec::new(), 0, 0);
        let mut pass = |source: Range<usize>, decoded: &[u8]| {
            let start = in_view + (source.start - in_text);
            while let Some(at) = ends.next_if(|at| *at < start + decoded.len()) {
                let unchanged = in_text + (at - in_view);
                sources.push(if at < start { unchanged..unchanged + 1 } else { source.clone() });
            }
            (in_view, in_text) = (start + decoded.len(), source.end);
        };
        self.for_each_edit(text, shortest, &mut pass);
        pass(text.len()..text.len(), &[]);
        sources.chunks_exact(2).map(|ends| ends[0].start..ends[1].end).collect()
    }
}

/// Sorts `ranges`, and joins those that overlap.
pub(super) fn merge(ranges: &mut Vec<Range<usize>>) {
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
}

/// The start of the escape, up to `depth` layers deep, that holds the byte `at`; or else `at`.
pub(super) fn escape_start(text: &[u8], at: usize, depth: usize) -> usize {
    let Some(view) = (depth > 0).then(|| Layer::Escapes.decode(text, 0)).flatten() else { return at };
    let mut in_view = at;
    unescape::escapes(text, |source, decoded| {
        if source.end <= at {
            in_view -= source.len() - decoded.len();
        } else if source.start < at {
            in_view -= at - source.start;
        }
    });
    let start = escape_start(&view.bytes, in_view, depth - 1);
    Layer::Escapes
        .source_ranges(text, 0, Vec::from_iter(Some(start..start + 1)))
        .first()
        .map_or(at, |source| source.start)
}
