//! Parses declared URL templates and URLs from a guest, and encodes values into a path.

use std::borrow::Cow;

use http::Method;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

use super::query_style::{flatten, refuse_delimiter};
use super::template::{Template, TemplatePart};
use crate::model::host::Origin;
use crate::model::host_template::HostTemplate;
use crate::model::json::scalar_text;
use crate::model::request::encode;
use crate::model::request::{QueryString, Request};

#[derive(Debug)]
pub(super) struct UrlTemplate {
    pub origin: Origin,
    pub path: Template,
    pub query: QueryString,
}

impl UrlTemplate {
    /// Returns `None` if the URL has a placeholder.
    pub fn into_request(self, method: Method) -> Option<Request> {
        let path = self.path.fill(|_| None::<&str>)?;
        Some(Request { path, query: self.query, ..Request::to_origin(method, self.origin) })
    }

    /// The host may hold a credential's field, which the caller must check. The error is a message and a hint.
    pub fn parse(text: &str) -> Result<Self, (String, &'static str)> {
        const FULL_URL_HINT: &str = "Write a whole URL, such as `https://api.example/things/{id}`.";
        let (base, query) = text.trim().split_once('?').unwrap_or((text.trim(), ""));
        let after_scheme = base.find("://").ok_or(("the URL has no scheme".into(), FULL_URL_HINT))? + 3;
        let (origin, path) =
            base.split_at(base[after_scheme..].find('/').map_or(base.len(), |slash| after_scheme + slash));
        let with_field = origin.contains('{').then(|| HostTemplate::parse_origin(origin)).flatten();
        if origin.contains(['{', '}']) && with_field.is_none() || query.contains(['{', '}']) {
            return Err((
                "an argument is allowed only in the path".into(),
                "Put query arguments in `params`, such as `params: {page: query}`. An `https://` host can hold a field.",
            ));
        }
        let origin = if with_field.is_some() { "https://host.invalid" } else { origin };
        if text.contains('#') || has_dot_segment(path) {
            return Err(("the URL has a fragment or a dot segment".into(), FULL_URL_HINT));
        }
        let url = Url::parse(&format!("{origin}/?{query}"))
            .map_err(|error| (format!("the URL is malformed: {error}"), FULL_URL_HINT))?;
        let origin = with_field.map_or_else(|| Origin::of(&url), Ok).map_err(|message| (message, FULL_URL_HINT))?;
        let mut path =
            Template::parse(if path.is_empty() { "/" } else { path }).map_err(|message| (message, FULL_URL_HINT))?;
        for piece in &mut path.0 {
            if let TemplatePart::Text(text) = piece {
                *text =
                    percent_encoding::utf8_percent_encode(&escape_stray_percents(text), PATH_ENCODE_SET).to_string();
            }
        }
        Ok(Self { origin, path, query: QueryString::encoded(url.query().unwrap_or_default()) })
    }
}

/// Escapes each `%` that starts no valid escape. A value after it could complete the escape, and so encode any byte.
fn escape_stray_percents(text: &str) -> String {
    let is_escape = |after: &str| after.as_bytes().get(..2).is_some_and(|hex| hex.iter().all(u8::is_ascii_hexdigit));
    let mut parts = text.split('%');
    let start = parts.next().unwrap_or_default().to_string();
    parts.fold(start, |escaped, after| escaped + if is_escape(after) { "%" } else { "%25" } + after)
}

pub(super) const PATH_ENCODE_SET: &percent_encoding::AsciiSet =
    &percent_encoding::CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`').add(b'\\');

/// Appends an argument to a path: one encoded segment, or several with `segments`.
pub(super) fn push_path_value(path: &mut String, value: &Value, segments: bool) -> Result<(), String> {
    if let Some(text) = scalar_text(value) {
        return push_path_items(path, &[text], segments);
    }
    let items = flatten(value)?;
    refuse_delimiter(&items, ',')?;
    push_path_items(path, &items, segments)
}

fn push_path_items(path: &mut String, items: &[Cow<'_, str>], segments: bool) -> Result<(), String> {
    if items.is_empty() || items.iter().any(|item| item.is_empty() || (segments && item.split('/').any(str::is_empty)))
    {
        return Err("expected a value that is not empty, and has no empty segment".into());
    }
    for (index, item) in items.iter().enumerate() {
        if has_dot_segment(item) {
            return Err("expected a value with no `.` or `..` segment".into());
        }
        if index > 0 {
            path.push(',');
        }
        for (index, part) in item.split('/').enumerate() {
            if index > 0 {
                path.push_str(if segments { "/" } else { "%2F" });
            }
            path.extend(encode(part));
        }
    }
    Ok(())
}

/// Builds a request to a URL that a guest gave. Anything that a URL parser would silently normalise is refused, so
/// that a limit on the argument's text also holds for what is sent.
pub(super) fn parse_guest_url(method: Method, text: &str) -> Result<Request, String> {
    let url = Url::parse(text).map_err(|_| "expected a whole URL, such as `https://api.example/things`")?;
    let before_query = text.split('?').next().unwrap_or_default();
    if text.contains('#')
        || text.contains(char::is_control)
        || before_query.contains('\\')
        || has_dot_segment(before_query)
    {
        return Err("expected a URL with no fragment, backslash, control character or dot segment".into());
    }
    Request::to_url(method, &url)
}

/// Whether any server could read a `.` or `..` segment in `text`: as it is or decoded, after either slash, or
/// before a `;`.
pub fn has_dot_segment(text: &str) -> bool {
    if memchr::memchr2(b'.', b'%', text.as_bytes()).is_none() {
        return false;
    }
    let decoded = percent_decode_str(text).decode_utf8_lossy();
    decoded.split(['/', '\\']).any(|segment| matches!(segment.split(';').next(), Some("." | "..")))
}
