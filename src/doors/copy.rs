//! Copying a tunnel's bytes. Tunnels are idle most of the time, so a large buffer is held only while data flows.

use std::io;

use futures_util::FutureExt;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

const IDLE_BUFFER_BYTES: usize = 2 * 1024;
const ACTIVE_BUFFER_BYTES: usize = 256 * 1024;

/// Copies until `from` reaches EOF, and then shuts `to` down.
pub(super) async fn copy_until_eof(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    loop {
        let mut buffer = Vec::with_capacity(IDLE_BUFFER_BYTES);
        let mut read = Some(from.read_buf(&mut buffer).await);
        while let Some(length) = read.transpose()? {
            if length == 0 {
                return to.shutdown().await;
            }
            to.write_all(&buffer).await?;
            buffer.clear();
            if length == buffer.capacity() {
                buffer.reserve(ACTIVE_BUFFER_BYTES);
            }
            read = from.read_buf(&mut buffer).now_or_never();
        }
        to.flush().await?;
    }
}
