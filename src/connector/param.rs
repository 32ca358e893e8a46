//! Where an argument of a tool goes in the request, and how its value is encoded there.

use std::sync::OnceLock;

use http::{HeaderName, Method};
use serde::Serialize;

use super::Template;
use super::declaration::{Encoding, Place, Style};
use crate::model::route::only_fetches;

#[derive(Debug, Serialize)]
pub struct Param {
    #[serde(rename = "in")]
    pub place: Place,
    /// The parameter's name in the upstream's API.
    pub name: String,
    pub audit: bool,
    /// The keys that lead to the value in a JSON body. It is only `name`, unless the declaration has `at`.
    #[serde(skip)]
    pub(super) nesting: Vec<String>,
    #[serde(skip)]
    pub(super) shape: Shape,
    #[serde(skip)]
    pub(super) reading: OnceLock<Reading>,
}

/// How a value is serialised in the path, the query, a header or the body.
#[derive(Debug, Default)]
pub(super) struct Shape {
    pub style: Style,
    /// A list or object is joined into one value, as with OpenAPI's `explode: false`.
    pub compact: bool,
    pub segments: bool,
    pub spread: bool,
    pub header: Option<HeaderName>,
    pub filename: Option<Template>,
    pub content_type: Option<String>,
    pub encoding: Option<Encoding>,
    /// The argument only supplies the file name of another argument's multipart part.
    pub names_a_file: bool,
}

/// How an argument is parsed from a request's text. It is cached, so that most calls need not walk the schema.
#[derive(Clone, Copy, Debug)]
pub(super) enum Reading {
    Scalar { is_typed: bool },
    List,
}

pub(super) fn usual_place(method: &Method) -> Place {
    if only_fetches(method) { Place::Query } else { Place::Body }
}
