//! Ancestry across a push and its upstream. The upstream walks its own history: a fetch brings what its wants reach
//! and its haves do not.

use std::collections::HashSet;

use gix_hash::ObjectId;
use gix_object::Kind;
use indexmap::IndexSet;

use super::Result;
use super::objects::Objects;
use super::protocol::{self, Filter};

const MAX_COMMITS: usize = 2000;
const TOO_MANY_COMMITS: &str = "it involves more than 2,000 commits";

pub(super) struct History {
    pub objects: Objects,
    /// The pushed commits that the upstream does not have.
    unsent: HashSet<ObjectId>,
}

/// A set of commits, nearest to their tips first.
#[derive(Default)]
pub(super) struct Range {
    pub commits: IndexSet<ObjectId>,
    /// The tips and parents that lie outside it.
    pub boundary: IndexSet<ObjectId>,
    is_cut: bool,
}

impl History {
    pub fn new(objects: Objects) -> Self {
        Self { objects, unsent: HashSet::new() }
    }

    /// A pack often holds commits that the upstream has: git sends all of a history whose tips it has not fetched.
    pub fn find_unsent(&mut self, tips: &[ObjectId], upstream_tip: Option<ObjectId>) -> Result<()> {
        let packed = self.pushed_range(tips)?.commits;
        let mut known = HashSet::new();
        if let Some(tip) = upstream_tip.filter(|_| !packed.is_empty()) {
            let oldest_first = Vec::from_iter(packed.iter().rev().copied());
            known = self.objects.ask(|server| server.negotiate(&oldest_first, tip), protocol::acknowledged)?;
            // A server need not acknowledge the parents of a commit that it has acknowledged.
            let acknowledged = Vec::from_iter(packed.iter().filter(|id| known.contains(*id)).copied());
            known.extend(walk(&mut self.objects, &acknowledged, |_, id| packed.contains(id))?.commits);
        }
        let is_unsent = |objects: &Objects, id: &ObjectId| is_pushed(objects, id) && !known.contains(id);
        self.unsent = walk(&mut self.objects, tips, is_unsent)?.whole()?.commits.into_iter().collect();
        Ok(())
    }

    /// The first commits that `tips` reach within the push's pack.
    pub fn pushed_range(&mut self, tips: &[ObjectId]) -> Result<Range> {
        walk(&mut self.objects, tips, is_pushed)
    }

    /// The commits that `tips` reach and `excluded` do not.
    pub fn range(&mut self, tips: &[ObjectId], excluded: &[ObjectId]) -> Result<Range> {
        let Self { objects, unsent } = self;
        let theirs = walk(objects, excluded, |_, id| unsent.contains(id))?;
        let is_ours = |id: &ObjectId| unsent.contains(id) && !theirs.commits.contains(id);
        let ours = walk(objects, tips, |_, id| is_ours(id))?;
        let is_unknown = |id: &&ObjectId| !theirs.commits.contains(*id) && !theirs.boundary.contains(*id);
        let wants = Vec::from_iter(ours.boundary.iter().filter(is_unknown).copied());
        if wants.is_empty() {
            return Ok(ours);
        }
        let pack = objects.fetch(&wants, &Vec::from_iter(theirs.boundary.iter().copied()), Filter::CommitsOnly)?;
        walk(objects, tips, |objects, id| is_ours(id) || objects.was_fetched(pack, id))?.whole()
    }

    /// Whether `id` is one of `tips`, or an ancestor of one.
    pub fn is_reached(&mut self, id: ObjectId, tips: &[ObjectId]) -> Result<bool> {
        Ok(!self.range(&[id], tips)?.commits.contains(&id))
    }

    /// The common ancestors that are not ancestors of another.
    pub fn merge_bases(&mut self, one: ObjectId, other: ObjectId) -> Result<Vec<ObjectId>> {
        let (left, right) = (self.range(&[one], &[other])?, self.range(&[other], &[one])?);
        let common = Vec::from_iter(left.boundary.intersection(&right.boundary).copied());
        let mut bases = Vec::new();
        for id in &common {
            let others = Vec::from_iter(common.iter().filter(|other| *other != id).copied());
            if others.is_empty() || !self.is_reached(*id, &others)? {
                bases.push(*id);
            }
        }
        Ok(bases)
    }
}

impl Range {
    fn whole(self) -> Result<Self> {
        if self.is_cut { Err(TOO_MANY_COMMITS.into()) } else { Ok(self) }
    }
}

pub(super) fn is_pushed(objects: &Objects, id: &ObjectId) -> bool {
    objects.pushed.kind_of(id) == Some(Kind::Commit)
}

/// Goes breadth first from `tips`, through the commits that are inside.
fn walk(objects: &mut Objects, tips: &[ObjectId], is_inside: impl Fn(&Objects, &ObjectId) -> bool) -> Result<Range> {
    let (mut range, mut next, mut visited) = (Range::default(), tips.to_vec(), 0);
    loop {
        for id in next {
            if !is_inside(objects, &id) {
                range.boundary.insert(id);
            } else if range.commits.len() < MAX_COMMITS {
                range.commits.insert(id);
            } else {
                range.is_cut |= !range.commits.contains(&id);
            }
        }
        let Some(id) = range.commits.get_index(visited) else { return Ok(range) };
        next = objects.commit(*id)?.parents;
        visited += 1;
    }
}
