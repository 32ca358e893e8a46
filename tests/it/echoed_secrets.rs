//! Scrubbing of each encoding in which an upstream may echo the credential.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::support::*;

fn hex(separator: &str) -> String {
    SECRET.bytes().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(separator)
}

fn wrapped(line_break: &str) -> String {
    STANDARD.encode(SECRET).as_bytes().chunks(20).map(String::from_utf8_lossy).collect::<Vec<_>>().join(line_break)
}

fn entities() -> String {
    SECRET.replace('/', "&#x2F;").replace('+', "&#43;").replace('=', "&equals;")
}

fn stars(spelling: &str) -> String {
    spelling.chars().map(|c| if "\r\n\0".contains(c) { c } else { '*' }).collect()
}

#[test]
fn hex_wrapped_base64_wide_text_and_entities_are_scrubbed_whole_or_byte_by_byte() {
    let world = Setup::over(Protocol::Http2).start();
    let wide = |before: &str, after: &str| SECRET.chars().map(|c| format!("{before}{c}{after}")).collect();
    for spelling in [
        hex(""),
        hex(":").to_uppercase(),
        wrapped("\n"),
        wrapped("\r\n"),
        wide("", "\0"),
        wide("\0", ""),
        wide("", "\0\0\0"),
        entities(),
        entities().replace('&', r"\u0026"),
        SECRET.replace('=', "=3D").replace('~', "=\r\n~"),
    ] {
        let (sent, expected) = (format!("<{spelling}>"), format!("<{}>", stars(&spelling)));
        let rest = world.upstream.respond_stream(&[]);
        sent.bytes().for_each(|byte| rest.send(vec![byte]));
        drop(rest);
        assert_eq!(world.ping().ok().body, expected);
        world.upstream.respond(move |_| Reply::new(200, sent.clone()));
        assert_eq!(world.ping().ok().body, expected);
        assert_eq!(world.upstream.last().header("authorization").unwrap(), format!("Bearer {SECRET}"));
    }
}

#[test]
fn an_encoded_secret_is_scrubbed_from_a_header() {
    let world = Setup::new().start();
    for spelling in [hex(""), hex(" "), wrapped(" "), entities()] {
        let expected = stars(&spelling);
        world.upstream.respond(move |_| Reply::new(200, "").header("x-echo", &spelling));
        assert_eq!(world.ping().ok().header("x-echo").unwrap(), expected);
    }
}

#[test]
fn an_echo_that_is_cut_short_is_scrubbed() {
    let world = Setup::new().start();
    world
        .upstream
        .respond(|seen| Reply::new(401, format!("bad key: {:.31}...", seen.header("authorization").unwrap())));
    assert_eq!(world.ping().body, format!("bad key: Bearer {}...", "*".repeat(24)));
}
