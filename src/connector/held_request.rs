//! Rebuilds the request line of a held write from its stored form.

use super::{Query, Request};
use crate::model::approval::HeldRequest;

impl Request {
    /// The result has no headers and no body.
    pub fn of_held(held: &HeldRequest) -> Option<Self> {
        let request = Self::to_url(held.method.parse().ok()?, &held.url.parse().ok()?).ok()?;
        // Take the path and query from the stored text, because the URL parser normalises them.
        let target = held.url.strip_prefix(&request.origin.to_string())?;
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        Some(Self { path: path.into(), query: Query::encoded(query), ..request })
    }
}
