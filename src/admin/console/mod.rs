//! The console: pages rendered on the server, over the same functions as the API.

mod activity;
mod approvals;
mod authority;
mod chart;
mod connect;
mod grant;
mod grant_form;
mod guard;
mod page;
mod session;
mod summary;
mod test_form;
mod test_run;
pub mod text;
mod visit;
mod workspaces;

use std::net::IpAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::middleware::from_fn_with_state;
use axum::response::Response;
use axum::routing::{self, MethodFilter, MethodRouter};

use self::guard::Throttle;
use self::session::Sessions;
use self::visit::Visit;
use self::visit::Who::{self, Admin as Admins, AdminOrLink, Anyone, Approver};
use super::keys::Keys;
use super::{Admin, Result};
use crate::gateway::Gateway;

struct Console {
    admin: Admin,
    gateway: Arc<Gateway>,
    keys: Arc<Keys>,
    sessions: Sessions,
    failed_sign_ins: Throttle<IpAddr>,
    /// By workspace and life.
    connects_by_link: Throttle<(String, u64)>,
}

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
        .route("/", get(c, Approver, session::home))
        .route("/login", get(c, Anyone, session::form).merge(post(c, Anyone, session::sign_in)))
        .route("/logout", post(c, Approver, session::sign_out))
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

fn get<Done: Future<Output = Result<Response>> + Send + 'static>(
    c: &Arc<Console>,
    who: Who,
    page: fn(Visit) -> Done,
) -> MethodRouter {
    on(MethodFilter::GET, c.clone(), who, page)
}

fn post<Done: Future<Output = Result<Response>> + Send + 'static>(
    c: &Arc<Console>,
    who: Who,
    act: fn(Visit) -> Done,
) -> MethodRouter {
    on(MethodFilter::POST, c.clone(), who, act)
}

/// A handler takes a `Visit`, and only `Visit::admit` makes one, so no route can forget its checks.
fn on<Done: Future<Output = Result<Response>> + Send + 'static>(
    method: MethodFilter,
    console: Arc<Console>,
    who: Who,
    handler: fn(Visit) -> Done,
) -> MethodRouter {
    routing::on(method, async move |request: Request| {
        let visit = match Visit::admit(console, who, request).await {
            Ok(visit) => visit,
            Err(turned_away) => return *turned_away,
        };
        let frame = visit.frame.clone();
        // In a task of its own, so that a browser that leaves cannot leave a change half made.
        let done = tokio::spawn(handler(visit)).await.unwrap_or_else(|panic| Err(anyhow::Error::from(panic).into()));
        done.unwrap_or_else(|error| page::problem(frame, error))
    })
}
