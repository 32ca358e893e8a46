//! Input: a secret, and an answer in which it is planted in several spellings, cut into pieces.
#![no_main]

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use keyhatch_fuzz::egress::{Scrubber, scrub_stream};
use keyhatch_fuzz::secret::Secret;

/// Text to repeat, how often, and the spelling of the secret that follows it.
type Part<'a> = (&'a [u8], u16, u8);

libfuzzer_sys::fuzz_target!(|input: (&str, [u16; 4], Vec<Part<'_>>)| {
    let (secret, cuts, parts) = input;
    // A stream is released at a line's end and at git's keep-alive packet, and zero bytes are never overwritten.
    if secret.len() < 8 || secret.contains(['\r', '\n', '\0', '\x01']) {
        return;
    }
    let (mut text, mut planted) = (Vec::new(), Vec::new());
    for (filler, times, spelling) in parts.into_iter().take(4) {
        // Now and then longer than a stream holds back.
        let times = if times > 60_000 { usize::from(times) / 3 / filler.len().max(1) } else { 1 };
        text.extend(filler.repeat(times));
        text.push(b' ');
        let start = text.len();
        text.extend(spell(secret, spelling).bytes());
        planted.push(start..text.len());
        // The end of such a secret is left as it is, if it makes an escape with the text after it.
        text.extend(secret.contains(['%', '\\', '&']).then_some(b' '));
    }

    let scrubber = Arc::new(Scrubber::new(&[Secret::new(secret)]).unwrap());
    let whole = scrubber.scrubbed(&text).unwrap_or(text.clone());
    let (mut pieces, mut rest) = (Vec::new(), &text[..]);
    for cut in cuts.iter().cycle().take(64) {
        pieces.extend(rest.split_off(..usize::from(*cut).min(rest.len())));
    }
    pieces.push(rest);
    let released = scrub_stream(scrubber, &pieces);
    let streamed = released.concat();

    let mut only_planted = text.clone();
    planted.iter().for_each(|range| only_planted[range.clone()].fill(b'*'));
    for output in [&whole, &streamed] {
        assert_eq!(output.len(), text.len());
        let is_kept_or_masked = |(wanted, went): (&u8, &u8)| went == wanted || *went == b'*';
        assert!(only_planted.iter().zip(output).all(is_kept_or_masked), "a secret got through, or a byte changed");
    }
    // The filler may hold a part of the secret too. A stream can have released its first line before the rest comes.
    assert!(streamed == whole || whole != only_planted, "the cuts made a difference");

    let other = scrub_stream(Scrubber::new(&[Secret::new("quite another secret")]).unwrap().into(), &pieces);
    assert!(other.iter().zip(&released).all(|(one, other)| one.len() == other.len()), "timing tells of the secret");
});

fn spell(secret: &str, choice: u8) -> String {
    let inner = match choice % 4 {
        0 => STANDARD.encode(secret),
        1 => STANDARD.encode(secret).replace('+', "-").replace('/', "_"),
        2 => URL_SAFE_NO_PAD.encode(secret)[..secret.len() * 8 / 6].into(),
        _ => secret.into(),
    };
    escape(&escape(&inner, choice / 4 % 5), choice / 20 % 5)
}

fn escape(text: &str, choice: u8) -> String {
    match choice {
        0 => text.into(),
        1 => percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC).collect(),
        2 => text.bytes().map(|byte| format!("%{byte:02x}")).collect(),
        3 => text.encode_utf16().map(|unit| format!("\\u{unit:04X}")).collect(),
        _ => {
            let quoted = serde_json::to_string(text).unwrap();
            quoted[1..quoted.len() - 1].replace('/', "\\/")
        }
    }
}
