//! URL path normalization and glob matching.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str};

pub const ALL_BUT_UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Splits a path into normalized segments: unreserved characters are decoded, and other escapes are upper-cased.
pub fn segments(path: &str) -> Vec<Cow<'_, str>> {
    path.split('/').skip(1).map(normalize_escapes).collect()
}

pub fn normalize_escapes(text: &str) -> Cow<'_, str> {
    let Some((first, rest)) = text.split_once('%') else { return text.into() };
    let mut spelled = String::from(first);
    for part in rest.split('%') {
        let hex = part.get(..2).filter(|hex| hex.bytes().all(|digit| digit.is_ascii_hexdigit()));
        match hex.and_then(|hex| u8::from_str_radix(hex, 16).ok()) {
            Some(byte) if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) => spelled.push(byte.into()),
            Some(byte) => spelled.push_str(&format!("%{byte:02X}")),
            None => spelled.push_str("%25"),
        }
        spelled.push_str(&part[hex.map_or(0, str::len)..]);
    }
    spelled.into()
}

/// Removes each `.` segment, as RFC 3986 does.
pub fn without_single_dots(path: &str) -> Cow<'_, str> {
    if !path.starts_with('/') || !path.contains("/.") {
        return path.into();
    }
    let kept = path.split('/').filter(|segment| *segment != ".").chain(path.ends_with("/.").then_some(""));
    Vec::from_iter(kept).join("/").into()
}

/// The segments that a lenient server might see: decoded, in lower case, with no empty one and no `;` parameter.
pub fn lenient_segments(path: &str) -> Vec<String> {
    let decoded = percent_decode_str(path).decode_utf8_lossy().to_lowercase();
    let bare = decoded.split(['/', '\\']).map(|segment| segment.split(';').next().unwrap_or_default().trim());
    bare.filter(|segment| !segment.is_empty()).map(String::from).collect()
}

/// `*` matches any text.
pub fn glob_matches(pattern: &str, text: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(first).and_then(|text| text.strip_suffix(last));
    middle.split('*').fold(between, |text, part| Some(text?.split_once(part)?.1)).is_some()
}
