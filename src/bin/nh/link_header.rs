//! Parses the `Link` header (RFC 8288).

use percent_encoding::percent_decode_str;

/// Returns the URL whose relations include `next`.
pub fn next_url(mut header: &str) -> Option<&str> {
    loop {
        let (url, rest) = header.split_once('<')?.1.split_once('>')?;
        let parameters;
        (parameters, header) = split_unquoted(rest, ',');
        if relations(parameters).split_whitespace().any(|relation| relation.eq_ignore_ascii_case("next")) {
            return Some(url);
        }
    }
}

pub fn query_value(url: &str, name: &str) -> Option<String> {
    let decoded = |text: &str| percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned();
    let mut pairs = url.split('#').next()?.split_once('?')?.1.split('&').filter_map(|pair| pair.split_once('='));
    pairs.find(|(key, _)| decoded(key) == name).map(|(_, value)| decoded(value))
}

fn relations(mut parameters: &str) -> &str {
    while !parameters.is_empty() {
        let parameter;
        (parameter, parameters) = split_unquoted(parameters, ';');
        if let Some((_, value)) = parameter.split_once('=').filter(|(key, _)| key.trim().eq_ignore_ascii_case("rel")) {
            return value.trim().trim_matches('"');
        }
    }
    ""
}

fn split_unquoted(text: &str, separator: char) -> (&str, &str) {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let ends = |c: char| {
        is_quoted ^= c == '"' && !is_escaped;
        is_escaped = is_quoted && c == '\\' && !is_escaped;
        c == separator && !is_quoted
    };
    text.split_once(ends).unwrap_or((text, ""))
}
