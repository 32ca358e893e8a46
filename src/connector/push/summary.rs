//! Sums up a push for the approver, within bounds, and says what that leaves out.

use gix_hash::ObjectId;
use indexmap::IndexSet;

use super::file_diff::DiffWriter;
use super::messages::MessageReader;
use super::objects::Objects;
use super::trees::{self, Changes};
use super::{PushFacts, PushReader, Result, UpdateFacts};
use crate::model::push::{CommitSummary, PushSummary, RefChange, RefSummary};
use crate::model::text::quote;

/// These bound a whole push, whatever its number of refs.
const MAX_COMMITS: usize = 200;
const MAX_FILES: usize = 500;
const MAX_NOTES: usize = 50;
const MAX_PATHS_IN_NOTE: usize = 10;
const MAX_LOST_COMMITS: usize = 10;

struct Summarizer<'a> {
    reader: &'a mut PushReader,
    commits_left: usize,
    files_left: usize,
    diffs: DiffWriter,
    messages: MessageReader,
    left_out: IndexSet<String>,
}

impl PushReader {
    /// Leaves `not_routine` empty, since that is for policy to say.
    pub fn summarize(&mut self, facts: &PushFacts) -> PushSummary {
        let left_out = facts.unread.iter().map(|why| format!("the push was not read in full: {why}")).collect();
        let (commits_left, files_left) = (MAX_COMMITS, MAX_FILES);
        let (diffs, messages) = (DiffWriter::default(), MessageReader::default());
        let mut summarizer = Summarizer { reader: self, commits_left, files_left, diffs, messages, left_out };
        let refs = facts.updates.iter().map(|update| summarizer.summarize(update)).collect();
        summarizer.left_out.extend(summarizer.messages.left_out());
        let mut left_out = Vec::from_iter(summarizer.left_out.into_iter().chain(summarizer.diffs.left_out));
        if left_out.len() > MAX_NOTES {
            let more = left_out.split_off(MAX_NOTES).len();
            left_out.push(format!("{more} more notes like these"));
        }
        PushSummary { refs, not_routine: Vec::new(), left_out }
    }
}

impl Summarizer<'_> {
    fn summarize(&mut self, update: &UpdateFacts) -> RefSummary {
        let mut summary = RefSummary {
            name: update.name.clone(),
            old: update.old.to_string(),
            new: update.new.to_string(),
            change: update.change,
            is_default_branch: update.is_default_branch,
            ..RefSummary::default()
        };
        if let Some(Err(why)) = update.tip.map(|tip| self.fill(&mut summary, update, tip)) {
            self.left_out.insert(format!("some or all of the changes to {}: {why}", quote(&update.name)));
        }
        summary
    }

    fn fill(&mut self, summary: &mut RefSummary, update: &UpdateFacts, tip: ObjectId) -> Result<()> {
        let history = &mut self.reader.history;
        for id in &update.tags {
            summary.tags.push(self.messages.tag(&mut history.objects, *id)?);
        }
        let is_moved = matches!(update.change, RefChange::FastForward | RefChange::Force);
        let old = Some(update.old).filter(|_| is_moved && !summary.is_tag());
        let known = match old {
            Some(old) => history.range(&[tip], &[old]).map(|range| range.commits).ok(),
            None => update.added.clone(),
        };
        let commits = match known {
            Some(commits) => commits,
            None => {
                self.left_out.insert(format!("{} may add more commits than are counted", quote(&update.name)));
                history.pushed_range(&[tip])?.commits
            }
        };
        let forced = old.filter(|_| update.change == RefChange::Force);
        let lost = forced.and_then(|old| history.range(&[old], &[tip]).ok()).unwrap_or_default().commits;
        let objects = &mut history.objects;
        summary.commit_count = commits.len();
        for id in commits.iter().take(self.commits_left) {
            summary.commits.push(self.messages.commit(objects, *id)?);
            self.commits_left -= 1;
        }
        if let more @ 1.. = summary.commit_count - summary.commits.len() {
            self.left_out.insert(format!("{more} older commits of {}", quote(&update.name)));
        }
        summary.lost_count = lost.len();
        for id in lost.iter().take(MAX_LOST_COMMITS) {
            summary.lost.push(CommitSummary { body: String::new(), ..self.messages.commit(objects, *id)? });
        }

        let base = if old.is_some() { old } else { fork_point(objects, tip, &commits)? };
        summary.base = base.map(|base| base.to_string());
        if base == Some(tip) {
            return Ok(());
        }
        let changes = trees::changes(objects, [base, Some(tip)], &|_| true)?;
        let listed = Vec::from_iter(changes.iter().take(self.files_left));
        self.files_left -= listed.len();
        summary.file_count = changes.len();
        (summary.files, summary.diff) = self.diffs.describe(objects, &listed);
        if let more @ 1.. = changes.len() - listed.len() {
            self.left_out.insert(format!("{more} more files of {}", quote(&update.name)));
        }

        let added = commits.iter().filter(|id| update.added.as_ref().is_none_or(|added| added.contains(*id)));
        let paths = overwritten_paths(objects, added.copied(), (tip, &changes))?;
        if !paths.is_empty() {
            let named = Vec::from_iter(paths.iter().take(MAX_PATHS_IN_NOTE).map(String::as_str)).join(", ");
            let more = if paths.len() > MAX_PATHS_IN_NOTE { " and more" } else { "" };
            self.left_out
                .insert(format!("earlier commits also send versions of {named}{more} that the diff does not show"));
        }
        Ok(())
    }
}

/// The nearest commit outside `commits` on the line of first parents.
fn fork_point(objects: &mut Objects, tip: ObjectId, commits: &IndexSet<ObjectId>) -> Result<Option<ObjectId>> {
    let mut next = Some(tip);
    while let Some(id) = next.filter(|id| commits.contains(id)) {
        next = objects.commit(id)?.parents.first().copied();
    }
    Ok(next)
}

/// A file that one commit adds and the next removes is in no diff of the whole, and is sent all the same.
fn overwritten_paths(
    objects: &mut Objects,
    commits: impl Iterator<Item = ObjectId>,
    (tip, shown): (ObjectId, &Changes),
) -> Result<IndexSet<String>> {
    let mut paths = IndexSet::new();
    for id in commits {
        let parents = objects.commit(id)?.parents;
        let mut own = trees::changes(objects, [parents.first().copied(), Some(id)], &|_| true)?;
        for other in parents.into_iter().skip(1) {
            let changes = trees::changes(objects, [Some(other), Some(id)], &|_| true)?;
            own.retain(|path, _| changes.contains_key(path));
        }
        own.retain(|path, [_, made]| made.is_some() && shown.get(path).is_none_or(|[_, last]| last != made));
        // A file that the diff lacks may be the same at both its ends, as after an amended message.
        if own.keys().any(|path| !shown.contains_key(path)) {
            let later = trees::changes(objects, [Some(id), Some(tip)], &|_| true)?;
            own.retain(|path, _| later.contains_key(path));
        }
        paths.extend(own.keys().map(|path| quote(&String::from_utf8_lossy(path))));
        if paths.len() > MAX_PATHS_IN_NOTE {
            break;
        }
    }
    Ok(paths)
}
