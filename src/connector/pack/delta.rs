//! Applies a git delta: builds an object from its base and a list of copy and insert instructions.

use std::io::{BufReader, Read, Seek, SeekFrom, Write};

use super::entry::{read_byte, read_size};
use super::error::{PackError, Result};
use super::object::{ObjectHasher, ObjectKind};
use super::{CHUNK_BYTES, Extent, PackChecker, chunk_length};

/// A copy instruction with a length of zero means this length.
const DEFAULT_COPY_BYTES: u64 = 0x10000;

impl PackChecker<'_> {
    /// Also writes the object to `scratch`, just after `base`.
    pub(super) fn apply_delta(
        &mut self,
        delta: impl Read,
        kind: ObjectKind,
        base: Extent,
        scratch: &mut (impl Read + Write + Seek),
    ) -> Result<(ObjectHasher, Extent)> {
        let delta = &mut BufReader::new(delta);
        if read_size(delta)? != base.length {
            return Err(PackError::Malformed);
        }
        let made = Extent::new(base.start + base.length, read_size(delta)?)?;
        self.spend(made.length)?;
        let (mut object, mut buffer, mut written) = (ObjectHasher::new(kind, made.length, self.hash)?, Vec::new(), 0);
        while written < made.length {
            let (mut source, mut left) = read_instruction(delta)?;
            let is_outside_base = source.is_some_and(|from| from + left > base.length);
            if is_outside_base || written + buffer.len() as u64 + left > made.length {
                return Err(PackError::Malformed);
            }
            while left > 0 {
                self.check_stopped()?;
                let (filled, length) = (buffer.len(), chunk_length(left));
                buffer.resize(filled + length, 0);
                match &mut source {
                    Some(from) => {
                        scratch.seek(SeekFrom::Start(base.start + *from))?;
                        scratch.read_exact(&mut buffer[filled..])?;
                        *from += length as u64;
                    }
                    None => delta.read_exact(&mut buffer[filled..])?,
                }
                left -= length as u64;
                if buffer.len() >= CHUNK_BYTES || written + buffer.len() as u64 == made.length {
                    object.extend(&buffer)?;
                    scratch.seek(SeekFrom::Start(made.start + written))?;
                    scratch.write_all(&buffer)?;
                    written += buffer.len() as u64;
                    buffer.clear();
                }
            }
        }
        if delta.read(&mut [0])? == 0 { Ok((object, made)) } else { Err(PackError::Malformed) }
    }
}

/// Returns an offset in the base and a length. The offset is `None` for an insert, whose bytes follow the instruction.
fn read_instruction(delta: &mut impl Read) -> Result<(Option<u64>, u64)> {
    let first = read_byte(delta)?;
    if first & 0x80 == 0 {
        return if first == 0 { Err(PackError::Malformed) } else { Ok((None, first.into())) };
    }
    // Its low bits say which of four bytes of offset, and of three of length, follow.
    let mut fields = 0;
    for place in (0..7).filter(|place| first >> place & 1 == 1) {
        fields |= u64::from(read_byte(delta)?) << (8 * place);
    }
    let (offset, length) = (fields & 0xffff_ffff, fields >> 32);
    Ok((Some(offset), if length == 0 { DEFAULT_COPY_BYTES } else { length }))
}
