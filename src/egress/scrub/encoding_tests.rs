//! Tests of scrubbing hex, wrapped lines, wide text, entities and parts of a secret.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use bytes::Bytes;

use super::tests::{scrub, scrubber};
use super::*;

const KEY: &str = "42f/Key+with=odd~chars_<0123456789>?";
const TOKEN: &str = "tok_Zq81LmX4vB7nRw2KdP9sHc3JfT6yGa5UeN0o";

fn each(text: &str, spell: impl Fn(u8) -> String) -> String {
    text.bytes().map(spell).collect()
}

fn marks(text: &str, spell: impl Fn(u8) -> String) -> String {
    each(text, |byte| if byte.is_ascii_alphanumeric() { char::from(byte).into() } else { spell(byte) })
}

fn hex(text: &str, prefix: &str, separator: &str) -> String {
    text.bytes().map(|byte| format!("{prefix}{byte:02x}")).collect::<Vec<_>>().join(separator)
}

fn wrap(text: &str, width: usize, line_break: &str) -> String {
    text.as_bytes().chunks(width).map(String::from_utf8_lossy).collect::<Vec<_>>().join(line_break)
}

fn wide(text: &str) -> [Vec<u8>; 4] {
    [
        text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        text.chars().map(u32::from).flat_map(u32::to_le_bytes).collect(),
        text.chars().map(u32::from).flat_map(u32::to_be_bytes).collect(),
    ]
}

fn named(text: &str) -> String {
    [("<", "&lt;"), (">", "&gt;"), ("/", "&sol;"), ("+", "&plus;"), ("=", "&equals;"), ("_", "&lowbar;")]
        .iter()
        .fold(text.into(), |text: String, (mark, name)| text.replace(mark, name))
}

fn spellings(secret: &str) -> Vec<String> {
    let percent = |text: &str| marks(text, |byte| format!("%{byte:02X}"));
    let quoted = marks(secret, |byte| format!("={byte:02X}"));
    let mut all = vec![
        hex(secret, "", ""),
        hex(secret, "", "").to_uppercase(),
        hex(secret, r"\x", ""),
        hex(secret, r"\\x", ""),
        wrap(&hex(secret, "", ""), 4, " "),
        wrap(&hex(secret, "", ""), 8, " "),
        wrap(&hex(secret, "", ""), 31, "\n"),
        wrap(&hex(secret, "", " "), 48, "\r\n"),
        hex(secret, "0x", ", ")[2..].into(),
        hex(secret, "", ":").to_uppercase(),
        percent(&hex(secret, "", ":")),
        hex(secret, "", "-"),
        secret.bytes().map(|byte| byte.to_string()).collect::<Vec<_>>().join(", "),
        each(secret, |byte| format!("\\{byte:03o}")),
        marks(secret, |byte| format!("\\{}", char::from(byte))),
        named(secret),
        each(secret, |byte| format!("&#{byte};")),
        each(secret, |byte| format!("&#X{byte:06X};")),
        marks(secret, |byte| format!("&#x{byte:x};")),
        named(secret).replace('&', "&amp;"),
        named(secret).replace('&', r"\u0026"),
        named(secret).replace('&', r"\\u0026"),
        percent(&named(secret)),
        marks(&percent(secret), |byte| format!("&#{byte};")),
        named(&STANDARD.encode(secret)),
        STANDARD.encode(secret.replace('/', r"\/")),
        wrap(&secret.replace('=', "=3D"), 25, "=\r\n"),
        each(secret, |byte| format!("={byte:02X}")),
        quoted,
        each(secret, |byte| format!(r"{}\u0000", char::from(byte))).trim_end_matches(r"\u0000").into(),
        secret.to_uppercase(),
        STANDARD.encode(STANDARD.encode(secret)),
        STANDARD.encode(hex(secret, "", "")),
        hex(&STANDARD.encode(secret), "", ""),
    ];
    for line_break in ["\n", "\r\n", "\n    ", "\r\n\t", r"\n", r"\r\n  ", "%0D%0A", "&#13;\n", r"\\n"] {
        all.extend([4, 8, 20, 31].map(|width| wrap(&STANDARD.encode(secret), width, line_break)));
    }
    for tag in ["<br>", "<br/>", "<BR />", "<br>\n", "<br />\r\n  ", r"\u003cbr\u003e\n"] {
        all.push(wrap(&STANDARD.encode(secret), 20, tag));
    }
    all
}

#[track_caller]
fn assert_overwritten(scrubbed: &str, before: &str, spelling: &str, after: &str) {
    assert_eq!(scrubbed.len(), before.len() + spelling.len() + after.len());
    let inside = scrubbed.strip_prefix(before).and_then(|rest| rest.strip_suffix(after));
    assert!(inside.is_some_and(|inside| inside.chars().all(|c| "* \t\r\n".contains(c))), "{spelling}\n{scrubbed}");
}

fn stream(scrubber: &Arc<Scrubber>, pieces: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
    let (mut stream, mut out) = (ScrubStream::new(scrubber.clone()), Vec::new());
    for piece in pieces {
        out.extend(stream.push(Bytes::copy_from_slice(piece.as_ref()), false));
    }
    out.extend(stream.push(Bytes::new(), true));
    out
}

#[test]
fn each_encoding_is_overwritten_wherever_it_starts_and_nothing_beside_it() {
    let scrubber = scrubber(KEY);
    for spelling in spellings(KEY) {
        let equals = if spelling.contains("=3D") { "=3D" } else { "=" };
        for before in (0..24).map(|padding| format!("{}key{equals}", "#".repeat(padding))) {
            let scrubbed = scrubber.scrubbed(format!("{before}{spelling}\"}}").as_bytes()).expect(&spelling);
            assert_overwritten(&String::from_utf8(scrubbed).unwrap(), &before, &spelling, "\"}");
        }
    }
}

#[test]
fn each_encoding_is_found_in_wide_text_which_stays_valid() {
    let scrubber = scrubber(KEY);
    for spelling in spellings(KEY).into_iter().chain([KEY.into()]) {
        let text = format!("\u{feff}é世\n{spelling} 界");
        for (sent, expected) in wide(&text).into_iter().zip(wide(&scrub(KEY, &text))) {
            let scrubbed = scrubber.scrubbed(&sent).expect(&spelling);
            assert!(scrubbed == expected && stream(&scrubber, sent.chunks(7)) == expected, "{spelling}");
        }
    }
}

#[test]
fn a_secret_outside_ascii_is_found_in_wide_text_entities_and_latin_1() {
    let (secret, entities) = ("pässwörd-世界", "p&auml;ssw&ouml;rd-&#19990;&#x754c;");
    let latin_1: String = secret.bytes().map(char::from).collect();
    for text in wide(secret).into_iter().chain([entities.into(), latin_1.into()]) {
        assert!(scrubber(secret).has_secret(&text), "{text:?}");
    }
}

#[test]
fn base64_and_hex_of_utf16_are_found() {
    for text in &wide(&format!("Bearer {KEY}\n"))[..2] {
        let hex: String = text.iter().map(|byte| format!("{byte:02x} ")).collect();
        assert!(scrubber(KEY).has_secret(STANDARD.encode(text).as_bytes()) && scrubber(KEY).has_secret(hex.as_bytes()));
    }
}

#[test]
fn a_secret_that_looks_escaped_is_found_under_another_escaping() {
    let secret = r"p%41ss&amp;w/rd\n=42";
    for spelling in [secret.replace('/', "&#47;"), secret.replace('/', "%2f"), secret.replace('=', "=3D")] {
        assert_eq!(scrub(secret, &spelling), "*".repeat(spelling.len()));
    }
}

#[test]
fn cutting_an_encoding_anywhere_changes_nothing() {
    let scrubber = scrubber(KEY);
    for spelling in spellings(KEY) {
        let text = format!("You sent:\n{spelling}\nBye.\n").into_bytes();
        let whole = scrubber.scrubbed(&text).unwrap();
        assert!(stream(&scrubber, text.chunks(1)) == whole, "{spelling}");
        for cut in 0..text.len() {
            assert!(stream(&scrubber, [&text[..cut], &text[cut..]]) == whole, "{spelling} at {cut}");
        }
    }
}

#[test]
fn base64_is_found_at_any_width_and_alignment_even_a_line_at_a_time() {
    let scrubber = scrubber(KEY);
    for width in 1..=80 {
        for (shift, engine) in [(0, STANDARD), (1, URL_SAFE), (2, STANDARD)] {
            let encoded = engine.encode(format!("{}Authorization: Bearer {KEY}\r\nHost: a", " ".repeat(shift)));
            let expected = wrap(&scrub(KEY, &encoded), width, "\r\n  ");
            let text = wrap(&encoded, width, "\r\n  ");
            assert!(expected.matches('*').count() >= 47);
            assert_eq!(scrub(KEY, &text), expected);
            if width > 1 {
                assert!(stream(&scrubber, text.split_inclusive('\n')) == expected.as_bytes(), "{width}");
            }
        }
    }
}

#[test]
fn what_is_encoded_twice_is_overwritten_to_its_end_at_any_alignment() {
    let long: String = (0..5).map(|n| format!("{n}{}", &TOKEN[n..])).collect();
    let (base64, upper_hex) = (|text: &str| URL_SAFE.encode(text), |text: &str| hex(text, "", "").to_uppercase());
    for secret in [KEY, &long] {
        let scrubber = scrubber(secret);
        for shift in 0..9 {
            let (inner, outer) = (format!("{}{secret}.", "u".repeat(shift % 3)), " ".repeat(shift / 3));
            for text in [
                base64(&format!("{outer}{}.", base64(&inner))),
                base64(&format!("{outer}{}.", upper_hex(&inner))),
                upper_hex(&base64(&inner)),
            ] {
                let lines = wrap(&text, 76, "<br>\n");
                let out = stream(&scrubber, lines.split_inclusive('\n'));
                assert!(out.iter().filter(|byte| !b"*\n".contains(byte)).count() <= 24, "{lines}");
            }
        }
    }
}

#[test]
fn where_a_first_line_has_gone_out_the_rest_is_still_overwritten() {
    let text = wrap(TOKEN, 7, "\n").to_lowercase();
    let out = stream(&scrubber(&TOKEN.to_lowercase()), text.split_inclusive('\n'));
    assert_eq!(String::from_utf8(out).unwrap(), "tok_zq8\n1lmx4vb\n*******\n*******\n*******\n*****");
}

#[test]
fn an_event_of_wrapped_lines_stays_an_event_and_passes_at_its_end() {
    let event = |data: &str| format!("data: {}\r\n\r\n", wrap(data, 20, "\r\ndata: "));
    let mut stream = ScrubStream::new(scrubber(KEY));
    let sent = event(&STANDARD.encode(KEY));
    let out: Vec<u8> = sent.bytes().flat_map(|byte| stream.push(vec![byte].into(), false)).collect();
    assert_eq!(String::from_utf8(out).unwrap(), event(&"*".repeat(48)));
}

#[test]
fn ordinary_lines_pass_at_once() {
    let mut stream = ScrubStream::new(scrubber(KEY));
    let lines = [
        "tick\n",
        "17\n",
        "line1\n",
        "Build completed successfully\r\n",
        "Pushed to GitHub\n",
        "{\"id\":\"QmVhcmVyIG5vdGhpbmcgaGVyZQ\"}\n",
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8\n",
        "wrote /usr/local/share/keyhatch/connectors\n",
        "====================\n",
        "data: QmVhcmVyIG5vdGhpbmcgaGVyZQ=\n\n",
        "data: QmVhcmVyIG5vdGhpbmcgaGVyZQ\r\r",
    ];
    for line in lines.into_iter().flat_map(|line| [line; 20]) {
        assert_eq!(stream.push(line.into(), false), line);
    }
}

#[test]
fn little_is_held_of_an_endless_wrapped_block_and_as_much_for_any_secret() {
    let line = Bytes::from(STANDARD.encode(KEY) + "\n");
    let [mut one, mut other] = [KEY, TOKEN].map(|secret| ScrubStream::new(scrubber(secret)));
    for _ in 0..100 {
        assert_eq!(one.push(line.clone(), false).len(), other.push(line.clone(), false).len());
        assert!(one.held.len() <= 2048);
    }
}

#[test]
fn both_columns_of_a_hexdump_are_overwritten() {
    let text = format!("Authorization: Bearer {TOKEN}");
    for (colon, group, bar) in [(":", 4, ""), (" ", 2, "|")] {
        let rows = wrap(&text, 16, "\n");
        let row = |(index, row): (usize, &str)| {
            format!("{:08x}{colon} {:48}  {bar}{row}{bar}\n", index * 16, wrap(&hex(row, "", ""), group, " "))
        };
        let dump: String = rows.lines().enumerate().map(row).collect();
        let (first, rest) = dump.split_at(dump.find('\n').unwrap() + 1);
        assert_overwritten(&scrub(TOKEN, &format!("{dump}done")), first, rest, "done");
        assert!(stream(&scrubber(TOKEN), dump.split_inclusive('\n')) == scrub(TOKEN, &dump).as_bytes());
    }
}

#[test]
fn in_a_header_the_lines_of_base64_may_be_joined_by_blanks() {
    let value = wrap(&STANDARD.encode(KEY), 10, " ");
    assert_eq!(scrubber(KEY).scrubbed_header(value.as_bytes()), Some("*".repeat(value.len()).into()));
    assert!(
        scrubber(KEY).name_has_secret(&format!("x-{}", hex(KEY, "", ""))) && !scrubber("key").name_has_secret("x-key")
    );
}

#[test]
fn any_long_part_of_a_token_is_mostly_overwritten() {
    let scrubber = scrubber(TOKEN);
    for start in 0..=TOKEN.len() - 23 {
        for part in (start + 23..=TOKEN.len()).map(|end| &TOKEN[start..end]) {
            let scrubbed = scrubber.scrubbed(part.as_bytes()).expect(part);
            assert!(scrubbed.iter().filter(|byte| **byte != b'*').count() <= 14, "{part}");
        }
    }
    assert_eq!(scrub(TOKEN, &format!("{}...", &TOKEN[..34])), format!("{}{}...", "*".repeat(32), &TOKEN[32..34]));
    assert!(
        scrubber.has_secret(STANDARD.encode(&TOKEN[..20]).as_bytes())
            && scrubber.has_secret(hex(&TOKEN[..20], "", "").as_bytes())
    );
}

#[test]
fn a_guess_at_the_next_few_bytes_is_never_confirmed() {
    let scrubber = scrubber(TOKEN);
    let stars =
        |text: String| scrubber.scrubbed(text.as_bytes()).unwrap_or_default().iter().filter(|b| **b == b'*').count();
    for known in (0..TOKEN.len()).step_by(8) {
        let (right, wrong) = (&TOKEN[..known + 7], format!("{}#######", &TOKEN[..known]));
        assert_eq!(stars(right.into()), stars(wrong), "{known}");
    }
}

#[test]
fn what_ordinary_responses_share_with_a_secret_is_untouched() {
    let claims = STANDARD.encode(r#"{"alg":"HS256","typ":"JWT","kid":"one-key"}"#);
    for (secret, honest) in [
        (format!("{claims}.{TOKEN}"), format!("{claims}.another")),
        (format!("someone-with-a-long-name@example.com:{TOKEN}"), "someone-with-a-long-name@example.com".into()),
        ("correct horse battery staple again".into(), "correct horse battery staple".into()),
    ] {
        assert_eq!(scrub(&secret, &honest), honest);
    }
}

#[test]
fn no_mixture_of_layers_changes_a_length_or_another_byte() {
    use rand::{RngExt, SeedableRng};
    let (mut rng, scrubber) = (rand::rngs::StdRng::seed_from_u64(3), scrubber(KEY));
    let bits =
        ["\\", "%", "&#", "=", "\0", "a\0", "\r", "\n", " ", "0000", "25", "x", "u", ";", "data:", "é", "  |", "Qm"];
    for _ in 0..300 {
        let mut noise =
            || (0..rng.random_range(0..60)).map(|_| bits[rng.random_range(0..bits.len())]).collect::<String>();
        let (before, after) = (noise() + "\n\n", "\n\n".to_string() + &noise());
        let text = format!("{before}{}{after}", named(KEY));
        let out = stream(&scrubber, text.as_bytes().chunks(rng.random_range(1..40)));
        assert_overwritten(&String::from_utf8(out).unwrap(), &before, &named(KEY), &after);
    }
}

#[test]
fn each_mark_is_found_under_each_of_its_html_names() {
    let names = "!excl \"quot \"QUOT #num $dollar %percnt &amp &AMP 'apos (lpar )rpar *ast *midast +plus ,comma .period \
        /sol :colon ;semi <lt <LT =equals >gt >GT ?quest @commat [lbrack [lsqb \\bsol ]rbrack ]rsqb ^Hat _lowbar \
        _UnderBar `grave `DiacriticalGrave {lbrace {lcub |vert |verbar |VerticalLine }rbrace }rcub \tTab";
    for (mark, name) in names.split(' ').map(|pair| pair.split_at(1)) {
        let (secret, text) = (format!("Zq81LmX4{mark}yB7nRw2K"), format!("Zq81LmX4&{name};yB7nRw2K"));
        assert_eq!(scrub(&secret, &text), "*".repeat(text.len()), "{name}");
    }
    assert!(scrub(TOKEN, &wrap(TOKEN, 9, "&NewLine;")).bytes().all(|byte| byte == b'*'));
}
