//! The text of a push's commits and tags, within a bound.

use gix_hash::ObjectId;
use gix_object::Kind;

use super::Result;
use super::history::is_pushed;
use super::objects::Objects;
use crate::model::push::CommitSummary;
use crate::model::text::{pluralize, shorten};

const MAX_LINE_BYTES: usize = 300;
const MAX_MESSAGE_BYTES: usize = 8 << 10;
const MAX_TOTAL_BYTES: usize = 64 << 10;
/// Such as ` 1700000000 +0100`.
const MAX_TIME_BYTES: usize = 20;

/// One for all the refs of a push, since they share a bound.
#[derive(Default)]
pub(super) struct MessageReader {
    shown: usize,
    /// Bytes that the push sends, and that no summary has.
    unshown: usize,
}

impl MessageReader {
    pub fn commit(&mut self, objects: &mut Objects, id: ObjectId) -> Result<CommitSummary> {
        let (links, unshown) = (1 + objects.commit(id)?.parents.len(), self.unshown);
        let content = objects.read(id, Kind::Commit)?;
        let content = String::from_utf8_lossy(&content);
        // A server keeps a commit that gitoxide would not parse, and its text must show all the same.
        let (headers, message) = content.split_once("\n\n").unwrap_or((content.as_ref(), ""));
        let (mut author, mut committer) = (None, None);
        for line in headers.split('\n').skip(links) {
            match line.split_once(' ') {
                Some(("author", who)) if author.is_none() => author = Some(self.identity(who)),
                Some(("committer", who)) if committer.is_none() => committer = Some(self.identity(who)),
                _ => self.unshown += line.len(),
            }
        }
        let message = message.trim();
        let (subject, body) = message.split_once('\n').unwrap_or((message, ""));
        let summary = CommitSummary {
            id: id.to_string(),
            committer: committer.filter(|committer| author.as_ref() != Some(committer)),
            author: author.unwrap_or_default(),
            subject: self.cut(subject.trim_end(), MAX_LINE_BYTES),
            body: self.message(body.trim_start_matches(['\r', '\n'])),
        };
        // The upstream has any other commit already.
        if !is_pushed(objects, &id) {
            self.unshown = unshown;
        }
        Ok(summary)
    }

    pub fn tag(&mut self, objects: &mut Objects, id: ObjectId) -> Result<String> {
        Ok(self.message(&String::from_utf8_lossy(&objects.read(id, Kind::Tag)?)))
    }

    pub fn left_out(&self) -> Option<String> {
        let bytes = pluralize(self.unshown as u64, "byte");
        (self.unshown > 0).then(|| format!("{bytes} of its commits and tags: signatures, other headers or long text"))
    }

    fn identity(&mut self, header: &str) -> String {
        let end = header.rfind('>').filter(|end| header.len() - end <= MAX_TIME_BYTES);
        self.cut(end.map_or(header, |end| &header[..=end]), MAX_LINE_BYTES)
    }

    fn message(&mut self, text: &str) -> String {
        let room = MAX_MESSAGE_BYTES.min(MAX_TOTAL_BYTES - self.shown);
        self.shown += text.len().min(room);
        self.cut(text, room)
    }

    fn cut(&mut self, text: &str, max_bytes: usize) -> String {
        self.unshown += text.len().saturating_sub(max_bytes);
        shorten(text, max_bytes).into_owned()
    }
}
