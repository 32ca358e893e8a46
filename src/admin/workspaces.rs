//! Reading, storing and deleting workspaces and their grants.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::pagination::{Page, Paging, matches_filter};
use super::precondition::{self, Precondition};
use super::readiness::{self, GrantStatus, Status};
use super::{Admin, AdminError, Result};
use crate::audit::{Author, Change};
use crate::catalog::Snapshot;
use crate::model::problem::{KeyPath, Problems};
use crate::model::workspace::{Allow, GrantSpec, WorkspaceSpec};
use crate::policy::{Grant, Workspace};
use crate::store::{Definition, Store, WORKSPACE};

/// The keys that a response adds to a definition. A request body may contain them, so that a GET can be PUT back.
pub(super) const RESPONSE_ONLY_KEYS: [&str; 5] = ["readiness", "reason", "scopes", "read_only", "etag"];

#[derive(Debug, Serialize, JsonSchema)]
pub struct WorkspaceView {
    pub id: String,
    pub actor: Option<String>,
    pub goal: Option<String>,
    pub allow: Vec<Allow>,
    pub connectors: Vec<GrantView>,
    #[serde(flatten)]
    pub status: Status,
    /// Whether the configuration file defines it.
    pub read_only: bool,
    /// For `If-Match`.
    pub etag: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct GrantView {
    #[serde(flatten)]
    pub spec: GrantSpec,
    #[serde(flatten)]
    pub status: GrantStatus,
    pub read_only: bool,
    /// The workspace's ETag, for `If-Match`.
    pub etag: String,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WorkspaceQuery {
    pub actor: Option<String>,
    /// Only those with a grant of this connector.
    pub connector: Option<String>,
}

impl Admin {
    pub async fn workspaces(&self, query: WorkspaceQuery, paging: Paging) -> Result<Page<WorkspaceView>> {
        let generation = self.registry.current();
        let wanted = paging.rest_of(&generation.snapshot.authority.workspaces).filter(|workspace| {
            let has_connector =
                |connector: &String| workspace.spec.connectors.iter().any(|grant| grant.connector == *connector);
            matches_filter(&query.actor, workspace.spec.actor.as_deref())
                && query.connector.as_ref().is_none_or(has_connector)
        });
        let page = paging.page_from_sorted(wanted.map(|workspace| (workspace.id.clone(), workspace.clone())));
        Ok(self.registry.reader.run(move |store| page.try_map(|workspace| build_view(store, &workspace))).await?)
    }

    /// Unlike a list, this resolves each credential first, unless that was done a moment ago.
    pub async fn workspace(&self, id: &str) -> Result<WorkspaceView> {
        let (workspace, access) = (self.find_workspace(id)?, self.registry.current().access.clone());
        let (access, mut resolving) = (&access, Vec::new());
        for grant in workspace.grants.values() {
            resolving.push(async move { Some((grant.id().to_string(), access.for_grant(grant).await.err()?)) });
        }
        let errors = futures_util::future::join_all(resolving).await;
        let mut view = self.workspace_view(workspace.clone()).await?;
        for (id, error) in errors.into_iter().flatten() {
            let failing = view.connectors.iter_mut().filter(|grant| grant.spec.id() == id);
            failing.for_each(|grant| grant.status.status.note_failure(&error));
        }
        view.status = overall_status(&view.connectors);
        Ok(view)
    }

    pub async fn grant(&self, workspace: &str, id: &str) -> Result<GrantView> {
        let grants = self.workspace(workspace).await?.connectors;
        grants.into_iter().find(|grant| grant.spec.id() == id).ok_or_else(|| AdminError::not_found("grant", id))
    }

    /// Stores all the workspaces or none.
    pub async fn put_workspaces(
        &self,
        author: &Author,
        specs: Vec<(String, WorkspaceSpec)>,
        condition: Precondition,
    ) -> Result<()> {
        let target = specs.iter().map(|(id, _)| id.as_str()).collect::<Vec<_>>().join(",");
        self.registry
            .change(Change::new(author, "workspace.put", &target), move |_, snapshot, change| {
                let several = specs.len() > 1;
                let define = |(id, spec): (String, WorkspaceSpec)| {
                    find_editable(snapshot, &id, &condition)?;
                    let mut problems = problems_of_change(snapshot, &snapshot.draft_workspace(&id, spec.clone()));
                    for problem in problems.0.iter_mut().filter(|_| several) {
                        problem.key.0.splice(..0, KeyPath::default().name("workspaces").name(&id).0);
                    }
                    reject_problems(problems)?;
                    workspace_definition(&id, &spec, change)
                };
                Ok((specs.into_iter().map(define).collect::<Result<_>>()?, ()))
            })
            .await
    }

    pub async fn delete_workspace(&self, author: &Author, id: String, condition: Precondition) -> Result<()> {
        self.registry
            .change(Change::new(author, "workspace.delete", &id), move |_, snapshot, _| {
                require_editable(snapshot, &id, &condition)?;
                Ok((vec![Definition::new(WORKSPACE, &id, None)], ()))
            })
            .await
    }

    pub async fn put_grant(
        &self,
        author: &Author,
        workspace: String,
        id: String,
        mut grant: GrantSpec,
        condition: Precondition,
    ) -> Result<()> {
        if grant.id.as_ref().is_some_and(|named| *named != id) {
            return Err(AdminError::invalid("the body's `id` differs from the one in the path"));
        }
        grant.id = Some(id.clone());
        self.registry
            .change(Change::new(author, "grant.put", &format!("{workspace}/{id}")), move |_, snapshot, change| {
                let mut spec = spec_for_grant_change(snapshot, &workspace, &id, &condition)?;
                set_grant(snapshot, &workspace, &mut spec, grant)?;
                Ok((vec![workspace_definition(&workspace, &spec, change)?], ()))
            })
            .await
    }

    /// The credential stays, and so does any connection at a broker.
    pub async fn delete_grant(
        &self,
        author: &Author,
        workspace: String,
        id: String,
        condition: Precondition,
    ) -> Result<()> {
        self.registry
            .change(Change::new(author, "grant.delete", &format!("{workspace}/{id}")), move |_, snapshot, change| {
                let mut spec = spec_for_grant_change(snapshot, &workspace, &id, &condition)?;
                let index = spec.connectors.iter().position(|grant| grant.id() == id);
                spec.connectors.remove(index.ok_or_else(|| AdminError::not_found("grant", &id))?);
                Ok((vec![workspace_definition(&workspace, &spec, change)?], ()))
            })
            .await
    }

    pub(super) fn find_workspace(&self, id: &str) -> Result<Arc<Workspace>> {
        self.registry
            .current()
            .snapshot
            .authority
            .workspaces
            .get(id)
            .cloned()
            .ok_or_else(|| AdminError::not_found("workspace", id))
    }

    pub(super) async fn workspace_view(&self, workspace: Arc<Workspace>) -> Result<WorkspaceView> {
        Ok(self.registry.reader.run(move |store| build_view(store, &workspace)).await?)
    }
}

/// Returns the workspace if it exists, is not defined in the configuration file, and meets `condition`.
pub(super) fn require_editable<'a>(
    snapshot: &'a Snapshot,
    id: &str,
    condition: &Precondition,
) -> Result<&'a Workspace> {
    find_editable(snapshot, id, condition)?.ok_or_else(|| AdminError::not_found("workspace", id))
}

/// Adds or replaces one grant. Only that grant is validated, so problems in the others do not block it.
pub(super) fn set_grant(
    snapshot: &Snapshot,
    workspace: &str,
    spec: &mut WorkspaceSpec,
    grant: GrantSpec,
) -> Result<()> {
    draft_grant(snapshot, workspace, spec, &grant)?;
    match spec.connectors.iter_mut().find(|other| other.id() == grant.id()) {
        Some(place) => *place = grant,
        None => spec.connectors.push(grant),
    }
    Ok(())
}

/// Validates `grant`, and builds it as it would be in the workspace that `spec` defines.
pub(super) fn draft_grant(
    snapshot: &Snapshot,
    workspace: &str,
    spec: &WorkspaceSpec,
    grant: &GrantSpec,
) -> Result<Arc<Grant>> {
    let alone = WorkspaceSpec { connectors: vec![grant.clone()], sandbox: Default::default(), ..spec.clone() };
    let draft = snapshot.draft_workspace(workspace, alone);
    let mut problems = problems_of_change(snapshot, &draft);
    problems.0.iter_mut().for_each(|problem| problem.key = KeyPath(problem.key.0.iter().skip(2).cloned().collect()));
    reject_problems(problems)?;
    draft.grants.get(grant.id()).cloned().ok_or_else(|| AdminError::not_found("connector", &grant.connector))
}

/// A grant may keep a credential that has been deleted. It stays inactive, and must not block other changes.
fn problems_of_change(snapshot: &Snapshot, draft: &Workspace) -> Problems {
    let current = snapshot.authority.workspaces.get(&draft.id).filter(|current| current.spec.actor == draft.spec.actor);
    let mut problems = draft.problems.clone();
    for (index, grant) in draft.spec.connectors.iter().enumerate() {
        let old = current.and_then(|current| current.grants.get(grant.id()));
        if old.is_some_and(|old| old.spec.connector == grant.connector && old.spec.reference() == grant.reference()) {
            let key = KeyPath::default().name("connectors").index(index).name("credential");
            problems.retain(|problem| problem.key != key);
        }
    }
    Problems(problems)
}

pub(super) fn workspace_definition(id: &str, spec: &WorkspaceSpec, change: &mut Change) -> Result<Definition> {
    change.workspaces.push(id.into());
    Ok(Definition::new(WORKSPACE, id, Some(serde_json::to_string(spec).map_err(anyhow::Error::from)?)))
}

fn find_editable<'a>(snapshot: &'a Snapshot, id: &str, condition: &Precondition) -> Result<Option<&'a Workspace>> {
    if snapshot.is_file_workspace(id) {
        return Err(AdminError::defined_in_file("workspace", id));
    }
    let workspace = snapshot.authority.workspaces.get(id).map(|workspace| &**workspace);
    condition.check("workspace", id, workspace.map(etag).as_deref()).map(|()| workspace)
}

/// Returns the workspace's definition if its grant `id` may be changed. In `condition`, an ETag is compared with the
/// workspace's, and `*` tests whether the grant exists.
fn spec_for_grant_change(
    snapshot: &Snapshot,
    workspace: &str,
    id: &str,
    condition: &Precondition,
) -> Result<WorkspaceSpec> {
    let workspace = require_editable(snapshot, workspace, &condition.etags_only())?;
    let is_there = workspace.spec.connectors.iter().any(|grant| grant.id() == id);
    condition.wildcards_only().check("grant", id, is_there.then(|| etag(workspace)).as_deref())?;
    Ok(workspace.spec.clone())
}

fn reject_problems(problems: Problems) -> Result<()> {
    if problems.0.is_empty() { Ok(()) } else { Err(problems.into()) }
}

/// The digest covers the incarnation, so that an ETag read under one owner never matches under the next.
pub(super) fn etag(Workspace { spec, incarnation, .. }: &Workspace) -> String {
    let began = incarnation.began.map(|began| began.to_string()).unwrap_or_default();
    precondition::etag(&Sha256::digest(serde_json::json!(spec).to_string() + &began))
}

fn build_view(store: &Store, workspace: &Workspace) -> anyhow::Result<WorkspaceView> {
    let (WorkspaceSpec { actor, goal, allow, connectors, .. }, etag) = (workspace.spec.clone(), etag(workspace));
    let grant = |(index, spec): (usize, GrantSpec)| {
        let status = readiness::of_grant(store, workspace, index, &spec)?;
        // An omitted `credential` means "none needed" if the connector can do without. Otherwise, show `null`.
        let needs_none = workspace.grants.get(spec.id()).is_some_and(|grant| !grant.connector.auth.needs_credential());
        let credential = spec.credential.clone().or((!needs_none).then_some(None));
        let spec = GrantSpec { id: Some(spec.id().into()), credential, ..spec };
        Ok(GrantView { spec, status, read_only: workspace.in_file, etag: etag.clone() })
    };
    let connectors: Vec<_> = connectors.into_iter().enumerate().map(grant).collect::<anyhow::Result<_>>()?;
    Ok(WorkspaceView {
        id: workspace.id.clone(),
        actor,
        goal,
        allow,
        status: overall_status(&connectors),
        connectors,
        read_only: workspace.in_file,
        etag,
    })
}

fn overall_status(grants: &[GrantView]) -> Status {
    readiness::of_workspace(grants.iter().map(|grant| (grant.spec.id(), &grant.status.status)))
}
