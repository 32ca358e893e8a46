//! From declaration to connector, with every fault reported.

use std::sync::Arc;

use http::{HeaderMap, HeaderName, HeaderValue};
use indexmap::IndexMap;

use super::declaration::{Constants, Protocol};
use super::url::UrlTemplate;
use super::{Auth, Connector, Declaration, Tool, reserved};
use crate::model::host::{HostPattern, any_admits};
use crate::model::problem::{Key, Problems};
use crate::model::text::{is_name, quote};

pub(super) const NAME_HINT: &str = "Use 1 to 128 letters, digits, `_` and `-`.";

/// What a connector gives to each of its tools.
pub(super) struct Shared<'a> {
    pub hosts: &'a [HostPattern],
    pub open: bool,
    pub auth: &'a Auth,
    pub headers: &'a HeaderMap,
}

impl Connector {
    /// The result is fit for use only if nothing was added to `problems`.
    pub fn build(declared: Declaration, problems: &mut Problems) -> Self {
        let root = Key::default();
        check_outline(&declared, problems);
        let mut auth = Auth::build(&declared.auth, &declared.hosts, &root.name("auth"), problems);
        let headers = constant_headers(&declared.headers, &auth, &root.name("headers"), problems);
        if let Some(verify) = &mut auth.verify {
            verify.request.headers = headers.clone();
        }

        let mcp = super::mcp::Server::build(&declared, &headers, problems).map(Arc::new);
        let shared = Shared { hosts: &declared.hosts, open: declared.hosts_from_grant, auth: &auth, headers: &headers };
        let mut tools = IndexMap::new();
        let mut names = std::collections::HashSet::new();
        for (index, tool) in declared.tools.into_iter().enumerate() {
            let at = root.name("tools").index(index);
            if !names.insert(tool.name.clone()) {
                problems.add(
                    at.name("name"),
                    format!("the tool {} is declared twice", quote(&tool.name)),
                    "Remove or rename one.",
                );
            }
            tool.input.iter().for_each(|schema| super::slips::find(schema, &at.name("input"), problems));
            tools.extend(Tool::build(tool, &shared, &at, problems).map(|tool| (tool.name.clone(), Arc::new(tool))));
        }
        Self {
            name: declared.name.unwrap_or_else(|| declared.id.clone()),
            id: declared.id,
            description: declared.description.trim().into(),
            category: declared.category,
            hosts: declared.hosts,
            download_hosts: declared.download_hosts,
            id_paths: declared.id_paths,
            headers,
            auth: Arc::new(auth),
            error_when: declared.error_when,
            scope_includes: declared.scope_includes,
            mcp,
            withheld: Vec::new(),
            max_calls: declared.max_calls,
            opt_ins: super::opt_in::build(declared.opt_in, |name| tools.contains_key(name), problems),
            tools: tools.into(),
        }
    }
}

fn check_outline(declared: &Declaration, problems: &mut Problems) {
    let at = |name| Key::default().name(name);
    if declared.schema != 1 {
        problems.add(
            at("schema"),
            format!("schema {} is not known to this version", declared.schema),
            "Write `schema: 1`.",
        );
    }
    if !is_name(&declared.id, "") {
        problems.add(at("id"), format!("{} is not a valid id", quote(&declared.id)), NAME_HINT);
    }
    match (declared.hosts.is_empty(), declared.hosts_from_grant) {
        (true, false) => {
            problems.add(at("hosts"), "a connector needs hosts", "List them, such as `hosts: [api.example]`.")
        }
        (false, true) => {
            problems.add(at("hosts_from_grant"), "this stands in place of `hosts`", "Remove one of the two.")
        }
        _ => {}
    }
    for (index, id_path) in declared.id_paths.iter().enumerate() {
        id_path.check(&at("id_paths").index(index), problems);
    }
    if declared.error_when.as_ref().is_some_and(|rule| !rule.pointer.starts_with('/')) {
        problems.add(at("error_when").name("pointer"), "this is not a JSON Pointer", "Start it with `/`, as in `/ok`.");
    }
    match (&declared.kind, &declared.server_url) {
        (Protocol::Mcp, Some(url)) => {
            let url = url_within(url, &declared.hosts, at("server_url"), problems);
            if url.is_some_and(|url| url.path.slots().next().is_some()) {
                problems.add(at("server_url"), "`server_url` takes no placeholder", "Write a constant URL.");
            }
        }
        (Protocol::Mcp, None) => {
            problems.add(at("server_url"), "`kind: mcp` needs `server_url`", "Add the server's endpoint.")
        }
        (Protocol::Http, Some(_)) => {
            problems.add(at("server_url"), "`server_url` needs `kind: mcp`", "Add `kind: mcp`.")
        }
        (Protocol::Http, None) => {}
    }
    match (&declared.kind, declared.tools.is_empty()) {
        (Protocol::Mcp, false) => problems.add(at("tools"), "an MCP server's tools are discovered", "Remove `tools`."),
        (Protocol::Http, true) => problems.add(at("tools"), "a connector needs tools", "Declare at least one."),
        _ => {}
    }
}

/// Parses a declared URL, and reports it if it lies outside `hosts`.
pub(super) fn url_within(text: &str, hosts: &[HostPattern], at: Key, problems: &mut Problems) -> Option<UrlTemplate> {
    let url = UrlTemplate::parse(text).map_err(|(message, hint)| problems.add(at.clone(), message, hint)).ok()?;
    if !any_admits(hosts, &url.origin) {
        let pattern = url.origin.pattern();
        problems.add(
            at,
            format!("`{pattern}` is outside `hosts`"),
            format!("Correct the URL, or add `{pattern}` to `hosts`."),
        );
    }
    Some(url)
}

pub(super) fn constant_headers(declared: &Constants, auth: &Auth, at: &Key, problems: &mut Problems) -> HeaderMap {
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

/// A constant is sent as it is, which is never what someone who wrote `{name}` in one meant.
pub(super) fn refuse_placeholder(constant: &str, at: &Key, problems: &mut Problems) {
    if super::Template::parse(constant).is_ok_and(|template| template.slots().any(|slot| is_name(slot, ""))) {
        problems.add(
            at.clone(),
            "a placeholder may stand in the path only",
            "Place an argument with `params`, such as `{in: header, name: X-Name}`, and a credential with `auth`.",
        );
    }
}

pub(super) fn constant_header(
    name: &str,
    value: &str,
    at: &Key,
    problems: &mut Problems,
) -> Option<(HeaderName, HeaderValue)> {
    let name = header_name(name, at, problems)?;
    let value = HeaderValue::from_str(value.trim()).map_err(|_| {
        problems.add(at.clone(), "a header value cannot hold a control character", "Keep it on one line.")
    });
    Some((name, value.ok()?))
}

pub(super) fn header_name(name: &str, at: &Key, problems: &mut Problems) -> Option<HeaderName> {
    match HeaderName::try_from(name) {
        Ok(name) if !reserved::is_managed(name.as_str()) && !reserved::is_override(name.as_str()) => return Some(name),
        Ok(_) => problems.add(at.clone(), format!("the header {} is the gateway's to set", quote(name)), "Remove it."),
        Err(_) => {
            problems.add(at.clone(), format!("{} is not a header name", quote(name)), "Use letters, digits and `-`.")
        }
    }
    None
}
