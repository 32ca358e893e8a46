//! The request line of a held write, read back from the store.

use super::{Query, Request};
use crate::model::approval::HeldRequest;

impl Request {
    /// With no headers and no body.
    pub fn of_held(held: &HeldRequest) -> Option<Self> {
        let request = Self::to_url(held.method.parse().ok()?, &held.url.parse().ok()?).ok()?;
        // As it was spelled, which a URL parser does not keep.
        let target = held.url.strip_prefix(&request.origin.to_string())?;
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        Some(Self { path: path.into(), query: Query::encoded(query), ..request })
    }
}
