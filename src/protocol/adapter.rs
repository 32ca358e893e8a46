//! Adapts a socket to the stream type that pingora's sessions take.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use async_trait::async_trait;
use pingora_core::protocols::raw_connect::ProxyDigest;
use pingora_core::protocols::{
    ALPN, GetProxyDigest, GetSocketDigest, GetTimingDigest, Peek, Shutdown, SocketDigest, Ssl, Stream, TimingDigest,
    UniqueID, UniqueIDType,
};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};

use super::{Http1Stream, Socket};

pub struct StreamAdapter<S> {
    socket: S,
    /// Identifies the connection in pingora's pool.
    id: UniqueIDType,
    is_http2: bool,
    ignores_flush: bool,
}

impl<S: Socket> StreamAdapter<S> {
    pub fn http2(socket: S) -> Stream {
        Box::new(Self { socket, id: 0, is_http2: true, ignores_flush: false })
    }

    pub fn plain(socket: S, id: UniqueIDType) -> Stream {
        Box::new(Self { socket, id, is_http2: false, ignores_flush: false })
    }

    /// Ignores pingora's flushes, so the owner of `stream` must flush. pingora flushes after a head, and the extra
    /// packet would cost as much as authorizing a call.
    pub fn http1(stream: Http1Stream<S>, id: UniqueIDType) -> Stream {
        Box::new(StreamAdapter { socket: stream, id, is_http2: false, ignores_flush: true })
    }

    /// Returns the inner stream, if `stream` was made by [`Self::http1`].
    pub fn find_http1(stream: &Stream) -> Option<Http1Stream<S>> {
        stream.as_any().downcast_ref::<StreamAdapter<Http1Stream<S>>>().map(|adapter| adapter.socket.clone())
    }
}

impl<S: Socket> AsyncRead for StreamAdapter<S> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_read(cx, buffer)
    }
}

impl<S: Socket> AsyncWrite for StreamAdapter<S> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write_vectored(cx, parts)
    }

    fn is_write_vectored(&self) -> bool {
        self.socket.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.ignores_flush { Poll::Ready(Ok(())) } else { Pin::new(&mut self.socket).poll_flush(cx) }
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}

impl<S> std::fmt::Debug for StreamAdapter<S> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("StreamAdapter")
    }
}

#[async_trait]
impl<S: Socket> Shutdown for StreamAdapter<S> {
    async fn shutdown(&mut self) {
        self.socket.shutdown().await.ok();
    }
}

impl<S> UniqueID for StreamAdapter<S> {
    fn id(&self) -> UniqueIDType {
        self.id
    }
}

impl<S> Ssl for StreamAdapter<S> {
    fn selected_alpn_proto(&self) -> Option<ALPN> {
        self.is_http2.then_some(ALPN::H2)
    }
}

impl<S> Peek for StreamAdapter<S> {}

impl<S> GetTimingDigest for StreamAdapter<S> {
    fn get_timing_digest(&self) -> Vec<Option<TimingDigest>> {
        Vec::new()
    }
}

impl<S> GetProxyDigest for StreamAdapter<S> {
    fn get_proxy_digest(&self) -> Option<Arc<ProxyDigest>> {
        None
    }
}

impl<S> GetSocketDigest for StreamAdapter<S> {
    fn get_socket_digest(&self) -> Option<Arc<SocketDigest>> {
        None
    }
}
