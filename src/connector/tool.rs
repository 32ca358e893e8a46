//! One typed operation of a connector.

use std::collections::HashSet;
use std::sync::OnceLock;

use http::{HeaderMap, HeaderName, Method};
use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::Dialect;
use super::arguments::Input;
use super::build::{self, NAME_HINT, Shared};
use super::declaration::{BodyDecl, BodyDetail, BodyType, Kind, Place, ToolDecl};
use super::params::{self, Param};
use super::pattern::PathPattern;
use super::url::UrlTemplate;
use super::{Args, Query, shaping};
use crate::model::host::Origin;
use crate::model::jq::Expression;
use crate::model::json::scalar_text;
use crate::model::problem::{Key, Problems};
use crate::model::text::{is_name, quote, shorten};

const LONGEST_RECORDED_VALUE: usize = 256;

#[derive(Debug)]
pub struct Tool {
    pub name: String,
    pub description: String,
    pub method: Method,
    pub kind: Kind,
    pub scopes: Vec<String>,
    pub example: Option<Value>,
    /// As declared.
    pub url: Option<String>,
    pub dialect: Dialect,
    pub basic_user: Option<String>,
    pub input: Input,
    /// One for each argument that `input` names.
    pub params: IndexMap<String, Param>,
    /// Absent where an argument is the URL.
    pub(super) target: Option<UrlTemplate>,
    /// Absent where no request can be matched to the tool.
    pub(super) pattern: Option<PathPattern>,
    pub(super) lenient_pattern: OnceLock<Option<PathPattern>>,
    pub(super) query: Query,
    pub(super) headers: HeaderMap,
    /// Those of `headers` that tell it from the connector's other tools.
    pub(super) own_headers: Vec<HeaderName>,
    /// Absent where the tool never sends one.
    pub(super) body: Option<BodyDetail>,
    /// Lower-case names that a guest's own keys must not shadow.
    pub(super) taken: HashSet<String>,
    pub(super) shaping: Option<shaping::Shaping>,
    /// Present where it is a tool of an MCP server.
    pub(super) mcp: Option<super::mcp::Call>,
    pub select: Option<Expression>,
    pub paging: Option<crate::wire::Paging>,
}

impl Tool {
    pub(super) fn build(
        mut declared: ToolDecl,
        shared: &Shared<'_>,
        at: &Key,
        problems: &mut Problems,
    ) -> Option<Self> {
        if let Some(paging) = declared.paging.take() {
            let tool = Self::build(declared, shared, at, problems)?;
            return Some(Self { paging: super::paging::build(paging, &tool, &at.name("paging"), problems), ..tool });
        }
        if !declared.shape.is_empty() {
            return Self::build_shaped(declared, shared, at, problems);
        }
        if !is_name(&declared.name, "") {
            problems.add(at.name("name"), format!("{} is not a valid tool name", quote(&declared.name)), NAME_HINT);
        }
        let dialect = Dialect::of(&mut declared, at, problems);
        let target =
            declared.url.as_ref().and_then(|url| build::url_within(url, shared.hosts, at.name("url"), problems));
        let schema = required_first(declared.input.clone().unwrap_or_default());
        let body = match &declared.body {
            Some(BodyDecl::Type(kind)) => Some(BodyDetail { kind: *kind, ..BodyDetail::default() }),
            Some(BodyDecl::Detailed(detail)) => Some(detail.clone()),
            None => None,
        };
        let params = params::resolve(&declared, &schema, target.as_ref(), body.as_ref(), shared, at, problems);
        let input = Input::build(schema, &at.name("input"), problems);

        let mut query = target.as_ref().map(|target| target.query.clone()).unwrap_or_default();
        for (name, value) in &declared.query {
            build::refuse_placeholder(&value.0, &at.name("query").name(name), problems);
            query.push(name, &value.0);
        }
        let mut headers = shared.headers.clone();
        let own = build::constant_headers(&declared.headers, shared.auth, &at.name("headers"), problems);
        let own_headers = own.keys().cloned().collect();
        headers.extend(own);
        params::check_collisions(&params, &query, body.as_ref(), shared.auth, at, problems);

        let method = declared.method.0;
        let input = input?;
        let takes_body = params.values().any(|param| param.place == Place::Body)
            || input.takes_extras() && params::usual_place(&method) == Place::Body;
        let body = body.or(takes_body.then(BodyDetail::default));
        if let Some(body) = &body {
            check_body(body, &params, input.takes_extras(), &at.name("body"), problems);
        }
        let constants = query.names().map(String::from).chain(body.iter().flat_map(|body| body.fields.keys().cloned()));
        let arguments = params.iter().flat_map(|(name, param)| [name.clone(), param.nesting[0].clone()]);
        Some(Self {
            taken: constants.chain(arguments).map(|name| fold_case(&name)).collect(),
            shaping: None,
            mcp: None,
            select: shaping::select(declared.select.as_deref(), at, problems),
            pattern: target.as_ref().and_then(|target| PathPattern::new(&target.path, |slot| is_wide(&params, slot))),
            lenient_pattern: OnceLock::new(),
            paging: None,
            own_headers,
            dialect,
            basic_user: declared.basic_user,
            name: declared.name,
            description: declared.description.trim().into(),
            kind: declared.kind.unwrap_or(match method {
                Method::GET | Method::HEAD => Kind::Read,
                Method::DELETE => Kind::Delete,
                _ => Kind::Write,
            }),
            method,
            scopes: declared.scopes,
            example: declared.example,
            url: declared.url,
            input,
            params,
            target,
            query,
            headers,
            body,
        })
    }

    pub fn origin(&self) -> Option<&Origin> {
        self.target.as_ref().map(|target| &target.origin)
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

    /// The arguments that belong in the call's record, cut to a bounded size.
    pub fn resource(&self, args: &Args) -> Map<String, Value> {
        let audited = self.params.iter().filter(|(_, param)| param.audit);
        let values = audited.filter_map(|(name, _)| {
            let value = args.get(name)?;
            let text = scalar_text(value).unwrap_or_else(|| value.to_string().into());
            let kept = if text.len() <= LONGEST_RECORDED_VALUE {
                value.clone()
            } else {
                shorten(&text, LONGEST_RECORDED_VALUE).into()
            };
            Some((name.clone(), kept))
        });
        values.collect()
    }
}

/// Arguments are shown in the order of `required`, since YAML's merge keys put the shared ones last.
pub(super) fn required_first(mut schema: Map<String, Value>) -> Map<String, Value> {
    let required = schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        let mut ordered: Vec<_> = std::mem::take(properties).into_iter().collect();
        ordered.sort_by_cached_key(|(name, _)| required.iter().position(|listed| listed == name).unwrap_or(usize::MAX));
        properties.extend(ordered);
    }
    schema
}

pub(super) fn is_wide(params: &IndexMap<String, Param>, slot: &str) -> bool {
    params.values().any(|param| param.shape.segments && param.name == slot)
}

/// One spelling for names that a case-blind server takes as equal, `ſ` and `s` included.
pub(super) fn fold_case(name: &str) -> String {
    name.to_uppercase().to_lowercase()
}

fn check_body(body: &BodyDetail, params: &IndexMap<String, Param>, extras: bool, at: &Key, problems: &mut Problems) {
    if let Some(content_type) = &body.content_type {
        build::constant_header("content-type", content_type, &at.name("content_type"), problems);
    }
    if body.encoding.is_some() && body.kind != BodyType::Raw {
        problems.add(at.name("encoding"), "only a raw body has an `encoding`", "Write `type: raw`, or remove it.");
    }
    let Some(from) = &body.from else {
        if matches!(body.kind, BodyType::Raw | BodyType::Auto) {
            problems.add(
                at.clone(),
                "this type of body needs `from`",
                "Name the argument: `body: {type: raw, from: content}`.",
            );
        }
        return;
    };
    if params.get(from).is_none_or(|param| param.place != Place::Body) {
        problems.add(
            at.name("from"),
            format!("{} is not a body argument", quote(from)),
            "Name an argument in `input.properties`.",
        );
    }
    let others = params.iter().any(|(name, param)| name != from && param.place == Place::Body);
    if others || extras || !body.fields.is_empty() {
        problems.add(
            at.name("from"),
            format!("{} is the whole body, so nothing else can go there", quote(from)),
            "Place the other arguments in the query or a header with `params`.",
        );
    }
}
