//! Git's objects: their ids, and the other objects that each references.

use std::collections::HashSet;

use gix_hash::{Hasher, ObjectId};
use gix_object::commit::ref_iter::Token;
use gix_object::tree::{EntryKind, EntryRef};
use gix_object::{CommitRefIter, Kind, TagRefIter, TreeRefIter};

use super::error::{PackError, Result};

/// Trees, commits and tags are read whole. Blobs are only hashed.
const MAX_PARSED_BYTES: u64 = 32 << 20;
pub(super) const ANY_KIND: u8 = u8::MAX;

pub(super) fn kind_bit(kind: Kind) -> u8 {
    1 << kind as u8
}

/// An object that is being read and hashed.
pub(super) struct ObjectHasher {
    pub kind: Kind,
    hasher: Hasher,
    content: Vec<u8>,
    remaining: u64,
}

impl ObjectHasher {
    pub fn new(kind: Kind, size: u64, hash: gix_hash::Kind) -> Result<Self> {
        if kind != Kind::Blob && size > MAX_PARSED_BYTES {
            return Err(PackError::TooLarge("one of its trees, commits or tags has more than 32 MiB"));
        }
        let mut hasher = gix_hash::hasher(hash);
        hasher.update(&gix_object::encode::loose_header(kind, size));
        Ok(Self { kind, hasher, content: Vec::new(), remaining: size })
    }

    pub fn extend(&mut self, chunk: &[u8]) -> Result<()> {
        self.remaining = self.remaining.checked_sub(chunk.len() as u64).ok_or(PackError::Malformed)?;
        self.hasher.update(chunk);
        if self.kind != Kind::Blob {
            self.content.extend_from_slice(chunk);
        }
        Ok(())
    }

    /// A blob's content is not kept. Fails for an object that was made to collide under SHA-1.
    pub fn finish(self) -> Result<(ObjectId, Vec<u8>)> {
        Ok((self.hasher.try_finalize().map_err(|_| PackError::Malformed)?, self.content))
    }
}

/// Visits each object that git would follow from this one, with the bits of the kinds that it may have.
pub(super) fn each_reference(
    kind: Kind,
    content: &[u8],
    hash: gix_hash::Kind,
    mut visit: impl FnMut(ObjectId, u8) -> Result<()>,
) -> Result<()> {
    match kind {
        Kind::Blob => Ok(()),
        Kind::Tag => {
            visit(TagRefIter::from_bytes(content, hash).target_id().map_err(|_| PackError::Malformed)?, ANY_KIND)
        }
        Kind::Commit => {
            let (tree, mut parents) = commit_links(content, hash).ok_or(PackError::Malformed)?;
            visit(tree, kind_bit(Kind::Tree))?;
            parents.try_for_each(|parent| visit(parent, kind_bit(Kind::Commit)))
        }
        Kind::Tree => TreeRefIter::from_bytes(content, hash).try_for_each(|entry| {
            let entry = entry.map_err(|_| PackError::Malformed)?;
            match entry.mode.kind() {
                EntryKind::Tree => visit(entry.oid.to_owned(), kind_bit(Kind::Tree)),
                // A submodule's commit belongs to another repository.
                EntryKind::Commit => Ok(()),
                _ => visit(entry.oid.to_owned(), kind_bit(Kind::Blob)),
            }
        }),
    }
}

/// A commit's tree and parents. A `parent` line anywhere but after the tree is only text.
pub fn commit_links(content: &[u8], hash: gix_hash::Kind) -> Option<(ObjectId, impl Iterator<Item = ObjectId>)> {
    let mut tokens = CommitRefIter::from_bytes(content, hash);
    let tree = tokens.tree_id().ok()?;
    let parents = tokens.map_while(|token| match token {
        Ok(Token::Parent { id }) => Some(id),
        _ => None,
    });
    Some((tree, parents))
}

/// Whether git could have written this tree. Programs disagree on which files any other tree holds.
pub fn is_regular_tree(content: &[u8], hash: gix_hash::Kind) -> bool {
    // Early versions of git wrote 100664.
    const MODES: [u16; 6] = [0o040_000, 0o100_644, 0o100_664, 0o100_755, 0o120_000, 0o160_000];
    let (mut names, mut previous) = (HashSet::new(), None::<EntryRef<'_>>);
    TreeRefIter::from_bytes(content, hash).all(|entry| {
        let Ok(entry) = entry else { return false };
        let name: &[u8] = entry.filename;
        let is_in_order = previous.replace(entry).is_none_or(|before| {
            gix_object::tree::name_order(before.filename, before.mode.is_tree(), name, entry.mode.is_tree()).is_lt()
        });
        is_in_order
            && MODES.contains(&entry.mode.value())
            && !matches!(name, b"" | b"." | b"..")
            && !name.contains(&b'/')
            && !name.eq_ignore_ascii_case(b".git")
            && names.insert(name)
    })
}
