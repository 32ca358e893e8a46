//! A write-ahead file in the state folder, which holds records until the store has them.
//!
//! It is never fsynced, since the page cache outlives the process. The file is a sequence of frames, each a length, a
//! MAC and a payload, and a zero length ends it. It is overwritten in place, which is cheaper than appending and needs
//! no new disk space. Its owner keeps it locked, so an unlocked spool has been abandoned.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use super::ChainKey;

pub(super) const PREFIX: &str = "spool-";
/// Preallocated, so that calls in flight when the disk fills can still be recorded.
const RESERVED_BYTES: usize = 256 << 10;
const LENGTH_BYTES: usize = 4;
const FRAME_HEADER_BYTES: usize = LENGTH_BYTES + 32;
const END_MARKER: [u8; LENGTH_BYTES] = [0; LENGTH_BYTES];
static ZEROS: [u8; 64 << 10] = [0; 64 << 10];

pub(super) struct Spool {
    file: File,
    path: PathBuf,
    length: u64,
    pin: SpoolPin,
}

/// Prevents a spool from being cleared while it holds a frame that has no queued entry yet.
pub(super) type SpoolPin = Arc<()>;

impl Spool {
    pub fn create(folder: &Path, key: &ChainKey) -> io::Result<Self> {
        // Lock it before giving it its name, or a replay could take it for abandoned.
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.as_file().lock()?;
        file.write_all(&vec![0; RESERVED_BYTES])?;
        let path = folder.join(format!("{}{:016x}", file_prefix(key), rand::random::<u64>()));
        Ok(Self { file: file.persist(&path)?, path, length: 0, pin: SpoolPin::default() })
    }

    /// Returns the frame's offset.
    pub fn append(&mut self, SpoolFrame(bytes): &SpoolFrame) -> io::Result<u64> {
        let offset = self.length;
        self.file.write_all_at(bytes, offset)?;
        self.length += (bytes.len() - END_MARKER.len()) as u64;
        Ok(offset)
    }

    /// The frame at `offset` must have the same length.
    pub fn replace(&self, offset: u64, SpoolFrame(bytes): &SpoolFrame) -> io::Result<()> {
        self.file.write_all_at(&bytes[..bytes.len() - END_MARKER.len()], offset)
    }

    pub fn pin(&self) -> SpoolPin {
        self.pin.clone()
    }

    pub fn is_pinned(&self) -> bool {
        Arc::strong_count(&self.pin) > 1
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    pub fn clear(&mut self) {
        // Overwrite every frame, so that none outlasts its actor's erasure. If this fails, a replay finds that the store
        // has these records already.
        for offset in (0..self.length).step_by(ZEROS.len()) {
            self.file.write_all_at(&ZEROS[..ZEROS.len().min((self.length - offset) as usize)], offset).ok();
        }
        self.length = 0;
    }

    pub fn remove(&self) {
        std::fs::remove_file(&self.path).ok();
    }
}

/// The prefix depends on the key, since two stores may share a state folder.
pub(super) fn file_prefix(key: &ChainKey) -> String {
    let name: String = key.sign_spooled(b"").as_ref().iter().take(4).map(|byte| format!("{byte:02x}")).collect();
    format!("{PREFIX}{name}-")
}

/// An encoded frame, followed by the end marker.
pub(super) struct SpoolFrame(Vec<u8>);

impl SpoolFrame {
    /// The payload is `header` as JSON, a line feed, and `body`.
    pub fn new(key: &ChainKey, header: &impl Serialize, body: &[u8]) -> Self {
        let mut bytes = Vec::with_capacity(body.len() + 256);
        bytes.resize(FRAME_HEADER_BYTES, 0);
        // A header is strings and numbers, which always serialize.
        serde_json::to_writer(&mut bytes, header).ok();
        bytes.push(b'\n');
        bytes.extend_from_slice(body);
        let (head, payload) = bytes.split_at_mut(FRAME_HEADER_BYTES);
        head[..LENGTH_BYTES].copy_from_slice(&(payload.len() as u32).to_le_bytes());
        head[LENGTH_BYTES..].copy_from_slice(key.sign_spooled(payload).as_ref());
        bytes.extend_from_slice(&END_MARKER);
        Self(bytes)
    }
}

/// Yields each frame's header and body, or `None` for a frame that is torn or modified.
pub(super) fn frames<'a>(key: &ChainKey, mut bytes: &'a [u8]) -> impl Iterator<Item = Option<(&'a str, &'a str)>> {
    std::iter::from_fn(move || {
        let length = u32::from_le_bytes(*bytes.first_chunk().filter(|length| **length != END_MARKER)?);
        let (head, payload) =
            bytes.split_off(..FRAME_HEADER_BYTES.checked_add(length as usize)?)?.split_at(FRAME_HEADER_BYTES);
        let is_intact = key.sign_spooled(payload).as_ref() == &head[LENGTH_BYTES..];
        Some(str::from_utf8(payload).ok().filter(|_| is_intact).and_then(|payload| payload.split_once('\n')))
    })
}
