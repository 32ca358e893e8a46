//! An open tunnel's caller and target, which every request inside it is checked against.

use std::sync::Arc;

use crate::gateway::TunnelSlot;
use crate::model::refusal::Refusal;
use crate::policy::Caller;
use crate::wire::Code;

pub(super) struct Tunnel {
    pub caller: Arc<Caller>,
    /// The target of the `CONNECT`. `None` for a transparent connection, whose host comes later, by SNI or `Host`.
    pub host: Option<Arc<str>>,
    pub port: u16,
    pub _slot: TunnelSlot,
}

/// An intercepted tunnel. Each request inside it must match its host, port and scheme.
pub(super) struct InterceptedTunnel {
    pub tunnel: Tunnel,
    pub tls: bool,
    pub is_misdirected: bool,
}

pub(super) fn misdirected() -> Refusal {
    let message = "the `CONNECT` target, the TLS server name and `Host` do not name the same host";
    Refusal::new(Code::Misdirected, message, "Open a separate connection for each host.")
}
