//! The files in which two trees differ.

use std::collections::BTreeMap;

use gix_hash::ObjectId;
use gix_object::tree::EntryKind;
use gix_object::{Kind, TreeRefIter};

use super::Result;
use super::objects::Objects;
use crate::connector::pack::is_regular_tree;

const MAX_DEPTH: usize = 100;
const MAX_PATH_BYTES: usize = 4096;
const MAX_FILES: usize = 10_000;
/// For a tree and all that lie above it.
const MAX_OPEN_BYTES: usize = 8 << 20;

/// A file, a symlink, a submodule or an empty folder.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct File {
    pub kind: EntryKind,
    pub id: ObjectId,
}

/// Each path, with what is there before and after.
pub(super) type Changes = BTreeMap<Vec<u8>, [Option<File>; 2]>;

/// Compares the trees of two commits, at the paths and below the folders that `is_wanted`.
pub(super) fn changes(
    objects: &mut Objects,
    commits: [Option<ObjectId>; 2],
    is_wanted: &dyn Fn(&[u8]) -> bool,
) -> Result<Changes> {
    let [before, after] = commits.map(|id| id.map(|id| objects.commit(id).map(|commit| commit.tree)).transpose());
    let mut comparison = Comparison { objects, is_wanted, changes: Changes::new() };
    comparison.compare(&[], [before?, after?], 0, 0)?;
    Ok(comparison.changes)
}

struct Comparison<'a> {
    objects: &'a mut Objects,
    is_wanted: &'a dyn Fn(&[u8]) -> bool,
    changes: Changes,
}

impl Comparison<'_> {
    fn compare(&mut self, folder: &[u8], trees: [Option<ObjectId>; 2], depth: usize, mut open: usize) -> Result<()> {
        if trees[0] == trees[1] {
            return Ok(());
        }
        let mut entries = BTreeMap::<(Vec<u8>, bool), [Option<File>; 2]>::new();
        for (side, id) in trees.into_iter().enumerate().filter_map(|(side, id)| Some((side, id?))) {
            let content = self.objects.read(id, Kind::Tree)?;
            open += content.len();
            if open > MAX_OPEN_BYTES || depth > MAX_DEPTH {
                return Err("its folders are too large, or nest too deeply".into());
            }
            if !is_regular_tree(&content, self.objects.hash) {
                return Err(format!("the tree {id} has entries that git would not write"));
            }
            for entry in TreeRefIter::from_bytes(&content, self.objects.hash).flatten() {
                let file = File { kind: entry.mode.kind(), id: entry.oid.to_owned() };
                entries.entry((entry.filename.to_vec(), entry.mode.is_tree())).or_default()[side] = Some(file);
            }
        }
        for ((name, is_tree), sides) in entries.into_iter().filter(|(_, [before, after])| before != after) {
            let mut path = if folder.is_empty() { name } else { [folder, b"/", &name].concat() };
            if path.len() > MAX_PATH_BYTES {
                return Err("one of its paths has more than 4,096 bytes".into());
            } else if !(self.is_wanted)(&path) {
                continue;
            } else if is_tree {
                self.compare(&path, sides.map(|side| side.map(|tree| tree.id)), depth + 1, open)?;
                // The name of a new folder with no files would otherwise be sent unseen.
                if !matches!(sides, [None, Some(tree)] if tree.id.is_empty_tree()) {
                    continue;
                }
                path.push(b'/');
            }
            if self.changes.len() == MAX_FILES {
                return Err("it involves more than 10,000 files".into());
            }
            self.changes.insert(path, sides);
        }
        Ok(())
    }
}
