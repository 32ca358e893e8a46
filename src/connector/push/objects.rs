//! The objects of a push and of its repository. Those that the push does not hold are fetched when they are needed.

use std::io::{Cursor, Read, Seek, Write};

use bytes::Bytes;
use gix_hash::ObjectId;
use gix_object::Kind;

use super::Result;
use super::protocol::{self, Capabilities, Filter};
use crate::connector::pack::{Pack, PackError, commit_links};

const MAX_LOOKUPS: usize = 32;
const MAX_OBJECT_BYTES: u64 = 4 << 20;
const MAX_READ_BYTES: u64 = 1 << 30;
const MAX_PARENTS: usize = 64;

/// The I/O that reading a push needs. Its methods may block.
pub trait PushIo: Send {
    /// The body of the upstream's 200 response to [`crate::connector::Tool::git_lookup`], or why there is none.
    fn look_up(&mut self, command: Option<Vec<u8>>) -> Result<Bytes>;
    fn scratch_file(&self) -> Box<dyn ScratchFile>;
    fn should_stop(&self) -> bool;
}

pub trait ScratchFile: Read + Write + Seek {}

impl<T: Read + Write + Seek> ScratchFile for T {}

pub(super) struct Objects {
    pub hash: gix_hash::Kind,
    pub pushed: Pack,
    fetched: Vec<Pack>,
    io: Box<dyn PushIo>,
    capabilities: Option<Capabilities>,
    /// Once this is set, the upstream is asked nothing more.
    pub failure: Option<String>,
    lookups: usize,
    budget: u64,
}

pub(super) struct Commit {
    pub tree: ObjectId,
    pub parents: Vec<ObjectId>,
}

impl Objects {
    pub fn new(pushed: Pack, hash: gix_hash::Kind, io: Box<dyn PushIo>) -> Self {
        let (fetched, budget) = (Vec::new(), MAX_READ_BYTES);
        Self { hash, pushed, fetched, io, capabilities: None, failure: None, lookups: 0, budget }
    }

    pub fn has(&self, id: &ObjectId) -> bool {
        self.fetched.iter().chain([&self.pushed]).any(|pack| pack.kind_of(id).is_some())
    }

    pub fn commit(&mut self, id: ObjectId) -> Result<Commit> {
        let content = self.read(id, Kind::Commit)?;
        let (tree, parents) =
            commit_links(&content, self.hash).ok_or_else(|| format!("the commit {id} is malformed"))?;
        let parents = Vec::from_iter(parents.take(MAX_PARENTS + 1));
        if parents.len() > MAX_PARENTS {
            return Err(format!("the commit {id} has more than {MAX_PARENTS} parents"));
        }
        Ok(Commit { tree, parents })
    }

    /// For a commit, a tree or a tag.
    pub fn read(&mut self, id: ObjectId, kind: Kind) -> Result<Vec<u8>> {
        // Git takes it that every repository has the empty tree.
        if kind == Kind::Tree && id.is_empty_tree() {
            return Ok(Vec::new());
        }
        self.fetch_missing([id], if kind == Kind::Tree { Filter::Subtrees } else { Filter::Trees })?;
        self.read_at_most(id, kind, MAX_OBJECT_BYTES)?.ok_or_else(|| format!("the {kind} {id} has more than 4 MiB"))
    }

    /// Fetches nothing. `None` if the object is too large.
    pub fn read_at_most(&mut self, id: ObjectId, kind: Kind, max_bytes: u64) -> Result<Option<Vec<u8>>> {
        if self.io.should_stop() {
            return Err(describe(PackError::Stopped));
        }
        let mut packs = self.fetched.iter_mut().chain([&mut self.pushed]);
        let pack = packs.find(|pack| pack.kind_of(&id) == Some(kind)).ok_or_else(|| format!("{id} is not a {kind}"))?;
        pack.read(&id, max_bytes, &mut self.budget).map_err(describe)
    }

    pub fn fetch_missing(&mut self, ids: impl IntoIterator<Item = ObjectId>, filter: Filter) -> Result<()> {
        let mut wants = Vec::from_iter(ids.into_iter().filter(|id| !self.has(id)));
        wants.sort_unstable();
        wants.dedup();
        if wants.is_empty() { Ok(()) } else { self.fetch(&wants, &[], filter).map(drop) }
    }

    /// Returns the number of the pack, for [`Self::was_fetched`].
    pub fn fetch(&mut self, wants: &[ObjectId], haves: &[ObjectId], filter: Filter) -> Result<usize> {
        let bytes = self.ask(|server| server.fetch(wants, haves, filter), protocol::pack_in)?;
        let (scratch, should_stop) = (self.io.scratch_file(), || self.io.should_stop());
        let pack = Pack::check(Box::new(Cursor::new(bytes)), self.hash, None, scratch, &should_stop);
        self.fetched.push(pack.map_err(describe)?);
        Ok(self.fetched.len() - 1)
    }

    pub fn was_fetched(&self, pack: usize, id: &ObjectId) -> bool {
        self.fetched.get(pack).is_some_and(|pack| pack.kind_of(id).is_some())
    }

    pub fn ask<T>(
        &mut self,
        command: impl FnOnce(&Capabilities) -> Vec<u8>,
        parse: impl FnOnce(&[u8]) -> Result<T>,
    ) -> Result<T> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        let answer = self.send(command).and_then(|response| parse(&response));
        answer.inspect_err(|failure| self.failure = Some(failure.clone()))
    }

    fn send(&mut self, command: impl FnOnce(&Capabilities) -> Vec<u8>) -> Result<Bytes> {
        let capabilities = match self.capabilities.take() {
            Some(known) => known,
            None => Capabilities::parse(&self.look_up(None)?, self.hash)?,
        };
        let command = command(self.capabilities.insert(capabilities));
        self.look_up(Some(command))
    }

    fn look_up(&mut self, command: Option<Vec<u8>>) -> Result<Bytes> {
        self.lookups += 1;
        if self.lookups > MAX_LOOKUPS {
            return Err(format!("it takes more than {MAX_LOOKUPS} requests to the upstream"));
        }
        self.io.look_up(command)
    }
}

fn describe(error: PackError) -> String {
    match error {
        PackError::TooLarge(limit) => limit.into(),
        PackError::Stopped => "it takes too long to read".into(),
        PackError::Io(_) => "the gateway's disk failed".into(),
        PackError::Malformed | PackError::Thin | PackError::Unreachable(_) => "the upstream's pack is malformed".into(),
    }
}
