//! Gives a grant an account that a person has just connected, whether by a key, an OAuth sign-in or Nango.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;

use super::links::invalid_link;
use super::workspaces::{require_editable, workspace_definition};
use super::{Admin, AdminError, CredentialBody, Precondition, Result};
use crate::audit::{Author, Change};
use crate::catalog::Snapshot;
use crate::credential::Verified;
use crate::model::credential::OwningWorkspace;
use crate::model::text::hex;
use crate::model::workspace::{GrantSpec, WorkspaceSpec};
use crate::model::{new_id, time_of_id};
use crate::policy::{Account, Grant, Workspace};
use crate::store::{Definition, LinkPurpose, Store};

/// The prefix of the reference of each credential that was connected in the console or at a link.
const CONSOLE_CREDENTIAL_PREFIX: &str = "console";
pub(super) const NANGO_CREDENTIAL_PREFIX: &str = "nango";
/// The code of an error that says to look at the grant again. A link's holder may see it.
pub(super) const GRANT_CHANGED: &str = "grant_changed";

/// The grant that a person set out to connect, in the incarnation that its workspace then had.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ConnectTarget {
    pub workspace: String,
    pub actor: Option<String>,
    pub began: Option<Timestamp>,
    #[serde(default)]
    pub incarnation: u64,
    pub grant: String,
    /// The version of the account that the grant then had. Only that one may be replaced.
    pub replaces: Option<String>,
    pub connector: String,
    /// Set for a stored connector, whose hosts and auth can change at any time.
    pub connector_binding: Option<String>,
    /// From [`terms_digest`]. With none, the grant may be edited meanwhile.
    pub terms: Option<String>,
}

impl ConnectTarget {
    pub fn new(snapshot: &Snapshot, workspace: &Workspace, grant: &Grant) -> Self {
        Self {
            workspace: workspace.id.clone(),
            actor: workspace.spec.actor.clone(),
            began: workspace.incarnation.began,
            incarnation: workspace.incarnation.number(),
            grant: grant.id().into(),
            replaces: account_version(grant),
            connector: grant.connector.id.clone(),
            connector_binding: snapshot.connector_binding(&grant.connector.id).map(String::from),
            terms: Some(terms_digest(snapshot, &grant.spec)),
        }
    }

    /// Gives `body` its connector and its owner: the actor, or else the workspace.
    pub fn own(&self, body: CredentialBody) -> CredentialBody {
        let workspace = OwningWorkspace { id: self.workspace.clone(), incarnation: self.incarnation };
        let (connector, workspace) = (self.connector.clone(), self.actor.is_none().then_some(workspace));
        CredentialBody { connector, actor: self.actor.clone(), workspace, ..body }
    }

    /// Returns the workspace's definition and the grant's index in it, if both are still the ones that were meant.
    pub fn locate<'a>(&self, snapshot: &'a Snapshot) -> Result<(&'a WorkspaceSpec, usize)> {
        let Workspace { spec, incarnation, grants, .. } =
            require_editable(snapshot, &self.workspace, &Precondition::default())?;
        // The account belongs to the actor who began to connect it, so it must not go to a later owner.
        let is_same_incarnation = spec.actor == self.actor && incarnation.began == self.began;
        let index = spec.connectors.iter().position(|now| now.id() == self.grant && now.connector == self.connector);
        let index = index.filter(|_| is_same_incarnation).ok_or_else(|| AdminError::not_found("grant", &self.grant))?;
        if snapshot.connector_binding(&self.connector) != self.connector_binding.as_deref()
            || self.terms.as_ref().is_some_and(|shown| *shown != terms_digest(snapshot, &spec.connectors[index]))
        {
            return Err(terms_changed());
        }
        let current = grants.get(&self.grant).and_then(|grant| account_version(grant));
        if current.is_some() && current != self.replaces {
            let message = "another account has been connected meanwhile, and it stays";
            return Err(AdminError::new(409, GRANT_CHANGED, message, "To replace it, connect again."));
        }
        Ok((spec, index))
    }
}

fn account_version(grant: &Grant) -> Option<String> {
    grant.account().map(|account| hex(&account.version))
}

/// Whether a person connected it for one workspace, although it names no owner. An earlier release stored such accounts.
pub(super) fn has_unknown_owner(account: &Account) -> bool {
    let prefix = account.reference.split_once('_').map(|(prefix, _)| prefix);
    matches!(prefix, Some(CONSOLE_CREDENTIAL_PREFIX | NANGO_CREDENTIAL_PREFIX))
        && time_of_id(&account.reference).is_some()
        && account.actor.is_none()
        && account.workspace.is_none()
}

/// Covers what a person agrees to by connecting an account: what the agent may do, and where the key goes.
pub(super) fn terms_digest(snapshot: &Snapshot, grant: &GrantSpec) -> String {
    let terms = json!([GrantSpec { credential: None, ..grant.clone() }, snapshot.connector_binding(&grant.connector)]);
    hex(&Sha256::digest(terms.to_string()))
}

pub(super) fn terms_changed() -> AdminError {
    let message = "the grant or its connector has changed since it was shown";
    AdminError::new(409, GRANT_CHANGED, message, "Read what it now allows, and connect again.")
}

/// Returns the id of the connect link `token`, if one is given. Call it in the transaction that acts for the link.
pub(super) fn require_link(store: &Store, token: Option<&str>) -> Result<Option<String>> {
    token.map(|token| store.link_id(LinkPurpose::Connect, token)?.ok_or_else(invalid_link)).transpose()
}

impl Admin {
    /// Checks `body`, and binds it as a new credential, so that one that other workspaces share is never overwritten.
    /// `link` is the token of the link at which this was asked for. Nothing is stored once `cancelled` is set.
    pub(super) async fn connect_account(
        &self,
        author: &Author,
        link: Option<String>,
        target: ConnectTarget,
        body: CredentialBody,
        cancelled: CancellationToken,
    ) -> Result<Verified> {
        let (generation, reference) = (self.registry.current(), new_id(CONSOLE_CREDENTIAL_PREFIX));
        // Before the check, which sends the key to the hosts that the connector has now.
        target.locate(&generation.snapshot)?;
        let (definition, account) = self.prepare_credential(&generation.snapshot, &reference, target.own(body))?;
        let verified = generation.access.check(&account).await;
        let check_caller = move |store: &Store| match cancelled.is_cancelled() {
            true => Err(AdminError::conflict("connecting was cancelled", "Nothing was stored.")),
            false => require_link(store, link.as_deref()).map(drop),
        };
        match self.bind_account(author, target, definition, account.clone(), Some(verified.clone()), check_caller).await
        {
            Ok(replaced) => {
                if let Some(replaced) = replaced.filter(|old| self.is_left_over(old)) {
                    self.delete_credential(author, replaced, Precondition::default()).await.ok();
                }
                Ok(verified)
            }
            Err(error) => {
                self.discard_unsaved(account).await;
                Err(error)
            }
        }
    }

    /// The one place where an account becomes connected. Stores the credential and attaches it in one change, and
    /// returns the reference that the grant had. With no `verified`, the account is bound whatever its check gave.
    /// `check_caller` runs in that change, and fails if whoever asked has lost the right to.
    pub(super) async fn bind_account(
        &self,
        author: &Author,
        target: ConnectTarget,
        credential: Definition,
        account: Arc<Account>,
        verified: Option<Verified>,
        check_caller: impl FnOnce(&Store) -> Result<()> + Send + 'static,
    ) -> Result<Option<String>> {
        let admin = self.clone();
        let change = Change::new(author, "grant.connect", &format!("{}/{}", target.workspace, target.grant));
        let binding = self.registry.change(change, move |store, snapshot, change| {
            let (spec, index) = target.locate(snapshot)?;
            check_caller(store)?;
            let mut spec = spec.clone();
            let replaced = spec.connectors[index].credential.replace(Some(account.reference.clone())).flatten();
            if let Some(verified) = &verified {
                let old = replaced.as_ref().and_then(|reference| snapshot.authority.accounts.get(reference));
                admin.accept_checked(store, old, &account, verified)?;
            }
            Ok::<_, AdminError>((vec![credential, workspace_definition(&target.workspace, &spec, change)?], replaced))
        });
        binding.await
    }

    fn is_left_over(&self, reference: &str) -> bool {
        let workspaces = &self.registry.current().snapshot.authority.workspaces;
        let mut grants = workspaces.values().flat_map(|workspace| &workspace.spec.connectors);
        reference.starts_with(&format!("{CONSOLE_CREDENTIAL_PREFIX}_"))
            && grants.all(|grant| grant.reference() != Some(reference))
    }
}
