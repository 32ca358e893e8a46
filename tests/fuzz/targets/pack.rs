//! Input: a pack without its checksum, or else a list of entries from which one is built. Few changes to compressed
//! bytes get past zlib's own checksum, so only the list reaches far into deltas and objects.
//!
//! An entry is three bytes and its data: its type as in a pack, which earlier entry is a delta's base, and its length.
//! In a whole object, `0xfe N` stands for the id of entry N, and `0xff N` for the same in hex.
#![no_main]

use std::cell::Cell;
use std::collections::HashSet;
use std::io::{Cursor, Write};

use flate2::Compression;
use flate2::write::ZlibEncoder;
use gix_hash::ObjectId;
use gix_object::Kind;
use keyhatch_fuzz::connector::{Pack, PackError};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

const KINDS: [Kind; 4] = [Kind::Commit, Kind::Tree, Kind::Blob, Kind::Tag];
const OFFSET_DELTA: u8 = 6;
const ID_DELTA: u8 = 7;
const MAX_OBJECT_BYTES: usize = 1 << 20;

struct Object {
    offset: usize,
    kind: Kind,
    content: Vec<u8>,
    id: ObjectId,
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if data.starts_with(b"PACK") {
        let Ok((mut pack, tips)) = check(data) else { return };
        for id in tips {
            if let Some(content) = read(&mut pack, &id) {
                assert_eq!(id_of(pack.kind_of(&id).unwrap(), &content), id);
            }
        }
        return;
    }
    let (bytes, objects) = build(data);
    let checked = check(&bytes);
    let Some(objects) = objects else { return assert!(checked.is_err(), "git would refuse a delta of this pack") };
    let has_no_twin = HashSet::<_>::from_iter(objects.iter().map(|object| object.id)).len() == objects.len();
    let (mut pack, tips) = match checked {
        Ok(passed) => passed,
        Err(PackError::Stopped) => return,
        Err(error) => return assert!(!has_no_twin || objects.iter().any(|it| it.kind != Kind::Blob), "{error:?}"),
    };
    assert!(has_no_twin);
    for Object { kind, content, id, .. } in &objects {
        assert_eq!((pack.kind_of(id), read(&mut pack, id).as_ref()), (Some(*kind), Some(content)));
        assert!(tips.contains(id) || objects.iter().any(|other| names(other, id)), "{id} rides along unseen");
    }
});

/// Each object that nothing reaches becomes a tip, until the pack passes.
fn check(data: &[u8]) -> Result<(Pack, Vec<ObjectId>), PackError> {
    let (bytes, mut tips) = ([data, digest(&SHA1_FOR_LEGACY_USE_ONLY, data).as_ref()].concat(), Vec::new());
    loop {
        let steps = Cell::new(0);
        let should_stop = || steps.replace(steps.get() + 1) > 1000;
        let file = Box::new(Cursor::new(bytes.clone()));
        match Pack::check(file, gix_hash::Kind::Sha1, Some(&tips), Cursor::new(Vec::new()), &should_stop) {
            Err(PackError::Unreachable(id)) => {
                let id = ObjectId::from_hex(id.as_bytes()).unwrap();
                assert!(!tips.contains(&id));
                tips.push(id);
            }
            result => return result.map(|pack| (pack, tips)),
        }
    }
}

fn read(pack: &mut Pack, id: &ObjectId) -> Option<Vec<u8>> {
    pack.read(id, MAX_OBJECT_BYTES as u64, &mut (1 << 30)).unwrap()
}

fn id_of(kind: Kind, content: &[u8]) -> ObjectId {
    let whole = [format!("{kind} {}\0", content.len()).as_bytes(), content].concat();
    ObjectId::from_bytes_or_panic(digest(&SHA1_FOR_LEGACY_USE_ONLY, &whole).as_ref())
}

/// Whether git could follow `object` to `id`. A commit's message and a blob are only text.
fn names(object: &Object, id: &ObjectId) -> bool {
    if object.kind == Kind::Tree {
        return memchr::memmem::find(&object.content, &[b"\0", id.as_slice()].concat()).is_some();
    }
    let keys: &[&str] = match object.kind {
        Kind::Commit => &["tree", "parent"],
        Kind::Tag => &["object"],
        _ => &[],
    };
    let text = String::from_utf8_lossy(&object.content).to_lowercase();
    let mut links = text.split('\n').map_while(|line| line.split_once(' ').filter(|(key, _)| keys.contains(key)));
    links.any(|(_, value)| value == id.to_string())
}

/// Returns the pack, and its objects unless its last entry is a faulty delta.
fn build(mut list: &[u8]) -> (Vec<u8>, Option<Vec<Object>>) {
    let (mut pack, mut objects) = (b"PACK\0\0\0\x02\0\0\0\0".to_vec(), Vec::<Object>::new());
    while let [code, base, length, rest @ ..] = list
        && objects.len() < 12
    {
        let data;
        (data, list) = rest.split_at(rest.len().min(usize::from(*length)));
        let (offset, base) = (pack.len(), objects.get(usize::from(*base)));
        let (kind, content) = match (*code, base) {
            (OFFSET_DELTA | ID_DELTA, Some(base)) => {
                let link = if *code == ID_DELTA { base.id.as_slice().into() } else { distance(offset - base.offset) };
                let content = apply(data, &base.content);
                if content.as_ref().is_some_and(|content| content.len() > MAX_OBJECT_BYTES) {
                    break;
                }
                add_entry(&mut pack, *code, &link, data);
                (base.kind, content)
            }
            _ => {
                let (index, content) = (code.wrapping_sub(1) % 4, with_ids(data, &objects));
                add_entry(&mut pack, index + 1, &[], &content);
                (KINDS[usize::from(index)], Some(content))
            }
        };
        let Some(content) = content else { return (pack, None) };
        objects.push(Object { offset, kind, id: id_of(kind, &content), content });
    }
    (pack, Some(objects))
}

fn with_ids(data: &[u8], earlier: &[Object]) -> Vec<u8> {
    let (mut content, mut bytes) = (Vec::new(), data.iter());
    while let Some(byte) = bytes.next() {
        match (*byte >= 0xfe).then(|| earlier.get(usize::from(*bytes.next()?))).flatten() {
            Some(named) if *byte == 0xfe => content.extend(named.id.as_slice()),
            Some(named) => content.extend(named.id.to_string().bytes()),
            None => content.push(*byte),
        }
    }
    content
}

/// After gitformat-pack(5), as are the two below.
fn add_entry(pack: &mut Vec<u8>, code: u8, link: &[u8], data: &[u8]) {
    pack[11] += 1;
    let (mut byte, mut size) = (code << 4 | data.len() as u8 & 0x0f, data.len() >> 4);
    while size > 0 {
        pack.push(byte | 0x80);
        (byte, size) = (size as u8 & 0x7f, size >> 7);
    }
    pack.push(byte);
    pack.extend(link);
    let mut encoder = ZlibEncoder::new(pack, Compression::none());
    encoder.write_all(data).and_then(|()| encoder.try_finish()).unwrap();
}

fn distance(mut bytes: usize) -> Vec<u8> {
    let mut written = vec![bytes as u8 & 0x7f];
    while bytes >= 0x80 {
        bytes = (bytes >> 7) - 1;
        written.insert(0, bytes as u8 | 0x80);
    }
    written
}

fn apply(mut delta: &[u8], base: &[u8]) -> Option<Vec<u8>> {
    let mut size = || {
        let bytes = delta.split_off(..=delta.iter().take(7).position(|byte| *byte < 0x80)?)?;
        Some(bytes.iter().rfold(0, |size, byte| size << 7 | usize::from(byte & 0x7f)))
    };
    let (base_size, size, mut made) = (size()?, size()?, Vec::new());
    while let Some(&command) = delta.split_off_first() {
        let mut number = |bits: u8, count: u8| {
            let mut given = (0..count).filter(|place| bits >> place & 1 == 1);
            given.try_fold(0, |sum, place| Some(sum | usize::from(*delta.split_off_first()?) << (8 * place)))
        };
        match command {
            0 => return None,
            1..0x80 => made.extend(delta.split_off(..usize::from(command))?),
            _ => {
                let (start, length) = (number(command, 4)?, number(command >> 4, 3)?);
                made.extend(base.get(start..start + if length == 0 { 0x10000 } else { length })?);
            }
        }
    }
    (base_size == base.len() && size == made.len()).then_some(made)
}
