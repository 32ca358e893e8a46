//! Counts the changed lines of files, and writes their unified diff within a bound.

use std::borrow::Cow;
use std::ops::Range;

use gix_object::Kind;
use gix_object::tree::EntryKind;
use imara_diff::{Algorithm, Diff, InternedInput, Token};
use indexmap::IndexSet;

use super::Result;
use super::objects::Objects;
use super::protocol::Filter;
use super::trees::File;
use crate::model::push::{FileChange, FileContent, FileSummary};
use crate::model::text::{quote, shorten};

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_FILE_LINES: usize = 50_000;
const MAX_FILE_DIFF_BYTES: usize = 64 << 10;
const MAX_DIFF_BYTES: usize = 256 << 10;
const MAX_PATH_BYTES: usize = 500;
const CONTEXT_LINES: u32 = 3;

/// One for all the refs of a push, since they share a bound.
#[derive(Default)]
pub(super) struct DiffWriter {
    written: usize,
    pub left_out: IndexSet<String>,
}

impl DiffWriter {
    pub fn describe(
        &mut self,
        objects: &mut Objects,
        changes: &[(&Vec<u8>, &[Option<File>; 2])],
    ) -> (Vec<FileSummary>, String) {
        let (mut modified, mut deleted) = (Vec::new(), Vec::new());
        for (_, sides) in changes {
            let is_blob = |file: &File| !matches!(file.kind, EntryKind::Commit | EntryKind::Tree);
            let [before, after] = sides.map(|side| side.filter(is_blob));
            match after {
                None => deleted.extend(before),
                // The earlier version of a binary or large file would not be shown.
                Some(file) if objects.has(&file.id) && !matches!(text_of(objects, after), Ok(Some(_))) => {}
                Some(file) => modified.extend(before.into_iter().chain([file])),
            }
        }
        // The size of a deleted file is unknown, so those come last. A failure shows as each file's note.
        for files in [modified, deleted] {
            objects.fetch_missing(files.iter().map(|file| file.id), Filter::Everything).ok();
        }
        let mut diff = String::new();
        let files = changes.iter().map(|(path, sides)| self.describe_file(objects, path, **sides, &mut diff)).collect();
        (files, diff)
    }

    fn describe_file(
        &mut self,
        objects: &mut Objects,
        path: &[u8],
        sides @ [before, after]: [Option<File>; 2],
        diff: &mut String,
    ) -> FileSummary {
        let path = shorten(&String::from_utf8_lossy(path), MAX_PATH_BYTES).into_owned();
        let change = match sides {
            [None, _] => FileChange::Added,
            [_, None] => FileChange::Deleted,
            _ => FileChange::Modified,
        };
        let mut summary = FileSummary { path, change, ..FileSummary::default() };
        let texts = text_of(objects, after).and_then(|new| match new {
            // A binary file that becomes text must not hide that text.
            Some(new) => Ok(text_of(objects, before)?.or(after.map(|_| String::new())).map(|old| (old, new))),
            None => Ok(None),
        });
        match texts {
            Err(why) => drop(self.left_out.insert(format!("the contents of {}: {why}", quote(&summary.path)))),
            Ok(None) => {
                summary.content = FileContent::Binary;
                self.left_out.extend(after.map(|_| format!("the contents of {}: it is binary", quote(&summary.path))));
            }
            Ok(Some((old, new))) => {
                if new.contains(char::REPLACEMENT_CHARACTER) {
                    self.left_out.insert(format!("any bytes of {} that are not UTF-8", quote(&summary.path)));
                }
                summary.content = match after.or(before).map(|file| file.kind) {
                    Some(EntryKind::Link) => FileContent::Symlink,
                    Some(EntryKind::Commit) => FileContent::Submodule,
                    _ => FileContent::Text,
                };
                let input = InternedInput::new(old.as_str(), new.as_str());
                let mut lines = Diff::compute(Algorithm::Myers, &input);
                lines.postprocess_lines(&input);
                (summary.added, summary.removed) = (lines.count_additions(), lines.count_removals());
                self.append(diff, &summary.path, &(header(&summary.path, sides) + &hunks(&lines, &input)));
            }
        }
        summary
    }

    fn append(&mut self, diff: &mut String, path: &str, text: &str) {
        let start = &text[..text.floor_char_boundary(MAX_FILE_DIFF_BYTES.min(MAX_DIFF_BYTES - self.written))];
        let kept = &start[..start.rfind('\n').map_or(0, |end| end + 1)];
        if let cut @ 1.. = text[kept.len()..].lines().count() {
            self.left_out.insert(format!("the last {cut} lines of the diff of {}", quote(path)));
        }
        self.written += kept.len();
        diff.push_str(kept);
    }
}

/// Empty if there is no file, and `None` if it is binary.
fn text_of(objects: &mut Objects, file: Option<File>) -> Result<Option<String>> {
    let file = file.filter(|file| file.kind != EntryKind::Tree);
    let Some(File { kind, id }) = file else { return Ok(Some(String::new())) };
    if kind == EntryKind::Commit {
        return Ok(Some(format!("Subproject commit {id}\n")));
    }
    if let Some(failure) = objects.failure.as_ref().filter(|_| !objects.has(&id)) {
        return Err(failure.clone());
    }
    let content = objects.read_at_most(id, Kind::Blob, MAX_FILE_BYTES)?.ok_or("it has more than 1 MiB")?;
    if content.contains(&0) {
        return Ok(None);
    }
    if memchr::memchr_iter(b'\n', &content).count() > MAX_FILE_LINES {
        return Err("it has more than 50,000 lines".into());
    }
    Ok(Some(String::from_utf8_lossy(&content).into()))
}

fn header(path: &str, [before, after]: [Option<File>; 2]) -> String {
    // A line break in a name would start a line of the diff.
    let path: Cow<'_, str> = if path.contains(char::is_control) { format!("{path:?}").into() } else { path.into() };
    let mode = |file: File| file.kind.as_octal_str();
    let modes = match (before, after) {
        (None, Some(new)) => format!("new file mode {}\n", mode(new)),
        (Some(old), None) => format!("deleted file mode {}\n", mode(old)),
        (Some(old), Some(new)) if old.kind != new.kind => format!("old mode {}\nnew mode {}\n", mode(old), mode(new)),
        _ => String::new(),
    };
    let name = |prefix: &str, file: Option<File>| file.map_or("/dev/null".into(), |_| format!("{prefix}/{path}"));
    let is_same = before.zip(after).is_some_and(|(old, new)| old.id == new.id);
    let names = if is_same { String::new() } else { format!("--- {}\n+++ {}\n", name("a", before), name("b", after)) };
    format!("diff --git a/{path} b/{path}\n{modes}{names}")
}

/// The printer of imara-diff 0.2 gives wrong line numbers for a change near the start of a file.
fn hunks(diff: &Diff, input: &InternedInput<&str>) -> String {
    let lines = |sign: char, tokens: &[Token], range: Range<u32>| {
        let line = |token: &Token| match input.interner[*token] {
            line if line.ends_with('\n') => format!("{sign}{line}"),
            line => format!("{sign}{line}\n\\ No newline at end of file\n"),
        };
        tokens[range.start as usize..range.end as usize].iter().map(line).collect::<String>()
    };
    let span = |start: u32, end: u32| format!("{},{}", start + u32::from(end > start), end - start);
    let (changes, mut text) = (Vec::from_iter(diff.hunks()), String::new());
    for group in changes.chunk_by(|one, next| next.before.start - one.before.end <= 2 * CONTEXT_LINES) {
        let (first, last) = (&group[0], &group[group.len() - 1]);
        let above = first.before.start.min(CONTEXT_LINES);
        let below = (input.before.len() as u32 - last.before.end).min(CONTEXT_LINES);
        let (mut next, end) = (first.before.start - above, last.before.end + below);
        text += &format!("@@ -{} +{} @@\n", span(next, end), span(first.after.start - above, last.after.end + below));
        for change in group {
            text += &lines(' ', &input.before, next..change.before.start);
            text += &lines('-', &input.before, change.before.clone());
            text += &lines('+', &input.after, change.after.clone());
            next = change.before.end;
        }
        text += &lines(' ', &input.before, next..end);
    }
    text
}
