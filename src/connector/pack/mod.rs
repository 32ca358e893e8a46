//! Checks that a git push's pack holds only objects that are reachable from its new commits.
//!
//! An object's id is a hash of the ids that it references, so objects cannot form a cycle. All are therefore reachable
//! exactly if each is either a tip or referenced by another object of the pack, and no graph has to be kept.

mod delta;
mod entry;
mod error;
mod object;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::io::{BufReader, Read, Seek, SeekFrom, Write};

use ring::digest;

use self::entry::{DeltaBase, EntryContent, PackEntry};
pub use self::error::PackError;
use self::error::Result;
use self::object::{ObjectHasher, ObjectId, ObjectKind};
use super::PushCommands;
use crate::model::text::hex;

/// This counts the objects in the pack, and those that they reference.
const MAX_OBJECTS: usize = 1_000_000;
const MAX_UNPACKED_BYTES: u64 = 16 << 30;
/// The scratch file holds an object and its chain of delta bases.
const MAX_SCRATCH_BYTES: u64 = 4 << 30;
const CHUNK_BYTES: usize = 64 * 1024;

/// `pack` is all that follows the commands of `push`. Deltas are resolved in `scratch`, so large files take no memory.
pub fn check_pack(
    push: &PushCommands<'_>,
    pack: impl Read + Seek,
    scratch: impl Read + Write + Seek,
    should_stop: &dyn Fn() -> bool,
) -> Result<()> {
    let mut pack = BufReader::new(pack);
    let length = pack.seek(SeekFrom::End(0))?;
    // A push that only deletes has no pack.
    if length == 0 {
        return Ok(());
    }
    let is_sha256 = push.updates.iter().any(|[.., new]| new.len() == 2 * digest::SHA256_OUTPUT_LEN);
    let hash = if is_sha256 { &digest::SHA256 } else { &digest::SHA1_FOR_LEGACY_USE_ONLY };
    let mut check = PackChecker { hash, should_stop, objects: HashMap::new(), unpacked: 0 };
    for [.., new] in &push.updates {
        check.mark(object::parse_id(new.as_bytes(), hash).ok_or(PackError::Malformed)?)?.referenced_as =
            ObjectKind::ANY;
    }
    let end = length.checked_sub(hash.output_len() as u64).ok_or(PackError::Malformed)?;
    check.verify_checksum(&mut pack, end)?;
    let index = check.scan(&mut pack, end)?;
    check.resolve_deltas(&mut pack, scratch, index)?;
    let is_unreachable = |marks: &ObjectMarks| marks.kind.is_some_and(|kind| marks.referenced_as & kind.bit() == 0);
    match check.objects.iter().find(|(_, marks)| is_unreachable(marks)) {
        Some((id, _)) => Err(PackError::Unreachable(hex(&id[..hash.output_len()]))),
        None => Ok(()),
    }
}

struct PackChecker<'a> {
    hash: &'static digest::Algorithm,
    should_stop: &'a dyn Fn() -> bool,
    objects: HashMap<ObjectId, ObjectMarks>,
    unpacked: u64,
}

#[derive(Default)]
struct ObjectMarks {
    /// Set once it is found in the pack.
    kind: Option<ObjectKind>,
    /// A bit mask of the kinds that it is referenced as.
    referenced_as: u8,
}

/// The pack's entries, each with its offset.
#[derive(Default)]
struct PackIndex {
    whole: Vec<(u64, ObjectId, ObjectKind)>,
    /// Sorted by base.
    deltas: Vec<(DeltaBase, u64)>,
}

/// An object's place in the scratch file.
#[derive(Clone, Copy)]
struct Extent {
    start: u64,
    length: u64,
}

impl PackChecker<'_> {
    fn verify_checksum(&self, pack: &mut BufReader<impl Read + Seek>, end: u64) -> Result<()> {
        pack.rewind()?;
        let mut sum = digest::Context::new(self.hash);
        self.each_chunk(&mut *pack, end, |chunk| {
            sum.update(chunk);
            Ok(())
        })?;
        let mut trailer = Vec::new();
        pack.read_to_end(&mut trailer)?;
        if trailer == sum.finish().as_ref() { Ok(()) } else { Err(PackError::Malformed) }
    }

    /// Goes through the entries in order, and adds the objects that are not deltas.
    fn scan(&mut self, pack: &mut BufReader<impl Read + Seek>, end: u64) -> Result<PackIndex> {
        pack.rewind()?;
        let count = entry::read_pack_header(pack)?;
        if count > MAX_OBJECTS {
            return Err(TOO_MANY_OBJECTS);
        }
        let mut index = PackIndex::default();
        for _ in 0..count {
            let entry = PackEntry::read(pack, self.hash)?;
            self.spend(entry.size)?;
            match entry.content {
                EntryContent::Whole(kind) => {
                    let mut object = ObjectHasher::new(kind, entry.size, self.hash)?;
                    entry.inflate(pack, |data| self.each_chunk(data, entry.size, |chunk| object.extend(chunk)))?;
                    index.whole.push((entry.offset, self.add(object)?, kind));
                }
                EntryContent::Delta(base) => {
                    entry.inflate(pack, |data| self.each_chunk(data, entry.size, |_| Ok(())))?;
                    index.deltas.push((base, entry.offset));
                }
            }
        }
        index.deltas.sort_unstable();
        if pack.stream_position()? == end { Ok(index) } else { Err(PackError::Malformed) }
    }

    /// Works depth first, so that `scratch` holds one chain of objects at a time.
    fn resolve_deltas(
        &mut self,
        pack: &mut BufReader<impl Read + Seek>,
        mut scratch: impl Read + Write + Seek,
        PackIndex { whole, deltas }: PackIndex,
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
                let (object, made) = entry.inflate(pack, |data| self.apply_delta(data, kind, base, &mut scratch))?;
                pending.extend(deltas_of(offset, self.add(object)?).map(|delta| (delta, made)));
                resolved += 1;
            }
        }
        if resolved == deltas.len() { Ok(()) } else { Err(PackError::Thin) }
    }

    fn add(&mut self, object: ObjectHasher) -> Result<ObjectId> {
        let (kind, hash) = (object.kind, self.hash);
        let (id, content) = object.finish();
        // Git never packs an object twice.
        if self.mark(id)?.kind.replace(kind).is_some() {
            return Err(PackError::Malformed);
        }
        object::each_reference(kind, &content, hash, |id, kinds| {
            self.mark(id).map(|marks| marks.referenced_as |= kinds)
        })?;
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

impl Extent {
    fn new(start: u64, length: u64) -> Result<Self> {
        if start.saturating_add(length) > MAX_SCRATCH_BYTES {
            return Err(PackError::TooLarge("a chain of its deltas unpacks to more than 4 GiB"));
        }
        Ok(Self { start, length })
    }
}

fn chunk_length(left: u64) -> usize {
    left.min(CHUNK_BYTES as u64) as usize
}

const TOO_MANY_OBJECTS: PackError = PackError::TooLarge("it holds or names more than 1,000,000 objects");
