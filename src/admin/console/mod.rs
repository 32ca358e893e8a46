//! The web console's router. Pages are rendered on the server, and call the same functions as the API.

mod accounts;
mod activity;
mod activity_query;
mod approval_card;
mod approval_outcome;
mod approvals;
mod authority;
mod chart;
mod connect;
mod decided;
mod fallback;
mod field_errors;
mod grant_context;
mod grant_editor;
mod grant_form;
mod grant_summary;
mod grant_widening;
mod host_questions;
mod login;
mod page;
mod request_context;
mod security;
mod session;
mod sign_in;
mod state;
mod suggestion_card;
mod test_form;
mod test_run;
pub mod text;
mod throttle;
mod workspace_form;
mod workspaces;

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::http::HeaderMap;
use axum::middleware::from_fn_with_state;
use axum::response::Response;
use axum::routing::{self, MethodFilter, MethodRouter};

use self::request_context::RequestContext;
use self::request_context::RouteAccess::{self, Admin as Admins, AdminOrLink, Anyone, ApprovalLink, Approver};
pub use self::session::COOKIE_NAME;
use self::session::ConsoleSessions;
use self::state::Console;
use self::throttle::Throttle;
use super::keys::AdminKeys;
use super::{Admin, Result};
use crate::gateway::Gateway;

pub(super) fn router(gateway: &Arc<Gateway>, keys: Arc<AdminKeys>) -> anyhow::Result<Router> {
    let c = &Arc::new(Console {
        admin: Admin::from_gateway(gateway),
        gateway: gateway.clone(),
        sessions: ConsoleSessions::open(gateway.registry.db.clone(), keys.clone())?,
        keys,
        failed_sign_ins: Throttle::per_minute(10),
        connects_by_link: Throttle::per_minute(10),
        requests_by_approval_link: Throttle::per_minute(300),
    });
    let of_grant = |rest: &str| format!("/workspaces/{{id}}/grants/{{grant}}{rest}");
    let (for_missing, for_method) = (c.clone(), c.clone());
    Ok(Router::new()
        .route("/", get(c, Approver, login::home))
        .route("/login", get(c, Anyone, login::sign_in_page).merge(post(c, Anyone, login::sign_in)))
        .route("/logout", post(c, Approver, login::sign_out))
        .route("/workspaces", get(c, Admins, workspaces::list).merge(post(c, Admins, workspaces::create)))
        .route("/workspaces/{id}", get(c, Admins, workspaces::show).merge(post(c, Admins, workspaces::edit)))
        .route("/workspaces/{id}/delete", post(c, Admins, workspaces::delete))
        .route("/workspaces/{id}/catalogue", get(c, Admins, workspaces::catalogue))
        .route("/workspaces/{id}/link", post(c, Admins, workspaces::mint_link))
        .route("/workspaces/{id}/revoke-links", post(c, Admins, workspaces::revoke_links))
        .route(&of_grant(""), get(c, Admins, grant_editor::show).merge(post(c, Admins, grant_editor::save)))
        .route(&of_grant("/tools/{tool}"), get(c, Admins, grant_editor::tool_panel))
        .route(&of_grant("/preview"), post(c, Admins, grant_editor::preview))
        .route(&of_grant("/revoke"), post(c, Admins, grant_editor::revoke))
        .route(&of_grant("/connect"), get(c, Admins, connect::connection_tab).merge(post(c, Admins, connect::attach)))
        .route(&of_grant("/verify"), post(c, Admins, connect::verify))
        .route(&of_grant("/test"), get(c, Admins, test_run::show).merge(post(c, Admins, test_run::run)))
        .route("/accounts", get(c, Admins, accounts::list))
        .route("/accounts/remove", post(c, Admins, accounts::remove))
        .route("/accounts/verify", post(c, Admins, accounts::verify))
        .route("/suggestions/{id}", post(c, Admins, workspaces::decide_suggestion))
        .route("/approvals", get(c, Approver, approvals::inbox))
        .route("/approvals/{id}", get(c, Approver, approvals::show).merge(post(c, Approver, approvals::decide)))
        .route("/approve", get(c, ApprovalLink, approvals::inbox_by_link))
        .route("/approve/{id}", get(c, ApprovalLink, approvals::show).merge(post(c, ApprovalLink, approvals::decide)))
        .route("/following", post(c, Approver, host_questions::follow))
        .route("/host-questions/{id}", post(c, Approver, host_questions::answer))
        .route("/pulse", get(c, Approver, approvals::poll_status))
        .route("/authority", get(c, Admins, authority::table))
        .route("/authority.csv", get(c, Admins, authority::export))
        .route("/activity", get(c, Admins, activity::overview))
        .route("/activity/calls", get(c, Admins, activity::calls))
        .route("/activity/command", get(c, Admins, activity::command))
        .route("/connect", get(c, AdminOrLink, connect::connect_page))
        .route("/connect/session", post(c, AdminOrLink, connect::start_session))
        .route("/connect/oauth", post(c, AdminOrLink, sign_in::start))
        .route(&super::callback_path("{connector}"), get(c, Anyone, sign_in::callback))
        .route("/connect/key", post(c, AdminOrLink, connect::save_key))
        .route("/assets/{name}", routing::get(page::asset))
        .fallback(move |headers: HeaderMap| fallback::no_such_page(for_missing, headers))
        .method_not_allowed_fallback(move |headers: HeaderMap| fallback::wrong_method(for_method, headers))
        .layer(from_fn_with_state(c.clone(), security::security_middleware)))
}

fn get<Fut: Future<Output = Result<Response>> + Send + 'static>(
    c: &Arc<Console>,
    access: RouteAccess,
    page: fn(RequestContext) -> Fut,
) -> MethodRouter {
    on(MethodFilter::GET, c.clone(), access, page)
}

fn post<Fut: Future<Output = Result<Response>> + Send + 'static>(
    c: &Arc<Console>,
    access: RouteAccess,
    handler: fn(RequestContext) -> Fut,
) -> MethodRouter {
    on(MethodFilter::POST, c.clone(), access, handler)
}

/// A handler takes a `RequestContext`, which only `RequestContext::authorize` builds, so no route can skip its checks.
fn on<Fut: Future<Output = Result<Response>> + Send + 'static>(
    method: MethodFilter,
    console: Arc<Console>,
    access: RouteAccess,
    handler: fn(RequestContext) -> Fut,
) -> MethodRouter {
    routing::on(method, async move |request: Request| {
        let context = match RequestContext::authorize(console, access, request).await {
            Ok(context) => context,
            Err(rejection) => return *rejection,
        };
        let layout = context.layout.clone();
        let _abandon_on_drop = context.abandoned.clone().drop_guard();
        // The handler runs in its own task, so that a browser disconnect cannot cancel it halfway through a change.
        let result = crate::task::run(handler(context)).await.unwrap_or_else(|panic| Err(panic.into()));
        result.unwrap_or_else(|error| page::error_page(layout, error))
    })
}
