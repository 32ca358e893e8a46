//! The page of accounts: whose each is, whether it works, and which grants use it.

use askama::Template;
use axum::response::Response;
use indexmap::IndexMap;

use super::page::{Layout, redirect_with_notice, render};
use super::request_context::RequestContext;
use super::text;
use crate::admin::credentials::CredentialView;
use crate::admin::{Paging, Result};
use crate::credential::Verified;

const ACCOUNTS_PER_PAGE: usize = 50;
const MAX_USERS_SHOWN: usize = 20;

#[derive(Template)]
#[template(path = "accounts.html")]
struct AccountsPage<'a> {
    layout: &'a Layout,
    rows: Vec<AccountRow>,
    find: &'a str,
    /// Brings a form's handler back to this page of the list.
    query: String,
    next: Option<String>,
}

struct AccountRow {
    account: CredentialView,
    /// The workspace and id of the first grants that name it.
    users: Vec<(String, String)>,
    user_count: usize,
}

pub(super) async fn list(context: RequestContext) -> Result<Response> {
    let (find, generation) = (context.fields.text("find"), context.admin.registry.current());
    let (authority, wanted) = (&generation.snapshot.authority, find.trim().to_lowercase());
    let references = authority.accounts.keys().chain(generation.snapshot.unusable_credentials.keys());
    let found = references.filter(|reference| {
        let mut texts = vec![*reference];
        if let Some(account) = authority.accounts.get(*reference) {
            texts.push(&account.connector.id);
            texts.extend(account.actor.iter().chain(account.workspace.as_ref().map(|owner| &owner.id)));
        }
        texts.iter().any(|text| text.to_lowercase().contains(&wanted))
    });
    let paging = Paging { limit: ACCOUNTS_PER_PAGE, after: context.fields.text("after").into() };
    let page = paging.page_by_name(found.map(|reference| (reference.clone(), reference.clone())));
    let mut listed: IndexMap<_, _> = page.items.into_iter().map(|reference| (reference, Vec::new())).collect();
    for workspace in authority.workspaces.values() {
        for grant in &workspace.spec.connectors {
            if let Some(users) = grant.reference().and_then(|reference| listed.get_mut(reference)) {
                users.push((workspace.id.clone(), grant.id().to_string()));
            }
        }
    }
    let mut rows = Vec::new();
    for (reference, mut users) in listed {
        let user_count = users.len();
        users.sort();
        users.truncate(MAX_USERS_SHOWN);
        rows.push(AccountRow { account: context.admin.credential(reference).await?, users, user_count });
    }
    render(AccountsPage { layout: &context.layout, rows, find, query: list_query(&context), next: page.next })
}

pub(super) async fn remove(context: RequestContext) -> Result<Response> {
    let reference = context.fields.text("credential").into();
    context.admin.delete_credential(&context.author, reference, context.etag_precondition()).await?;
    redirect_with_notice(&format!("/accounts?{}", list_query(&context)), "account-removed")
}

pub(super) async fn verify(context: RequestContext) -> Result<Response> {
    let checked = context.admin.verify_credential(context.fields.text("credential").into()).await?;
    redirect_with_notice(&format!("/accounts?{}", list_query(&context)), check_notice(&checked))
}

/// The notice that says how a check ended.
pub(super) fn check_notice(checked: &CredentialView) -> &'static str {
    match checked.verify {
        Some(Verified::Ok) => "verified",
        Some(Verified::Undeclared) => "check-undeclared",
        Some(Verified::Refused(_)) => "check-refused",
        _ => "check-inconclusive",
    }
}

fn list_query(context: &RequestContext) -> String {
    context.fields.to_query_string(&["find", "after"])
}

impl CredentialView {
    pub(super) fn where_kept(&self) -> &'static str {
        match self.source {
            "nango" => "Kept at Nango",
            "stored" => "Stored here, encrypted",
            "oauth" => "Signed in by OAuth, and stored here, encrypted",
            "resolver" => "Kept in the host's vault",
            _ => "From the configuration file",
        }
    }
}
