//! The grant editor: which tools are granted, and on what terms. Nothing here calls a provider.

use std::collections::BTreeSet;

use askama::Template;
use axum::response::Response;
use indexmap::{IndexMap, IndexSet};

use super::grant_context::Subject;
use super::grant_form::{self, lines};
use super::page::{Frame, done, render};
use super::summary::Summary;
use super::text;
use super::visit::Visit;
use crate::admin::{AdminError, Result};
use crate::connector::{Kind, Tool};
use crate::model::problem::Key;
use crate::model::workspace::{ToolGrant, Where};

#[derive(Template)]
#[template(path = "grant.html")]
struct Editor<'a> {
    frame: &'a Frame,
    subject: &'a Subject,
    reads: Vec<Row<'a>>,
    writes: Vec<Row<'a>>,
    extras: Vec<Extra>,
    arguments: BTreeSet<&'a String>,
    has_star: bool,
    summary: Option<Summary>,
    /// What is wrong with the stored grant, if anything.
    error: Option<String>,
}

/// An entry of `tools` that is not a declared tool: an opt-in, or a name that the connector currently lacks.
struct Extra {
    name: String,
    description: String,
    is_opt_in: bool,
    granted: bool,
    /// This and `limits` are the entry's own terms, not the grant's.
    autonomous: bool,
    limits: Where,
}

struct Row<'a> {
    tool: &'a Tool,
    granted: bool,
    autonomous: bool,
    has_own_terms: bool,
    /// Whether the tool is granted but unusable, because a limit names an argument that it does not have.
    ruled_out: bool,
}

/// The expandable panel that describes one tool and edits its own terms.
#[derive(Template)]
#[template(path = "tool.html")]
struct Account<'a> {
    subject: &'a Subject,
    tool: &'a Tool,
    autonomous: Option<bool>,
    limits: Option<Where>,
}

pub(super) async fn show(context: Visit) -> Result<Response> {
    let subject = &Subject::of_path(&context).await?;
    let (entries, tools) = (subject.entries(), subject.connector.tools.values());
    let usable: BTreeSet<_> =
        subject.saved.iter().flat_map(|(grant, _)| grant.usable_tools()).map(|(tool, _)| &tool.name).collect();
    let rows = tools.clone().map(|tool| {
        let entry = entries.get(&tool.name);
        let (autonomous, limits) = grant_form::own_terms(entry);
        Row {
            tool,
            granted: entry.is_some(),
            autonomous: entry.is_some() && tool.kind.is_mutating() && autonomous.unwrap_or(subject.spec.autonomous),
            has_own_terms: autonomous.is_some() || limits.is_some(),
            ruled_out: entry.is_some() && !usable.contains(&tool.name),
        }
    });
    let (mut writes, mut reads): (Vec<_>, Vec<_>) = rows.partition(|row| row.tool.kind.is_mutating());
    // Granted tools come first, because a connector may have a thousand others.
    [&mut reads, &mut writes].into_iter().for_each(|rows| rows.sort_by_key(|row| !row.granted));
    let (arguments, has_star) =
        (tools.flat_map(|tool| tool.params.keys()).collect(), grant_form::has_star(&subject.spec));
    let (extras, summary) = (extras(subject, &entries), subject.saved.as_ref().map(|(grant, _)| Summary::of(grant)));
    let workspace = context.admin.find_workspace(&subject.workspace)?;
    let index = workspace.spec.connectors.iter().position(|grant| grant.id() == subject.spec.id());
    let at = index.map(|index| Key::default().name("connectors").index(index));
    let error = at.and_then(|at| workspace.faults.iter().find(|error| error.key.is_within(&at)));
    let error = error.map(|error| format!("{} {}", text::sentence(&error.message), error.hint));
    render(Editor { frame: &context.frame, subject, reads, writes, extras, arguments, has_star, summary, error })
}

fn extras(Subject { connector, .. }: &Subject, entries: &IndexMap<String, ToolGrant>) -> Vec<Extra> {
    let undeclared = entries.keys().filter(|name| !connector.tools.contains_key(*name));
    let extra = |name: &String| {
        let (opt_in, (autonomous, limits)) = (connector.opt_ins.get(name), grant_form::own_terms(entries.get(name)));
        let description = match opt_in {
            Some(opt_in) => &opt_in.description,
            None if connector.mcp.is_some() => "The agent may call it once the server's tool of this name is in force.",
            None => "The connector has no such operation. Untick it to save.",
        };
        Extra {
            name: name.clone(),
            description: description.into(),
            is_opt_in: opt_in.is_some(),
            granted: entries.contains_key(name),
            autonomous: autonomous == Some(true),
            limits: limits.cloned().unwrap_or_default(),
        }
    };
    IndexSet::<_>::from_iter(connector.opt_ins.keys().chain(undeclared)).into_iter().map(extra).collect()
}

pub(super) async fn account(context: Visit) -> Result<Response> {
    let (subject, name) = (&Subject::of_path(&context).await?, &context.ids[2]);
    let (tool, entries) =
        (subject.connector.tools.get(name).ok_or_else(|| AdminError::not_found("tool", name))?, subject.entries());
    let (autonomous, limits) = grant_form::own_terms(entries.get(name));
    render(Account { subject, tool, autonomous, limits: limits.cloned() })
}

pub(super) async fn save(context: Visit) -> Result<Response> {
    let subject = Subject::of_path(&context).await?;
    let (spec, id) = (grant_form::read(&context.fields, &subject)?, subject.spec.id().into());
    context.admin.put_grant(&context.author, subject.workspace.clone(), id, spec, context.unchanged()).await?;
    done(&subject.address(), "saved")
}

pub(super) async fn revoke(context: Visit) -> Result<Response> {
    let [workspace, grant, _] = context.ids.clone();
    context.admin.delete_grant(&context.author, workspace.clone(), grant, context.unchanged()).await?;
    done(&format!("/workspaces/{workspace}"), "revoked")
}

impl Editor<'_> {
    fn hosts(&self) -> String {
        self.subject.spec.hosts.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
    }

    fn routes(&self) -> String {
        self.subject.spec.routes.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
    }
}

impl Account<'_> {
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

    fn limits_in_force(&self) -> &Where {
        self.limits.as_ref().unwrap_or(&self.subject.spec.limits)
    }

    fn is_autonomous(&self) -> bool {
        self.autonomous.unwrap_or(self.subject.spec.autonomous)
    }
}
