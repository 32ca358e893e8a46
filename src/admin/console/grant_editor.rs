//! The grant editor: which tools are granted, and on what terms. Nothing here calls a provider.

use std::collections::BTreeSet;

use askama::Template;
use axum::response::Response;
use indexmap::{IndexMap, IndexSet};

use super::grant_context::GrantContext;
use super::grant_form::{self, LimitFields};
use super::grant_summary::GrantSummary;
use super::page::{Layout, redirect_with_notice, render};
use super::request_context::RequestContext;
use super::text;
use crate::admin::{AdminError, Result};
use crate::connector::{Kind, Tool};
use crate::model::autonomy::Autonomy;
use crate::model::problem::KeyPath;
use crate::model::workspace::{ToolGrant, Where};

#[derive(Template)]
#[template(path = "grant.html")]
struct EditorPage<'a> {
    layout: &'a Layout,
    subject: &'a GrantContext,
    reads: Vec<ToolRow<'a>>,
    writes: Vec<ToolRow<'a>>,
    extras: Vec<UndeclaredEntry>,
    arguments: BTreeSet<&'a String>,
    has_star: bool,
    summary: Option<GrantSummary>,
    /// What is wrong with the stored grant, if anything.
    error: Option<String>,
}

/// An entry of `tools` that is not a declared tool: an opt-in, or a name that the connector currently lacks.
struct UndeclaredEntry {
    name: String,
    description: String,
    is_opt_in: bool,
    granted: bool,
    /// This and `limits` are the entry's own terms, not the grant's.
    autonomous: Autonomy,
    limits: Where,
}

struct ToolRow<'a> {
    tool: &'a Tool,
    granted: bool,
    autonomous: Autonomy,
    has_own_terms: bool,
    /// Whether the tool is granted but unusable, because a limit names an argument that it does not have.
    ruled_out: bool,
}

/// The expandable panel that describes one tool and edits its own terms.
#[derive(Template)]
#[template(path = "tool.html")]
struct ToolPanel<'a> {
    subject: &'a GrantContext,
    tool: &'a Tool,
    autonomous: Option<Autonomy>,
    limits: Option<Where>,
}

pub(super) async fn show(context: RequestContext) -> Result<Response> {
    let subject = &GrantContext::from_path(&context).await?;
    let (entries, tools) = (subject.entries(), subject.connector.tools.values());
    let usable: BTreeSet<_> =
        subject.saved.iter().flat_map(|(grant, _)| grant.usable_tools()).map(|(tool, _)| &tool.name).collect();
    let rows = tools.clone().map(|tool| {
        let entry = entries.get(&tool.name);
        let (autonomous, limits) = grant_form::own_terms(entry);
        ToolRow {
            tool,
            granted: entry.is_some(),
            autonomous: match entry.is_some() && tool.kind.is_mutating() {
                true => subject.connector.autonomy_of(tool, autonomous.unwrap_or(subject.spec.autonomous)),
                false => Autonomy::No,
            },
            has_own_terms: autonomous.is_some() || limits.is_some(),
            ruled_out: entry.is_some() && !usable.contains(&tool.name),
        }
    });
    let (mut writes, mut reads): (Vec<_>, Vec<_>) = rows.partition(|row| row.tool.kind.is_mutating());
    // Granted tools come first, because a connector may have a thousand others.
    [&mut reads, &mut writes].into_iter().for_each(|rows| rows.sort_by_key(|row| !row.granted));
    let (arguments, has_star) =
        (tools.flat_map(|tool| tool.params.keys()).collect(), grant_form::has_wildcard(&subject.spec));
    let (extras, summary) =
        (undeclared_entries(subject, &entries), subject.saved.as_ref().map(|(grant, _)| GrantSummary::of(grant)));
    let workspace = context.admin.find_workspace(&subject.workspace)?;
    let index = workspace.spec.connectors.iter().position(|grant| grant.id() == subject.spec.id());
    let at = index.map(|index| KeyPath::default().name("connectors").index(index));
    let error = at.and_then(|at| workspace.problems.iter().find(|error| error.key.is_within(&at)));
    let error = error.map(|error| format!("{} {}", text::sentence(&error.message), error.hint));
    render(EditorPage { layout: &context.layout, subject, reads, writes, extras, arguments, has_star, summary, error })
}

fn undeclared_entries(
    GrantContext { connector, .. }: &GrantContext,
    entries: &IndexMap<String, ToolGrant>,
) -> Vec<UndeclaredEntry> {
    let undeclared = entries.keys().filter(|name| !connector.tools.contains_key(*name));
    let extra = |name: &String| {
        let (opt_in, (autonomous, limits)) = (connector.opt_ins.get(name), grant_form::own_terms(entries.get(name)));
        let description = match opt_in {
            Some(opt_in) => &opt_in.description,
            None if connector.mcp.is_some() => "The agent may call it once the server's tool of this name is in force.",
            None => "The connector has no such operation. Untick it to save.",
        };
        UndeclaredEntry {
            name: name.clone(),
            description: description.into(),
            is_opt_in: opt_in.is_some(),
            granted: entries.contains_key(name),
            autonomous: autonomous.unwrap_or_default(),
            limits: limits.cloned().unwrap_or_default(),
        }
    };
    IndexSet::<_>::from_iter(connector.opt_ins.keys().chain(undeclared)).into_iter().map(extra).collect()
}

pub(super) async fn tool_panel(context: RequestContext) -> Result<Response> {
    let (subject, name) = (&GrantContext::from_path(&context).await?, &context.path_params[2]);
    let (tool, entries) =
        (subject.connector.tools.get(name).ok_or_else(|| AdminError::not_found("tool", name))?, subject.entries());
    let (autonomous, limits) = grant_form::own_terms(entries.get(name));
    render(ToolPanel { subject, tool, autonomous, limits: limits.cloned() })
}

pub(super) async fn save(context: RequestContext) -> Result<Response> {
    let subject = GrantContext::from_path(&context).await?;
    let (spec, id) = (grant_form::parse(&context.fields, &subject)?, subject.spec.id().into());
    context.admin.put_grant(&context.author, subject.workspace.clone(), id, spec, context.etag_precondition()).await?;
    redirect_with_notice(&subject.url_path(), "saved")
}

pub(super) async fn revoke(context: RequestContext) -> Result<Response> {
    let [workspace, grant, _] = context.path_params.clone();
    context.admin.delete_grant(&context.author, workspace.clone(), grant, context.etag_precondition()).await?;
    redirect_with_notice(&format!("/workspaces/{workspace}"), "revoked")
}

impl EditorPage<'_> {
    fn hosts(&self) -> String {
        self.subject.spec.hosts.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
    }

    fn routes(&self) -> String {
        self.subject.spec.routes.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
    }
}

impl ToolPanel<'_> {
    fn effect(&self) -> String {
        let name = &self.subject.connector.name;
        match self.tool.kind {
            Kind::Read => format!(
                "read from {name}. It changes nothing there, but what it reads may be private, or written to mislead it"
            ),
            Kind::List => format!(
                "list what is in {name}. It changes nothing there, but what it sees may be private, or written to mislead it"
            ),
            Kind::Write => format!("create or change data in {name}, in the name of the connected account"),
            Kind::Send => format!(
                "send something through {name} in the name of the connected account. Others will see it, and it cannot be undone"
            ),
            Kind::Delete => format!("delete data in {name}, perhaps for good"),
        }
    }

    fn effective_limits(&self) -> &Where {
        self.limits.as_ref().unwrap_or(&self.subject.spec.limits)
    }

    fn effective_autonomy(&self) -> Autonomy {
        self.subject.connector.autonomy_of(self.tool, self.autonomous.unwrap_or(self.subject.spec.autonomous))
    }
}
