//! Tests of scrubbing escaped and base64 secrets, and of what a stream holds back.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use bytes::Bytes;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::stream::WINDOW;
use super::*;

const KEY: &str = "k3y/with+odd \"chars\"&é😀_0123456789?>";

pub(super) fn scrubber(secret: &str) -> Arc<Scrubber> {
    Arc::new(Scrubber::new(&[Secret::new(secret)]).unwrap())
}

pub(super) fn scrub(secret: &str, text: &str) -> String {
    String::from_utf8(scrubber(secret).scrubbed(text.as_bytes()).unwrap_or(text.into())).unwrap()
}

fn percent(text: &str, spared: &str) -> String {
    let keep = |byte: u8| byte.is_ascii_alphanumeric() || spared.as_bytes().contains(&byte);
    text.bytes().map(|byte| if keep(byte) { char::from(byte).into() } else { format!("%{byte:02x}") }).collect()
}

fn json(text: &str) -> String {
    let quoted = serde_json::to_string(text).unwrap();
    quoted[1..quoted.len() - 1].replace('/', "\\/")
}

fn all_unicode_escapes(text: &str) -> String {
    text.encode_utf16().map(|unit| format!("\\u{unit:04X}")).collect()
}

fn spellings(secret: &str) -> Vec<String> {
    vec![
        secret.into(),
        percent(secret, ""),
        percent(secret, "/_&"),
        percent(secret, " ").replace(' ', "+"),
        percent(&percent(secret, ""), ""),
        json(secret),
        json(&json(secret)),
        json(&percent(secret, "/")),
        all_unicode_escapes(secret),
        all_unicode_escapes(&all_unicode_escapes(secret)),
        STANDARD.encode(secret),
        percent(&STANDARD.encode(secret), ""),
    ]
}

#[test]
fn every_spelling_is_overwritten_with_as_many_stars() {
    for spelling in spellings(KEY) {
        assert_eq!(scrub(KEY, &format!("<{spelling}>")), format!("<{}>", "*".repeat(spelling.len())), "{spelling}");
    }
}

#[test]
fn base64_is_found_at_each_alignment_and_when_wrapped_in_json() {
    for prefix in ["", "a", "ab"] {
        let plain = format!("{prefix}{KEY}!!!");
        let lines: Vec<_> =
            STANDARD.encode(&plain).as_bytes().chunks(20).map(|line| String::from_utf8(line.into()).unwrap()).collect();
        for encoded in [STANDARD.encode(&plain), URL_SAFE_NO_PAD.encode(&plain), lines.join("\\n")] {
            let stars = scrub(KEY, &encoded).matches('*').count();
            assert!(stars >= KEY.len() * 4 / 3 - 1, "{encoded}");
        }
    }
}

#[test]
fn text_without_the_secret_is_untouched() {
    let text = format!("100% \\u12 \\ud83d %zz {} {} \\", &KEY[1..], &KEY[..KEY.len() - 1]);
    assert_eq!(scrubber(KEY).scrubbed(text.as_bytes()), None);
}

#[test]
fn a_secret_of_several_lines_is_found_raw_and_escaped() {
    let secret = "first-line-of-key\nsecond-line-of-key";
    assert_eq!(scrub(secret, secret), "*****************\n******************");
    assert_eq!(scrub(secret, &json(secret)), "*".repeat(secret.len() + 1));
}

#[test]
fn no_way_of_cutting_a_stream_lets_a_secret_through_or_alters_other_bytes() {
    let mut rng = StdRng::seed_from_u64(7);
    let long: String = (0..3000).map(|_| rng.random_range('a'..='z')).collect();
    for secret in [KEY, &long] {
        let (scrubber, spellings) = (scrubber(secret), spellings(secret));
        for round in 0..24 {
            let (mut text, mut expected) = (String::new(), String::new());
            for _ in 0..6 {
                let filler = ["#", "# \\\\ %20#", "{}\r\n"][round % 3].repeat(rng.random_range(1..3000));
                let spelling = &spellings[rng.random_range(0..spellings.len())];
                text += &format!("{filler}{spelling}");
                expected += &format!("{filler}{}", "*".repeat(spelling.len()));
            }
            let (mut stream, mut rest, mut out) = (ScrubStream::new(scrubber.clone()), Bytes::from(text), Vec::new());
            while !rest.is_empty() {
                let piece = rest.split_to(rng.random_range(1..=[3, 500, 20_000, 40][round % 4]).min(rest.len()));
                out.extend(stream.push(piece, false));
            }
            out.extend(stream.push(Bytes::new(), true));
            assert!(out == expected.as_bytes(), "round {round}");
        }
    }
}

#[test]
fn cutting_a_long_run_of_backslashes_does_not_shift_the_escapes_after_it() {
    let secret = "no/key/of/ours";
    let escapings: [fn(&str) -> String; 4] =
        [json, |text| json(&json(text)), |text| percent(&json(text), ""), |text| json(text).replace('\\', "\\u005c")];
    for escape in escapings {
        let (run, spelling) = (escape(&"\\".repeat(WINDOW + 8)), escape(secret));
        for cut in run.len() - 12..run.len() {
            let mut stream = ScrubStream::new(scrubber(secret));
            let first = stream.push(run[..cut].to_string().into(), false);
            let second = stream.push(format!("{}{spelling}", &run[cut..]).into(), true);
            assert_eq!((first.len(), first.len() + second.len()), (cut - WINDOW, run.len() + spelling.len()));
            assert_eq!(second.slice(run.len() - first.len()..), "*".repeat(spelling.len()), "{cut}");
        }
    }
}

#[test]
fn what_is_held_back_does_not_depend_on_the_secret() {
    let released = |secret: &str| {
        let mut stream = ScrubStream::new(scrubber(secret));
        let pieces = ["data: k3y/wi".to_string(), "\n\ndata: k3y".into(), "x".repeat(3 * WINDOW), "k3y/with".into()];
        pieces.map(|piece| stream.push(piece.into(), false).len())
    };
    assert_eq!(released(KEY), released("another-secret-altogether"));
    assert_eq!(released(KEY), [0, 14, 2 * WINDOW + 9, 0]);
}

#[test]
fn a_secret_is_found_whatever_its_length_and_however_it_overlaps() {
    assert_eq!(scrub("k", "aka"), "a*a");
    assert_eq!(scrub("abcabc", "abcabc"), "******");
    assert_eq!(scrub("abcabc", "-abcabcabc-"), "-*********-");
    let long: String = (0..100).map(|number| format!("{number:03}")).collect();
    assert_eq!(scrub(&long, &long), "*".repeat(300));
    assert!(scrubber(KEY).has_secret(json(KEY).as_bytes()) && !scrubber(KEY).has_secret(&KEY.as_bytes()[1..]));
}

#[test]
fn a_name_is_searched_in_lower_case_for_a_secret_that_could_not_be_there_by_chance() {
    let finds = |secret, name| scrubber(secret).name_has_secret(name);
    assert!(finds("AbCdEfGh", "abcdefgh") && finds("AbCdEfGh", "x-abcdefgh.example"));
    assert!(!finds("AbCdEfGh", "x-abcdefg.example") && !finds("AbCdEfG", "abcdefg"));
}

#[test]
fn base64_is_overwritten_just_where_the_secret_alone_decides_it() {
    for (before, masked) in [("", "**********Qh"), ("a", "YX**********IQ=="), ("ab", "YWJ**********CE=")] {
        assert_eq!(scrub("password", &STANDARD.encode(format!("{before}password!"))), masked);
    }
}

#[test]
fn each_of_json_s_short_escapes_is_undone() {
    let secret = "a\u{8}b\u{c}c\td\"e\\f/g";
    assert_eq!(scrub(secret, &json(secret)), "*".repeat(secret.len() + 6));
}

#[test]
fn an_escape_starts_where_its_outermost_layer_does() {
    for (text, starts) in [
        ("a%41b", [0, 1, 1, 1, 4].as_slice()),
        (r"\/ab\/c", &[0, 0, 2, 3, 4, 4, 6]),
        (r"a\\\\\\x", &[0, 1, 1, 1, 1, 5, 5, 7]),
        ("%41a%2541b", &[0, 0, 0, 3, 4, 4, 4, 4, 4, 9]),
    ] {
        let found = (0..text.len()).map(|at| layer::escape_start(text.as_bytes(), at, 2));
        assert_eq!(Vec::from_iter(found), starts, "{text}");
    }
}

#[test]
fn a_secret_that_straddles_what_is_released_is_overwritten_on_both_sides() {
    let spelling = all_unicode_escapes("password");
    for released in [0, 3, 6, 47, 48] {
        let (before, after) = (" ".repeat(WINDOW + 1), " ".repeat(WINDOW + released - spelling.len()));
        let mut stream = ScrubStream::new(scrubber("password"));
        let first = stream.push(format!("{before}{spelling}{after}").into(), false);
        let out = [first.clone(), stream.push(" \n".into(), false)].concat();
        assert_eq!(first.len(), before.len() + released);
        assert!(out == format!("{before}{}{after} \n", "*".repeat(spelling.len())).as_bytes(), "{released}");
    }
}

#[test]
fn a_line_is_held_until_it_ends_or_is_longer_than_16_kib() {
    let mut stream = ScrubStream::new(scrubber(KEY));
    let pieces =
        [" ".repeat(16 << 10), " ".into(), " ".repeat(8 << 10), "\r ".into(), format!("\n{}", " ".repeat(16 << 10))];
    assert_eq!(pieces.map(|piece| stream.push(piece.into(), false).len()), [0, 8193, 0, 16385, 2]);
}

#[test]
fn escapes_are_undone_three_layers_deep_so_that_the_work_is_bounded() {
    assert_eq!(scrubber("/-/-/-/").scrubbed(b"%2525252f-%2525252f-%2525252f-%2525252f"), None);
    assert!(scrubber("/-/-/-/").has_secret(b"%25252f-%25252f-%25252f-%25252f"));
}

#[test]
fn little_more_than_a_window_is_kept_of_an_endless_line_or_escape() {
    let endless_escape = format!("%{}41{}", "\\n".repeat(WINDOW), " ".repeat(WINDOW - 1));
    let entities = |text: &str| String::from_iter(text.bytes().map(|byte| format!("&#{byte:08};")));
    let long_escape = "x".repeat(2 * WINDOW) + &entities(&entities("%41")) + &"x".repeat(WINDOW - 20);
    for text in ["x".repeat(3 * WINDOW), endless_escape, long_escape] {
        let mut stream = ScrubStream::new(scrubber(KEY));
        stream.push(text.into(), false);
        assert!(stream.held.len() < WINDOW + 100, "{}", stream.held.len());
    }
}
