//! Refuses a tunnel that carries neither TLS nor HTTP, and tells an SSH client why in its own protocol.

use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::socket::AcceptedSocket;
use crate::model::refusal::Refusal;
use crate::wire::Code;

const SSH_PREFIX: &[u8] = b"SSH-";
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_DRAIN_BYTES: u64 = 64 * 1024;

/// `start` is what the client sent first, and is not TLS.
pub(super) fn is_other_protocol(start: &[u8]) -> bool {
    start.starts_with(SSH_PREFIX) || start.first().is_some_and(|b| !b.is_ascii_graphic() && !b.is_ascii_whitespace())
}

pub(super) fn refusal() -> Refusal {
    let message = "only HTTP and TLS pass the gateway, even to an allowed port";
    Refusal::new(Code::BadRequest, message, "For git, use the remote's https:// URL.")
}

pub(super) async fn close(mut socket: AcceptedSocket, start: &[u8]) -> Option<()> {
    if start.starts_with(SSH_PREFIX) {
        let Refusal { message, hint, .. } = refusal();
        socket.write_all(&ssh_disconnect(&format!("keyhatch: {message}. {hint}"))).await.ok()?;
    }
    socket.shutdown().await.ok()?;
    // Closing with bytes unread would send a reset, which can discard the reason.
    let (mut rest, mut sink) = (socket.take(MAX_DRAIN_BYTES), tokio::io::sink());
    tokio::time::timeout(DRAIN_TIMEOUT, tokio::io::copy(&mut rest, &mut sink)).await.ok().map(drop)
}

/// A server's identification and an `SSH_MSG_DISCONNECT`, whose text clients print (RFC 4253, sections 6 and 11.1).
fn ssh_disconnect(text: &str) -> Vec<u8> {
    const DISCONNECT: u8 = 1;
    const SERVICE_NOT_AVAILABLE: u32 = 7;
    let length = |bytes: &[u8]| (bytes.len() as u32).to_be_bytes();
    let (reason, text, no_language) = (SERVICE_NOT_AVAILABLE.to_be_bytes(), text.as_bytes(), [0; 4]);
    let payload = [&[DISCONNECT][..], &reason, &length(text), text, &no_language].concat();
    // At least four bytes, to a multiple of eight with the two length fields.
    let padding = 16 - (payload.len() + 5) % 8;
    let packet = [&[padding as u8][..], &payload, &vec![0; padding]].concat();
    [&b"SSH-2.0-keyhatch\r\n"[..], &length(&packet), &packet].concat()
}
