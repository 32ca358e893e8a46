//! Input: a pack without its checksum. Whatever is read back from one that passes must have the id that was asked for.
#![no_main]

use std::cell::Cell;
use std::io::Cursor;

use gix_hash::{Kind, ObjectId};
use keyhatch_fuzz::connector::{Pack, PackError};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let sum = ring::digest::digest(&ring::digest::SHA1_FOR_LEGACY_USE_ONLY, data);
    let (bytes, mut tips) = ([data, sum.as_ref()].concat(), Vec::new());
    // Each object that nothing reaches becomes a tip, until the pack passes.
    let mut pack = loop {
        let steps = Cell::new(0);
        let should_stop = || steps.replace(steps.get() + 1) > 1000;
        let file = Box::new(Cursor::new(bytes.clone()));
        match Pack::check(file, Kind::Sha1, Some(&tips), Cursor::new(Vec::new()), &should_stop) {
            Ok(pack) => break pack,
            Err(PackError::Unreachable(id)) => {
                let id = ObjectId::from_hex(id.as_bytes()).unwrap();
                assert!(!tips.contains(&id));
                tips.push(id);
            }
            Err(_) => return,
        }
    };
    for id in tips {
        if let Some(content) = pack.read(&id, 1 << 20, &mut (1 << 30)).unwrap() {
            assert_eq!(gix_object::compute_hash(Kind::Sha1, pack.kind_of(&id).unwrap(), &content).unwrap(), id);
        }
    }
});
