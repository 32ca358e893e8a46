//! Of `egress`, only the scrubber.

// The gateway's other uses of it are not here.
#[allow(dead_code, unused_imports)]
#[path = "../../../src/egress/scrub/mod.rs"]
mod scrub;

use std::sync::Arc;

use bytes::Bytes;

pub use self::scrub::Scrubber;

/// What a guest receives of a response that comes in `pieces`, piece by piece.
pub fn scrub_stream(scrubber: Arc<Scrubber>, pieces: &[&[u8]]) -> Vec<Bytes> {
    let mut stream = scrub::ScrubStream::new(scrubber);
    let mut released: Vec<_> = pieces.iter().map(|piece| stream.push(Bytes::copy_from_slice(piece), false)).collect();
    released.push(stream.push(Bytes::new(), true));
    released
}
