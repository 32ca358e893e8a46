//! Choosing the door for a request, by its method and target.

use http::Method;

use super::tunnel_state::Inside;
use super::{Next, Session, Shutdown, base_url, files, mcp, proxy, respond, shim};
use crate::gateway::Gateway;
use crate::model::record::Door;
use crate::model::refusal::Refusal;
use crate::wire::Code;

/// Dispatches a request to its door. `None` means that the connection must be dropped.
pub(super) async fn route(
    gateway: &Gateway,
    inside: Option<&Inside>,
    session: &mut Session,
    shutdown: &Shutdown,
) -> Option<Next> {
    match (&session.head.method, &session.head.target[..]) {
        (method, target) if inside.is_some() || method == Method::CONNECT || !target.starts_with(b"/") => {
            proxy::serve(gateway, inside, session, shutdown).await
        }
        (&Method::POST, b"/connector") => shim::serve(gateway, session, shutdown).await,
        (_, target) if target.starts_with(base_url::PREFIX) => base_url::serve(gateway, session, shutdown).await,
        (_, b"/mcp" | b"/mcp/") => Box::pin(mcp::serve(gateway, session, shutdown)).await,
        (&Method::GET, b"/ca.pem") => Box::pin(files::ca(gateway, session)).await,
        (&Method::GET, b"/nh") => Box::pin(files::nh(session)).await,
        _ => {
            let hint = "Use `nh`, `/mcp`, a URL under `/to/CONNECTOR/`, or this address as a proxy.";
            let refusal = Refusal::new(Code::BadRequest, "there is no such door", hint);
            respond::refusal(session, Door::Shim, gateway.refuse(Door::Shim, None, refusal).await).await
        }
    }
}
