//! Reads a git push against its upstream: the facts that policy judges, and a summary for the approver.

mod file_diff;
mod history;
mod messages;
mod objects;
mod protected;
mod protocol;
mod summary;
mod trees;

use std::io::{Read, Seek, Write};

use gix_hash::ObjectId;
use gix_object::{Kind, TagRefIter};
use indexmap::IndexSet;

use self::history::{History, is_pushed};
use self::objects::Objects;
pub use self::objects::{PushIo, ScratchFile};
pub use self::protected::ProtectedPaths;
use self::protocol::{Filter, UpstreamRefs};
use super::PushCommands;
use super::pack::{Pack, PackError, PackFile};
use crate::model::push::RefChange;

const MAX_UPDATES: usize = 100;
/// With more branches and tags than this, a commit that only the rest reach counts as foreign.
const MAX_TIPS: usize = 10_000;
const MAX_NESTED_TAGS: usize = 8;

/// The error is why something could not be read, as a clause.
type Result<T> = std::result::Result<T, String>;

/// A push whose pack holds only what its new commits reach.
pub struct CheckedPush {
    pub pack: Pack,
    hash: gix_hash::Kind,
    updates: Vec<UpdateFacts>,
}

pub struct PushReader {
    history: History,
    updates: Vec<UpdateFacts>,
}

/// What a push would do. It holds data from the upstream, so none of it is for the guest.
#[derive(Default)]
pub struct PushFacts {
    pub updates: Vec<UpdateFacts>,
    /// A pushed tree that git could not have written.
    pub irregular_tree: Option<ObjectId>,
    /// Why the other facts are incomplete.
    pub unread: IndexSet<String>,
}

pub struct UpdateFacts {
    pub name: String,
    old: ObjectId,
    new: ObjectId,
    pub change: RefChange,
    pub is_default_branch: bool,
    /// Whether it is a symbolic ref, or a new branch with the name of a tag or, in another case, of a branch.
    pub is_alias: bool,
    /// A commit that it adds, and that is neither in the pack nor on a branch or tag.
    pub foreign_commit: Option<ObjectId>,
    /// A commit that it adds, and a protected path which that commit changes.
    pub protected_change: Option<(ObjectId, String)>,
    pub protected_symlink: Option<String>,
    /// What `new` leads to, if that is a commit.
    tip: Option<ObjectId>,
    /// The pushed tags on the way there.
    tags: Vec<ObjectId>,
    /// The commits that it adds to the repository's branches and tags, if they are known.
    added: Option<IndexSet<ObjectId>>,
}

impl CheckedPush {
    /// `file` is all that follows the commands.
    pub fn check(
        commands: &PushCommands<'_>,
        file: Box<dyn PackFile>,
        scratch: impl Read + Write + Seek,
        should_stop: &dyn Fn() -> bool,
    ) -> std::result::Result<Self, PackError> {
        let updates: Option<Vec<_>> = commands.updates.iter().map(UpdateFacts::parse).collect();
        let updates = updates.ok_or(PackError::Malformed)?;
        let hash = updates.first().ok_or(PackError::Malformed)?.new.kind();
        if updates.iter().any(|update| update.old.kind() != hash || update.new.kind() != hash) {
            return Err(PackError::Malformed);
        }
        let tips = Vec::from_iter(updates.iter().map(|update| update.new));
        Ok(Self { pack: Pack::check(file, hash, Some(&tips), scratch, should_stop)?, hash, updates })
    }

    pub fn reader(self, io: Box<dyn PushIo>) -> PushReader {
        PushReader { history: History::new(Objects::new(self.pack, self.hash, io)), updates: self.updates }
    }
}

impl PushReader {
    pub fn facts(&mut self, protected: &ProtectedPaths) -> PushFacts {
        let (mut updates, mut unread) = (std::mem::take(&mut self.updates), IndexSet::new());
        if updates.len() > MAX_UPDATES {
            unread.insert(format!("it names {} refs, and only the first {MAX_UPDATES} are read", updates.len()));
            updates.truncate(MAX_UPDATES);
        }
        for update in updates.iter_mut().filter(|update| update.change != RefChange::Delete) {
            update.tip = self.peel(update.new, &mut update.tags).map_err(|why| unread.insert(why)).ok();
        }
        match self.read_upstream(&mut updates) {
            Ok((refs, tips)) => {
                if refs.default_branch.is_none() && !tips.is_empty() {
                    unread.insert("the upstream does not say which branch is the default".into());
                }
                // First, so that a bound which the rest reaches hides no forced update.
                for update in &mut updates {
                    unread.extend(self.read_change(update, &refs).err());
                }
                for update in &mut updates {
                    unread.extend(self.read_commits(update, &tips, protected).err());
                }
            }
            Err(why) => {
                self.history.objects.failure = Some(why.clone());
                unread.insert(why);
            }
        }
        PushFacts { updates, irregular_tree: self.history.objects.pushed.irregular_tree, unread }
    }

    pub fn into_pack(self) -> Pack {
        self.history.objects.pushed
    }

    /// Returns the upstream's refs, and the commits at its branches and tags.
    fn read_upstream(&mut self, updates: &mut [UpdateFacts]) -> Result<(UpstreamRefs, Vec<ObjectId>)> {
        let others = updates.iter().map(|update| update.name.as_str()).filter(|name| !is_branch_or_tag(name));
        let refs = self.history.objects.ask(|server| server.list_refs(others), UpstreamRefs::parse)?;
        updates.iter_mut().for_each(|update| update.compare_name(&refs));

        // Other refs, such as those of pull requests, can be set by anyone.
        let first = refs.default_branch.iter().chain(updates.iter().map(|update| &update.name));
        let names = first.chain(refs.by_name.keys()).filter(|name| is_branch_or_tag(name));
        let tips: IndexSet<_> = names.filter_map(|name| refs.by_name.get(name)).map(|found| found.peeled).collect();
        let tips = Vec::from_iter(tips.into_iter().take(MAX_TIPS));
        let pushed = Vec::from_iter(updates.iter().filter_map(|update| update.tip));
        self.history.find_unsent(&pushed, tips.first().copied())?;
        Ok((refs, tips))
    }

    fn read_change(&mut self, update: &mut UpdateFacts, refs: &UpstreamRefs) -> Result<()> {
        let current = refs.by_name.get(&update.name).map_or(update.old.kind().null(), |found| found.id);
        if current != update.old {
            if update.change == RefChange::Create {
                update.change = RefChange::Unknown;
            }
            return Err("a ref is not where the push says that it is".into());
        }
        if update.change == RefChange::Unknown {
            // Git moves a tag only by force.
            let is_kept = match update.tip.filter(|_| !update.name.starts_with("refs/tags/")) {
                Some(tip) => self.history.is_reached(update.old, &[tip])?,
                None => false,
            };
            update.change = if is_kept { RefChange::FastForward } else { RefChange::Force };
        }
        Ok(())
    }

    fn read_commits(&mut self, update: &mut UpdateFacts, tips: &[ObjectId], protected: &ProtectedPaths) -> Result<()> {
        let (Some(tip), history) = (update.tip, &mut self.history) else { return Ok(()) };
        let range = history.range(&[tip], tips)?;
        let added = update.added.insert(range.commits);
        update.foreign_commit = added.iter().find(|id| !is_pushed(&history.objects, id)).copied();
        if protected.is_empty() || added.is_empty() {
            return Ok(());
        }
        history.objects.fetch_missing(range.boundary, Filter::Trees)?;
        for commit in added.iter().copied() {
            if let Some(path) = protected.changed_by(history, commit)? {
                update.protected_change = Some((commit, path));
                return Ok(());
            }
        }
        update.protected_symlink = protected.symlink_in(history, tip)?;
        Ok(())
    }

    /// Follows the tags in the pack. An id that the pack does not hold is taken for a commit's, until it is read.
    fn peel(&mut self, mut id: ObjectId, tags: &mut Vec<ObjectId>) -> Result<ObjectId> {
        let objects = &mut self.history.objects;
        for _ in 0..MAX_NESTED_TAGS {
            match objects.pushed.kind_of(&id) {
                None | Some(Kind::Commit) => return Ok(id),
                Some(Kind::Tree | Kind::Blob) => break,
                Some(Kind::Tag) => {
                    tags.push(id);
                    let tag = objects.read(id, Kind::Tag)?;
                    let target = TagRefIter::from_bytes(&tag, objects.hash).target_id();
                    id = target.map_err(|_| format!("the tag {id} is malformed"))?;
                }
            }
        }
        Err(format!("a ref would point to {id}, which is not a commit"))
    }
}

impl UpdateFacts {
    pub fn parse([name, old, new]: &[&str; 3]) -> Option<Self> {
        let (old, new) = (ObjectId::from_hex(old.as_bytes()).ok()?, ObjectId::from_hex(new.as_bytes()).ok()?);
        let change = match (old.is_null(), new.is_null()) {
            (_, true) => RefChange::Delete,
            (true, false) => RefChange::Create,
            (false, false) => RefChange::Unknown,
        };
        Some(Self {
            name: name.to_string(),
            old,
            new,
            change,
            is_default_branch: false,
            is_alias: false,
            foreign_commit: None,
            protected_change: None,
            protected_symlink: None,
            tip: None,
            tags: Vec::new(),
            added: None,
        })
    }

    /// Its name without `refs/heads/`, if it is a branch.
    pub fn branch(&self) -> Option<&str> {
        self.name.strip_prefix("refs/heads/")
    }

    fn compare_name(&mut self, refs: &UpstreamRefs) {
        // A host makes the first branch of a repository its default.
        let is_first = self.branch().is_some() && !refs.by_name.keys().any(|name| name.starts_with("refs/heads/"));
        let is_default = |default: &String| is_same_ignoring_case(default, &self.name);
        self.is_default_branch = is_first || refs.default_branch.as_ref().is_some_and(is_default);
        // A host whose file system ignores case would write the new branch over the other.
        let is_taken = |branch: &str| {
            let mut names = refs.by_name.keys().filter_map(|name| short_name(name));
            names.any(|name| is_same_ignoring_case(name, branch))
        };
        self.is_alias = match refs.by_name.get(&self.name) {
            Some(found) => found.is_symbolic,
            None => self.branch().is_some_and(is_taken),
        };
    }
}

fn is_branch_or_tag(name: &str) -> bool {
    short_name(name).is_some()
}

fn short_name(name: &str) -> Option<&str> {
    name.strip_prefix("refs/heads/").or_else(|| name.strip_prefix("refs/tags/"))
}

fn is_same_ignoring_case(one: &str, other: &str) -> bool {
    one.chars().flat_map(char::to_lowercase).eq(other.chars().flat_map(char::to_lowercase))
}
