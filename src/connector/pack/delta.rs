//! Applies a git delta: builds an object from its base and a list of copy and insert instructions.

use std::io::{BufReader, Read, Seek, SeekFrom, Write};

use super::entry::{read_byte, read_size};
use super::error::{PackError, Result};

pub(super) const CHUNK_BYTES: usize = 64 * 1024;
/// The scratch file holds an object and its chain of delta bases.
const MAX_SCRATCH_BYTES: u64 = 4 << 30;
/// A copy instruction with a length of zero means this length.
const DEFAULT_COPY_BYTES: u64 = 0x10000;

/// An object's place in the scratch file.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub start: u64,
    pub length: u64,
}

impl Extent {
    pub fn new(start: u64, length: u64) -> Result<Self> {
        if start.saturating_add(length) > MAX_SCRATCH_BYTES {
            return Err(PackError::TooLarge("a chain of its deltas unpacks to more than 4 GiB"));
        }
        Ok(Self { start, length })
    }
}

pub(super) struct Delta<R> {
    instructions: BufReader<R>,
    base: Extent,
    /// Where the object will be: just after its base.
    pub made: Extent,
}

impl<R: Read> Delta<R> {
    /// Reads only the sizes, so that the caller can refuse the object before any work is done on it.
    pub fn open(data: R, base: Extent) -> Result<Self> {
        let mut instructions = BufReader::new(data);
        if read_size(&mut instructions)? != base.length {
            return Err(PackError::Malformed);
        }
        let made = Extent::new(base.start + base.length, read_size(&mut instructions)?)?;
        Ok(Self { instructions, base, made })
    }

    /// Writes the object to `scratch`, and gives each chunk of it to `visit`.
    pub fn apply(
        self,
        scratch: &mut (impl Read + Write + Seek),
        mut visit: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let Self { mut instructions, base, made } = self;
        let (mut buffer, mut written) = (Vec::new(), 0);
        while written < made.length {
            let (mut source, mut left) = read_instruction(&mut instructions)?;
            let is_outside_base = source.is_some_and(|from| from + left > base.length);
            if is_outside_base || written + buffer.len() as u64 + left > made.length {
                return Err(PackError::Malformed);
            }
            while left > 0 {
                let (filled, length) = (buffer.len(), chunk_length(left));
                buffer.resize(filled + length, 0);
                match &mut source {
                    Some(from) => {
                        scratch.seek(SeekFrom::Start(base.start + *from))?;
                        scratch.read_exact(&mut buffer[filled..])?;
                        *from += length as u64;
                    }
                    None => instructions.read_exact(&mut buffer[filled..])?,
                }
                left -= length as u64;
                if buffer.len() >= CHUNK_BYTES || written + buffer.len() as u64 == made.length {
                    visit(&buffer)?;
                    scratch.seek(SeekFrom::Start(made.start + written))?;
                    scratch.write_all(&buffer)?;
                    written += buffer.len() as u64;
                    buffer.clear();
                }
            }
        }
        if instructions.read(&mut [0])? == 0 { Ok(()) } else { Err(PackError::Malformed) }
    }
}

pub(super) fn chunk_length(left: u64) -> usize {
    left.min(CHUNK_BYTES as u64) as usize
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
