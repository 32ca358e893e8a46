//! A connector's `any_encoding`, and which of its tools that applies to.

use http::Method;
use schemars::JsonSchema;
use serde::Deserialize;

use super::format::BodyType;
use crate::connector::Dialect;
use crate::connector::tool::ToolDefinition;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AnyEncoding {
    /// Fields that are dropped from a guest's request, such as the one in which its client puts a key.
    pub drop: Vec<String>,
}

impl ToolDefinition {
    /// Whether its request is a GET or POST of named fields, and so can be written in each encoding.
    pub(super) fn has_only_fields(&self) -> bool {
        [Method::GET, Method::POST].contains(&self.method)
            && self.dialect == Dialect::Plain
            && self.url_template.is_some()
            && self.body.as_ref().is_none_or(|body| body.from.is_none() && body.kind != BodyType::Multipart)
    }
}
