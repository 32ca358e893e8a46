//! The framing of a pack, as gitformat-pack(5) describes it.

use std::io::{BufRead, Read, Seek};

use flate2::bufread::ZlibDecoder;
use gix_hash::ObjectId;
use gix_object::Kind;

use super::error::{PackError, Result};

#[derive(Clone, Copy)]
pub(super) struct PackEntry {
    pub offset: u64,
    pub content: EntryContent,
    /// The size of its data once inflated.
    pub size: u64,
}

#[derive(Clone, Copy)]
pub(super) enum EntryContent {
    Whole(Kind),
    Delta(DeltaBase),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum DeltaBase {
    Offset(u64),
    Id(ObjectId),
}

/// Returns the number of entries.
pub(super) fn read_pack_header(pack: &mut impl Read) -> Result<usize> {
    let mut header = [0; 12];
    pack.read_exact(&mut header)?;
    match header {
        [b'P', b'A', b'C', b'K', 0, 0, 0, 2 | 3, count @ ..] => Ok(u32::from_be_bytes(count) as usize),
        _ => Err(PackError::Malformed),
    }
}

impl PackEntry {
    /// Leaves `pack` at the entry's data.
    pub fn read(pack: &mut (impl Read + Seek), hash: gix_hash::Kind) -> Result<Self> {
        let (offset, first) = (pack.stream_position()?, read_byte(pack)?);
        let high_bits = if first & 0x80 == 0 { 0 } else { read_size(pack)? };
        let content = match first >> 4 & 7 {
            1 => EntryContent::Whole(Kind::Commit),
            2 => EntryContent::Whole(Kind::Tree),
            3 => EntryContent::Whole(Kind::Blob),
            4 => EntryContent::Whole(Kind::Tag),
            6 => EntryContent::Delta(DeltaBase::Offset(
                offset.checked_sub(read_distance(pack)?).ok_or(PackError::Malformed)?,
            )),
            7 => {
                let mut id = hash.null();
                pack.read_exact(id.as_mut_slice())?;
                EntryContent::Delta(DeltaBase::Id(id))
            }
            _ => return Err(PackError::Malformed),
        };
        Ok(Self { offset, content, size: high_bits << 4 | u64::from(first & 0x0f) })
    }

    /// `read` must consume all of the data. Leaves `pack` at the next entry.
    pub fn inflate<T>(&self, pack: &mut impl BufRead, read: impl FnOnce(&mut dyn Read) -> Result<T>) -> Result<T> {
        // Limit the compressed size, since padding could smuggle data. No compressor adds this much overhead.
        let mut stream = ZlibDecoder::new(pack.take(self.size + self.size / 4 + 128));
        let made = read(&mut (&mut stream).take(self.size))?;
        let has_ended = stream.read(&mut [0])? == 0;
        if has_ended && stream.total_out() == self.size { Ok(made) } else { Err(PackError::Malformed) }
    }
}

pub(super) fn read_byte(data: &mut impl Read) -> Result<u8> {
    let mut byte = [0];
    data.read_exact(&mut byte)?;
    Ok(byte[0])
}

/// Reads a varint with seven bits per byte, the lowest first.
pub(super) fn read_size(data: &mut impl Read) -> Result<u64> {
    let mut size = 0;
    for place in 0..MAX_VARINT_BYTES {
        let byte = read_byte(data)?;
        size |= u64::from(byte & 0x7f) << (7 * place);
        if byte & 0x80 == 0 {
            return Ok(size);
        }
    }
    Err(PackError::Malformed)
}

/// Reads a varint with seven bits per byte, the highest first. Each length's range starts where the previous one ends.
fn read_distance(data: &mut impl Read) -> Result<u64> {
    let mut distance = 0;
    for _ in 0..MAX_VARINT_BYTES {
        let byte = read_byte(data)?;
        distance |= u64::from(byte & 0x7f);
        if byte & 0x80 == 0 {
            return Ok(distance);
        }
        distance = (distance + 1) << 7;
    }
    Err(PackError::Malformed)
}

/// A varint of this length holds far more than any limit here needs, and cannot overflow a `u64`.
const MAX_VARINT_BYTES: u32 = 7;
