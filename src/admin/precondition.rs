//! `If-Match` and `If-None-Match` preconditions on requests that change something.

use super::{AdminError, Result};
use crate::model::text::{hex, quote};

/// The hint for a request that was based on an outdated read.
pub(super) const STALE_READ_HINT: &str = "Read it again.";
const WILDCARD: &str = "*";

/// Each field is a header value: `*`, or a comma-separated list of ETags.
#[derive(Clone, Debug, Default)]
pub struct Precondition {
    pub if_match: Option<String>,
    pub if_none_match: Option<String>,
}

impl Precondition {
    /// Only create, never replace.
    pub fn absent() -> Self {
        Self { if_match: None, if_none_match: Some(WILDCARD.into()) }
    }

    pub fn unchanged(etag: &str) -> Self {
        Self { if_match: Some(etag.into()), if_none_match: None }
    }

    pub(super) fn is_set(&self) -> bool {
        self.if_match.is_some() || self.if_none_match.is_some()
    }

    /// `etag` is the resource's current ETag, or `None` if it does not exist. `what` and `id` name it in errors.
    pub(super) fn check(&self, what: &str, id: &str, etag: Option<&str>) -> Result<()> {
        let failed = |message: String, hint| Err(AdminError::new(412, "precondition_failed", message, hint));
        let is_current = |tag: &str| etag.is_some_and(|etag| [WILDCARD, unquoted(etag)].contains(&unquoted(tag)));
        if self.if_match.as_deref().is_some_and(|list| !split_etags(list).any(is_current)) {
            return failed(format!("the {what} has changed since it was read"), STALE_READ_HINT);
        }
        // `If-None-Match` uses weak comparison, unlike `If-Match`.
        let is_like_current = |tag: &str| is_current(tag.trim_start_matches("W/"));
        if self.if_none_match.as_deref().is_some_and(|list| split_etags(list).any(is_like_current)) {
            return failed(format!("the {what} {} already exists", quote(id)), "Replace it, or choose another id.");
        }
        Ok(())
    }

    pub(super) fn etags_only(&self) -> Self {
        self.filter(|list| !has_wildcard(list))
    }

    pub(super) fn wildcards_only(&self) -> Self {
        self.filter(has_wildcard)
    }

    fn filter(&self, keep: impl Fn(&str) -> bool) -> Self {
        let kept = |list: &Option<String>| list.clone().filter(|list| keep(list));
        Self { if_match: kept(&self.if_match), if_none_match: kept(&self.if_none_match) }
    }
}

pub(super) fn etag(digest: &[u8]) -> String {
    format!("\"{}\"", hex(&digest[..digest.len().min(12)]))
}

fn split_etags(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim)
}

fn has_wildcard(list: &str) -> bool {
    split_etags(list).any(|tag| unquoted(tag) == WILDCARD)
}

fn unquoted(tag: &str) -> &str {
    tag.trim_matches('"')
}
