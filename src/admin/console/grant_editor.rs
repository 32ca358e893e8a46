//! The grant editor: which tools are granted, and on what terms. Nothing here calls a provider.

use std::collections::BTreeSet;
use std::sync::Arc;

use askama::Template;
use axum::response::Response;
use indexmap::{IndexMap, IndexSet};
use sha2::{Digest, Sha256};

use super::grant_context::GrantContext;
use super::grant_form::{self, LimitFields};
use super::grant_summary::GrantSummary;
use super::grant_widening::{self, Widenings};
use super::page::{Layout, redirect_with_notice, render};
use super::request_context::RequestContext;
use super::{field_errors, text};
use crate::admin::workspaces::draft_grant;
use crate::admin::{AdminError, Result};
use crate::connector::{Kind, Tool};
use crate::model::autonomy::Autonomy;
use crate::model::problem::{KeyPath, Problem, Problems};
use crate::model::text::hex;
use crate::model::workspace::{GrantSpec, ToolGrant, Where};
use crate::policy::Grant;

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
    /// The terms that `"*"` has of its own.
    star_autonomous: Autonomy,
    star_limits: Where,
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

/// The parts of the editor that follow the unsaved form. `console.js` puts each in place of the one with its id.
#[derive(Template)]
#[template(path = "grant_preview.html")]
struct Preview<'a> {
    rows: Vec<ToolRow<'a>>,
    /// The tools whose panels have been opened.
    opened: Vec<ToolRow<'a>>,
    summary: GrantSummary,
}

/// Asks before a save that allows more.
#[derive(Template)]
#[template(path = "grant_review.html")]
struct Review {
    widenings: Widenings,
    digest: String,
}

#[derive(Clone)]
struct ToolRow<'a> {
    tool: &'a Tool,
    granted: bool,
    /// This and `limits` are what holds if it is granted, whether they are its own or the grant's.
    autonomous: Autonomy,
    limits: Where,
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
    row: ToolRow<'a>,
    autonomous: Option<Autonomy>,
    has_own_limits: bool,
}

pub(super) async fn show(context: RequestContext) -> Result<Response> {
    let subject = &GrantContext::from_path(&context).await?;
    let rows = tool_rows(subject, subject.saved_grant());
    let (mut writes, mut reads): (Vec<_>, Vec<_>) = rows.into_iter().partition(|row| row.tool.kind.is_mutating());
    // Granted tools come first, because a connector may have a thousand others.
    [&mut reads, &mut writes].into_iter().for_each(|rows| rows.sort_by_key(|row| !row.granted));
    let star = grant_form::wildcard(&subject.spec);
    let (star_autonomous, star_limits) = grant_form::own_terms(star.as_ref());
    render(EditorPage {
        layout: &context.layout,
        subject,
        reads,
        writes,
        extras: undeclared_entries(subject, &subject.entries()),
        arguments: subject.connector.tools.values().flat_map(|tool| tool.params.keys()).collect(),
        has_star: star.is_some(),
        star_autonomous: star_autonomous.unwrap_or_default(),
        star_limits: star_limits.cloned().unwrap_or_default(),
        summary: subject.saved_grant().map(GrantSummary::of),
        error: stored_error(&context, subject)?,
    })
}

fn stored_error(context: &RequestContext, subject: &GrantContext) -> Result<Option<String>> {
    let workspace = context.admin.find_workspace(&subject.workspace)?;
    let index = workspace.spec.connectors.iter().position(|grant| grant.id() == subject.spec.id());
    let at = index.map(|index| KeyPath::default().name("connectors").index(index));
    let found = at.and_then(|at| workspace.problems.iter().find(|problem| problem.key.is_within(&at)));
    Ok(found.map(|problem| {
        let problem = Problem { key: KeyPath(problem.key.0.iter().skip(2).cloned().collect()), ..problem.clone() };
        let error = field_errors::in_grant(Problems(vec![problem]).into(), &subject.spec);
        format!("{} {}", text::sentence(&error.message), error.hint)
    }))
}

/// A row for each declared tool, as `grant` has it. That is the saved grant, a draft, or `None` for a new one.
fn tool_rows<'a>(subject: &'a GrantContext, grant: Option<&Grant>) -> Vec<ToolRow<'a>> {
    let (connector, spec) = (&subject.connector, grant.map_or(&subject.spec, |grant| &grant.spec));
    let entries = spec.tools.expand_wildcard(connector.tools.keys());
    let entries: IndexMap<_, _> = entries.iter().map(|entry| (entry.name(), entry)).collect();
    let usable: BTreeSet<_> = grant.iter().flat_map(|grant| grant.usable_tools()).map(|(tool, _)| &tool.name).collect();
    let rows = connector.tools.values().map(|tool| {
        let entry = entries.get(tool.name.as_str()).copied();
        let (autonomous, limits) = grant_form::own_terms(entry);
        ToolRow {
            tool,
            granted: entry.is_some(),
            autonomous: match tool.kind.is_mutating() {
                true => connector.autonomy_of(tool, autonomous.unwrap_or(spec.autonomous)),
                false => Autonomy::No,
            },
            limits: limits.unwrap_or(&spec.limits).clone(),
            has_own_terms: autonomous.is_some() || limits.is_some(),
            ruled_out: entry.is_some() && !usable.contains(&tool.name),
        }
    });
    rows.collect()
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
    let row = tool_rows(subject, subject.saved_grant()).into_iter().find(|row| row.tool.name == *name);
    let (row, entries) = (row.ok_or_else(|| AdminError::not_found("operation", name))?, subject.entries());
    let (autonomous, limits) = grant_form::own_terms(entries.get(name));
    render(ToolPanel { subject, tool: row.tool, row, autonomous, has_own_limits: limits.is_some() })
}

pub(super) async fn preview(context: RequestContext) -> Result<Response> {
    let subject = &GrantContext::from_path(&context).await?;
    let draft = draft(&context, subject, &parse_form(&context, subject)?)?;
    let rows = tool_rows(subject, Some(&*draft));
    let opened = rows.iter().filter(|row| context.fields.has(&format!("opened.{}", row.tool.name))).cloned().collect();
    render(Preview { rows, opened, summary: GrantSummary::of(&draft) })
}

pub(super) async fn save(context: RequestContext) -> Result<Response> {
    let subject = GrantContext::from_path(&context).await?;
    if subject.read_only {
        return Err(AdminError::defined_in_file("workspace", &subject.workspace));
    }
    let spec = parse_form(&context, &subject)?;
    if subject.saved.is_some() && spec == subject.spec {
        return redirect_with_notice(&subject.url_path(), "unchanged");
    }
    let draft = draft(&context, &subject, &spec)?;
    let widenings = grant_widening::between(subject.saved_grant(), &draft);
    // The Save button sends an empty `reviewed`, and the review's own button a digest of what it showed.
    let digest = hex(&Sha256::digest(format!("{widenings:?}"))[..12]);
    if !widenings.is_empty() && context.fields.has("reviewed") && context.fields.text("reviewed") != digest {
        return render(Review { widenings, digest });
    }
    let (workspace, id) = (subject.workspace.clone(), subject.spec.id().into());
    context.admin.put_grant(&context.author, workspace, id, spec, context.etag_precondition()).await?;
    redirect_with_notice(&subject.url_path(), "saved")
}

/// The form holds only part of a grant, so it means nothing against a later version than the one that it shows.
fn parse_form(context: &RequestContext, subject: &GrantContext) -> Result<GrantSpec> {
    context.etag_precondition().check("workspace", &subject.workspace, Some(subject.etag.as_str()))?;
    grant_form::parse(&context.fields, subject)
}

fn draft(context: &RequestContext, subject: &GrantContext, spec: &GrantSpec) -> Result<Arc<Grant>> {
    let (workspace, generation) = (context.admin.find_workspace(&subject.workspace)?, context.admin.registry.current());
    draft_grant(&generation.snapshot, &workspace.id, &workspace.spec, spec)
        .map_err(|error| field_errors::in_grant(error, spec))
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
}
