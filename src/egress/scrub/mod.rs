//! The scrubber, which finds secrets in an upstream's response, in any of many encodings, and overwrites them.
//!
//! A *form* is a byte string that would reveal a secret, such as its base64. A *layer* is an encoding of the response,
//! such as percent-encoding, that is decoded before the forms are searched for again.

mod entities;
mod fields;
mod forms;
mod hexdump;
mod layer;
mod limits;
mod runs;
mod search;
mod stream;
mod unescape;
mod wrapping;

use std::ops::Range;

use aho_corasick::BuildError;

pub(super) use self::fields::FieldScrubber;
use self::layer::Layer;
use self::search::FormSearcher;
pub(super) use self::stream::ScrubStream;
use crate::secret::Secret;

/// These layers are decoded in order, skipping any that the text does not contain.
const LAYERS: &[Layer] = &[Layer::WideText, Layer::Escapes, Layer::WideText, Layer::Escapes, Layer::Escapes];
/// After `LAYERS`, each of these sequences is tried if the text contains its first layer. They are tried separately,
/// because decoding one would remove bytes that another needs.
const LAST_LAYERS: &[&[Layer]] = &[
    &[Layer::LineBreaks, Layer::Escapes],
    &[Layer::QuotedPrintable, Layer::Escapes, Layer::Escapes],
    &[Layer::Separators],
    &[Layer::Hexdump],
];
/// A shorter secret could be in a header's or a host's name by chance.
const MIN_BYTES_IN_NAME: usize = 8;
/// Shorter header values are never wrapped, so most headers skip the search for wrapped base64.
const MIN_WRAPPED_HEADER_BYTES: usize = 32;

pub struct Scrubber {
    forms: FormSearcher,
    /// Searched for only in a text that contains one of `forms`.
    later_pieces: FormSearcher,
    shortest: usize,
    /// The secrets in lower case, to search header and host names, which arrive in lower case.
    lower_case: Vec<Secret>,
}

impl Scrubber {
    pub fn new(secrets: &[Secret]) -> Result<Self, BuildError> {
        let [forms, later_pieces] = forms::derive(secrets);
        let short = secrets.iter().map(Secret::expose).filter(|text| (MIN_BYTES_IN_NAME..=256).contains(&text.len()));
        Ok(Self {
            shortest: forms.iter().map(Vec::len).min().unwrap_or(usize::MAX),
            forms: FormSearcher::new(forms)?,
            later_pieces: FormSearcher::new(later_pieces)?,
            lower_case: short.map(|text| Secret::new(text.to_lowercase())).collect(),
        })
    }

    pub fn has_secret(&self, bytes: &[u8]) -> bool {
        !self.find(bytes).is_empty()
    }

    pub fn name_has_secret(&self, name: &str) -> bool {
        self.lower_case.iter().any(|secret| name.len() >= secret.expose().len() && name.contains(secret.expose()))
            || self.shortest >= MIN_BYTES_IN_NAME && self.has_secret(name.as_bytes())
    }

    /// Returns `bytes` with each byte of a secret replaced by `*`, or `None` if it contains no secret.
    pub fn scrubbed(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let found = self.find(bytes);
        (!found.is_empty()).then(|| masked(bytes, &found))
    }

    /// Like [`Self::scrubbed`], for a header's value, where the lines of wrapped base64 are joined by blanks.
    pub fn scrubbed_header(&self, value: &[u8]) -> Option<Vec<u8>> {
        let mut found = self.find(value);
        if value.len() > self.shortest.max(MIN_WRAPPED_HEADER_BYTES) {
            found.extend(
                self.find_with(|forms| self.find_decoded(forms, value, &[Layer::Blanks], &[]).unwrap_or_default()),
            );
        }
        (!found.is_empty()).then(|| masked(value, &found))
    }

    fn find(&self, text: &[u8]) -> Vec<Range<usize>> {
        if text.len() < self.shortest {
            return Vec::new();
        }
        let mut found = self.find_with(|forms| {
            let mut found = self.find_decoded_any(forms, text, LAYERS, LAST_LAYERS);
            forms.find(text, 0..text.len(), &mut found);
            found
        });
        layer::merge(&mut found);
        found
    }

    fn find_with(&self, search: impl Fn(&FormSearcher) -> Vec<Range<usize>>) -> Vec<Range<usize>> {
        let mut found = search(&self.forms);
        if !found.is_empty() {
            found.extend(search(&self.later_pieces));
        }
        found
    }

    fn find_decoded_any(
        &self,
        forms: &FormSearcher,
        text: &[u8],
        layers: &[Layer],
        last: &[&[Layer]],
    ) -> Vec<Range<usize>> {
        let mut untried = (0..layers.len()).filter(|at| !layers[..*at].contains(&layers[*at]));
        untried.find_map(|at| self.find_decoded(forms, text, &layers[at..], last)).unwrap_or_else(|| {
            last.iter().filter_map(|layers| self.find_decoded(forms, text, layers, &[])).flatten().collect()
        })
    }

    /// Decodes `layers` and searches the result. Returns `None` unless `text` contains the first of them.
    fn find_decoded(
        &self,
        forms: &FormSearcher,
        text: &[u8],
        layers: &[Layer],
        last: &[&[Layer]],
    ) -> Option<Vec<Range<usize>>> {
        let (layer, deeper) = layers.split_first()?;
        let view = layer.decode(text, self.shortest)?;
        let mut found = self.find_decoded_any(forms, &view.bytes, deeper, last);
        for changed in view.changed {
            forms.find(&view.bytes, changed, &mut found);
        }
        Some(layer.source_ranges(text, self.shortest, found))
    }
}

/// Overwrites `ranges` with `*`. Line breaks, indentation and zero bytes are kept, so that server-sent events, UTF-16
/// and UTF-32 stay valid. Ranges may reach past the end of `bytes`.
fn masked(bytes: &[u8], ranges: &[Range<usize>]) -> Vec<u8> {
    let mut masked = bytes.to_vec();
    for range in ranges {
        let mut at = range.start;
        while at < range.end.min(bytes.len()) {
            match bytes[at] {
                b'\n' | b'\r' => at += wrapping::indentation(&bytes[at + 1..]),
                0 => {}
                _ => masked[at] = b'*',
            }
            at += 1;
        }
    }
    masked
}

#[cfg(test)]
mod boundary_tests;
#[cfg(test)]
mod encoding_tests;
#[cfg(test)]
mod tests;
