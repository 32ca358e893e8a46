//! Tests of where each layer starts and ends, and of what a stream holds back.

use bytes::Bytes;

use super::limits::MAX_FORM_BYTES;
use super::tests::scrubber;
use super::*;
use crate::model::text::hex;

fn edit_count(layer: Layer, text: &[u8], shortest: usize) -> usize {
    let mut count = 0;
    layer.for_each_edit(text, shortest, |_, _| count += 1);
    count
}

#[test]
fn the_shortest_run_that_could_hold_a_secret_is_decoded_at_any_offset_and_no_shorter_one() {
    for (layer, run) in [(Layer::WideText, "a\0".repeat(11) + "a"), (Layer::Separators, "41 ".repeat(8))] {
        let removed = run.matches(['\0', ' ']).count();
        for offset in 0..50 {
            let between = |run: &str| [&vec![0xff; offset], run.as_bytes(), b"\xff \xff"].concat();
            assert_eq!(edit_count(layer, &between(&run), 12), removed, "{offset}");
            assert_eq!(edit_count(layer, &between(&run[1..]), 12), 0, "{offset}");
        }
    }
}

#[test]
fn only_the_text_near_an_escape_is_searched_again() {
    let text = format!("a%41{0}%42{0}", "-".repeat(1000));
    let changed = Layer::Escapes.decode(text.as_bytes(), 0).unwrap().changed;
    assert_eq!(changed, [0..2 + MAX_FORM_BYTES, 1002 - MAX_FORM_BYTES..1003 + MAX_FORM_BYTES]);
}

#[test]
fn a_name_is_an_entity_only_with_its_semicolon() {
    assert_eq!(["a&lt;b", "a&lt=b"].map(|text| edit_count(Layer::Escapes, text.as_bytes(), 0)), [1, 0]);
}

#[test]
fn overlapping_matches_are_kept_as_one_and_neighbours_as_two() {
    let (mut found, mut neighbours) = (Vec::new(), vec![2..4, 0..2]);
    FormSearcher::new(vec![b"aaa".into()]).unwrap().find(&[b'a'; 100], 0..100, &mut found);
    layer::merge(&mut neighbours);
    assert_eq!((found.len(), neighbours), (1, vec![0..2, 2..4]));
}

#[test]
fn a_hexdump_s_column_of_text_is_not_read_as_more_hex() {
    let row = "00000000: 6162 2063 6465 6667 6869 6a6b 6c6d 6e6f  ab cdefghijklmno";
    assert_eq!(Layer::Hexdump.decode(row.as_bytes(), 0).unwrap().bytes, b"ab cdefghijklmno");
}

#[test]
fn a_short_secret_is_found_where_little_shows_its_encoding() {
    let big_endian = Vec::from_iter("Zq81LmX4".encode_utf16().flat_map(u16::to_be_bytes));
    for (secret, text) in [
        ("Zq81LmX4", &*hex(&big_endian)),
        ("Zq81~LmX4", "Zq81~\nLmX4"),
        ("Zq81~LmX4", "Zq81\n~LmX4"),
        ("Zq81LmX4", "Zq81<br><br>LmX4"),
    ] {
        assert!(scrubber(secret).has_secret(text.as_bytes()), "{text}");
    }
}

#[test]
fn a_secret_is_found_though_its_end_and_the_text_after_it_read_as_an_escape() {
    for (secret, text, left) in [
        ("Zq81<LmX4%", r"Zq81\u003cLmX4%FA", "%FA"),
        ("Zq81<LmX4%F", r"Zq81\u003cLmX4%FA", "%FA"),
        ("Zq%41<LmX4&", r"Zq%41\u003cLmX4&lt;", "&lt;"),
        (r"Zq81<LmX4\", r"Zq81&lt;LmX4\n", r"\n"),
        ("Zq81<LmX4&#65", r"Zq81\u003cLmX4&#65, ", ", "),
    ] {
        let scrubbed = scrubber(secret).scrubbed(text.as_bytes()).expect(text);
        assert_eq!(String::from_utf8(scrubbed).unwrap().trim_start_matches('*'), left, "{secret}");
    }
    assert!(!scrubber("Zq81LmX4%Fz").has_secret(b"Zq81LmX4 is a guess"));
}

#[test]
fn a_part_of_a_long_secret_counts_from_a_third_of_it() {
    let secret: String = (0..32).map(|n| format!("k{n:02}")).collect();
    assert_eq!([31, 32].map(|length| scrubber(&secret).has_secret(&secret.as_bytes()[..length])), [false, true]);
}

#[test]
fn git_s_keep_alive_passes_at_once() {
    let mut stream = ScrubStream::new(scrubber("Zq81LmX4"));
    assert_eq!(stream.push(Bytes::from("0005\x01"), false), "0005\x01");
}

#[test]
fn lines_are_held_back_only_if_they_look_like_a_wrapped_encoding() {
    for (lines, is_held) in [
        ("ERROR\n", false),
        ("00000010 ab cd\n", false),
        ("00000010: 6162 6364 6566 6768  abcdefgh and more\n", false),
        ("00000010: 6162 6364 6566 6768  abcdefgh\n", true),
        ("ghijklmn\nopqr1stu\n", false),
        ("ghi2klmn\nopqr1stu\n", true),
        ("ghi2klmnopqr1stu\n", false),
        ("%41%42%43%44%45%46%47%48%49\n", true),
    ] {
        assert_eq!(
            wrapping::unfinished_encoding_len(lines.as_bytes()),
            if is_held { lines.len() } else { 0 },
            "{lines}"
        );
    }
    assert_eq!(["a\n\nb", "a\r\n\r\nb"].map(|text| wrapping::paragraph_start(text.as_bytes())), [3, 5]);
}
