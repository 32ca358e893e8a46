//! Builds a `Connector` from its declaration, and reports every problem in it.

use std::sync::Arc;

use indexmap::IndexMap;

use super::build_tool::constant_headers;
use super::checks::{NAME_HINT, parse_url_within_hosts};
use super::context::ToolBuildContext;
use super::format::{Declaration, Protocol};
use super::{graphql, opt_in, routine, schema_lint, search, summary, targets};
use crate::connector::tool::ToolDefinition;
use crate::connector::{Auth, Connector, HostField, Tool, mcp};
use crate::model::host::any_admits;
use crate::model::host_template::HostTemplate;
use crate::model::problem::{KeyPath, Problems};
use crate::model::text::{is_valid_id, quote};

impl Connector {
    /// The result is valid only if nothing was added to `problems`.
    pub fn build(declared: Declaration, problems: &mut Problems) -> Self {
        Self::build_as(declared, false, problems)
    }

    /// For a declaration that is known to be valid. Its tools' schemas are not checked, nor compiled until they are used.
    pub fn build_built_in(declared: Declaration, problems: &mut Problems) -> Self {
        Self::build_as(declared, true, problems)
    }

    fn build_as(declared: Declaration, is_built_in: bool, problems: &mut Problems) -> Self {
        let root = KeyPath::default();
        check_top_level(&declared, problems);
        let (hosts, host_field) = (HostTemplate::patterns(&declared.hosts), HostField::build(&declared, problems));
        let mut auth = Auth::build(&declared.auth, &hosts, &root.name("auth"), problems);
        let headers = constant_headers(&declared.headers, &auth, &root.name("headers"), problems);
        if let Some(verify) = &mut auth.verify {
            verify.request.headers = headers.clone();
        }

        let mcp = mcp::ServerSettings::build(&declared, &headers, problems).map(Arc::new);
        let all_hosts = [&hosts[..], &declared.login_hosts[..]].concat();
        let context = ToolBuildContext {
            hosts: &all_hosts,
            hosts_from_grant: declared.hosts_from_grant,
            auth: &auth,
            headers: &headers,
            is_built_in,
        };
        let mut tools = IndexMap::new();
        let mut places = std::collections::HashMap::new();
        for (index, tool) in declared.tools.into_iter().enumerate() {
            let at = root.name("tools").index(index);
            if places.insert(tool.name.clone(), at.clone()).is_some() {
                problems.add(
                    at.name("name"),
                    format!("the tool {} is declared twice", quote(&tool.name)),
                    "Remove or rename one.",
                );
            }
            if let Some(schema) = tool.input.as_ref().filter(|_| !is_built_in) {
                schema_lint::lint(schema, &at.name("input"), problems);
            }
            let Some(mut tool) = ToolDefinition::build(tool, &context, &at, problems) else { continue };
            tool.any_encoding = declared.any_encoding.clone().filter(|_| tool.has_only_fields());
            tools.insert(tool.name.clone(), Arc::new(Tool::from(tool)));
        }
        let graphql = declared.graphql.map(|list| graphql::build(list, declared.search.is_some(), problems));
        for (tool, at) in tools.values().filter_map(|tool| Some((tool, places.get(&tool.name)?))) {
            search::check_tool(tool, declared.search.is_some(), &at.name("targets"), problems);
            tool.routine.iter().for_each(|own| own.check_keys(tool.dialect.is_push(), &at.name("routine"), problems));
            routine::check_references(tool, &tools, graphql.as_ref(), &at.name("routine"), problems);
            summary::check_references(tool, &tools, &at.name("summary"), problems);
        }
        let search = declared.search.and_then(|syntax| search::build(syntax, problems));
        let in_graphql = graphql.iter().flat_map(|list| list.target_arguments()).map(|name| ("graphql", name));
        let in_search = search.iter().flat_map(|syntax| syntax.value.placeholders()).map(|name| ("search", name));
        let in_text = Vec::from_iter(in_graphql.chain(in_search));
        let targets = targets::build(declared.targets, tools.values().map(|tool| &**tool), &in_text, problems);
        let opt_ins = opt_in::build(declared.opt_in, &tools, problems);
        let is_elsewhere = |tool: &Tool| tool.origin().is_some_and(|origin| !any_admits(&hosts, origin));
        let (login_tools, tools): (IndexMap<_, _>, IndexMap<_, _>) =
            tools.into_iter().partition(|(_, tool)| !declared.login_hosts.is_empty() && is_elsewhere(tool));
        let connector = Self {
            name: declared.name.unwrap_or_else(|| declared.id.clone()),
            id: declared.id,
            description: declared.description.trim().into(),
            category: declared.category,
            hosts,
            host_field,
            login_hosts: declared.login_hosts,
            login_tools,
            download_hosts: HostTemplate::patterns(&declared.download_hosts),
            id_paths: declared.id_paths,
            headers,
            auth: Arc::new(auth),
            error_when: declared.error_when,
            secret_fields: declared.secret_fields.into(),
            scope_includes: declared.scope_includes,
            mcp,
            withheld_tools: Vec::new(),
            max_calls: declared.max_calls,
            timeout: declared.timeout.map(|span| span.0).unwrap_or_default(),
            opt_ins,
            targets,
            wider_accept: declared.wider_accept,
            graphql: graphql.map(Arc::new),
            search: search.map(Arc::new),
            tools: tools.into(),
        };
        match connector.host_field.as_ref().and_then(HostField::default_value) {
            Some(default) => connector.with_host(default, false),
            None => connector,
        }
    }
}

fn check_top_level(declared: &Declaration, problems: &mut Problems) {
    let at = |name| KeyPath::default().name(name);
    if declared.schema != 1 {
        problems.add(
            at("schema"),
            format!("schema {} is not known to this version", declared.schema),
            "Write `schema: 1`.",
        );
    }
    if !is_valid_id(&declared.id, "") {
        problems.add(at("id"), format!("{} is not a valid id", quote(&declared.id)), NAME_HINT);
    }
    if declared.hosts_from_grant && !declared.login_hosts.is_empty() {
        problems.add(at("login_hosts"), "this cannot be combined with `hosts_from_grant`", "Remove one of the two.");
    }
    match (declared.hosts.is_empty(), declared.hosts_from_grant) {
        (true, false) => {
            problems.add(at("hosts"), "a connector needs hosts", "List them, such as `hosts: [api.example]`.")
        }
        (false, true) => {
            problems.add(at("hosts_from_grant"), "this cannot be combined with `hosts`", "Remove one of the two.")
        }
        _ => {}
    }
    match &declared.auth.consent {
        Some(_) if declared.hosts_from_grant => {
            problems.add(at("auth").name("consent"), "this cannot be combined with `hosts_from_grant`", "Remove it.")
        }
        Some(consent) if consent.is_discovered() && declared.kind != Protocol::Mcp => {
            let message = "only an MCP server's endpoints can be discovered";
            problems.add(at("auth").name("consent"), message, "Add `authorize_url` and `token_url`.")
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
            let url = parse_url_within_hosts(url, &HostTemplate::patterns(&declared.hosts), at("server_url"), problems);
            if url.is_some_and(|url| url.path.placeholders().next().is_some()) {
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
