//! Listing, storing, verifying and deleting credentials. No response ever contains a secret.

use std::sync::Arc;

use indexmap::IndexMap;
use jiff::Timestamp;
use schemars::JsonSchema;
use secrecy::zeroize::Zeroizing;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::pagination::{Page, Paging, matches_filter};
use super::precondition::{self, Precondition};
use super::readiness::{self, Status};
use super::{Admin, AdminError, Result};
use crate::audit::{Author, Change};
use crate::catalog::{Snapshot, StoredCredential};
use crate::config::CredentialSpec;
use crate::connector::AuthDecl;
use crate::credential::Verified;
use crate::model::credential::{CredentialSource, NangoRef, OwningWorkspace, SecretRef, SignIn};
use crate::model::host::HostPattern;
use crate::model::new_id;
use crate::policy::Account;
use crate::secret::Secret;
use crate::store::{CREDENTIAL, Definition, Store};

const MAX_FIELD_BYTES: usize = 64 * 1024;

/// Give exactly one of `fields`, `nango` and `resolver`. The last two may come with the field that stands in a host.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CredentialBody {
    pub connector: String,
    /// Only this actor's workspaces may use it.
    pub actor: Option<String>,
    /// For a connector that declares no hosts: where this credential may go.
    #[serde(default)]
    pub hosts: Vec<HostPattern>,
    /// A scheme in place of the connector's.
    pub auth: Option<AuthDecl>,
    /// Each value is the secret itself, never `env` or `file`.
    #[serde(default)]
    pub fields: IndexMap<String, String>,
    pub nango: Option<NangoRef>,
    #[serde(default)]
    pub resolver: bool,
    /// The host in `fields` is the operator's choice, not a customer's, so `egress.allow_private` applies to it.
    #[serde(default)]
    pub trust_host: bool,
    /// Never from a request, which could then have the operator's client secret sent with a token of its own.
    #[serde(skip)]
    pub sign_in: Option<SignIn>,
    #[serde(skip)]
    pub workspace: Option<OwningWorkspace>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct CredentialView {
    #[serde(rename = "ref")]
    pub reference: String,
    /// `null` if the credential no longer fits any connector.
    pub connector: Option<String>,
    pub actor: Option<String>,
    /// The workspace with no actor in which it was connected. No other may use it.
    pub workspace: Option<String>,
    /// What its provider calls the account, if its connector's `verify` reads that.
    pub name: Option<String>,
    /// `null` for one in the configuration file.
    #[schemars(with = "Option<String>")]
    pub saved_at: Option<Timestamp>,
    pub hosts: Vec<HostPattern>,
    /// `stored`, `oauth`, `config`, `resolver` or `nango`.
    pub source: &'static str,
    /// The keys of its fields.
    pub fields: Vec<String>,
    pub nango: Option<NangoRef>,
    #[serde(flatten)]
    pub status: Status,
    /// `null` if the provider does not report them.
    pub scopes: Option<Vec<String>>,
    /// Whether the configuration file defines it.
    pub read_only: bool,
    /// For `If-Match`.
    pub etag: String,
    /// The result of the check, after saving or verifying.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verify: Option<Verified>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CredentialQuery {
    pub connector: Option<String>,
    pub actor: Option<String>,
}

impl Admin {
    pub async fn credentials(&self, query: CredentialQuery, paging: Paging) -> Result<Page<CredentialView>> {
        let generation = self.registry.current();
        let Snapshot { authority, unusable_credentials, .. } = &generation.snapshot;
        let usable = paging.rest_of(&authority.accounts).filter(|account| {
            matches_filter(&query.connector, Some(&account.connector.id))
                && matches_filter(&query.actor, account.actor.as_deref())
        });
        let unusable = unusable_credentials.keys().filter(|_| query.connector.is_none() && query.actor.is_none());
        let wanted = usable.take(paging.fetch_limit()).map(|account| &account.reference).chain(unusable);
        let page = paging.page_by_name(wanted.map(|reference| (reference.clone(), reference.clone())));
        self.registry
            .reader
            .run(move |store| Ok(page.try_map(|reference| build_view(store, &generation.snapshot, &reference))))
            .await?
    }

    pub async fn credential(&self, reference: String) -> Result<CredentialView> {
        let generation = self.registry.current();
        self.registry.reader.run(move |store| Ok(build_view(store, &generation.snapshot, &reference))).await?
    }

    /// Verifies the credential, then stores it. Stores nothing if the provider refuses it, or if the check is
    /// inconclusive and the credential would replace a working one.
    pub async fn put_credential(
        &self,
        author: &Author,
        reference: String,
        mut body: CredentialBody,
        condition: Precondition,
    ) -> Result<CredentialView> {
        let generation = self.registry.current();
        // No request can name the workspace that owns an account, so a new key must not open it to every other.
        let old = generation.snapshot.authority.accounts.get(&reference).filter(|_| body.actor.is_none());
        body.workspace = old.and_then(|old| old.workspace.clone());
        let (definition, account) = self.prepare_credential(&generation.snapshot, &reference, body)?;
        // Test the precondition before verifying too, because verifying may use up a refresh token.
        check_condition(&generation.snapshot, &reference, &condition)?;
        let verified = generation.access.check(&account).await;
        let (admin, result, new) = (self.clone(), verified.clone(), account.clone());
        let saving =
            self.registry.change(Change::new(author, "credential.put", &reference), move |store, snapshot, _| {
                refuse_if_in_file(snapshot, &new.reference)?;
                // Its stored connector may have changed during the check, or during a sign-in.
                snapshot.build_account(&definition)??;
                check_condition(snapshot, &new.reference, &condition)?;
                admin.accept_checked(store, snapshot.authority.accounts.get(&new.reference), &new, &result)?;
                Ok::<_, AdminError>((vec![definition], ()))
            });
        if let Err(error) = saving.await {
            self.discard_unsaved(account).await;
            return Err(error);
        }
        Ok(CredentialView { verify: Some(verified), ..self.credential(reference).await? })
    }

    /// Call it in the transaction that stores `new` in place of `old`. It saves the result of the check.
    pub(super) fn accept_checked(
        &self,
        store: &Store,
        old: Option<&Arc<Account>>,
        new: &Account,
        verified: &Verified,
    ) -> Result<()> {
        self.check_replacement(store, old, new, verified)?;
        store.delete_outdated_health(&new.reference, &new.version)?;
        Ok(store.update_health(&new.reference, &new.version, |health| health.check_outage = verified.outage())?)
    }

    /// Whether `new`, whose check gave `verified`, may be stored and take the place of `old`.
    pub(super) fn check_replacement(
        &self,
        store: &Store,
        old: Option<&Arc<Account>>,
        new: &Account,
        verified: &Verified,
    ) -> Result<()> {
        if let Verified::Refused(why) = verified {
            let message = format!("the credential was refused: {why}");
            return Err(AdminError::new(422, "credential_refused", message, "Nothing was stored."));
        }
        let Some(old) = old.filter(|old| verified.is_inconclusive() && !self.has_same_secrets(old, new)) else {
            return Ok(());
        };
        // A guest can provoke a rejected call, so that does not count.
        let health = store.health(&old.reference, &old.version)?;
        if health.unresolved.is_some() || health.failed_check.is_some() {
            return Ok(());
        }
        Err(AdminError::new(
            424,
            "credential_unchecked",
            format!("the credential in use stays, since the new one is not known to work ({verified})"),
            "Try again later. To replace it unchecked, remove it first.",
        ))
    }

    /// Discards the health record and cached secrets from verifying an account that was then not stored.
    pub(super) async fn discard_unsaved(&self, account: Arc<Account>) {
        let generation = self.registry.current();
        let stored = generation.snapshot.authority.accounts.get(&account.reference);
        let kept = stored.map(|stored| stored.version).unwrap_or_default();
        let has_own_tokens = stored.is_none() && account.source.sign_in().is_some();
        let discard = move |store: &Store| {
            store.delete_outdated_health(&account.reference, &kept)?;
            if has_own_tokens { store.delete_credential_state(&account.reference) } else { Ok(()) }
        };
        self.registry.db.run(discard).await.ok();
        generation.access.keyring.evict_removed(&generation.snapshot.authority);
    }

    fn has_same_secrets(&self, a: &Account, b: &Account) -> bool {
        let open = |account: &Account| match &account.source {
            CredentialSource::Stored { context, sealed, .. } => self.registry.master.open(context, sealed).ok(),
            _ => None,
        };
        a.source == b.source || open(a).is_some_and(|fields| Some(fields) == open(b))
    }

    pub async fn verify_credential(&self, reference: String) -> Result<CredentialView> {
        let generation = self.registry.current();
        let verified = match generation.snapshot.authority.accounts.get(&reference) {
            Some(account) => generation.access.check(account).await,
            None => Verified::Refused("it no longer fits its connector".into()),
        };
        Ok(CredentialView { verify: Some(verified), ..self.credential(reference).await? })
    }

    /// Grants that name it stop working. A connection at a broker stays there.
    pub async fn delete_credential(&self, author: &Author, reference: String, condition: Precondition) -> Result<()> {
        self.registry
            .change(Change::new(author, "credential.delete", &reference), move |_, snapshot, _| {
                refuse_if_in_file(snapshot, &reference)?;
                check_condition(snapshot, &reference, &condition)?;
                if etag(snapshot, &reference).is_none() {
                    return Err(AdminError::not_found("credential", &reference));
                }
                Ok((vec![Definition::new(CREDENTIAL, &reference, None)], ()))
            })
            .await
    }

    /// Checks and seals a credential, and stores nothing.
    pub(super) fn prepare_credential(
        &self,
        snapshot: &Snapshot,
        reference: &str,
        body: CredentialBody,
    ) -> Result<(Definition, Arc<Account>)> {
        refuse_if_in_file(snapshot, reference)?;
        let CredentialBody { connector, actor, hosts, auth, fields, nango, resolver, trust_host, sign_in, workspace } =
            body;
        let fields: IndexMap<_, _> =
            fields.into_iter().map(|(key, value)| (key, Secret::trimmed(&Zeroizing::new(value)))).collect();
        if fields.values().any(|value| !(1..=MAX_FIELD_BYTES).contains(&value.expose().len())) {
            return Err(AdminError::invalid(format!("each field must have 1 to {MAX_FIELD_BYTES} bytes")));
        }
        // A default is stored too, so that a later one does not move the secret.
        let host_field = snapshot.authority.connectors.get(&connector).and_then(|found| found.host_field.as_ref());
        let host = host_field.and_then(|field| {
            let given = fields.get(field.key()).map(|text| text.expose().to_string());
            Some((field.key().to_string(), SecretRef::Value(given.or(field.value.as_ref().map(ToString::to_string))?)))
        });
        let stored = StoredCredential {
            connector_binding: snapshot.connector_binding(&connector).map(String::from),
            spec: CredentialSpec { connector, actor, hosts, auth, fields: host.into_iter().collect(), nango, resolver },
            fields: fields.keys().cloned().collect(),
            revision: new_id("rev"),
            trust_host: trust_host && host_field.is_some(),
            sign_in,
            workspace,
        };
        let mut definition = Definition::new(CREDENTIAL, reference, Some(serde_json::json!(stored).to_string()));
        let plain: IndexMap<_, _> = fields.iter().map(|(key, value)| (key, value.expose())).collect();
        let plain = Zeroizing::new(serde_json::to_vec(&plain).map_err(anyhow::Error::from)?);
        definition.sealed = Some(self.registry.master.seal(&definition.sealing_context(), &plain)?);
        let account = snapshot.build_account(&definition)??;
        Ok((definition, account.into()))
    }
}

fn refuse_if_in_file(snapshot: &Snapshot, reference: &str) -> Result<()> {
    if snapshot.config.credentials.contains_key(reference) {
        Err(AdminError::defined_in_file("credential", reference))
    } else {
        Ok(())
    }
}

/// `None` if there is no such credential. The ETag reveals nothing about the secret.
fn etag(snapshot: &Snapshot, reference: &str) -> Option<String> {
    let unusable = || snapshot.unusable_credentials.get(reference).map(|why| Sha256::digest(why).into());
    let digest = snapshot.authority.accounts.get(reference).map(|account| account.version).or_else(unusable)?;
    Some(precondition::etag(&digest))
}

fn check_condition(snapshot: &Snapshot, reference: &str, condition: &Precondition) -> Result<()> {
    condition.check("credential", reference, etag(snapshot, reference).as_deref())
}

fn build_view(store: &Store, snapshot: &Snapshot, reference: &str) -> Result<CredentialView> {
    let account = snapshot.authority.accounts.get(reference);
    let (status, health) = match (account, snapshot.unusable_credentials.get(reference)) {
        (Some(account), _) => readiness::of_account(store, account)?,
        (None, Some(why)) => (Status::from_error(Some(why.clone())), Default::default()),
        (None, None) => return Err(AdminError::not_found("credential", reference)),
    };
    let (source, nango) = match account.map(|account| &account.source) {
        Some(CredentialSource::Fields(_) | CredentialSource::Login(_)) => ("config", None),
        Some(CredentialSource::Resolver) => ("resolver", None),
        Some(CredentialSource::Nango(connection)) => ("nango", Some(connection.clone())),
        Some(CredentialSource::Stored { sign_in: Some(_), .. }) => ("oauth", None),
        Some(CredentialSource::Stored { .. }) | None => ("stored", None),
    };
    Ok(CredentialView {
        reference: reference.into(),
        connector: account.map(|account| account.connector.id.clone()),
        actor: account.and_then(|account| account.actor.clone()),
        workspace: account.and_then(|account| Some(account.workspace.as_ref()?.id.clone())),
        name: health.account_name,
        saved_at: account.and_then(|account| account.saved_at),
        hosts: account.map(|account| account.hosts.clone()).unwrap_or_default(),
        fields: account.map(|account| account.fields.clone()).unwrap_or_default(),
        read_only: snapshot.config.credentials.contains_key(reference),
        etag: etag(snapshot, reference).unwrap_or_default(),
        verify: None,
        source,
        nango,
        status,
        scopes: health.scopes,
    })
}
