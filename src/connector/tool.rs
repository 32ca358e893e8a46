//! One typed operation of a connector.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use http::{HeaderMap, HeaderName, Method};
use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::declaration::{AnyEncoding, BodyDetail, Kind, Link, Place, ToolTargets};
use super::input_schema::InputSchema;
use super::matching::PathPattern;
use super::other_targets::OtherTarget;
use super::param::Param;
use super::routine::Routine;
use super::summary::Summary;
use super::url::UrlTemplate;
use super::{Dialect, ToolArgs};
use crate::model::host::Origin;
use crate::model::host_template::HostValue;
use crate::model::jq::{Expression, JqJob, JqTask};
use crate::model::json::scalar_text;
use crate::model::request::QueryString;
use crate::model::text::shorten;

const MAX_RECORDED_VALUE_BYTES: usize = 256;

/// A tool at one host. The accounts of a connector with a host field have one each, and share its definition.
#[derive(Debug)]
pub struct Tool {
    /// The declared URL, with the host's field filled in.
    pub url: Option<String>,
    origin: Option<Origin>,
    definition: Arc<ToolDefinition>,
}

#[derive(Debug)]
pub struct ToolDefinition {
    pub name: String,
    pub description: String,
    pub summary: Option<Summary>,
    pub method: Method,
    pub kind: Kind,
    pub(super) targets: ToolTargets,
    /// `None` if no call of it is routine.
    pub routine: Option<Routine>,
    pub scopes: Vec<String>,
    pub example: Option<Value>,
    /// The URL as it is written in the declaration.
    pub(super) declared_url: Option<String>,
    pub dialect: Dialect,
    pub basic_user: Option<String>,
    pub input: InputSchema,
    /// One entry for each argument that `input` names.
    pub params: IndexMap<String, Param>,
    /// `None` if an argument supplies the whole URL.
    pub(super) url_template: Option<UrlTemplate>,
    /// `None` if a request's path cannot be matched to this tool.
    pub(super) pattern: Option<PathPattern>,
    pub(super) lenient_pattern: OnceLock<Option<PathPattern>>,
    pub(super) query: QueryString,
    pub(super) headers: HeaderMap,
    /// The names in `headers` that the tool declares itself. They distinguish it from the connector's other tools.
    pub(super) own_headers: Vec<HeaderName>,
    /// `None` if the tool never sends a body.
    pub(super) body: Option<BodyDetail>,
    /// The case-folded names of declared arguments and constants. Keys that a guest chooses must not shadow them.
    pub(super) declared_names: HashSet<String>,
    pub(super) shaping: Option<Shaping>,
    pub(super) any_encoding: Option<AnyEncoding>,
    /// Set for a tool that was discovered from an MCP server.
    pub(super) mcp: Option<super::mcp::CallTemplate>,
    pub select: Option<Expression>,
    pub paging: Option<crate::wire::ToolPaging>,
    pub links: Vec<Link>,
    pub(super) other_targets: Vec<OtherTarget>,
}

/// A tool's `shape`: named jq expressions that compute, from the arguments, the values that go into the request.
#[derive(Debug)]
pub(super) struct Shaping {
    pub values: Vec<(String, Expression)>,
    /// Where each of `values` goes.
    pub params: IndexMap<String, Param>,
}

impl From<ToolDefinition> for Tool {
    fn from(definition: ToolDefinition) -> Self {
        let origin = definition.url_template.as_ref().map(|template| template.origin.clone());
        Self { url: definition.declared_url.clone(), origin, definition: definition.into() }
    }
}

impl std::ops::Deref for Tool {
    type Target = ToolDefinition;

    fn deref(&self) -> &ToolDefinition {
        &self.definition
    }
}

impl Tool {
    pub fn origin(&self) -> Option<&Origin> {
        self.origin.as_ref()
    }

    pub(super) fn with_host(&self, value: &HostValue) -> Self {
        Self {
            url: self.declared_url.as_ref().map(|url| value.fill_url(url)),
            origin: self.url_template.as_ref().map(|template| template.origin.fill(value)),
            definition: self.definition.clone(),
        }
    }

    /// The argument that is the whole URL, if there is one.
    pub fn url_argument(&self) -> Option<&str> {
        self.params.iter().find(|(_, param)| param.place == Place::Url).map(|(name, _)| name.as_str())
    }

    pub fn is_required(&self, argument: &str) -> bool {
        let in_url = self.params.get(argument).is_some_and(|param| matches!(param.place, Place::Path | Place::Url));
        (in_url || self.input.lists_as_required(argument))
            && self.input.property(argument).is_some_and(|schema| schema.get("default").is_none())
    }

    /// Whether jq expressions compute the request's values. The arguments then cannot be extracted from a request.
    pub fn is_shaped(&self) -> bool {
        self.shaping.is_some()
    }

    /// The jq job that computes the values for a shaped tool's request. `args` must have been validated.
    pub fn shape_job(&self, args: &ToolArgs) -> Option<JqJob> {
        let task = JqTask::Shape(self.shaping.as_ref()?.values.clone());
        Some(JqJob { task, args: args.to_string(), input: Default::default() })
    }

    /// Where each value goes in the request: the shaped values for a shaped tool, and otherwise the arguments.
    pub(super) fn request_params(&self) -> &IndexMap<String, Param> {
        self.shaping.as_ref().map_or(&self.params, |shaping| &shaping.params)
    }

    /// Whether this is one of the requests that git sends before a push. They name no ref and change nothing.
    pub fn is_push_preflight(&self, args: &ToolArgs) -> bool {
        self.dialect.is_push() && args.get("updates").is_none()
    }

    /// The arguments that belong in the call's record, each truncated to a bounded size.
    pub fn audited_args(&self, args: &ToolArgs) -> Map<String, Value> {
        let audited = self.params.iter().filter(|(_, param)| param.audit);
        let values = audited.filter_map(|(name, _)| {
            let value = args.get(name)?;
            let text = scalar_text(value).unwrap_or_else(|| value.to_string().into());
            let kept = if text.len() <= MAX_RECORDED_VALUE_BYTES {
                value.clone()
            } else {
                shorten(&text, MAX_RECORDED_VALUE_BYTES).into()
            };
            Some((name.clone(), kept))
        });
        values.collect()
    }
}

pub(super) fn is_multi_segment(params: &IndexMap<String, Param>, slot: &str) -> bool {
    params.values().any(|param| param.format.segments && param.name == slot)
}

/// Folds case so that names which a case-insensitive server treats as equal compare equal, even `ſ` and `s`.
pub(super) fn fold_case(name: &str) -> String {
    name.to_uppercase().to_lowercase()
}
