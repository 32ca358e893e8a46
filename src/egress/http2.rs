//! The HTTP/2 handshake and limits for upstream connections. pingora's own handshake is not used, because it accepts
//! 16 MiB of headers or trailers on each stream.

use std::sync::Arc;

use pingora_core::connectors::http::v2::ConnectionRef;
use pingora_core::protocols::http::v2::client::drive_connection;
use pingora_core::protocols::{Digest, Stream};
use tokio::sync::watch;

pub(super) const MAX_HEAD_BYTES: usize = 1 << 20;
const STREAM_WINDOW: u32 = 1 << 20;
const MAX_FRAME_BYTES: u32 = 64 * 1024;
/// The memory that `h2` uses for each buffered frame, besides its payload.
const FRAME_OVERHEAD_BYTES: usize = 256;

#[derive(Clone, Copy, PartialEq, Hash)]
pub(super) struct Http2Limits {
    max_streams: usize,
    /// `h2` closes a connection whose unread small frames take more memory than this.
    frame_budget: usize,
}

impl Http2Limits {
    /// The limits for a connector's hosts. A workspace reaches its default memory limit before this frame budget.
    pub const SHARED: Self = Self { max_streams: 64, frame_budget: 128 << 20 };
    /// The limits for hosts in `allow`, which the guest may control. With one stream for each connection, such a host
    /// can neither make the gateway buffer much nor break another stream.
    pub const EXCLUSIVE: Self = Self { max_streams: 1, frame_budget: 4 << 20 };

    /// Estimates how much memory a stream will buffer if it is not read. `frame_bytes` is its recent frame size.
    pub fn backlog_bytes(self, remaining: Option<u64>, frame_bytes: usize) -> usize {
        let unread = remaining.unwrap_or(u64::MAX).min(STREAM_WINDOW.into()) as usize;
        let frames = if self == Self::EXCLUSIVE { unread } else { 2 * unread / frame_bytes.max(1) };
        unread + MAX_HEAD_BYTES + (frames * FRAME_OVERHEAD_BYTES).min(self.frame_budget)
    }

    pub async fn handshake(self, stream: Stream) -> Result<ConnectionRef, h2::Error> {
        let id = stream.id();
        let (sender, connection) = h2::client::Builder::new()
            .enable_push(false)
            .max_header_list_size(MAX_HEAD_BYTES as u32)
            .max_frame_size(MAX_FRAME_BYTES)
            .initial_max_send_streams(self.max_streams)
            .initial_window_size(STREAM_WINDOW)
            // Room for every stream's window, so that a stream that is not read stalls no other.
            .initial_connection_window_size(STREAM_WINDOW * self.max_streams as u32)
            .data_frame_budget(self.frame_budget)
            .handshake(stream)
            .await?;
        let (closed, is_closed) = watch::channel(false);
        tokio::spawn(drive_connection(connection, id, closed, None, Arc::default()));
        Ok(ConnectionRef::new(sender, is_closed, Arc::default(), id, self.max_streams, Digest::default()))
    }
}
