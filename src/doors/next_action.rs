//! What a door tells the connection to do after a request.

use std::sync::Arc;

use super::tunnel_state::Tunnel;
use crate::egress::WebSocket;
use crate::gateway::Reply;
use crate::policy::Caller;

pub(super) enum NextAction {
    Finish,
    Tunnel(Tunnel),
    WebSocket(Box<(Box<WebSocket>, Reply, Arc<Caller>)>),
}
