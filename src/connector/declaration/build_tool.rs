//! Builds a `Tool` from its declaration.

use std::sync::OnceLock;

use http::{HeaderMap, Method};
use indexmap::IndexMap;

use super::checks::{NAME_HINT, parse_url_within_hosts};
use super::constants::{Constants, constant_header, refuse_placeholder};
use super::context::ToolBuildContext;
use super::format::{BodyDecl, BodyDetail, BodyType, Kind, Place, ToolDecl};
use super::{build_params, other_targets, paging, shaping, summary};
use crate::connector::input_schema::{InputSchema, required_first};
use crate::connector::matching::PathPattern;
use crate::connector::param::{Param, default_place};
use crate::connector::routine::Routine;
use crate::connector::tool::{ToolDefinition, fold_case, is_multi_segment};
use crate::connector::{Auth, Dialect};
use crate::model::problem::{KeyPath, Problems};
use crate::model::text::{is_valid_id, quote};

impl ToolDefinition {
    pub(in crate::connector) fn build(
        mut declared: ToolDecl,
        context: &ToolBuildContext<'_>,
        at: &KeyPath,
        problems: &mut Problems,
    ) -> Option<Self> {
        if let Some(paging) = declared.paging.take() {
            let tool = Self::build(declared, context, at, problems)?;
            return Some(Self { paging: paging::build(paging, &tool, &at.name("paging"), problems), ..tool });
        }
        if !declared.shape.is_empty() {
            return Self::build_shaped(declared, context, at, problems);
        }
        if !is_valid_id(&declared.name, "") {
            problems.add(at.name("name"), format!("{} is not a valid tool name", quote(&declared.name)), NAME_HINT);
        }
        let dialect = Dialect::build(&mut declared, at, problems);
        let url_template =
            declared.url.as_ref().and_then(|url| parse_url_within_hosts(url, context.hosts, at.name("url"), problems));
        let mut schema = required_first(declared.input.clone().unwrap_or_default());
        let body = match &declared.body {
            Some(BodyDecl::Type(kind)) => Some(BodyDetail { kind: *kind, ..BodyDetail::default() }),
            Some(BodyDecl::Detailed(detail)) => Some(detail.clone()),
            None => None,
        };
        let params =
            build_params::resolve(&declared, &schema, url_template.as_ref(), body.as_ref(), context, at, problems);
        build_params::allow_a_name_for_each_file(&params, &mut schema);
        let input = InputSchema::build(schema, context.is_built_in, &at.name("input"), problems);

        let mut query = url_template.as_ref().map(|url_template| url_template.query.clone()).unwrap_or_default();
        for (name, value) in &declared.query {
            refuse_placeholder(&value.0, &at.name("query").name(name), problems);
            query.push(name, &value.0);
        }
        let mut headers = context.headers.clone();
        let own = constant_headers(&declared.headers, context.auth, &at.name("headers"), problems);
        let own_headers = own.keys().cloned().collect();
        headers.extend(own);
        build_params::check_collisions(&params, &query, body.as_ref(), context.auth, at, problems);

        let method = declared.method.0;
        let kind = declared.kind.unwrap_or(match method {
            Method::GET | Method::HEAD => Kind::Read,
            Method::DELETE => Kind::Delete,
            _ => Kind::Write,
        });
        let routine = declared
            .routine
            .and_then(|routine| Routine::build(routine, kind, context.is_built_in, &at.name("routine"), problems));
        for (index, link) in declared.links.iter().enumerate() {
            link.check(kind, &at.name("links").index(index), problems);
        }
        let other_targets = other_targets::build(declared.other_targets, &params, &at.name("other_targets"), problems);
        let input = input?;
        let takes_body = params.values().any(|param| param.place == Place::Body)
            || input.allows_undeclared() && default_place(&method) == Place::Body;
        let body = body.or(takes_body.then(BodyDetail::default));
        if let Some(body) = &body {
            check_body(body, &params, input.allows_undeclared(), &at.name("body"), problems);
        }
        let constants = query.names().map(String::from).chain(body.iter().flat_map(|body| body.fields.keys().cloned()));
        let arguments = params.iter().flat_map(|(name, param)| [name.clone(), param.json_path[0].clone()]);
        Some(Self {
            declared_names: constants.chain(arguments).map(|name| fold_case(&name)).collect(),
            shaping: None,
            any_encoding: None,
            mcp: None,
            select: shaping::build_select(declared.select.as_deref(), at, problems),
            pattern: url_template
                .as_ref()
                .and_then(|url_template| PathPattern::new(&url_template.path, |slot| is_multi_segment(&params, slot))),
            lenient_pattern: OnceLock::new(),
            paging: None,
            links: declared.links,
            other_targets,
            own_headers,
            dialect,
            basic_user: declared.basic_user,
            name: declared.name,
            description: declared.description.trim().into(),
            summary: declared.summary.and_then(|declared| summary::build(declared, &at.name("summary"), problems)),
            kind,
            targets: declared.targets,
            routine,
            method,
            scopes: declared.scopes,
            example: declared.example,
            declared_url: declared.url,
            input,
            params,
            url_template,
            query,
            headers,
            body,
        })
    }
}

pub(super) fn constant_headers(declared: &Constants, auth: &Auth, at: &KeyPath, problems: &mut Problems) -> HeaderMap {
    let mut headers = HeaderMap::new();
    for (name, value) in declared {
        let at = at.name(name);
        refuse_placeholder(&value.0, &at, problems);
        let Some((name, value)) = constant_header(name, &value.0, &at, problems) else { continue };
        if auth.fills_header(&name) {
            problems.add(at, "the credential goes in this header", "Remove it here.");
        } else if headers.try_insert(name, value).is_ok_and(|earlier| earlier.is_some()) {
            problems.add(at, "this header is declared twice", "Remove one.");
        }
    }
    headers
}

fn check_body(
    body: &BodyDetail,
    params: &IndexMap<String, Param>,
    extras: bool,
    at: &KeyPath,
    problems: &mut Problems,
) {
    if let Some(content_type) = &body.content_type {
        constant_header("content-type", content_type, &at.name("content_type"), problems);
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
