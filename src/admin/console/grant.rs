//! Granting: which operations, on what terms. Nothing here calls a provider.

use std::collections::BTreeSet;
use std::sync::Arc;

use askama::Template;
use axum::response::Response;
use indexmap::{IndexMap, IndexSet};

use super::grant_form::{self, lines};
use super::page::{Frame, done, render};
use super::summary::Summary;
use super::text;
use super::visit::Visit;
use crate::admin::readiness::GrantStatus;
use crate::admin::{AdminError, Result};
use crate::connector::{Connector, Kind, Tool};
use crate::model::problem::Key;
use crate::model::text::is_name;
use crate::model::workspace::{GrantSpec, ToolGrant, Where};
use crate::policy::Grant;

/// The grant that a page is about. It may be one that is yet to be saved.
pub(super) struct Subject {
    pub workspace: String,
    pub actor: Option<String>,
    pub etag: String,
    pub read_only: bool,
    pub connector: Arc<Connector>,
    pub spec: GrantSpec,
    pub saved: Option<(Arc<Grant>, GrantStatus)>,
}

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
    /// What is wrong with it as it is stored.
    fault: Option<String>,
}

/// An entry of `tools` that is no declared tool: an opt-in, or a name that the connector does not have at present.
struct Extra {
    name: String,
    description: String,
    is_opt_in: bool,
    granted: bool,
    /// These two are its own terms.
    autonomous: bool,
    limits: Where,
}

struct Row<'a> {
    tool: &'a Tool,
    granted: bool,
    autonomous: bool,
    has_own_terms: bool,
    /// By a limit on an argument that it does not have.
    ruled_out: bool,
}

/// A plain account of one operation, and its own terms.
#[derive(Template)]
#[template(path = "tool.html")]
struct Account<'a> {
    subject: &'a Subject,
    tool: &'a Tool,
    autonomous: Option<bool>,
    limits: Option<Where>,
}

impl Subject {
    /// A grant that is not there is a blank one, of the connector that the request names.
    pub async fn load(visit: &Visit, workspace: &str, id: &str) -> Result<Self> {
        let compiled = visit.admin.find_workspace(workspace)?;
        // Readiness as last known, since asking afresh would reach outside systems.
        let view = visit.admin.view_of(compiled.clone()).await?;
        let found = view.connectors.into_iter().find(|grant| grant.spec.id() == id);
        let named = found.as_ref().map(|grant| grant.spec.connector.clone()).or(visit.fields.filled("connector"));
        let named = named.filter(|_| is_name(id, "")).ok_or_else(|| AdminError::not_found("grant", id))?;
        let connector = visit.admin.registry.current().snapshot.authority.connectors.get(&named).cloned();
        let connector = connector.ok_or_else(|| AdminError::not_found("connector", &named))?;
        let (spec, saved) = match found {
            Some(found) => (found.spec, compiled.grants.get(id).cloned().map(|grant| (grant, found.status))),
            None => (
                GrantSpec { id: Some(id.into()), credential: no_account(&connector), ..GrantSpec::unconnected(&named) },
                None,
            ),
        };
        Ok(Self {
            workspace: view.id,
            actor: view.actor,
            etag: view.etag,
            read_only: view.read_only,
            connector,
            spec,
            saved,
        })
    }

    pub async fn of_path(visit: &Visit) -> Result<Self> {
        Self::load(visit, &visit.ids[0], &visit.ids[1]).await
    }

    pub fn saved(&self) -> Result<&(Arc<Grant>, GrantStatus)> {
        self.saved.as_ref().ok_or_else(|| AdminError::not_found("grant", self.spec.id()))
    }

    pub fn address(&self) -> String {
        format!("/workspaces/{}/grants/{}", self.workspace, self.spec.id())
    }

    /// The granted tools, by name.
    pub fn entries(&self) -> IndexMap<String, ToolGrant> {
        let entries = self.spec.tools.spelled_out(self.connector.tools.keys());
        entries.into_iter().map(|entry| (entry.name().into(), entry)).collect()
    }
}

/// `null` leaves a grant inactive. Left out, it makes one active whose connector can do without an account.
pub(super) fn no_account(connector: &Connector) -> Option<Option<String>> {
    connector.auth.needs_credential().then_some(None)
}

pub(super) async fn show(visit: Visit) -> Result<Response> {
    let subject = &Subject::of_path(&visit).await?;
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
    // What is granted must not be lost among a thousand that are not.
    [&mut reads, &mut writes].into_iter().for_each(|rows| rows.sort_by_key(|row| !row.granted));
    let (arguments, has_star) =
        (tools.flat_map(|tool| tool.params.keys()).collect(), grant_form::has_star(&subject.spec));
    let (extras, summary) = (extras(subject, &entries), subject.saved.as_ref().map(|(grant, _)| Summary::of(grant)));
    let workspace = visit.admin.find_workspace(&subject.workspace)?;
    let index = workspace.spec.connectors.iter().position(|grant| grant.id() == subject.spec.id());
    let at = index.map(|index| Key::default().name("connectors").index(index));
    let fault = at.and_then(|at| workspace.faults.iter().find(|fault| fault.key.is_within(&at)));
    let fault = fault.map(|fault| format!("{} {}", text::sentence(&fault.message), fault.hint));
    render(Editor { frame: &visit.frame, subject, reads, writes, extras, arguments, has_star, summary, fault })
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

pub(super) async fn account(visit: Visit) -> Result<Response> {
    let (subject, name) = (&Subject::of_path(&visit).await?, &visit.ids[2]);
    let (tool, entries) =
        (subject.connector.tools.get(name).ok_or_else(|| AdminError::not_found("tool", name))?, subject.entries());
    let (autonomous, limits) = grant_form::own_terms(entries.get(name));
    render(Account { subject, tool, autonomous, limits: limits.cloned() })
}

pub(super) async fn save(visit: Visit) -> Result<Response> {
    let subject = Subject::of_path(&visit).await?;
    let (spec, id) = (grant_form::read(&visit.fields, &subject)?, subject.spec.id().into());
    visit.admin.put_grant(&visit.author, subject.workspace.clone(), id, spec, visit.unchanged()).await?;
    done(&subject.address(), "saved")
}

pub(super) async fn revoke(visit: Visit) -> Result<Response> {
    let [workspace, grant, _] = visit.ids.clone();
    visit.admin.delete_grant(&visit.author, workspace.clone(), grant, visit.unchanged()).await?;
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
                "send something through {name} in the name of the connected account. Others will see it, and it cannot be called back"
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
