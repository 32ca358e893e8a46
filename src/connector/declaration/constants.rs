//! Constant headers and query values in a declaration, and their checks.

use http::{HeaderName, HeaderValue};
use indexmap::IndexMap;

use crate::connector::{Template, reserved};
use crate::model::notation::Scalar;
use crate::model::problem::{KeyPath, Problems};
use crate::model::text::{is_valid_id, quote};

pub type Constants = IndexMap<String, Scalar>;

/// Constants are sent verbatim, so a `{name}` in one is always a mistake.
pub(super) fn refuse_placeholder(constant: &str, at: &KeyPath, problems: &mut Problems) {
    if Template::parse(constant).is_ok_and(|template| template.placeholders().any(|slot| is_valid_id(slot, ""))) {
        problems.add(
            at.clone(),
            "a placeholder is allowed only in the path",
            "Place an argument with `params`, such as `{in: header, name: X-Name}`, and a credential with `auth`.",
        );
    }
}

pub(in crate::connector) fn constant_header(
    name: &str,
    value: &str,
    at: &KeyPath,
    problems: &mut Problems,
) -> Option<(HeaderName, HeaderValue)> {
    let name = header_name(name, at, problems)?;
    let value = HeaderValue::from_str(value.trim()).map_err(|_| {
        problems.add(at.clone(), "a header value cannot hold a control character", "Keep it on one line.")
    });
    Some((name, value.ok()?))
}

pub(super) fn header_name(name: &str, at: &KeyPath, problems: &mut Problems) -> Option<HeaderName> {
    match HeaderName::try_from(name) {
        Ok(name) if !reserved::is_managed(name.as_str()) && !reserved::is_override(name.as_str()) => return Some(name),
        Ok(_) => {
            problems.add(at.clone(), format!("the header {} is reserved for the gateway", quote(name)), "Remove it.")
        }
        Err(_) => {
            problems.add(at.clone(), format!("{} is not a header name", quote(name)), "Use letters, digits and `-`.")
        }
    }
    None
}
