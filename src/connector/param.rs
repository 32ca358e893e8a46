//! Where an argument of a tool goes in the request, and how its value is encoded there.

use std::sync::OnceLock;

use http::{HeaderName, Method};
use serde::Serialize;

use super::Template;
use super::declaration::{Encoding, Place, Style};
use crate::model::route::is_get_or_head;

#[derive(Debug, Serialize)]
pub struct Param {
    #[serde(rename = "in")]
    pub place: Place,
    /// The parameter's name in the upstream's API.
    pub name: String,
    pub audit: bool,
    /// The keys that lead to the value in a JSON body. It is only `name`, unless the declaration has `at`.
    #[serde(skip)]
    pub(super) json_path: Vec<String>,
    #[serde(skip)]
    pub(super) format: ParamFormat,
    #[serde(skip)]
    pub(super) parse_mode: OnceLock<ParseMode>,
}

/// How a value is serialised in the path, the query, a header or the body.
#[derive(Debug, Default)]
pub(super) struct ParamFormat {
    pub style: Style,
    /// A list or object is joined into one value, as with OpenAPI's `explode: false`.
    pub is_joined: bool,
    pub segments: bool,
    pub spread: bool,
    pub header: Option<HeaderName>,
    pub filename: Option<Template>,
    pub content_type: Option<String>,
    pub encoding: Option<Encoding>,
    /// The argument only supplies the file name of another argument's multipart part.
    pub is_filename_only: bool,
}

/// How an argument is parsed from a request's text. It is cached, so that most calls need not walk the schema.
#[derive(Clone, Copy, Debug)]
pub(super) enum ParseMode {
    Scalar { is_typed: bool },
    List,
}

pub(super) fn default_place(method: &Method) -> Place {
    if is_get_or_head(method) { Place::Query } else { Place::Body }
}
