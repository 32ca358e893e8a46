//! The client's side of git's protocol version 2, as gitprotocol-v2(5) describes it: `ls-refs` and `fetch`.

use std::collections::{BTreeMap, HashSet};

use bytes::Bytes;
use gix_hash::ObjectId;
use http::header::{ACCEPT, CONTENT_TYPE, USER_AGENT};
use http::{HeaderValue, Method};

use super::Result;
use crate::connector::Tool;
use crate::model::git_packet::{next_packet, pkt_line};
use crate::model::request::{QueryString, Request};
use crate::model::text::quote;

const MAX_REFS: usize = 100_000;
const DELIMITER: &[u8] = b"0001";
const FLUSH: &[u8] = b"0000";
const MALFORMED: &str = "the upstream's answer does not follow git's protocol";

impl Tool {
    /// A request to the fetch service of the repository that `push` goes to. With no `command`, it asks for capabilities.
    pub fn git_lookup(&self, push: &Request, command: Option<Vec<u8>>) -> Option<Request> {
        let (repository, _) = push.path.rsplit_once('/')?;
        let mut request =
            Request { headers: self.headers.clone(), ..Request::to_origin(Method::GET, push.origin.clone()) };
        request.headers.insert("git-protocol", HeaderValue::from_static("version=2"));
        // Some hosts speak git's protocol only to a client whose name starts like git's.
        request.headers.insert(USER_AGENT, HeaderValue::from_static("git/keyhatch"));
        request.headers.insert(ACCEPT, HeaderValue::from_static("*/*"));
        let Some(command) = command else {
            let query = QueryString::encoded("service=git-upload-pack");
            return Some(Request { path: format!("{repository}/info/refs"), query, ..request });
        };
        request.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/x-git-upload-pack-request"));
        let path = format!("{repository}/git-upload-pack");
        Some(Request { method: Method::POST, path, body: Bytes::from(command), ..request })
    }
}

/// Which objects a fetch asks for. A server that cannot filter sends more.
#[derive(Clone, Copy)]
pub(super) enum Filter {
    CommitsOnly,
    /// The trees of each wanted commit, and none of its history.
    Trees,
    /// For a tree that is wanted by itself.
    Subtrees,
    Everything,
}

pub(super) struct Capabilities {
    /// The line that names the hash, if the server has one.
    object_format: Option<String>,
    fetch: String,
    ls_refs: String,
}

#[derive(Default)]
pub(super) struct UpstreamRefs {
    pub by_name: BTreeMap<String, UpstreamRef>,
    pub default_branch: Option<String>,
}

pub(super) struct UpstreamRef {
    pub id: ObjectId,
    /// What an annotated tag points to, or else `id`.
    pub peeled: ObjectId,
    pub is_symbolic: bool,
}

impl Capabilities {
    pub fn parse(response: &[u8], hash: gix_hash::Kind) -> Result<Self> {
        let mut capabilities = Self { object_format: None, fetch: String::new(), ls_refs: String::new() };
        let mut is_version_2 = false;
        each_line(response, |line| {
            match line.split_once('=') {
                Some(("object-format", _)) => capabilities.object_format = Some(line.into()),
                Some(("fetch", features)) => capabilities.fetch = features.into(),
                Some(("ls-refs", features)) => capabilities.ls_refs = features.into(),
                _ => is_version_2 |= line == "version 2",
            }
            Ok(())
        })?;
        let expected = if hash == gix_hash::Kind::Sha1 { "object-format=sha1" } else { "object-format=sha256" };
        if !is_version_2 {
            return Err("the upstream does not speak version 2 of git's protocol".into());
        }
        if capabilities.object_format.as_deref().unwrap_or("object-format=sha1") != expected {
            return Err("the upstream's repository uses another hash".into());
        }
        Ok(capabilities)
    }

    /// Asks for the default branch, all branches and tags, and `others`.
    pub fn list_refs<'a>(&self, others: impl Iterator<Item = &'a str>) -> Vec<u8> {
        let unborn = has(&self.ls_refs, "unborn").then_some("unborn");
        let options = ["symrefs", "peel"].into_iter().chain(unborn).map(String::from);
        let prefixes = ["HEAD", "refs/heads/", "refs/tags/"].into_iter().chain(others);
        self.command("ls-refs", options.chain(prefixes.map(|prefix| format!("ref-prefix {prefix}"))))
    }

    /// Asks for what `wants` reach and `haves` do not.
    pub fn fetch(&self, wants: &[ObjectId], haves: &[ObjectId], filter: Filter) -> Vec<u8> {
        let (filter, is_shallow) = match filter {
            Filter::CommitsOnly => (Some("filter tree:0"), false),
            Filter::Trees => (Some("filter blob:none"), true),
            Filter::Subtrees => (Some("filter blob:none"), false),
            Filter::Everything => (None, false),
        };
        let filter = filter.filter(|_| has(&self.fetch, "filter"));
        let depth = (is_shallow && has(&self.fetch, "shallow")).then_some("deepen 1");
        let options = ["no-progress", "ofs-delta"].into_iter().chain(filter).chain(depth).map(String::from);
        self.command("fetch", options.chain(lines("want", wants)).chain(lines("have", haves)).chain(["done".into()]))
    }

    /// Asks which of `commits` the server has. A request must want something, so it wants `tip`, which it also has.
    pub fn negotiate(&self, commits: &[ObjectId], tip: ObjectId) -> Vec<u8> {
        let tip = [tip];
        self.command("fetch", lines("want", &tip).chain(lines("have", commits)).chain(lines("have", &tip)))
    }

    fn command(&self, name: &str, arguments: impl Iterator<Item = String>) -> Vec<u8> {
        let packet = |line: String| pkt_line(format!("{line}\n").as_bytes());
        let head = [format!("command={name}")].into_iter().chain(self.object_format.clone()).map(packet);
        head.chain([DELIMITER.to_vec()]).chain(arguments.map(packet)).chain([FLUSH.to_vec()]).flatten().collect()
    }
}

fn has(features: &str, feature: &str) -> bool {
    features.split(' ').any(|found| found == feature)
}

fn lines<'a>(word: &'a str, ids: &'a [ObjectId]) -> impl Iterator<Item = String> + 'a {
    ids.iter().map(move |id| format!("{word} {id}"))
}

impl UpstreamRefs {
    pub fn parse(response: &[u8]) -> Result<Self> {
        let mut refs = Self::default();
        each_line(response, |line| {
            let mut words = line.split(' ');
            let (id, name) = words.next().zip(words.next()).ok_or(MALFORMED)?;
            let attribute = |key: &str| words.clone().find_map(|word| word.strip_prefix(key));
            if name == "HEAD" {
                refs.default_branch = attribute("symref-target:").map(String::from);
            } else if refs.by_name.len() == MAX_REFS {
                return Err("the upstream has more than 100,000 branches and tags".into());
            } else {
                let (peeled, is_symbolic) = (attribute("peeled:").unwrap_or(id), attribute("symref-target:").is_some());
                let found = UpstreamRef { id: parse_id(id)?, peeled: parse_id(peeled)?, is_symbolic };
                refs.by_name.insert(name.into(), found);
            }
            Ok(())
        })?;
        Ok(refs)
    }
}

pub(super) fn acknowledged(response: &[u8]) -> Result<HashSet<ObjectId>> {
    let mut ids = HashSet::new();
    each_line(response, |line| {
        ids.extend(line.strip_prefix("ACK ").map(parse_id).transpose()?);
        Ok(())
    })?;
    Ok(ids)
}

pub(super) fn pack_in(response: &[u8]) -> Result<Vec<u8>> {
    let mut pack: Option<Vec<u8>> = None;
    each_packet(response, |packet| {
        match (&mut pack, packet) {
            (None, packet) if packet.trim_ascii_end() == b"packfile" => pack = Some(Vec::new()),
            (Some(pack), [1, data @ ..]) => pack.extend_from_slice(data),
            (Some(_), [3, message @ ..]) => return Err(upstream_error(message)),
            _ => {}
        }
        Ok(())
    })?;
    // Without this, a response with no pack would say that nothing is missing.
    pack.filter(|pack| !pack.is_empty()).ok_or_else(|| MALFORMED.into())
}

fn each_line(response: &[u8], mut visit: impl FnMut(&str) -> Result<()>) -> Result<()> {
    each_packet(response, |packet| visit(&String::from_utf8_lossy(packet.strip_suffix(b"\n").unwrap_or(packet))))
}

/// Fails unless the response is whole, which a flush at its end shows.
fn each_packet(mut rest: &[u8], mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    loop {
        rest = rest.strip_prefix(DELIMITER).unwrap_or(rest);
        match next_packet(&mut rest).ok_or(MALFORMED)? {
            None if rest.is_empty() => return Ok(()),
            None => {}
            Some([b'E', b'R', b'R', b' ', message @ ..]) => return Err(upstream_error(message)),
            Some(packet) => visit(packet)?,
        }
    }
}

fn parse_id(text: &str) -> Result<ObjectId> {
    ObjectId::from_hex(text.as_bytes()).map_err(|_| MALFORMED.into())
}

fn upstream_error(message: &[u8]) -> String {
    format!("the upstream answered {}", quote(String::from_utf8_lossy(message).trim()))
}
