//! Input: all that a peer sends on one connection. Where it is cut must not matter, and hyper must find the same requests.
#![no_main]

use std::cell::RefCell;
use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use futures_util::FutureExt;
use http::Method;
use http_body_util::{BodyExt, Empty};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use keyhatch_fuzz::protocol::{Framing, Http1, RequestHead, ResponseHead};
use tokio::io::{AsyncRead, AsyncWrite, Join, ReadBuf, Sink};

const LONGEST_HEAD: usize = 4096;

/// Gives so many bytes at a time.
struct Peer(Bytes, usize);

impl AsyncRead for Peer {
    fn poll_read(mut self: Pin<&mut Self>, _: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let length = self.0.len().min(self.1).min(buffer.remaining());
        buffer.put_slice(&self.0.split_to(length));
        Poll::Ready(Ok(()))
    }
}

fn socket(data: &[u8], at_a_time: usize) -> Join<Peer, Sink> {
    tokio::io::join(Peer(Bytes::copy_from_slice(data), at_a_time), tokio::io::sink())
}

fn body(connection: &mut Http1<impl AsyncRead + AsyncWrite + Unpin>, framing: Framing) -> Option<Vec<u8>> {
    connection.expect_body(framing);
    let mut body = Vec::new();
    while let Some(piece) = connection.read_body().now_or_never()?.ok()? {
        body.extend(piece);
    }
    Some(body)
}

fn requests(data: &[u8], at_a_time: usize) -> Vec<(Method, Vec<u8>)> {
    let mut connection = Http1::new(socket(data, at_a_time));
    let next = || {
        let head = connection.read_head(LONGEST_HEAD, RequestHead::take).now_or_never()?.ok()?;
        Some((head.method.clone(), body(&mut connection, head.framing()?)?))
    };
    std::iter::from_fn(next).collect()
}

fn answers(data: &[u8], at_a_time: usize) -> Vec<(http::HeaderMap, Vec<u8>)> {
    let mut connection = Http1::new(socket(data, at_a_time));
    let next = || {
        let mut head = connection.read_head(LONGEST_HEAD, ResponseHead::take).now_or_never()?.ok()?;
        let (framing, _) = head.framing(&Method::GET).ok()?;
        Some((head.headers, body(&mut connection, framing)?))
    };
    std::iter::from_fn(next).collect()
}

fn requests_by_hyper(data: &[u8]) -> Vec<(Method, Vec<u8>)> {
    let found = RefCell::new(Vec::new());
    let note = hyper::service::service_fn(|request: http::Request<Incoming>| async {
        let (head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        found.borrow_mut().push((head.method, body.into()));
        Ok::<_, hyper::Error>(http::Response::new(Empty::<Bytes>::new()))
    });
    let mut server = hyper::server::conn::http1::Builder::new();
    let mut serving = pin!(server.half_close(true).serve_connection(TokioIo::new(socket(data, usize::MAX)), note));
    (0..1000).find(|_| serving.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready());
    found.take()
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let whole = (requests(data, usize::MAX), answers(data, usize::MAX));
    for at_a_time in [1, 7] {
        assert_eq!(whole, (requests(data, at_a_time), answers(data, at_a_time)));
    }
    // Either may refuse what the other takes. What both take, they must take alike.
    whole.0.iter().zip(&requests_by_hyper(data)).for_each(|(ours, theirs)| assert_eq!(ours, theirs));
});
