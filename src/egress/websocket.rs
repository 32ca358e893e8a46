//! Relays an open WebSocket.
//!
//! Data for the guest is scrubbed message by message, since a message need not end with the line break that the stream
//! scrubber waits for.

use std::io;
use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use pingora_core::protocols::Stream;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

use super::Scrubber;
use super::scrub::ScrubStream;
use crate::protocol::Http1Stream;

const MAX_PIECE_BYTES: u64 = 64 * 1024;
const MAX_CONTROL_FRAME_BYTES: u64 = 125;
/// The bits of a frame's first byte, as in RFC 6455, section 5.2.
const FINAL: u8 = 0x80;
const RESERVED: u8 = 0x70;
const CONTROL: u8 = 0x08;
const OPCODE: u8 = 0x0f;

pub struct WebSocket {
    upstream: Http1Stream<Stream>,
    scrubber: Option<Arc<Scrubber>>,
}

impl WebSocket {
    pub(super) fn new(upstream: Http1Stream<Stream>, scrubber: Option<Arc<Scrubber>>) -> Self {
        Self { upstream, scrubber }
    }

    /// Copies in both directions until either side closes.
    pub async fn relay(self, guest: impl AsyncRead + AsyncWrite) {
        let ((mut from_guest, mut to_guest), (from_upstream, mut to_upstream)) =
            (tokio::io::split(guest), tokio::io::split(self.upstream));
        let mut from_upstream = BufReader::new(from_upstream);
        let relay_to_guest = async {
            match &self.scrubber {
                Some(scrubber) => scrub_frames(&mut from_upstream, &mut to_guest, scrubber).await.ok(),
                None => tokio::io::copy(&mut from_upstream, &mut to_guest).await.map(drop).ok(),
            };
            to_guest.shutdown().await.ok();
        };
        tokio::select! {
            _ = tokio::io::copy(&mut from_guest, &mut to_upstream) => {}
            () = relay_to_guest => {}
        }
    }
}

async fn scrub_frames(
    from: &mut (impl AsyncRead + Unpin),
    to: &mut (impl AsyncWrite + Unpin),
    scrubber: &Arc<Scrubber>,
) -> io::Result<()> {
    // The opcode of the next frame that goes out: the message's own, or that of a continuation.
    let (mut message, mut opcode) = (ScrubStream::new(scrubber.clone()), 0);
    loop {
        let (first, second) = (from.read_u8().await?, from.read_u8().await?);
        let mut left = match second {
            126 => from.read_u16().await?.into(),
            127 => from.read_u64().await?,
            short => short.into(),
        };
        // A masked or compressed frame cannot be scrubbed.
        if second > 127 || first & RESERVED != 0 || first & CONTROL != 0 && left > MAX_CONTROL_FRAME_BYTES {
            return Err(io::ErrorKind::InvalidData.into());
        }
        if first & CONTROL != 0 {
            let payload = read_piece(from, &mut left).await?;
            write_frame(to, first, &scrubber.scrubbed(&payload).unwrap_or(payload.into())).await?;
            continue;
        }
        opcode = if first & OPCODE == 0 { opcode } else { first & OPCODE };
        loop {
            let piece = read_piece(from, &mut left).await?;
            let is_last = left == 0 && first & FINAL != 0;
            let ready = message.push(piece, is_last);
            if is_last || !ready.is_empty() {
                write_frame(to, std::mem::take(&mut opcode) | if is_last { FINAL } else { 0 }, &ready).await?;
            }
            if left == 0 {
                break;
            }
        }
    }
}

async fn read_piece(from: &mut (impl AsyncRead + Unpin), left: &mut u64) -> io::Result<Bytes> {
    let mut piece = BytesMut::zeroed((*left).min(MAX_PIECE_BYTES) as usize);
    *left -= from.read_exact(&mut piece).await? as u64;
    Ok(piece.freeze())
}

async fn write_frame(to: &mut (impl AsyncWrite + Unpin), first: u8, payload: &[u8]) -> io::Result<()> {
    let head = match payload.len() {
        length @ ..126 => vec![first, length as u8],
        length @ ..65536 => [&[first, 126][..], &(length as u16).to_be_bytes()].concat(),
        length => [&[first, 127][..], &(length as u64).to_be_bytes()].concat(),
    };
    to.write_all(&[&head, payload].concat()).await?;
    to.flush().await
}
