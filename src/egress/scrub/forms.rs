//! The byte strings that give a secret away.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};

use crate::secret::Secret;

/// Longer forms are looked for piece by piece, so that how much a stream holds back need not depend on them.
pub(super) const LONGEST_FORM: usize = 128;
/// A shorter run of base64, or a shorter line of a key file, would turn up by chance.
const SHORTEST_DERIVED: usize = 6;

/// None is empty or holds a line break.
pub(super) fn of(secrets: &[Secret]) -> Vec<Vec<u8>> {
    let mut forms = Vec::new();
    for text in secrets.iter().map(Secret::expose) {
        let one_line = text.replace(['\r', '\n'], "");
        let mut derived: Vec<String> = text.split(['\r', '\n']).map(String::from).collect();
        derived.push(one_line.replace(' ', "+"));
        // Unescaping finds these too, unless a stray `%` just before them shifts it.
        derived.push(url::form_urlencoded::byte_serialize(text.as_bytes()).collect());
        let encodings = (0..3).map(|shift| base64_at(text.as_bytes(), shift)).chain([STANDARD.encode(text)]);
        derived.extend(encodings.flat_map(|encoded| [encoded.replace('+', "-").replace('/', "_"), encoded]));
        derived.retain(|form| form.len() >= SHORTEST_DERIVED);
        for form in derived.iter().chain([&one_line]).map(String::as_bytes) {
            // The last piece overlaps its neighbour, so that none is short enough to be guessed.
            let last = &form[form.len().saturating_sub(LONGEST_FORM)..];
            forms
                .extend(form.chunks_exact(LONGEST_FORM).chain([last]).filter(|piece| !piece.is_empty()).map(Vec::from));
        }
    }
    forms.sort();
    forms.dedup();
    forms
}

/// The characters that `bytes` alone decide, when they start `shift` bytes into a group of three.
fn base64_at(bytes: &[u8], shift: usize) -> String {
    let encoded = STANDARD_NO_PAD.encode([&[0; 2][..shift], bytes].concat());
    encoded.get((shift * 8).div_ceil(6)..(shift + bytes.len()) * 8 / 6).unwrap_or_default().into()
}
