//! A git pack that has been checked whole, and from which single objects can be read.
//!
//! Ids and objects are gitoxide's. Framing and deltas are read here, since `gix-pack` maps a named file into memory and
//! builds each object there whole.

mod check;
mod delta;
mod entry;
mod error;
mod object;
#[cfg(test)]
mod tests;

use std::io::{BufReader, Cursor, Read, Seek, SeekFrom};

use gix_hash::ObjectId;
use gix_object::Kind;

use self::delta::{Delta, Extent};
use self::entry::{DeltaBase, EntryContent, PackEntry};
pub use self::error::PackError;
use self::error::Result;
pub(super) use self::object::{commit_links, is_regular_tree};

/// What it costs to seek to an entry and start to inflate it, in bytes of a budget.
const ENTRY_COST: u64 = 4096;

pub trait PackFile: Read + Seek + Send {}

impl<T: Read + Seek + Send> PackFile for T {}

pub struct Pack {
    file: BufReader<Box<dyn PackFile>>,
    hash: gix_hash::Kind,
    /// Sorted by id.
    index: Vec<IndexEntry>,
    /// One of its trees that git could not have written.
    pub(super) irregular_tree: Option<ObjectId>,
}

struct IndexEntry {
    id: ObjectId,
    kind: Kind,
    offset: u32,
}

impl Pack {
    /// `None` if the pack does not hold the object.
    pub fn kind_of(&self, id: &ObjectId) -> Option<Kind> {
        self.find(id).map(|entry| entry.kind)
    }

    /// `None` if the object, or one of its delta bases, has more than `max_bytes`. The work is taken from `budget`.
    pub fn read(&mut self, id: &ObjectId, max_bytes: u64, budget: &mut u64) -> Result<Option<Vec<u8>>> {
        let mut spend = |bytes: u64| {
            *budget = budget.checked_sub(bytes).ok_or(PackError::TooLarge("it takes too much work to read"))?;
            Ok::<_, PackError>(())
        };
        let (mut offset, mut deltas) = (self.offset_of(id)?, Vec::new());
        let whole = loop {
            spend(ENTRY_COST)?;
            let entry = self.entry_at(offset)?;
            let EntryContent::Delta(base) = entry.content else { break entry };
            deltas.push(offset);
            offset = match base {
                DeltaBase::Offset(offset) => offset,
                DeltaBase::Id(id) => self.offset_of(&id)?,
            };
        };
        if whole.size > max_bytes {
            return Ok(None);
        }
        spend(whole.size)?;
        let mut object = Cursor::new(Vec::new());
        whole.inflate(&mut self.file, |data| Ok(data.read_to_end(object.get_mut())?))?;
        for offset in deltas.into_iter().rev() {
            let (entry, base_bytes) = (self.entry_at(offset)?, object.get_ref().len());
            let base = Extent::new(0, base_bytes as u64)?;
            let data_start = self.file.stream_position()?;
            let length = Delta::open(flate2::bufread::ZlibDecoder::new(&mut self.file), base)?.made.length;
            if length > max_bytes {
                return Ok(None);
            }
            spend(entry.size + length)?;
            self.file.seek(SeekFrom::Start(data_start))?;
            entry.inflate(&mut self.file, |data| Delta::open(data, base)?.apply(&mut object, |_| Ok(())))?;
            object.get_mut().drain(..base_bytes);
        }
        Ok(Some(object.into_inner()))
    }

    pub fn index_bytes(&self) -> usize {
        size_of_val(&self.index[..])
    }

    pub fn into_file(self) -> Box<dyn PackFile> {
        self.file.into_inner()
    }

    fn find(&self, id: &ObjectId) -> Option<&IndexEntry> {
        self.index.binary_search_by(|entry| entry.id.cmp(id)).ok().map(|place| &self.index[place])
    }

    fn offset_of(&self, id: &ObjectId) -> Result<u64> {
        self.find(id).map(|entry| entry.offset.into()).ok_or(PackError::Thin)
    }

    fn entry_at(&mut self, offset: u64) -> Result<PackEntry> {
        self.file.seek(SeekFrom::Start(offset))?;
        PackEntry::read(&mut self.file, self.hash)
    }
}
