//! The stream under an intercepted tunnel, which fails when the token is revoked or expires.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::oneshot;

/// A stream that fails once the sender returned by `new` is dropped. Calls in flight then end as if the guest had
/// disconnected, so each is still completed and recorded.
#[derive(Debug)]
pub(super) struct RevocableStream<S> {
    /// Bytes that were already read from the socket. Reads return these first.
    buffered: Bytes,
    socket: S,
    revoked: oneshot::Receiver<()>,
}

impl<S: Unpin> RevocableStream<S> {
    pub fn new(buffered: Bytes, socket: S) -> (Self, oneshot::Sender<()>) {
        let (guard, revoked) = oneshot::channel();
        (Self { buffered, socket, revoked }, guard)
    }

    fn socket(&mut self, cx: &mut Context<'_>) -> io::Result<Pin<&mut S>> {
        if self.revoked.is_terminated() || Pin::new(&mut self.revoked).poll(cx).is_ready() {
            return Err(io::ErrorKind::ConnectionAborted.into());
        }
        Ok(Pin::new(&mut self.socket))
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for RevocableStream<S> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        if self.buffered.is_empty() {
            return self.socket(cx)?.poll_read(cx, buffer);
        }
        let length = self.buffered.len().min(buffer.remaining());
        buffer.put_slice(&self.buffered.split_to(length));
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for RevocableStream<S> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.socket(cx)?.poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.socket(cx)?.poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.socket(cx)?.poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}
