//! A guest's connection, as pingora needs it.

use std::cell::Cell;
use std::fmt::Debug;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use async_trait::async_trait;
use pingora_core::protocols::raw_connect::ProxyDigest;
use pingora_core::protocols::{
    ALPN, GetProxyDigest, GetSocketDigest, GetTimingDigest, Peek, Shutdown, SocketDigest, Ssl, TimingDigest, UniqueID,
    UniqueIDType,
};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;

/// A connection to a port that may speak TLS.
pub type Link = Either<TcpStream, Box<TlsStream<TcpStream>>>;

pub(super) fn tcp_of(link: &Link) -> &TcpStream {
    match link {
        Either::Left(tcp) => tcp,
        Either::Right(tls) => tls.get_ref().0,
    }
}

pub trait Socket: AsyncRead + AsyncWrite + Debug + Unpin + Send + Sync + 'static {}

impl<S: AsyncRead + AsyncWrite + Debug + Unpin + Send + Sync + 'static> Socket for S {}

const LONGEST_HELD: usize = 16 * 1024;

tokio::task_local! {
    /// How much more may be read, while a head is.
    static ROOM: Cell<usize>;
}

/// pingora would buffer 1 MiB of head for anyone. Gives `None` if `reading` fails for wanting more than `most` bytes.
pub async fn within<T, E>(most: usize, reading: impl Future<Output = Result<T, E>>) -> Option<Result<T, E>> {
    ROOM.scope(most.into(), async { Some(reading.await).filter(|read| read.is_ok() || ROOM.with(Cell::get) > 0) }).await
}

/// pingora writes an answer's head and body apart, and a second packet costs as much as deciding the call. So the
/// first write after a flush waits for the next write or flush. Nothing else waits, and an idle socket has no buffer.
#[derive(Debug)]
pub struct GuestSocket<S> {
    socket: S,
    speaks_http2: bool,
    held: Vec<u8>,
    just_flushed: bool,
}

impl<S: Socket> GuestSocket<S> {
    pub fn new(socket: S, speaks_http2: bool) -> Self {
        Self { socket, speaks_http2, held: Vec::new(), just_flushed: true }
    }

    /// After a flush.
    pub fn into_inner(self) -> S {
        self.socket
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

impl<S: Socket> AsyncWrite for GuestSocket<S> {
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
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_send_held(cx, &[]))?;
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}

impl<S: Socket> AsyncRead for GuestSocket<S> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        // Whoever listens has nothing more to say for now, as when an upstream has sent only its head.
        if let Poll::Ready(Err(error)) = self.poll_send_held(cx, &[]) {
            return Poll::Ready(Err(error));
        }
        if ROOM.try_with(Cell::get).is_ok_and(|room| room == 0) {
            return Poll::Ready(Err(io::ErrorKind::QuotaExceeded.into()));
        }
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.socket).poll_read(cx, buffer))?;
        ROOM.try_with(|room| room.set(room.get().saturating_sub(buffer.filled().len() - before))).ok();
        Poll::Ready(Ok(()))
    }
}

#[async_trait]
impl<S: Socket> Shutdown for GuestSocket<S> {
    async fn shutdown(&mut self) {
        AsyncWriteExt::shutdown(self).await.ok();
    }
}

impl<S: Socket> UniqueID for GuestSocket<S> {
    fn id(&self) -> UniqueIDType {
        // Only pingora's pools of upstream connections go by it.
        0
    }
}

impl<S: Socket> Ssl for GuestSocket<S> {
    fn selected_alpn_proto(&self) -> Option<ALPN> {
        self.speaks_http2.then_some(ALPN::H2)
    }
}

impl<S: Socket> Peek for GuestSocket<S> {}

impl<S: Socket> GetTimingDigest for GuestSocket<S> {
    fn get_timing_digest(&self) -> Vec<Option<TimingDigest>> {
        Vec::new()
    }
}

impl<S: Socket> GetProxyDigest for GuestSocket<S> {
    fn get_proxy_digest(&self) -> Option<Arc<ProxyDigest>> {
        None
    }
}

impl<S: Socket> GetSocketDigest for GuestSocket<S> {
    fn get_socket_digest(&self) -> Option<Arc<SocketDigest>> {
        None
    }
}
