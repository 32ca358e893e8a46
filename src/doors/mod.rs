//! The guest port and its protocols (doors). A door only translates a request; `gateway` and `policy` apply the rules.

mod authorization;
mod base_url;
mod body;
mod copy;
mod decompress;
mod dns;
mod git_refusal;
mod guest_port;
mod head_reader;
mod mcp;
mod next_action;
mod other_protocol;
mod proxy;
mod relay;
mod request_head;
mod respond;
mod revocable_stream;
mod router;
mod session;
mod setup_files;
mod shim;
mod shutdown;
mod socket;
mod tool_docs;
mod tool_search;
mod tunnel;
mod tunnel_state;
mod upload;

use std::sync::Arc;

use tokio::net::TcpStream;

pub use self::dns::serve_dns;
use self::guest_port::GuestPort;
use self::next_action::NextAction;
use self::session::GuestSession;
use self::shutdown::{Shutdown, wait_for_eof_or_shutdown, wait_for_shutdown};
pub use self::socket::AcceptedSocket;
use self::socket::GuestSocket;
pub use self::tunnel::TLS_HANDSHAKE;
use self::tunnel_state::Tunnel;
use crate::gateway::Gateway;
use crate::model::record::Door;
use crate::policy::Caller;

/// Serves one connection to the guest port until it closes.
pub async fn serve(gateway: Arc<Gateway>, socket: AcceptedSocket, shutdown: &Shutdown) {
    let port = GuestPort::new(gateway, None, shutdown.clone());
    // The futures are boxed, so that an idle tunnel does not keep the memory that a call's future needs.
    let opened = Box::pin(port.serve_http1(GuestSocket::Left(socket))).await;
    if let Some((tunnel, socket)) = opened {
        Box::pin(tunnel.serve(&port.gateway, socket, shutdown)).await;
    }
}

/// Serves a connection as a transparent proxy: the guest dialled a host directly, and reached the gateway instead.
pub async fn serve_transparent(
    gateway: &Arc<Gateway>,
    caller: Arc<Caller>,
    socket: TcpStream,
    shutdown: &Shutdown,
) -> Option<()> {
    let _slot = gateway.take_tunnel_slot(&gateway.context_for(Door::Proxy, caller.clone())).await.ok()?;
    let port = socket.local_addr().ok()?.port();
    Tunnel { caller, host: None, port, _slot }
        .serve(gateway, (AcceptedSocket::Left(socket), Default::default()), shutdown)
        .await
}
