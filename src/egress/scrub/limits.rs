//! Bounds on the length of the byte strings that the scrubber searches for.

/// Longer forms are searched for in pieces, so that the amount a stream holds back does not depend on their length.
pub(super) const MAX_FORM_BYTES: usize = 128;
/// A shorter run of base64, or a shorter line of a key file, would match by chance.
pub(super) const MIN_DERIVED_BYTES: usize = 6;
