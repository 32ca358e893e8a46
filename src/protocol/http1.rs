//! One end of an HTTP/1.1 connection. It holds no buffer while it waits.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io::Write;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use bytes::{Buf, Bytes, BytesMut};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};

use super::framing::Incoming;
use super::{Fault, Framing, HeadWriter};

const LARGEST_READ: usize = 128 * 1024;
/// A piece up to this long is copied behind its head, which is cheaper than a write of several parts.
const LONGEST_COPIED: usize = 16 * 1024;
/// Of a request that is sent before the last one has been answered.
const MOST_READ_EARLY: usize = 16 * 1024;

thread_local! {
    /// Every connection reads through this, so it is always in the processor's caches.
    static LANDING: RefCell<Box<[u8]>> = RefCell::new(vec![0; LARGEST_READ].into());
}

pub struct Http1<S> {
    socket: S,
    unread: Bytes,
    incoming: Incoming,
    /// A head waits here for the start of its body, since a second packet costs as much as deciding a call.
    unsent: Vec<u8>,
    outgoing: Framing,
}

impl<S: AsyncRead + AsyncWrite + Unpin> Http1<S> {
    pub fn new(socket: S) -> Self {
        let (incoming, outgoing) = (Framing::ENDED.into(), Framing::ENDED);
        Self { socket, unread: Bytes::new(), incoming, unsent: Vec::new(), outgoing }
    }

    /// The socket, and what has been read from it already.
    pub fn into_parts(self) -> (S, Bytes) {
        (self.socket, self.unread)
    }

    pub async fn read_head<Head>(
        &mut self,
        longest: usize,
        take: impl Fn(&mut Bytes) -> Result<Option<Head>, Fault>,
    ) -> Result<Head, Fault> {
        let mut seen: usize = 0;
        loop {
            self.unread.advance(self.unread.iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count());
            let at_hand = self.unread.len();
            // Parsing all of a head again for each byte that trickles in would take quadratic time.
            if at_hand > seen
                && (seen == 0 || has_empty_line(&self.unread[seen.saturating_sub(2)..]))
                && let Some(head) = take(&mut self.unread)?
            {
                return if at_hand - self.unread.len() > longest { Err(Fault::TooLarge) } else { Ok(head) };
            }
            if at_hand >= longest {
                return Err(Fault::TooLarge);
            }
            seen = at_hand;
            if !self.read_more().await? {
                return Err(Fault::Closed);
            }
        }
    }

    pub fn expect_body(&mut self, framing: Framing) {
        self.incoming = framing.into();
    }

    pub fn has_read_body(&self) -> bool {
        self.incoming.framing == Framing::ENDED
    }

    /// A piece is never empty. Nothing is lost if this is cancelled.
    pub async fn read_body(&mut self) -> Result<Option<Bytes>, Fault> {
        while !self.has_read_body() {
            let piece = self.incoming.take(&mut self.unread)?;
            if !piece.is_empty() {
                return Ok(Some(piece));
            }
            if !self.has_read_body() && !self.read_more().await? {
                if self.incoming.framing != Framing::UntilClose {
                    return Err(Fault::Closed);
                }
                self.expect_body(Framing::ENDED);
            }
        }
        Ok(None)
    }

    /// Ends when the peer has left. What it sends meanwhile is kept.
    pub async fn closed(&mut self) {
        while self.unread.len() < MOST_READ_EARLY {
            if self.read_more().await != Ok(true) {
                return;
            }
        }
        std::future::pending().await
    }

    /// Whether both messages are whole, and nothing followed them. Lets go of the memory that they came in.
    pub fn is_at_rest(&mut self) -> bool {
        self.forget_read();
        self.has_read_body() && self.outgoing == Framing::ENDED && self.unsent.is_empty() && self.unread.is_empty()
    }

    /// An idle connection that has anything to read was closed, or holds bytes that belong to no request.
    pub fn is_quiet(&mut self) -> bool {
        let reading = std::pin::pin!(tokio::task::unconstrained(self.read_more()));
        reading.poll(&mut Context::from_waker(Waker::noop())).is_pending()
    }

    /// It goes out with the next write or flush.
    pub fn queue_head(&mut self, head: HeadWriter, body: Framing) {
        self.outgoing = body;
        match self.unsent.is_empty() {
            true => self.unsent = head.finish(),
            false => self.unsent.extend(head.finish()),
        }
    }

    /// A body never runs past the length that its head gave, nor passes for whole short of it.
    pub async fn write_body(&mut self, piece: &[u8], is_last: bool) -> Result<(), Fault> {
        let mut after: &[u8] = b"";
        match &mut self.outgoing {
            Framing::Length(left) => {
                *left = left
                    .checked_sub(piece.len() as u64)
                    .filter(|left| *left == 0 || !is_last)
                    .ok_or(Fault::Malformed)?;
            }
            Framing::Chunked if piece.is_empty() => after = if is_last { b"0\r\n\r\n" } else { b"" },
            Framing::Chunked => {
                write!(self.unsent, "{:x}\r\n", piece.len())?;
                after = if is_last { b"\r\n0\r\n\r\n" } else { b"\r\n" };
            }
            Framing::UntilClose => {}
        }
        if piece.len() <= LONGEST_COPIED {
            self.unsent.extend_from_slice(piece);
            self.unsent.extend_from_slice(after);
        } else {
            let before = std::mem::take(&mut self.unsent);
            self.socket.write_all_buf(&mut Buf::chain(&before[..], piece).chain(after)).await?;
        }
        self.flush().await?;
        if is_last {
            self.outgoing = Framing::ENDED;
        }
        Ok(())
    }

    /// Nothing is lost if this is cancelled.
    pub async fn flush(&mut self) -> Result<(), Fault> {
        while !self.unsent.is_empty() {
            match self.socket.write(&self.unsent).await? {
                0 => return Err(Fault::Closed),
                all if all == self.unsent.len() => self.unsent = Vec::new(),
                some => drop(self.unsent.drain(..some)),
            }
        }
        Ok(self.socket.flush().await?)
    }

    pub async fn shut_down(&mut self) -> Result<(), Fault> {
        Ok(self.socket.shutdown().await?)
    }

    /// Gives false at the end of the stream.
    fn read_more(&mut self) -> impl Future<Output = Result<bool, Fault>> {
        self.forget_read();
        poll_fn(|cx| {
            LANDING.with_borrow_mut(|landing| {
                let mut read = ReadBuf::new(landing);
                ready!(Pin::new(&mut self.socket).poll_read(cx, &mut read))?;
                if self.unread.is_empty() {
                    self.unread = Bytes::copy_from_slice(read.filled());
                } else {
                    let mut joined = BytesMut::from(std::mem::take(&mut self.unread));
                    joined.extend_from_slice(read.filled());
                    self.unread = joined.freeze();
                }
                Poll::Ready(Ok(!read.filled().is_empty()))
            })
        })
    }

    fn forget_read(&mut self) {
        if self.unread.is_empty() {
            self.unread = Bytes::new();
        }
    }
}

fn has_empty_line(text: &[u8]) -> bool {
    memchr::memchr_iter(b'\n', text).any(|at| matches!(text[at + 1..], [b'\n', ..] | [b'\r', b'\n', ..]))
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use futures_util::FutureExt;
    use http::StatusCode;
    use tokio::io::{AsyncReadExt, duplex};

    use super::super::RequestHead;
    use super::*;

    #[tokio::test]
    async fn a_head_that_trickles_is_parsed_twice_and_what_follows_it_is_kept() {
        let ((mut peer, socket), parsed) = (duplex(1), Cell::new(0));
        let text = format!("\r\n\r\nPUT / HTTP/1.1\r\n{}\r\nabc", "A: b\r\n".repeat(200));
        tokio::spawn(async move { peer.write_all(text.as_bytes()).await });
        let mut connection = Http1::new(socket);
        let take = |unread: &mut Bytes| {
            parsed.update(|times| times + 1);
            RequestHead::take(unread)
        };
        assert_eq!(connection.read_head(2000, take).await.unwrap().headers.len(), 200);
        assert_eq!(parsed.get(), 2);
        connection.closed().await;
        connection.expect_body(Framing::Length(4));
        assert_eq!(connection.read_body().await, Ok(Some("abc".into())));
        assert_eq!(connection.read_body().await, Err(Fault::Closed));
    }

    #[tokio::test]
    async fn a_body_is_held_to_its_length() {
        for (piece, is_last) in [("abcd", false), ("ab", true)] {
            let (mut peer, socket) = duplex(100);
            let mut connection = Http1::new(socket);
            connection.queue_head(HeadWriter::response(StatusCode::OK), Framing::Length(3));
            assert_eq!(connection.write_body(piece.as_bytes(), is_last).await, Err(Fault::Malformed));
            assert!(!connection.is_at_rest() && peer.read_u8().now_or_never().is_none());
        }
    }
}
