//! Checks every byte of a pack, and that a push's pack holds only objects that are reachable from its new commits.
//!
//! An object's id is a hash of the ids that it references, so objects cannot form a cycle. All are therefore reachable
//! exactly if each is either a tip or referenced by another object of the pack, and no graph has to be kept.

use std::collections::HashMap;
use std::io::{BufReader, Read, Seek, SeekFrom, Write};

use gix_hash::ObjectId;
use gix_object::Kind;

use super::delta::{Delta, Extent, chunk_length};
use super::entry::{self, DeltaBase, EntryContent, PackEntry};
use super::error::{PackError, Result};
use super::object::{self, ANY_KIND, ObjectHasher, kind_bit};
use super::{IndexEntry, Pack, PackFile};

/// This counts the objects in the pack, and those that they reference.
pub(super) const MAX_OBJECTS: usize = 1_000_000;
const MAX_UNPACKED_BYTES: u64 = 16 << 30;

impl Pack {
    /// With `tips`, every object must be reachable from them. Deltas are resolved in `scratch`, so large files take
    /// no memory.
    pub fn check(
        file: Box<dyn PackFile>,
        hash: gix_hash::Kind,
        tips: Option<&[ObjectId]>,
        scratch: impl Read + Write + Seek,
        should_stop: &dyn Fn() -> bool,
    ) -> Result<Self> {
        let mut file = BufReader::new(file);
        let mut check = PackChecker { hash, should_stop, objects: HashMap::new(), unpacked: 0, irregular_tree: None };
        for tip in tips.unwrap_or_default() {
            check.mark(*tip)?.referenced_as = ANY_KIND;
        }
        // A push that only deletes has no pack.
        if let length @ 1.. = file.seek(SeekFrom::End(0))? {
            let end = length.checked_sub(hash.len_in_bytes() as u64).ok_or(PackError::Malformed)?;
            check.verify_checksum(&mut file, end)?;
            let entries = check.scan(&mut file, end)?;
            check.resolve_deltas(&mut file, scratch, entries)?;
        }
        let mut index = Vec::new();
        for (id, marks) in check.objects {
            let Some(kind) = marks.kind else { continue };
            if tips.is_some() && marks.referenced_as & kind_bit(kind) == 0 {
                return Err(PackError::Unreachable(id.to_string()));
            }
            index.push(IndexEntry { id, kind, offset: marks.offset });
        }
        index.sort_unstable_by_key(|entry| entry.id);
        index.shrink_to_fit();
        Ok(Self { file, hash, index, irregular_tree: check.irregular_tree })
    }
}

struct PackChecker<'a> {
    hash: gix_hash::Kind,
    should_stop: &'a dyn Fn() -> bool,
    objects: HashMap<ObjectId, ObjectMarks>,
    unpacked: u64,
    irregular_tree: Option<ObjectId>,
}

#[derive(Default)]
struct ObjectMarks {
    /// Set once it is found in the pack.
    kind: Option<Kind>,
    offset: u32,
    /// A bit mask of the kinds that it is referenced as.
    referenced_as: u8,
}

/// The pack's entries, each with its offset.
#[derive(Default)]
struct PackEntries {
    whole: Vec<(u64, ObjectId, Kind)>,
    /// Sorted by base.
    deltas: Vec<(DeltaBase, u64)>,
}

impl PackChecker<'_> {
    fn verify_checksum(&self, pack: &mut BufReader<impl Read + Seek>, end: u64) -> Result<()> {
        pack.rewind()?;
        let mut sum = gix_hash::hasher(self.hash);
        self.each_chunk(&mut *pack, end, |chunk| {
            sum.update(chunk);
            Ok(())
        })?;
        let mut trailer = Vec::new();
        pack.read_to_end(&mut trailer)?;
        let is_right = sum.try_finalize().is_ok_and(|sum| trailer == sum.as_slice());
        if is_right { Ok(()) } else { Err(PackError::Malformed) }
    }

    /// Goes through the entries in order, and adds the objects that are not deltas.
    fn scan(&mut self, pack: &mut BufReader<impl Read + Seek>, end: u64) -> Result<PackEntries> {
        pack.rewind()?;
        let count = entry::read_pack_header(pack)?;
        if count > MAX_OBJECTS {
            return Err(TOO_MANY_OBJECTS);
        }
        let mut entries = PackEntries::default();
        for _ in 0..count {
            let entry = PackEntry::read(pack, self.hash)?;
            self.spend(entry.size)?;
            match entry.content {
                EntryContent::Whole(kind) => {
                    let mut object = ObjectHasher::new(kind, entry.size, self.hash)?;
                    entry.inflate(pack, |data| self.each_chunk(data, entry.size, |chunk| object.extend(chunk)))?;
                    entries.whole.push((entry.offset, self.add(object, entry.offset)?, kind));
                }
                EntryContent::Delta(base) => {
                    entry.inflate(pack, |data| self.each_chunk(data, entry.size, |_| Ok(())))?;
                    entries.deltas.push((base, entry.offset));
                }
            }
        }
        entries.deltas.sort_unstable();
        if pack.stream_position()? == end { Ok(entries) } else { Err(PackError::Malformed) }
    }

    /// Works depth first, so that `scratch` holds one chain of objects at a time.
    fn resolve_deltas(
        &mut self,
        pack: &mut BufReader<impl Read + Seek>,
        mut scratch: impl Read + Write + Seek,
        PackEntries { whole, deltas }: PackEntries,
    ) -> Result<()> {
        let deltas_of = |offset, id| {
            [DeltaBase::Offset(offset), DeltaBase::Id(id)].into_iter().flat_map(|base| {
                let from = deltas.partition_point(|(other, _)| *other < base);
                deltas[from..].iter().take_while(move |(other, _)| *other == base).map(|(_, offset)| *offset)
            })
        };
        let mut resolved = 0;
        for (offset, id, kind) in whole.into_iter().filter(|(offset, id, _)| deltas_of(*offset, *id).next().is_some()) {
            pack.seek(SeekFrom::Start(offset))?;
            let entry = PackEntry::read(pack, self.hash)?;
            let root = Extent::new(0, entry.size)?;
            scratch.rewind()?;
            entry.inflate(pack, |data| self.each_chunk(data, entry.size, |chunk| Ok(scratch.write_all(chunk)?)))?;

            let mut pending: Vec<_> = deltas_of(offset, id).map(|delta| (delta, root)).collect();
            while let Some((offset, base)) = pending.pop() {
                pack.seek(SeekFrom::Start(offset))?;
                let entry = PackEntry::read(pack, self.hash)?;
                let (object, made) = entry.inflate(pack, |data| {
                    let delta = Delta::open(data, base)?;
                    let made = delta.made;
                    self.spend(made.length)?;
                    let mut object = ObjectHasher::new(kind, made.length, self.hash)?;
                    delta.apply(&mut scratch, |chunk| self.check_stopped().and_then(|()| object.extend(chunk)))?;
                    Ok((object, made))
                })?;
                pending.extend(deltas_of(offset, self.add(object, offset)?).map(|delta| (delta, made)));
                resolved += 1;
            }
        }
        if resolved == deltas.len() { Ok(()) } else { Err(PackError::Thin) }
    }

    fn add(&mut self, object: ObjectHasher, offset: u64) -> Result<ObjectId> {
        let (kind, hash) = (object.kind, self.hash);
        let (id, content) = object.finish()?;
        let marks = self.mark(id)?;
        // Git never packs an object twice.
        if marks.kind.replace(kind).is_some() {
            return Err(PackError::Malformed);
        }
        marks.offset = offset.try_into().map_err(|_| PackError::TooLarge("it has more than 4 GiB"))?;
        object::each_reference(kind, &content, hash, |id, kinds| {
            self.mark(id).map(|marks| marks.referenced_as |= kinds)
        })?;
        if kind == Kind::Tree && !object::is_regular_tree(&content, hash) {
            self.irregular_tree = Some(id);
        }
        Ok(id)
    }

    fn mark(&mut self, id: ObjectId) -> Result<&mut ObjectMarks> {
        if self.objects.len() > MAX_OBJECTS {
            return Err(TOO_MANY_OBJECTS);
        }
        Ok(self.objects.entry(id).or_default())
    }

    /// Counts an object by the size that it declares, before any work is done on it.
    fn spend(&mut self, size: u64) -> Result<()> {
        self.unpacked = self.unpacked.saturating_add(size);
        if self.unpacked > MAX_UNPACKED_BYTES {
            return Err(PackError::TooLarge("it unpacks to more than 16 GiB"));
        }
        self.check_stopped()
    }

    fn check_stopped(&self) -> Result<()> {
        if (self.should_stop)() { Err(PackError::Stopped) } else { Ok(()) }
    }

    /// Reads exactly `length` bytes.
    fn each_chunk(
        &self,
        mut data: impl Read,
        mut length: u64,
        mut visit: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut buffer = vec![0; chunk_length(length)];
        while length > 0 {
            self.check_stopped()?;
            let chunk = &mut buffer[..chunk_length(length)];
            data.read_exact(chunk)?;
            visit(chunk)?;
            length -= chunk.len() as u64;
        }
        Ok(())
    }
}

const TOO_MANY_OBJECTS: PackError = PackError::TooLarge("it holds or names more than 1,000,000 objects");
