//! Choosing the door for a request, by its method and target.

use std::sync::Arc;

use http::Method;

use super::tunnel_state::InterceptedTunnel;
use super::{GuestSession, NextAction, Shutdown, base_url, mcp, proxy, respond, setup_files, shim};
use crate::catalog::Generation;
use crate::gateway::Gateway;
use crate::model::record::Door;
use crate::model::refusal::Refusal;
use crate::wire::Code;

/// Dispatches a request to its door. `None` means that the connection must be dropped.
pub(super) async fn route(
    gateway: &Gateway,
    generation: Arc<Generation>,
    inside: Option<&InterceptedTunnel>,
    session: &mut GuestSession,
    shutdown: &Shutdown,
) -> Option<NextAction> {
    match (&session.head.method, &session.head.target[..]) {
        (method, target) if inside.is_some() || method == Method::CONNECT || !target.starts_with(b"/") => {
            proxy::serve(gateway, generation, inside, session, shutdown).await
        }
        (&Method::POST, b"/connector") => shim::serve(gateway, generation, session, shutdown).await,
        (_, target) if target.starts_with(base_url::PREFIX) => {
            base_url::serve(gateway, generation, session, shutdown).await
        }
        (_, b"/mcp" | b"/mcp/") => Box::pin(mcp::serve(gateway, generation, session, shutdown)).await,
        (&Method::GET, b"/ca.pem") => Box::pin(setup_files::serve_ca_certificate(gateway, session)).await,
        (&Method::GET, b"/nh") => {
            // The download may be slow, and must not keep a replaced generation's connections open.
            drop(generation);
            Box::pin(setup_files::serve_nh_binary(session)).await
        }
        _ => {
            let hint = "Use `nh`, `/mcp`, a URL under `/to/CONNECTOR/`, or this address as a proxy.";
            let refusal = Refusal::new(Code::BadRequest, "there is no such door", hint);
            respond::refusal(session, Door::Shim, gateway.refuse(Door::Shim, None, refusal).await).await
        }
    }
}
