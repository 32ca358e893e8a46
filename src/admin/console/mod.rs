//! The web console's router. Pages are rendered on the server, and call the same functions as the API.

mod activity;
mod approvals;
mod authority;
mod chart;
mod connect;
mod grant;
mod grant_context;
mod grant_form;
mod guard;
mod login;
mod page;
mod session;
mod state;
mod summary;
mod test_form;
mod test_run;
pub mod text;
mod throttle;
mod visit;
mod workspaces;

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::middleware::from_fn_with_state;
use axum::response::Response;
use axum::routing::{self, MethodFilter, MethodRouter};

use self::session::Sessions;
use self::state::Console;
use self::throttle::Throttle;
use self::visit::Visit;
use self::visit::Who::{self, Admin as Admins, AdminOrLink, Anyone, Approver};
use super::keys::Keys;
use super::{Admin, Result};
use crate::gateway::Gateway;

pub(super) fn router(gateway: &Arc<Gateway>, keys: Arc<Keys>) -> anyhow::Result<Router> {
    let c = &Arc::new(Console {
        admin: Admin::of_gateway(gateway),
        gateway: gateway.clone(),
        sessions: Sessions::open(gateway.registry.db.clone(), keys.clone())?,
        keys,
        failed_sign_ins: Throttle::per_minute(10),
        connects_by_link: Throttle::per_minute(10),
    });
    let of_grant = |rest: &str| format!("/workspaces/{{id}}/grants/{{grant}}{rest}");
    Ok(Router::new()
        .route("/", get(c, Approver, login::home))
        .route("/login", get(c, Anyone, login::form).merge(post(c, Anyone, login::sign_in)))
        .route("/logout", post(c, Approver, login::sign_out))
        .route("/workspaces", get(c, Admins, workspaces::list).merge(post(c, Admins, workspaces::create)))
        .route("/workspaces/{id}", get(c, Admins, workspaces::show).merge(post(c, Admins, workspaces::set_goal)))
        .route("/workspaces/{id}/delete", post(c, Admins, workspaces::delete))
        .route("/workspaces/{id}/catalogue", get(c, Admins, workspaces::catalogue))
        .route("/workspaces/{id}/link", post(c, Admins, workspaces::mint_link))
        .route(&of_grant(""), get(c, Admins, grant::show).merge(post(c, Admins, grant::save)))
        .route(&of_grant("/tools/{tool}"), get(c, Admins, grant::account))
        .route(&of_grant("/revoke"), post(c, Admins, grant::revoke))
        .route(&of_grant("/connect"), get(c, Admins, connect::step).merge(post(c, Admins, connect::attach)))
        .route(&of_grant("/verify"), post(c, Admins, connect::verify))
        .route(&of_grant("/test"), get(c, Admins, test_run::show).merge(post(c, Admins, test_run::run)))
        .route("/suggestions/{id}", post(c, Admins, workspaces::decide_suggestion))
        .route("/approvals", get(c, Approver, approvals::inbox))
        .route("/approvals/{id}", get(c, Approver, approvals::one).merge(post(c, Approver, approvals::decide)))
        .route("/pulse", get(c, Approver, approvals::pulse))
        .route("/authority", get(c, Admins, authority::table))
        .route("/authority.csv", get(c, Admins, authority::export))
        .route("/activity", get(c, Admins, activity::overview))
        .route("/activity/command", get(c, Admins, activity::command))
        .route("/connect", get(c, AdminOrLink, connect::alone))
        .route("/connect/session", post(c, AdminOrLink, connect::start_session))
        .route("/connect/key", post(c, AdminOrLink, connect::save_key))
        .route("/assets/{name}", routing::get(page::asset))
        .route_layer(from_fn_with_state(c.clone(), guard::surround)))
}

fn get<Fut: Future<Output = Result<Response>> + Send + 'static>(
    c: &Arc<Console>,
    access: Who,
    page: fn(Visit) -> Fut,
) -> MethodRouter {
    on(MethodFilter::GET, c.clone(), access, page)
}

fn post<Fut: Future<Output = Result<Response>> + Send + 'static>(
    c: &Arc<Console>,
    access: Who,
    handler: fn(Visit) -> Fut,
) -> MethodRouter {
    on(MethodFilter::POST, c.clone(), access, handler)
}

/// A handler takes a `RequestContext`, which only `RequestContext::authorize` builds, so no route can skip its checks.
fn on<Fut: Future<Output = Result<Response>> + Send + 'static>(
    method: MethodFilter,
    console: Arc<Console>,
    access: Who,
    handler: fn(Visit) -> Fut,
) -> MethodRouter {
    routing::on(method, async move |request: Request| {
        let context = match Visit::admit(console, access, request).await {
            Ok(context) => context,
            Err(rejection) => return *rejection,
        };
        let layout = context.frame.clone();
        // The handler runs in its own task, so that a browser disconnect cannot cancel it halfway through a change.
        let result =
            tokio::spawn(handler(context)).await.unwrap_or_else(|panic| Err(anyhow::Error::from(panic).into()));
        result.unwrap_or_else(|error| page::problem(layout, error))
    })
}
