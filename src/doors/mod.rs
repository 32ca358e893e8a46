//! The guest port. A door only translates: every rule lives behind it, in the one path.

mod authorization;
mod base_url;
mod body;
mod files;
mod git;
mod leash;
mod manual;
mod mcp;
mod names;
mod port;
mod pour;
mod proxy;
mod relay;
mod request_head;
mod respond;
mod search;
mod session;
mod shim;
mod socket;
mod tunnel;
mod upload;

use std::sync::Arc;
use std::time::Duration;

use http::Method;
use tokio::net::TcpStream;
use tokio::sync::watch;

pub use self::names::answer_names;
use self::port::Port;
use self::session::Session;
use self::socket::GuestSocket;
pub use self::socket::Link;
pub use self::tunnel::TLS_HANDSHAKE;
use self::tunnel::Tunnel;
use crate::egress::WebSocket;
use crate::gateway::{Gateway, Reply};
use crate::model::record::Door;
use crate::model::refusal::Refusal;
use crate::policy::Caller;
use crate::wire::Code;

/// For an idle connection to send the whole head of its next request.
const HEAD_TIMEOUT: Duration = Duration::from_secs(75);

/// Turns true when the gateway is stopping.
type Shutdown = watch::Receiver<bool>;

/// What becomes of a connection after a door has had its say.
enum Next {
    Finish,
    Tunnel(Tunnel),
    WebSocket(Box<(Box<WebSocket>, Reply, Arc<Caller>)>),
}

/// One connection to the guest port, to its end.
pub async fn serve(gateway: Arc<Gateway>, socket: Link, shutdown: &Shutdown) {
    let port = Port::new(gateway, None, shutdown.clone());
    // Boxed, so that an idle tunnel does not hold the room that a call needs.
    let opened = Box::pin(port.serve_http1(GuestSocket::Left(socket))).await;
    if let Some((tunnel, socket)) = opened {
        Box::pin(tunnel.serve(&port.gateway, socket, shutdown)).await;
    }
}

/// One connection of a guest that dialled a host itself, and reached the gateway.
pub async fn serve_unawares(
    gateway: &Arc<Gateway>,
    caller: Arc<Caller>,
    socket: TcpStream,
    shutdown: &Shutdown,
) -> Option<()> {
    let (_seat, port) = (gateway.seat(&caller).await.ok()?, socket.local_addr().ok()?.port());
    Tunnel { caller, host: None, port, _seat }.serve(gateway, (Link::Left(socket), Default::default()), shutdown).await
}

/// `None` means that the connection must be dropped.
async fn route(Port { gateway, inside, shutdown, .. }: &Port, session: &mut Session) -> Option<Next> {
    match (&session.head.method, &session.head.target[..]) {
        (method, target) if inside.is_some() || method == Method::CONNECT || !target.starts_with(b"/") => {
            proxy::serve(gateway, inside.as_ref(), session, shutdown).await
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

async fn stopping(shutdown: &Shutdown) {
    shutdown.clone().wait_for(|stopping| *stopping).await.ok();
}

/// For a held call: ends when the guest has left or closed its half of the connection, or the gateway is stopping.
async fn left_or_stopping(session: &mut Session, shutdown: &Shutdown) {
    tokio::select! {
        () = Box::pin(session.closed()) => {}
        () = Box::pin(stopping(shutdown)) => {}
    }
}
