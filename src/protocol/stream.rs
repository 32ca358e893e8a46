//! The buffered, cloneable socket under a pingora HTTP/1.1 session. A session owns its stream and cannot read and write
//! at once, so two sessions use clones of this one to send a body while the response is being read.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes, BytesMut};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::{Error, LineLimits, ReusableTimer, Socket};

const READ_BUFFER_BYTES: usize = 64 * 1024;
/// Writes up to this long wait for the next flush, so that a head and a small body are one packet.
const MAX_UNSENT_BYTES: usize = 16 * 1024;
const TYPICAL_BODY_BYTES: usize = 2048;
/// How much of a pipelined request is buffered while the previous one awaits its response.
const MAX_PIPELINED_BYTES: usize = 16 * 1024;

thread_local! {
    /// Shared, so that a connection holds no buffer of its own while it waits.
    static READ_BUFFER: RefCell<Box<[u8]>> = RefCell::new(vec![0; READ_BUFFER_BYTES].into());
}

pub struct Http1Stream<S>(Arc<Mutex<Inner<S>>>);

struct Inner<S> {
    socket: S,
    unread: Bytes,
    limits: LineLimits,
    /// How much `limits` has let through that has not been read yet.
    admitted: u64,
    received: usize,
    /// The error from `limits`. It is kept because pingora treats an error before a request's first byte as a clean
    /// close.
    violation: Option<Error>,
    unsent: Vec<u8>,
    timer: ReusableTimer,
}

impl<S: Socket> Http1Stream<S> {
    pub fn new(socket: S) -> Self {
        let (unread, admitted, received, violation, unsent, timer) = Default::default();
        let inner = Inner { socket, unread, limits: LineLimits::NONE, admitted, received, violation, unsent, timer };
        Self(Arc::new(inner.into()))
    }

    /// Sets the limits for the head or body that is read next.
    pub fn set_limits(&self, limits: LineLimits) {
        let mut inner = self.lock();
        (inner.limits, inner.admitted, inner.received) = (limits, 0, inner.unread.len());
    }

    /// How many bytes have been buffered since [`Self::set_limits`].
    pub fn received(&self) -> usize {
        self.lock().received
    }

    pub fn take_violation(&self) -> Option<Error> {
        self.lock().violation.take()
    }

    /// Exchanges the stored timer, so that all of the connection's requests can reuse one.
    pub fn swap_timer(&self, timer: ReusableTimer) -> ReusableTimer {
        std::mem::replace(&mut self.lock().timer, timer)
    }

    /// Completes when the peer has closed its half of the connection. What it sends meanwhile is kept.
    pub async fn eof(&self) -> Result<(), Error> {
        while self.lock().unread.len() < MAX_PIPELINED_BYTES {
            match poll_fn(|cx| self.lock().poll_fill(cx)).await {
                Ok(true) => {}
                Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => return Err(error.into()),
                _ => return Ok(()),
            }
        }
        std::future::pending().await
    }

    /// The socket, and what has been read from it already. `None` while there is a clone.
    pub fn into_parts(self) -> Option<(S, Bytes)> {
        let inner = Arc::into_inner(self.0)?.into_inner().ok()?;
        Some((inner.socket, inner.unread))
    }

    fn lock(&self) -> MutexGuard<'_, Inner<S>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<S> Clone for Http1Stream<S> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<S: Socket> Inner<S> {
    /// Reads more into `unread`. Returns false at the end of the stream.
    fn poll_fill(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<bool>> {
        READ_BUFFER.with_borrow_mut(|buffer| {
            let mut read = ReadBuf::new(buffer);
            ready!(Pin::new(&mut self.socket).poll_read(cx, &mut read))?;
            let mut joined = BytesMut::from(std::mem::take(&mut self.unread));
            joined.extend_from_slice(read.filled());
            (self.unread, self.received) = (joined.freeze(), self.received.saturating_add(read.filled().len()));
            Poll::Ready(Ok(!read.filled().is_empty()))
        })
    }

    /// Sends what is buffered, and returns how much of `next` was sent with it.
    fn poll_send(&mut self, cx: &mut Context<'_>, next: &[IoSlice<'_>]) -> Poll<io::Result<usize>> {
        while !self.unsent.is_empty() {
            let mut parts = [IoSlice::new(&self.unsent), IoSlice::new(&[]), IoSlice::new(&[]), IoSlice::new(&[])];
            parts[1..].iter_mut().zip(next).for_each(|(part, next)| *part = *next);
            let sent = ready!(Pin::new(&mut self.socket).poll_write_vectored(cx, &parts))?;
            match sent.checked_sub(self.unsent.len()) {
                Some(of_next) => {
                    self.unsent = Vec::new();
                    return Poll::Ready(Ok(of_next));
                }
                None if sent == 0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                None => drop(self.unsent.drain(..sent)),
            }
        }
        Poll::Ready(Ok(0))
    }
}

impl<S: Socket> AsyncRead for Http1Stream<S> {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let inner = &mut *self.lock();
        loop {
            if inner.admitted == 0 && inner.limits.is_unlimited() {
                if inner.unread.is_empty() {
                    return Pin::new(&mut inner.socket).poll_read(cx, buffer);
                }
                inner.admitted = inner.unread.len() as u64;
            } else if inner.admitted == 0 {
                let admitted = inner.limits.admit(&mut inner.unread);
                inner.admitted = admitted.map_err(|error| io::Error::other(inner.violation.insert(error).clone()))?;
            }
            if inner.admitted > 0 && !inner.unread.is_empty() {
                let length = inner.admitted.min(inner.unread.len().min(buffer.remaining()) as u64);
                buffer.put_slice(&inner.unread[..length as usize]);
                inner.unread.advance(length as usize);
                inner.admitted -= length;
                if inner.unread.is_empty() {
                    inner.unread = Bytes::new();
                }
                return Poll::Ready(Ok(()));
            }
            if !ready!(inner.poll_fill(cx))? {
                return Poll::Ready(Ok(()));
            }
        }
    }
}

impl<S: Socket> AsyncWrite for Http1Stream<S> {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let (inner, length) = (&mut *self.lock(), parts.iter().map(|part| part.len()).sum::<usize>());
        if inner.unsent.len() + length <= MAX_UNSENT_BYTES {
            inner.unsent.reserve(if inner.unsent.is_empty() { length + TYPICAL_BODY_BYTES } else { length });
            parts.iter().for_each(|part| inner.unsent.extend_from_slice(part));
            return Poll::Ready(Ok(length));
        }
        match ready!(inner.poll_send(cx, parts))? {
            0 => Pin::new(&mut inner.socket).poll_write_vectored(cx, parts),
            sent => Poll::Ready(Ok(sent)),
        }
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let inner = &mut *self.lock();
        ready!(inner.poll_send(cx, &[]))?;
        Pin::new(&mut inner.socket).poll_flush(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let inner = &mut *self.lock();
        ready!(inner.poll_send(cx, &[]))?;
        Pin::new(&mut inner.socket).poll_shutdown(cx)
    }
}
