//! Passing a tunnel's bytes on. Most tunnels are idle most of the time, so a large buffer is held only while bytes flow.

use std::io;

use futures_util::FutureExt;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

const WHILE_IDLE: usize = 2 * 1024;
const WHILE_FLOWING: usize = 256 * 1024;

/// Until `from` ends, which `to` is then told.
pub(super) async fn pour(mut from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin) -> io::Result<()> {
    loop {
        let mut piece = Vec::with_capacity(WHILE_IDLE);
        let mut read = Some(from.read_buf(&mut piece).await);
        while let Some(length) = read.transpose()? {
            if length == 0 {
                return to.shutdown().await;
            }
            to.write_all(&piece).await?;
            piece.clear();
            if length == piece.capacity() {
                piece.reserve(WHILE_FLOWING);
            }
            read = from.read_buf(&mut piece).now_or_never();
        }
        to.flush().await?;
    }
}
