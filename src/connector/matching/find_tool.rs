//! Finds the tool that a guest's raw request is a call of.

use std::sync::{Arc, LazyLock};

use http::header::ACCEPT;
use serde_json::json;

use super::extract_args::MatchError;
use super::path_pattern::{PathCaptures, PathPattern};
use crate::connector::declaration::{GitService, Graphql, ToolBuildContext};
use crate::connector::tool::{ToolDefinition, is_multi_segment};
use crate::connector::{Auth, AuthDecl, Connector, Dialect, Tool, ToolArgs, graphql};
use crate::model::json::parse_strict;
use crate::model::path::{lenient_segments, segments};
use crate::model::problem::{KeyPath, Problems};
use crate::model::refusal::Refusal;
use crate::model::request::Request;
use crate::model::route::{is_get_or_head, method_covers};
use crate::model::text::quote;
use crate::model::workspace::Where;
use crate::wire::Code;

/// A tool whose method and URL match a request.
pub struct ToolMatch<'a> {
    pub tool: &'a Arc<Tool>,
    path: PathCaptures<'a>,
}

/// How much of a request's body must be read before the request can be decided.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum BodyNeed {
    Nothing,
    /// The body's start is scanned for a `_method` field. If the guest pauses, the scan continues during the upload.
    Scan,
    /// Only the start is parsed, as for the ref updates of a push.
    Start,
    Whole,
}

impl Connector {
    /// The tools whose URL matches best. Only the query, headers and body can tell them apart.
    pub fn match_url(&self, request: &Request) -> Vec<ToolMatch<'_>> {
        let (segments, upgrades) = (segments(&request.path), request.is_upgrade());
        let fit = |tool| {
            let tool: &Arc<Tool> = tool;
            let path = match (&tool.dialect, &tool.pattern) {
                // `shape` and `select` transform the call, which a client of the real API does not expect.
                _ if tool.is_shaped() || tool.select.is_some() => None,
                (dialect, _) if upgrades != (*dialect == Dialect::WebSocket) => None,
                (Dialect::Git(service), Some(pattern)) => pattern.captures(&service.repository(request, &segments)?),
                _ if !tool.takes_method(&request.method) => None,
                (_, Some(pattern)) => pattern.captures(&segments),
                (_, None) => tool.url_argument().map(|_| Vec::new()),
            }?;
            tool.origin().is_none_or(|origin| *origin == request.origin).then_some(ToolMatch { tool, path })
        };
        let mut fits: Vec<ToolMatch<'_>> = self.tools.candidates(&segments).filter_map(fit).collect();
        keep_best(&mut fits, |ToolMatch { tool, .. }| {
            let is_git = matches!(tool.dialect, Dialect::Git(_));
            (is_git, tool.pattern.as_ref().map(PathPattern::rank), tool.method == request.method)
        });
        fits
    }

    /// Whether a tool takes a POST to the URL of `request`.
    pub fn takes_post_at(&self, request: &Request) -> bool {
        let post = Request::to_origin(http::Method::POST, request.origin.clone());
        self.match_url(&Request { path: request.path.clone(), ..post }).iter().any(|fit| fit.tool.pattern.is_some())
    }

    /// Matches the redirect `request` to the same `tool` again, allowing for an added or removed trailing slash.
    pub fn match_redirect<'a>(&self, tool: &'a Arc<Tool>, request: &Request) -> Option<ToolMatch<'a>> {
        let is_plain = !tool.is_shaped()
            && tool.dialect.required_client().is_none()
            && method_covers(&tool.method, &request.method);
        let pattern = tool.pattern.as_ref().filter(|_| is_plain && tool.origin() == Some(&request.origin))?;
        let toggled = request.path.strip_suffix('/').map_or_else(|| format!("{}/", request.path), String::from);
        let fill = |path: String| {
            let request = Request { path, ..request.clone() };
            pattern.captures(&segments(&request.path)).filter(|_| self.shadowing_tool(tool, &request).is_none())
        };
        let path =
            fill(request.path.clone()).or_else(|| fill(toggled).filter(|_| self.match_url(request).is_empty()))?;
        Some(ToolMatch { tool, path })
    }

    /// The more specific tool that a router would choose for `request`, which was compiled for `tool`. For example, the
    /// id `mine` turns a call of `/things/{id}` into one of `/things/mine`.
    pub fn shadowing_tool(&self, tool: &Tool, request: &Request) -> Option<&Arc<Tool>> {
        tool.url_template.as_ref()?.path.placeholders().next()?;
        let (own, segments) = (tool.pattern.as_ref()?, segments(&request.path));
        let is_better = |pattern: &PathPattern| pattern.captures(&segments).is_some() && pattern.rank() > own.rank();
        self.tools.candidates(&segments).find(|other| {
            other.name != tool.name
                && other.method == request.method
                && other.pattern.as_ref().is_some_and(is_better)
                && other.origin() == Some(&request.origin)
                && other.dialect.required_client().is_none()
        })
    }

    /// A tool that a lenient upstream might route `request` to although it does not match exactly: the paths differ in
    /// letter case, slashes, escapes or a file extension, for example.
    pub fn lenient_match(&self, request: &Request) -> Option<&Arc<Tool>> {
        let whole = lenient_segments(&request.path);
        let mut bare = whole.clone();
        if let Some(last) = bare.last_mut() {
            last.truncate(last.rfind('.').unwrap_or(last.len()));
        }
        let root = [String::new()];
        let spellings = [&whole, &bare].map(|segments| if segments.is_empty() { &root[..] } else { segments });
        self.tools.values().filter(|tool| tool.origin() == Some(&request.origin)).find(|tool| {
            let fits = || tool.lenient_pattern().is_some_and(|own| spellings.iter().any(|s| own.captures(s).is_some()));
            match tool.dialect {
                Dialect::Git(_) => GitService::is_git_path(&whole),
                Dialect::Graphql(_) => fits(),
                _ => (tool.takes_any_encoding() || tool.takes_method(&request.method)) && fits(),
            }
        })
    }
}

/// The one tool among `fits` that `request` is a call of, and its arguments as they were sent.
pub fn identify_call<'a>(
    mut fits: Vec<ToolMatch<'a>>,
    request: &Request,
) -> Result<(&'a Arc<Tool>, ToolArgs), Refusal> {
    let invalid = |error: &str| Refusal::new(Code::InvalidArgs, error, "`nh docs` shows what each tool takes.");
    let not_granted = |message| Refusal::new(Code::NotGranted, message, "`nh list` shows what is granted.");
    if fits.iter().any(|fit| matches!(fit.tool.dialect, Dialect::Graphql(_))) {
        let body = parse_strict(&request.body).unwrap_or_default();
        let document = body["query"].as_str().ok_or_else(|| invalid("expected one JSON object with one `query`"))?;
        let operation = graphql::classify(document).map_err(invalid)?;
        fits.retain(|fit| matches!(&fit.tool.dialect, Dialect::Graphql(own) if *own == operation));
        if fits.is_empty() {
            return Err(not_granted(match operation {
                Graphql::Query => "no tool is declared for GraphQL queries".into(),
                Graphql::Mutation(field) => format!("no tool is declared for the mutation {}", quote(&field)),
            }));
        }
    }
    let (mut calls, mut refusal) = (Vec::new(), None);
    for ToolMatch { tool, path } in fits {
        match tool.extract_args(request, &path) {
            Ok(args) => calls.push((tool, ToolArgs::from(args))),
            Err(MatchError::Invalid(error)) => refusal = Some(invalid(&error)),
            Err(MatchError::ConstantMismatch(name)) => {
                let message = format!("`{}` has a fixed {}, and this request differs", tool.name, quote(&name));
                let reason = format!("`{}` has a fixed value, and this request differs", tool.name);
                refusal.get_or_insert(not_granted(message).recorded_as(reason));
            }
        }
    }
    keep_best(&mut calls, |(tool, args)| {
        (tool.validate_args(&mut args.clone()).is_ok(), tool.constants_score(request))
    });
    match &calls[..] {
        [(first, args), (second, _), ..] if first.validate_args(&mut args.clone()).is_ok() => Err(Refusal::new(
            Code::BadRequest,
            format!("this request could be a call of `{}` or of `{}`", first.name, second.name),
            "Use `nh call`, which names the tool.",
        )
        .recorded_whole()),
        _ => calls.into_iter().next().ok_or_else(|| refusal.unwrap_or_else(|| not_granted("no tool matches".into()))),
    }
}

fn keep_best<T, Rank: Ord>(items: &mut Vec<T>, rank: impl Fn(&T) -> Rank) {
    if items.len() > 1 {
        let ranks: Vec<Rank> = items.iter().map(rank).collect();
        let (best, mut each) = (ranks.iter().max(), ranks.iter());
        items.retain(|_| each.next() == best);
    }
}

impl Tool {
    fn takes_method(&self, method: &http::Method) -> bool {
        match self.takes_any_encoding() {
            true => method == http::Method::GET || method == http::Method::POST,
            false => method_covers(&self.method, method),
        }
    }

    fn lenient_pattern(&self) -> Option<&PathPattern> {
        let build = || {
            PathPattern::lenient(&self.url_template.as_ref()?.path, |slot| {
                is_multi_segment(self.request_params(), slot)
            })
        };
        self.lenient_pattern.get_or_init(build).as_ref()
    }

    /// A score that rises for each of the tool's constants in the request, and falls for each missing constant header.
    fn constants_score(&self, request: &Request) -> isize {
        let headers = self.own_headers.iter().map(|name| match request.headers.get(name) {
            given if given == self.headers.get(name) => 2,
            _ if name == ACCEPT => -1,
            _ => -2,
        });
        let others = self.query.names().count() + self.body.as_ref().map_or(0, |body| body.fields.len());
        headers.sum::<isize>() + 2 * others as isize
    }

    /// A sort key for suggestions: it is greater for a tool that `request` was more likely meant to call.
    pub fn similarity(&self, request: &Request) -> (isize, bool) {
        let distance = self.pattern.as_ref().map_or(isize::MAX, |own| own.distance(&segments(&request.path)));
        (-distance, method_covers(&self.method, &request.method))
    }

    pub fn body_need(&self, request: &Request, limits: Option<&Where>) -> BodyNeed {
        let is_limited = |argument| limits.is_some_and(|limits| limits.contains_key(argument));
        match (&self.dialect, self.opaque_argument()) {
            (Dialect::Git(GitService::Push), _) => BodyNeed::Start,
            (Dialect::Git(GitService::Fetch), _) => BodyNeed::Nothing,
            (_, Some(argument)) if !is_limited(argument) => request.method_scan_need(),
            _ => BodyNeed::Whole,
        }
    }
}

impl ToolMatch<'static> {
    /// A match with a synthetic tool, for a request that one of a grant's `routes` allows.
    pub fn for_route(request: &Request) -> Option<Self> {
        static TOOLS: LazyLock<[Option<Arc<Tool>>; 2]> = LazyLock::new(|| {
            ["GET", "POST"].map(|method| {
                let mut declared = json!({
                    "name": "route",
                    "targets": "unknown",
                    "method": method,
                    "input": {"properties": {"url": {}}},
                    "params": {"url": "url"},
                });
                if method == "POST" {
                    declared["input"]["properties"]["body"] = json!({});
                    declared["body"] = json!({"type": "auto", "from": "body"});
                }
                let (at, problems) = (KeyPath::default(), &mut Problems::default());
                let auth = Auth::build(&AuthDecl::default(), &[], &at, problems);
                let context = ToolBuildContext {
                    hosts: &[],
                    hosts_from_grant: true,
                    auth: &auth,
                    headers: &Default::default(),
                    is_built_in: false,
                };
                let built = ToolDefinition::build(serde_json::from_value(declared).ok()?, &context, &at, problems);
                built.map(|tool| Arc::new(Tool::from(tool)))
            })
        });
        Some(Self { tool: TOOLS[usize::from(!is_get_or_head(&request.method))].as_ref()?, path: Vec::new() })
    }
}
