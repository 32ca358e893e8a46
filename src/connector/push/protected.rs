//! Whether a commit changes a protected path, other than by merging what its parents changed.

use gix_hash::ObjectId;
use gix_object::tree::EntryKind;

use super::Result;
use super::history::History;
use super::trees::{self, Changes};
use crate::model::text::{is_hidden, quote};

/// Files and folders, from the root of a repository.
#[derive(Clone, Debug, Default)]
pub struct ProtectedPaths(Vec<Vec<String>>);

impl ProtectedPaths {
    pub fn parse(paths: &[String]) -> Result<Self> {
        let parse = |path: &String| {
            let names = Vec::from_iter(path.trim_matches('/').split('/').map(fold));
            if path.contains(['*', '?', '[', '\\']) || names.iter().any(String::is_empty) {
                return Err(format!("{} is not the path of a file or a folder", quote(path)));
            }
            Ok(names)
        };
        paths.iter().map(parse).collect::<Result<_>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Also true on the way to a protected path, where a symlink or a submodule could stand in for a folder.
    fn covers(&self, path: &[u8]) -> bool {
        let path = String::from_utf8_lossy(path);
        let names = path.split(['/', '\\']).map(fold);
        self.0.iter().any(|protected| names.clone().zip(protected).all(|(name, protected)| name == *protected))
    }

    /// The first protected path that `commit` changes.
    pub(super) fn changed_by(&self, history: &mut History, commit: ObjectId) -> Result<Option<String>> {
        let parents = history.objects.commit(commit)?.parents;
        let first = self.changes(history, parents.first().copied(), commit)?;
        let mut changed = first.keys().next().cloned();
        for other in parents.iter().skip(1) {
            changed = changed.or(self.changes(history, Some(*other), commit)?.into_keys().next());
        }
        if let (Some(_), &[ours, theirs]) = (&changed, &parents[..]) {
            for base in history.merge_bases(ours, theirs)? {
                changed = self.not_from_merge(history, [base, ours, theirs], &first)?;
                if changed.is_none() {
                    break;
                }
            }
        }
        Ok(changed.map(|path| String::from_utf8_lossy(&path).into()))
    }

    /// A protected symlink, which makes it unknown what else is protected.
    pub(super) fn symlink_in(&self, history: &mut History, commit: ObjectId) -> Result<Option<String>> {
        let mut files = self.changes(history, None, commit)?.into_iter();
        let link = files.find(|(_, [_, file])| file.is_some_and(|file| file.kind == EntryKind::Link));
        Ok(link.map(|(path, _)| String::from_utf8_lossy(&path).into()))
    }

    /// `merged` is how a merge differs from `ours`. It must bring in exactly what `theirs` changed, so that it cannot
    /// pick an older version from either side.
    fn not_from_merge(
        &self,
        history: &mut History,
        [base, ours, theirs]: [ObjectId; 3],
        merged: &Changes,
    ) -> Result<Option<Vec<u8>>> {
        let mut expected = self.changes(history, Some(base), theirs)?;
        // Both sides may have made the same change.
        let differences = self.changes(history, Some(ours), theirs)?;
        expected.retain(|path, _| differences.contains_key(path));
        Ok(merged.keys().chain(expected.keys()).find(|path| merged.get(*path) != expected.get(*path)).cloned())
    }

    fn changes(&self, history: &mut History, before: Option<ObjectId>, after: ObjectId) -> Result<Changes> {
        trees::changes(&mut history.objects, [before, Some(after)], &|path| self.covers(path))
    }
}

/// The file systems of macOS and Windows take names that differ only in these ways for the same.
fn fold(name: &str) -> String {
    let name: String = name.trim_end_matches(['.', ' ']).chars().filter(|c| !is_hidden(*c)).collect();
    name.to_uppercase().to_lowercase()
}
