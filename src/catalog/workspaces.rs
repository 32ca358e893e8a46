//! Validates a workspace's definition and builds its grants.

use std::sync::Arc;

use indexmap::IndexMap;

use super::Snapshot;
use super::accounts::{check_hosts, check_id, find_connector};
use crate::config::Config;
use crate::connector::{Connector, Tool};
use crate::model::incarnation::{Incarnation, WorkspaceOwner};
use crate::model::problem::{KeyPath, Problem, Problems};
use crate::model::text::{is_valid_id, nearest, quote, suggest};
use crate::model::workspace::{GrantSpec, Tools, Where, WorkspaceSpec};
use crate::policy::{Account, AccountBinding, Grant, Terms, Workspace};

/// A reference to an unknown credential goes to `dangling`, since the store may have it now or later.
pub(super) fn build(
    id: &str,
    spec: WorkspaceSpec,
    in_file: bool,
    snapshot: &Snapshot,
    at: &KeyPath,
    problems: &mut Problems,
    dangling: &mut Vec<(String, Problem)>,
) -> Workspace {
    let Snapshot { authority, config, .. } = snapshot;
    check_id(id, at, problems);
    // The admin token must not lead to the files and variables of whoever runs the workspace.
    if !in_file && !spec.sandbox.is_empty() {
        let hint = "Define this workspace in the configuration file, or give `keyhatch run` the flags.";
        problems.add(at.name("sandbox"), "a stored workspace cannot widen the sandbox", hint);
    }
    let incarnation =
        Incarnation::effective(snapshot.incarnations.get(id), WorkspaceOwner::new(spec.actor.as_deref(), in_file));
    let mut grants = IndexMap::new();
    for (index, grant) in spec.connectors.iter().enumerate() {
        let at = at.name("connectors").index(index);
        let Some(connector) = find_connector(&grant.connector, authority, in_file, &at, problems) else { continue };
        if !is_valid_id(grant.id(), "") {
            problems.add(
                at.name("id"),
                format!("{} is not a valid id", quote(grant.id())),
                "Use letters, digits, `_` and `-`.",
            );
        }
        check_hosts(connector, grant.hosts.is_empty(), &at, problems);
        check_plain_http(connector, config, &at, problems);
        let binding = resolve_credential(
            grant,
            connector,
            |account| account.is_open_to(id, &incarnation, spec.actor.as_deref()),
            snapshot,
            &at.name("credential"),
            problems,
            dangling,
        );
        let account = if let AccountBinding::Account(account) = &binding { Some(account) } else { None };
        let connector = &snapshot.connector_for_account(connector, account);
        let (all_tools, tools) = build_terms(grant, connector, &at, problems);
        let others =
            spec.connectors.iter().filter(|other| other.connector == grant.connector && other.id() != grant.id());
        let siblings = others.map(|other| other.id().into()).collect();
        let mut built =
            Grant { spec: grant.clone(), connector: connector.clone(), binding, all_tools, tools, siblings };
        built.check_patterns(&at, problems);
        if grants.insert(grant.id().to_string(), Arc::new(built)).is_some() {
            problems.add(
                at.name("id"),
                format!("two grants are called {}", quote(grant.id())),
                "Give one of them an `id` of its own.",
            );
        }
    }
    Workspace { id: id.into(), incarnation, spec, grants, in_file, problems: Vec::new() }
}

fn resolve_credential(
    grant: &GrantSpec,
    connector: &Connector,
    may_use: impl Fn(&Account) -> bool,
    Snapshot { authority, config, unusable_credentials, .. }: &Snapshot,
    at: &KeyPath,
    problems: &mut Problems,
    dangling: &mut Vec<(String, Problem)>,
) -> AccountBinding {
    let reference = match &grant.credential {
        Some(Some(reference)) => reference,
        _ if !connector.auth.takes_account() => return AccountBinding::NoneNeeded,
        None if !connector.auth.needs_credential() => return AccountBinding::NoneNeeded,
        _ => return AccountBinding::NotConnected,
    };
    let (message, hint, form_hint) = match authority.accounts.get(reference) {
        // The credential is defined but invalid, which has already been reported.
        None if config.credentials.contains_key(reference) => return AccountBinding::NotConnected,
        None => {
            let message = match unusable_credentials.get(reference) {
                Some(why) => format!("the credential {} cannot be used: {why}", quote(reference)),
                None => format!("there is no credential {}", quote(reference)),
            };
            let near = nearest(reference, config.credentials.keys().map(String::as_str));
            let hint = near
                .map_or("Add it, or write `null` to connect later.".into(), |near| format!("Did you mean `{near}`?"));
            let form_hint = near.is_none().then_some("Detach it on the grant's Connection tab.");
            dangling.push((reference.clone(), Problem { key: at.clone(), message: message.clone(), hint, form_hint }));
            return AccountBinding::Broken(message);
        }
        Some(account) if account.connector.id != connector.id => (
            format!("`{reference}` is a credential of `{}`", account.connector.id),
            format!("Name one of `{}`.", connector.id),
            None,
        ),
        Some(account) if may_use(account) => return AccountBinding::Account(account.clone()),
        Some(account) if account.actor.is_some() => (
            format!("`{reference}` belongs to another actor"),
            "Name a credential of this workspace's actor.".into(),
            Some("Detach it on the grant's Connection tab first."),
        ),
        Some(_) => (
            format!("`{reference}` belongs to another workspace, or to this one before it changed hands"),
            "Detach it, and connect an account here.".into(),
            None,
        ),
    };
    problems.add_with_form_hint(at.clone(), &message, hint, form_hint);
    AccountBinding::Broken(message)
}

fn build_terms(
    grant: &GrantSpec,
    connector: &Connector,
    at: &KeyPath,
    problems: &mut Problems,
) -> (Option<Terms>, IndexMap<String, Terms>) {
    let defaults = Terms { autonomous: grant.autonomous, limits: grant.limits.clone() };
    check_limits(&grant.limits, connector, connector.tools.values(), &at.name("where"), problems);
    if !grant.routes.is_empty() && !grant.limits.is_empty() {
        problems.add_with_form_hint(
            at.name("routes"),
            "a route has no arguments to show that an argument limit holds",
            "Remove `routes`, or move the `where` to the tools that it is for.",
            Some("Remove the routes, or give the limits to the operations that they are for."),
        );
    }
    if !grant.routes.is_empty() && connector.mcp.is_some() {
        problems.add(at.name("routes"), "a route to an MCP server would let every tool through", "Remove the routes.");
    }
    let Tools::Listed(listed) = &grant.tools else { return (Some(defaults), IndexMap::new()) };

    let mut tools = IndexMap::new();
    for (index, entry) in listed.iter().enumerate() {
        let at = at.name("tools").index(index);
        let (name, (autonomous, limits)) = (entry.name(), entry.overrides());
        let declared = connector.tools.get(name);
        if declared.is_none() && name != "*" && !connector.opt_ins.contains_key(name) && connector.mcp.is_none() {
            let hint = suggest(name, connector.tools.keys().map(String::as_str));
            problems.add(at.clone(), format!("`{}` has no tool {}", connector.id, quote(name)), hint);
        }
        if let Some(limits) = limits {
            check_limits(limits, connector, declared.into_iter(), &at.name("where"), problems);
        }
        let terms = Terms {
            autonomous: autonomous.unwrap_or(defaults.autonomous),
            limits: limits.unwrap_or(&defaults.limits).clone(),
        };
        if tools.insert(name.to_string(), terms).is_some() {
            problems.add(at, format!("{} is listed twice", quote(name)), "Remove one.");
        }
    }
    (tools.shift_remove("*"), tools)
}

/// A limit on an argument that no tool has would refuse every call.
fn check_limits<'a>(
    limits: &Where,
    connector: &Connector,
    tools: impl Iterator<Item = &'a Arc<Tool>> + Clone,
    at: &KeyPath,
    problems: &mut Problems,
) {
    for (argument, allowed) in limits {
        if tools.clone().next().is_some() && !tools.clone().any(|tool| connector.can_limit(tool, argument)) {
            let known: indexmap::IndexSet<&str> =
                tools.clone().flat_map(|tool| tool.params.keys().map(String::as_str)).collect();
            problems.add(
                at.name(argument),
                format!("there is no argument {} to limit", quote(argument)),
                suggest(argument, known),
            );
        } else if let Some((message, hint)) = allowed.rule().and_then(|rule| rule.error()) {
            problems.add(at.name(argument), message, hint);
        } else if allowed.allows_nothing() {
            problems.add(at.name(argument), "an empty list allows nothing", "List the allowed values.");
        }
    }
}

fn check_plain_http(connector: &Connector, config: &Config, at: &KeyPath, problems: &mut Problems) {
    let verify = connector.auth.verify.iter().map(|verify| &verify.request().origin);
    let server = connector.mcp.iter().map(|server| &server.endpoint.origin);
    let mut origins = connector.tools.origins().chain(verify).chain(server);
    if let Some(origin) = origins.find(|origin| !origin.tls && !config.egress.is_private_allowed(origin)) {
        let hint = format!("Use `https://`, or add `{}` to `egress.allow_private`.", origin.host);
        problems.add(at.name("connector"), format!("`{}` calls {origin} without TLS", connector.id), hint);
    }
}
