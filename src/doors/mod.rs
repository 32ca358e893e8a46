//! The guest port and its protocols (doors). A door only translates a request; `gateway` and `policy` apply the rules.

mod authorization;
mod base_url;
mod body;
mod files;
mod git;
mod head_reader;
mod leash;
mod manual;
mod mcp;
mod names;
mod next;
mod port;
mod pour;
mod proxy;
mod relay;
mod request_head;
mod respond;
mod router;
mod search;
mod session;
mod shim;
mod shutdown;
mod socket;
mod tunnel;
mod tunnel_state;
mod upload;

use std::sync::Arc;

use tokio::net::TcpStream;

pub use self::names::answer_names;
use self::next::Next;
use self::port::Port;
use self::session::Session;
use self::shutdown::{Shutdown, left_or_stopping, stopping};
use self::socket::GuestSocket;
pub use self::socket::Link;
pub use self::tunnel::TLS_HANDSHAKE;
use self::tunnel_state::Tunnel;
use crate::gateway::Gateway;
use crate::model::record::Door;
use crate::policy::Caller;

/// Serves one connection to the guest port until it closes.
pub async fn serve(gateway: Arc<Gateway>, socket: Link, shutdown: &Shutdown) {
    let port = Port::new(gateway, None, shutdown.clone());
    // The futures are boxed, so that an idle tunnel does not keep the memory that a call's future needs.
    let opened = Box::pin(port.serve_http1(GuestSocket::Left(socket))).await;
    if let Some((tunnel, socket)) = opened {
        Box::pin(tunnel.serve(&port.gateway, socket, shutdown)).await;
    }
}

/// Serves a connection as a transparent proxy: the guest dialled a host directly, and reached the gateway instead.
pub async fn serve_unawares(
    gateway: &Arc<Gateway>,
    caller: Arc<Caller>,
    socket: TcpStream,
    shutdown: &Shutdown,
) -> Option<()> {
    let _seat = gateway.take_tunnel_slot(&gateway.context_for(Door::Proxy, caller.clone())).await.ok()?;
    let port = socket.local_addr().ok()?.port();
    Tunnel { caller, host: None, port, _seat }.serve(gateway, (Link::Left(socket), Default::default()), shutdown).await
}
