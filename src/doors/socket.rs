//! A guest's connection, as pingora needs it.

use std::io::{self, IoSlice};
use std::os::fd::AsRawFd;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use async_trait::async_trait;
use pingora_core::protocols::raw_connect::ProxyDigest;
use pingora_core::protocols::{
    GetProxyDigest, GetSocketDigest, GetTimingDigest, Peek, Shutdown, SocketDigest, Ssl, TimingDigest, UniqueID,
    UniqueIDType,
};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;

const LONGEST_HELD: usize = 16 * 1024;

/// pingora writes an answer's head and body apart, and a second packet costs as much as deciding the call. So the
/// first write after a flush waits for the next write or flush. Nothing else waits, and an idle socket has no buffer.
#[derive(Debug)]
pub struct GuestSocket {
    socket: TcpStream,
    held: Vec<u8>,
    just_flushed: bool,
}

impl GuestSocket {
    pub fn new(socket: TcpStream) -> Self {
        socket.set_nodelay(true).ok();
        Self { socket, held: Vec::new(), just_flushed: true }
    }

    /// Sends what is held, and gives how much of `next` went with it.
    fn poll_send_held(&mut self, cx: &mut Context<'_>, next: &[u8]) -> Poll<io::Result<usize>> {
        while !self.held.is_empty() {
            let sent = ready!(
                Pin::new(&mut self.socket).poll_write_vectored(cx, &[IoSlice::new(&self.held), IoSlice::new(next)])
            )?;
            match sent.checked_sub(self.held.len()) {
                Some(of_next) => {
                    self.held = Vec::new();
                    return Poll::Ready(Ok(of_next));
                }
                None if sent == 0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                None => drop(self.held.drain(..sent)),
            }
        }
        Poll::Ready(Ok(0))
    }
}

impl AsyncWrite for GuestSocket {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        if std::mem::take(&mut self.just_flushed) && bytes.len() <= LONGEST_HELD {
            self.held.extend_from_slice(bytes);
            return Poll::Ready(Ok(bytes.len()));
        }
        match ready!(self.poll_send_held(cx, bytes))? {
            0 => Pin::new(&mut self.socket).poll_write(cx, bytes),
            sent => Poll::Ready(Ok(sent)),
        }
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_send_held(cx, &[]))?;
        self.just_flushed = true;
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_send_held(cx, &[]))?;
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}

impl AsyncRead for GuestSocket {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        // Whoever listens has nothing more to say for now, as when an upstream has sent only its head.
        if let Poll::Ready(Err(error)) = self.poll_send_held(cx, &[]) {
            return Poll::Ready(Err(error));
        }
        Pin::new(&mut self.socket).poll_read(cx, buffer)
    }
}

#[async_trait]
impl Shutdown for GuestSocket {
    async fn shutdown(&mut self) {
        AsyncWriteExt::shutdown(self).await.ok();
    }
}

impl UniqueID for GuestSocket {
    fn id(&self) -> UniqueIDType {
        self.socket.as_raw_fd()
    }
}

impl Ssl for GuestSocket {}

impl Peek for GuestSocket {}

impl GetTimingDigest for GuestSocket {
    fn get_timing_digest(&self) -> Vec<Option<TimingDigest>> {
        Vec::new()
    }
}

impl GetProxyDigest for GuestSocket {
    fn get_proxy_digest(&self) -> Option<Arc<ProxyDigest>> {
        None
    }
}

impl GetSocketDigest for GuestSocket {
    fn get_socket_digest(&self) -> Option<Arc<SocketDigest>> {
        None
    }
}
