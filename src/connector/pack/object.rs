//! Git's objects: their ids, and the other objects that each references.

use ring::digest;

use super::error::{PackError, Result};

/// Trees, commits and tags are read whole. Blobs are only hashed.
const MAX_PARSED_BYTES: u64 = 32 << 20;

/// A SHA-1 id is padded with zeros.
pub(super) type ObjectId = [u8; digest::SHA256_OUTPUT_LEN];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ObjectKind {
    Commit,
    Tree,
    Blob,
    Tag,
}

impl ObjectKind {
    pub const ANY: u8 = u8::MAX;

    pub fn bit(self) -> u8 {
        1 << self as u8
    }
}

/// An object that is being read and hashed.
pub(super) struct ObjectHasher {
    pub kind: ObjectKind,
    hash: digest::Context,
    content: Vec<u8>,
    remaining: u64,
}

impl ObjectHasher {
    pub fn new(kind: ObjectKind, size: u64, hash: &'static digest::Algorithm) -> Result<Self> {
        if kind != ObjectKind::Blob && size > MAX_PARSED_BYTES {
            return Err(PackError::TooLarge("one of its trees, commits or tags has more than 32 MiB"));
        }
        let name = match kind {
            ObjectKind::Commit => "commit",
            ObjectKind::Tree => "tree",
            ObjectKind::Blob => "blob",
            ObjectKind::Tag => "tag",
        };
        let mut hash = digest::Context::new(hash);
        hash.update(format!("{name} {size}\0").as_bytes());
        Ok(Self { kind, hash, content: Vec::new(), remaining: size })
    }

    pub fn extend(&mut self, chunk: &[u8]) -> Result<()> {
        self.remaining = self.remaining.checked_sub(chunk.len() as u64).ok_or(PackError::Malformed)?;
        self.hash.update(chunk);
        if self.kind != ObjectKind::Blob {
            self.content.extend_from_slice(chunk);
        }
        Ok(())
    }

    /// A blob's content is not kept.
    pub fn finish(self) -> (ObjectId, Vec<u8>) {
        (to_id(self.hash.finish().as_ref()), self.content)
    }
}

/// Visits each object that git would follow from this one, with the bits of the kinds that it may have.
pub(super) fn each_reference(
    kind: ObjectKind,
    content: &[u8],
    hash: &digest::Algorithm,
    mut visit: impl FnMut(ObjectId, u8) -> Result<()>,
) -> Result<()> {
    let mut lines = content.split(|byte| *byte == b'\n');
    let id_in = |text: Option<&[u8]>| text.and_then(|text| parse_id(text, hash)).ok_or(PackError::Malformed);
    match kind {
        ObjectKind::Blob => Ok(()),
        ObjectKind::Tag => visit(id_in(lines.next().and_then(|line| line.strip_prefix(b"object ")))?, ObjectKind::ANY),
        ObjectKind::Commit => {
            visit(id_in(lines.next().and_then(|line| line.strip_prefix(b"tree ")))?, ObjectKind::Tree.bit())?;
            // A `parent` line anywhere else is only text.
            let mut parents = lines.map_while(|line| line.strip_prefix(b"parent "));
            parents.try_for_each(|parent| visit(id_in(Some(parent))?, ObjectKind::Commit.bit()))
        }
        ObjectKind::Tree => {
            let mut rest = content;
            while !rest.is_empty() {
                let (mode, id) = next_tree_entry(&mut rest, hash).ok_or(PackError::Malformed)?;
                match mode & 0o170_000 {
                    0o040_000 => visit(id, ObjectKind::Tree.bit())?,
                    0o100_000 | 0o120_000 => visit(id, ObjectKind::Blob.bit())?,
                    // A submodule's commit belongs to another repository.
                    _ => {}
                }
            }
            Ok(())
        }
    }
}

/// An entry is a mode in octal, a space, a name, a NUL and an id.
fn next_tree_entry(rest: &mut &[u8], hash: &digest::Algorithm) -> Option<(u32, ObjectId)> {
    let text = rest.split_off(..=memchr::memchr(0, rest)?)?;
    let mode = str::from_utf8(&text[..memchr::memchr(b' ', text)?]).ok()?;
    Some((u32::from_str_radix(mode, 8).ok()?, to_id(rest.split_off(..hash.output_len())?)))
}

pub(super) fn parse_id(digits: &[u8], hash: &digest::Algorithm) -> Option<ObjectId> {
    let (mut id, value) = (ObjectId::default(), |digit: u8| char::from(digit).to_digit(16));
    for (byte, [high, low]) in id.iter_mut().zip(digits.as_chunks::<2>().0) {
        *byte = (value(*high)? << 4 | value(*low)?) as u8;
    }
    (digits.len() == 2 * hash.output_len()).then_some(id)
}

fn to_id(bytes: &[u8]) -> ObjectId {
    std::array::from_fn(|index| bytes.get(index).copied().unwrap_or_default())
}
