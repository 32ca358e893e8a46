//! What is kept of a held call for a while after its request has been erased, so that a person can see what came of it.

use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::phrase::Phrase;

/// How long a receipt outlasts its approval's `expires_at`.
pub const RECEIPT_LIFETIME: SignedDuration = SignedDuration::from_hours(24);
pub const MAX_EXCERPT_BYTES: usize = 16 << 10;

/// It is stored encrypted, since both parts can repeat the call's arguments.
#[derive(Default, Serialize, Deserialize)]
pub struct Receipt {
    pub title: Option<Phrase>,
    pub response: Option<ResponseExcerpt>,
}

/// The start of the upstream's response to a write, scrubbed as a guest's is.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ResponseExcerpt {
    /// At most 16 KiB. Bytes that are not UTF-8 are replaced.
    pub body: String,
    /// Whether the response was longer, or did not arrive whole.
    pub is_truncated: bool,
}
