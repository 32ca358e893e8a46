//! Tests with packs that git itself would not write. Those that it does write are tested with git.

use std::io::{Cursor, Write};

use flate2::Compression;
use flate2::write::ZlibEncoder;
use rand::{RngExt, SeedableRng};
use ring::digest;

use super::check::MAX_OBJECTS;
use super::*;
use crate::model::text::hex;

const COMMIT: u8 = 1;
const TREE: u8 = 2;
const BLOB: u8 = 3;
const REF_DELTA: u8 = 7;

fn sha1(bytes: &[u8]) -> Vec<u8> {
    digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, bytes).as_ref().into()
}

fn id(kind: &str, content: &[u8]) -> Vec<u8> {
    sha1(&[format!("{kind} {}\0", content.len()).as_bytes(), content].concat())
}

fn size(mut value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value > 0x7f {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    [bytes, vec![value as u8]].concat()
}

fn header(kind: u8, length: u64) -> Vec<u8> {
    [vec![0x80 | kind << 4 | length as u8 & 0x0f], size(length >> 4)].concat()
}

fn deflate(data: &[u8]) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::none());
    encoder.write_all(data).unwrap();
    encoder.finish().unwrap()
}

fn whole(kind: u8, content: &[u8]) -> Vec<u8> {
    [header(kind, content.len() as u64), deflate(content)].concat()
}

/// Builds a delta entry against the blob `base`.
fn delta(length: u64, instructions: &[u8]) -> Vec<u8> {
    let data = [&size(4)[..], &size(length), instructions].concat();
    [header(REF_DELTA, data.len() as u64), id("blob", b"base"), deflate(&data)].concat()
}

fn pack(count: usize, entries: &[u8]) -> Vec<u8> {
    let start = [&b"PACK\0\0\0\x02"[..], &(count as u32).to_be_bytes(), entries].concat();
    [&start[..], &sha1(&start)].concat()
}

fn open(tip: &str, pack: &[u8], should_stop: bool) -> Result<Pack> {
    let (tip, file) = (ObjectId::from_hex(tip.as_bytes()).unwrap(), Box::new(Cursor::new(pack.to_vec())));
    Pack::check(file, tip.kind(), Some(&[tip]), Cursor::new(Vec::new()), &|| should_stop)
}

fn check(tip: &str, pack: &[u8], should_stop: bool) -> Result<()> {
    open(tip, pack, should_stop).map(drop)
}

/// A commit whose tree has the blob `base` and the object `named` with `mode`, and whose pack ends with `more`.
fn commit_pack(mode: &str, named: &[u8], more: &[Vec<u8>]) -> (String, Vec<u8>) {
    let tree = [&b"100644 a\0"[..], &id("blob", b"base"), mode.as_bytes(), b" b\0", named].concat();
    let commit = format!("tree {}\nauthor A\nparent {}\n\nText", hex(&id("tree", &tree)), hex(named));
    let entries = [&[whole(COMMIT, commit.as_bytes()), whole(TREE, &tree), whole(BLOB, b"base")], more].concat();
    (hex(&id("commit", commit.as_bytes())), pack(entries.len(), &entries.concat()))
}

fn outcome(mode: &str, named: &[u8], more: &[Vec<u8>]) -> String {
    let (tip, pack) = commit_pack(mode, named, more);
    format!("{:?}", check(&tip, &pack, false))
}

/// Delta instructions that turn `base` into `based`.
const APPEND: &[u8] = b"\x90\x04\x01d";

#[test]
fn only_what_git_would_follow_counts_as_reachable() {
    let (blob, commit) = (id("blob", b"based"), format!("tree {}\n", "0".repeat(40)));
    assert_eq!(outcome("100755", &blob, &[delta(5, APPEND)]), "Ok(())");
    let unreachable = |id: &[u8]| format!("Err(Unreachable({:?}))", hex(id));
    assert_eq!(outcome("100644", &[1; 20], &[delta(5, APPEND)]), unreachable(&blob));
    assert_eq!(outcome("40000", &blob, &[whole(BLOB, b"based")]), unreachable(&blob));
    // As a submodule, and in a `parent` line that is out of place.
    let named = id("commit", commit.as_bytes());
    assert_eq!(outcome("160000", &named, &[whole(COMMIT, commit.as_bytes())]), unreachable(&named));
}

#[test]
fn bytes_that_belong_to_no_object_are_refused() {
    let stream = deflate(b"based");
    let padded = [&header(BLOB, 5)[..], &stream[..2], &b"\0\0\0\xff\xff".repeat(40), &stream[2..]].concat();
    for more in [
        vec![[whole(BLOB, b"based"), b"between".into()].concat()],
        vec![[header(BLOB, 5), deflate(b"based and more")].concat()],
        vec![padded],
        vec![whole(BLOB, b"based"), whole(BLOB, b"based")],
        vec![delta(5, &[APPEND, b"\x04more"].concat())],
        vec![delta(5, b"\x90\x05")],
        vec![delta(5, b"\x90\x04\x02dd")],
        vec![delta(5, b"\0\x90\x04\x01d")],
    ] {
        assert_eq!(outcome("100644", &id("blob", b"based"), &more), "Err(Malformed)", "{more:?}");
    }
    let (tip, mut pack) = commit_pack("100644", &[1; 20], &[]);
    *pack.last_mut().unwrap() ^= 1;
    assert!(matches!(check(&tip, &pack, false), Err(PackError::Malformed)));
}

#[test]
fn limits_hold_before_the_work_is_done() {
    for (more, limit) in
        [(header(BLOB, 17 << 30), "16 GiB"), (header(TREE, 33 << 20), "32 MiB"), (delta(5 << 30, b""), "4 GiB")]
    {
        assert!(outcome("100644", &[1; 20], &[more]).contains(limit), "{limit}");
    }
    let (tip, good) = commit_pack("100644", &[1; 20], &[]);
    assert!(matches!(check(&tip, &pack(MAX_OBJECTS + 1, b""), false), Err(PackError::TooLarge(_))));
    assert!(matches!(check(&tip, &good, true), Err(PackError::Stopped)));
}

#[test]
fn an_object_is_read_back_within_a_size_and_a_budget() {
    let blob = id("blob", b"based");
    let (tip, pack) = commit_pack("100644", &blob, &[delta(5, APPEND)]);
    let (mut pack, blob) = (open(&tip, &pack, false).unwrap(), ObjectId::from_bytes_or_panic(&blob));
    assert_eq!(pack.read(&blob, 5, &mut 100_000).unwrap(), Some(b"based".into()));
    assert_eq!(pack.read(&blob, 4, &mut 100_000).unwrap(), None);
    assert!(matches!(pack.read(&blob, 5, &mut 100), Err(PackError::TooLarge(_))));
}

#[test]
fn only_a_tree_that_git_could_write_is_regular() {
    let is_regular = |entries: &[&str]| {
        let tree = Vec::from_iter(entries.iter().map(|entry| [entry.as_bytes(), &[0], &[1; 20]].concat()));
        is_regular_tree(&tree.concat(), gix_hash::Kind::Sha1)
    };
    assert!(is_regular(&["100644 a.b", "40000 a", "040000 b", "120000 c", "160000 d"]));
    for entries in [
        &["100644 b", "100644 a"][..],
        &["40000 a", "40000 a"],
        &["100644 a", "100644 a.b", "40000 a"],
        &["100644 a/b"],
        &["40000 .."],
        &["40000 .GIT"],
        &["100644 "],
        &["40755 a"],
    ] {
        assert!(!is_regular(entries), "{entries:?}");
    }
}

#[test]
fn a_mangled_pack_is_judged_without_a_panic() {
    let (tip, good) = commit_pack("100644", &id("blob", b"based"), &[delta(5, APPEND)]);
    let (mut random, mut refused) = (rand::rngs::StdRng::seed_from_u64(1), 0);
    for _ in 0..2000 {
        let mut entries = good[12..good.len() - 20].to_vec();
        let at = random.random_range(0..entries.len());
        entries[at] ^= random.random_range(1..=u8::MAX);
        refused += usize::from(check(&tip, &pack(4, &entries), false).is_err());
    }
    assert!(refused > 1950, "{refused}");
}
