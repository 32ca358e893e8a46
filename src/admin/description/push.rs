//! Lays out what a push would change: its refs, commits, files and diff.

use serde_json::Value;

use super::{Description, Field, FieldKind};
use crate::model::push::{CommitSummary, FileChange, FileContent, FileSummary, PushSummary, RefChange, RefSummary};
use crate::model::text::pluralize;

const WARNINGS: [(RefChange, &str); 3] = [
    (RefChange::Force, "FORCE: a branch or tag loses commits that it has now."),
    (RefChange::Delete, "DELETE: a branch or tag is removed."),
    (RefChange::Unknown, "This may be a FORCE push: the history of a branch or tag could not be read."),
];

impl Description {
    /// Returns the arguments that now need no field of their own.
    pub(super) fn add_push(&mut self, push: &PushSummary, args: &Value) -> &'static [&'static str] {
        let applies = |change: &RefChange| push.refs.iter().any(|summary| summary.change == *change);
        self.warnings.extend(WARNINGS.iter().filter(|(change, _)| applies(change)).map(|(_, warning)| *warning));
        self.why_details.extend_from_slice(&push.not_routine);
        self.left_out.extend_from_slice(&push.left_out);
        self.content.extend(push.refs.iter().flat_map(fields));
        let has_all_refs = args["updates"].as_array().is_some_and(|updates| updates.len() == push.refs.len());
        if has_all_refs { &["ref", "updates"] } else { &["ref"] }
    }
}

fn fields(summary: &RefSummary) -> Vec<Field> {
    let (old, new) = (short(&summary.old), short(&summary.new));
    let change = match summary.change {
        RefChange::Create => format!("new, at {new}"),
        RefChange::FastForward => format!("from {old} to {new}"),
        RefChange::Force => format!("FORCE, from {old} to {new}"),
        RefChange::Unknown => format!("perhaps FORCE, from {old} to {new}"),
        RefChange::Delete => format!("DELETE, now at {old}"),
    };
    let mut fields = vec![Field::new("ref", FieldKind::Text, &summary.name).with_note(change)];
    fields.extend(summary.tags.iter().map(|tag| Field::new("tag", FieldKind::Text, tag)));
    let commits = Vec::from_iter(summary.commits.iter().map(commit_lines));
    let files = Vec::from_iter(summary.files.iter().map(file_line));
    let lost = Vec::from_iter(summary.lost.iter().map(commit_lines));
    for (noun, lines, count) in [
        ("lost commit", lost, summary.lost_count),
        ("commit", commits, summary.commit_count),
        ("file", files, summary.file_count),
    ] {
        let total = pluralize(count as u64, noun);
        let note = if lines.len() < count { format!("{} of {total}", lines.len()) } else { count.to_string() };
        fields.extend(
            (count > 0).then(|| Field::new(format!("{noun}s"), FieldKind::Text, lines.join("\n")).with_note(note)),
        );
    }
    if !summary.diff.is_empty() {
        let note = summary.base.as_deref().map(|base| format!("against {}", short(base)));
        fields.push(Field { note, ..Field::new("diff", FieldKind::Diff, &summary.diff) });
    }
    fields
}

/// The body is indented, so that no line of it can pass for a commit.
fn commit_lines(CommitSummary { id, author, committer, subject, body }: &CommitSummary) -> String {
    let committer = committer.as_ref().map(|committer| format!(", committed by {committer}")).unwrap_or_default();
    let first = format!("{} {subject} ({author}{committer})", short(id));
    body.lines().fold(first, |text, line| text + "\n    " + line)
}

/// The path comes last, so that it cannot pass for the rest of the line.
fn file_line(file: &FileSummary) -> String {
    let change = match file.change {
        FileChange::Added => "added",
        FileChange::Modified => "changed",
        FileChange::Deleted => "deleted",
    };
    let content = match file.content {
        FileContent::Text => format!("+{} -{}", file.added, file.removed),
        FileContent::Binary => "binary".into(),
        FileContent::Symlink => "link".into(),
        FileContent::Submodule => "submodule".into(),
        FileContent::NotRead => "NOT READ".into(),
    };
    format!("{change:7} {content:9} {}", file.path.replace('\n', r"\n"))
}

fn short(id: &str) -> &str {
    id.get(..12).unwrap_or(id)
}
