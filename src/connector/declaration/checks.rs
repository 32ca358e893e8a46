//! Checks that several parts of a declaration share: valid names, and URLs within `hosts`.

use crate::connector::url::UrlTemplate;
use crate::model::host::HostPattern;
use crate::model::problem::{KeyPath, Problems};

pub(in crate::connector) const NAME_HINT: &str = "Use 1 to 128 letters, digits, `_` and `-`.";

/// Parses a declared URL, and reports it if it lies outside `hosts`.
pub(in crate::connector) fn parse_url_within_hosts(
    text: &str,
    hosts: &[HostPattern],
    at: KeyPath,
    problems: &mut Problems,
) -> Option<UrlTemplate> {
    let url = UrlTemplate::parse(text).map_err(|(message, hint)| problems.add(at.clone(), message, hint)).ok()?;
    // A `*` does not cover a field, since nothing would fill it.
    let mut candidates = hosts.iter().filter(|host| host.field() == url.origin.field()).peekable();
    if url.origin.field().is_some() && candidates.peek().is_none() {
        let hint = "Keep the host constant, or write it in `hosts` too, with a `text` field of `auth.fields`.";
        problems.add(at, "an argument is allowed only in the path", hint);
        return None;
    }
    if !candidates.any(|host| host.admits(&url.origin)) {
        let pattern = url.origin.pattern();
        problems.add(
            at,
            format!("`{pattern}` is outside `hosts`"),
            format!("Correct the URL, or add `{pattern}` to `hosts`."),
        );
    }
    Some(url)
}
