//! A server on loopback that records every connection and request.

use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, mpsc};

use bytes::Bytes;
use http::{HeaderMap, Response, Version};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper_util::rt::{TokioExecutor, TokioIo};
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use tokio_rustls::TlsAcceptor;

use super::Ca;

const NAMES: [&str; 6] = ["api.test", "files.test", "other.test", "*.wild.test", "localhost", "127.0.0.1"];

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    Http1,
    Http2,
    /// HTTP/1.1 without TLS.
    Plain,
}

#[derive(Clone, Debug)]
pub struct ReceivedRequest {
    pub method: String,
    pub host: String,
    /// Path and query, as sent.
    pub target: String,
    pub version: Version,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// Which of the server's connections it came on.
    pub connection: usize,
}

impl ReceivedRequest {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub fn text(&self) -> &str {
        std::str::from_utf8(&self.body).unwrap()
    }
}

/// What a handler answers. Handlers may block.
pub struct Reply {
    head: http::response::Builder,
    pieces: mpsc::Receiver<io::Result<Frame<Bytes>>>,
    hang_up: bool,
}

/// Sends the body of a streamed reply. Dropping it ends the reply normally.
pub struct BodySender(mpsc::Sender<io::Result<Frame<Bytes>>>);

impl Reply {
    pub fn new(status: u16, body: impl Into<Bytes>) -> Self {
        let (body, (reply, rest)) = (body.into(), Self::stream());
        let head = reply.head.status(status).header("content-length", body.len());
        rest.send(body);
        Self { head, ..reply }
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::new(status, body.to_string()).header("content-type", "application/json")
    }

    pub fn redirect(status: u16, location: &str) -> Self {
        Self::new(status, "").header("location", location)
    }

    pub fn stream() -> (Self, BodySender) {
        let (sender, pieces) = mpsc::channel();
        (Self { head: Response::builder(), pieces, hang_up: false }, BodySender(sender))
    }

    /// Drops the connection, having read the request.
    pub fn hang_up() -> Self {
        Self { hang_up: true, ..Self::stream().0 }
    }

    pub fn header(self, name: &str, value: &str) -> Self {
        Self { head: self.head.header(name, value), ..self }
    }
}

impl BodySender {
    pub fn send(&self, piece: impl Into<Bytes>) {
        self.0.send(Ok(Frame::data(piece.into()))).ok();
    }

    pub fn trailer(self, name: &'static str, value: &str) {
        let trailers = HeaderMap::from_iter([(http::HeaderName::from_static(name), value.parse().unwrap())]);
        self.0.send(Ok(Frame::trailers(trailers))).ok();
    }

    pub fn die(self) {
        self.0.send(Err(io::Error::other("died"))).ok();
    }
}

type Handler = Arc<dyn Fn(&ReceivedRequest) -> Reply + Send + Sync>;

struct Shared {
    handler: Mutex<Handler>,
    raw: Mutex<Option<Vec<u8>>>,
    seen: Mutex<Vec<ReceivedRequest>>,
    connections: AtomicUsize,
}

pub struct Upstream {
    pub address: SocketAddr,
    shared: Arc<Shared>,
    tasks: Vec<JoinHandle<()>>,
}

impl Upstream {
    /// Answers `{"ok":true}` until told otherwise.
    pub fn start(ca: &Ca, protocol: Protocol) -> Self {
        Self::start_as(ca, protocol, &NAMES)
    }

    pub fn start_as(ca: &Ca, protocol: Protocol, names: &[&str]) -> Self {
        let handler: Handler = Arc::new(|_| Reply::json(200, serde_json::json!({"ok": true})));
        let shared =
            Arc::new(Shared { handler: handler.into(), raw: None.into(), seen: vec![].into(), connections: 0.into() });
        let (address, task) = listen(ca, protocol, names, shared.clone());
        Self { address, shared, tasks: vec![task] }
    }

    /// Opens another port, with the same handler and the same record of requests.
    pub fn also_listen(&mut self, ca: &Ca, protocol: Protocol) -> SocketAddr {
        let (address, task) = listen(ca, protocol, &NAMES, self.shared.clone());
        self.tasks.push(task);
        address
    }

    pub fn respond(&self, handler: impl Fn(&ReceivedRequest) -> Reply + Send + Sync + 'static) {
        *self.shared.handler.lock().unwrap() = Arc::new(handler);
    }

    /// Answers the next request with a stream that the test feeds.
    pub fn respond_stream(&self, headers: &[(&str, &str)]) -> BodySender {
        let (reply, rest) = Reply::stream();
        let reply = Mutex::new(Some(headers.iter().fold(reply, |reply, (name, value)| reply.header(name, value))));
        self.respond(move |_| reply.lock().unwrap().take().unwrap());
        rest
    }

    /// New connections get these bytes after their first read, and are then dropped without a TLS close_notify.
    pub fn respond_raw(&self, bytes: impl Into<Vec<u8>>) {
        *self.shared.raw.lock().unwrap() = Some(bytes.into());
    }

    pub fn requests(&self) -> Vec<ReceivedRequest> {
        self.shared.seen.lock().unwrap().clone()
    }

    #[track_caller]
    pub fn last(&self) -> ReceivedRequest {
        self.requests().pop().expect("the upstream received nothing")
    }

    pub fn connections(&self) -> usize {
        self.shared.connections.load(Ordering::SeqCst)
    }

    #[track_caller]
    pub fn assert_untouched(&self) {
        assert_eq!((self.connections(), self.requests().len()), (0, 0), "the upstream received {:?}", self.requests());
    }
}

impl Drop for Upstream {
    fn drop(&mut self) {
        self.tasks.iter().for_each(JoinHandle::abort);
    }
}

fn listen(ca: &Ca, protocol: Protocol, names: &[&str], shared: Arc<Shared>) -> (SocketAddr, JoinHandle<()>) {
    let tls = TlsAcceptor::from(ca.server(names, if protocol == Protocol::Http2 { "h2" } else { "http/1.1" }));
    let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap();
    let task = RUNTIME.spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let connection = shared.connections.fetch_add(1, Ordering::SeqCst);
            socket.set_nodelay(true).unwrap();
            let (tls, shared) = (tls.clone(), shared.clone());
            tokio::spawn(async move {
                if protocol == Protocol::Plain {
                    serve(socket, connection, shared).await;
                } else if let Ok(stream) = tls.accept(socket).await {
                    serve(stream, connection, shared).await;
                }
            });
        }
    });
    (address, task)
}

async fn serve(
    mut stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    connection: usize,
    shared: Arc<Shared>,
) {
    let raw = shared.raw.lock().unwrap().clone();
    if let Some(bytes) = raw {
        assert!(stream.read(&mut [0; 8192]).await.unwrap() > 0);
        stream.write_all(&bytes).await.unwrap();
        return stream.flush().await.unwrap();
    }
    let service = hyper::service::service_fn(move |request: http::Request<Incoming>| {
        let shared = shared.clone();
        async move {
            let (head, body) = request.into_parts();
            let host = head
                .uri
                .authority()
                .map_or_else(|| head.headers["host"].to_str().unwrap(), |authority| authority.as_str());
            let seen = ReceivedRequest {
                method: head.method.to_string(),
                host: host.into(),
                target: head.uri.path_and_query().unwrap().to_string(),
                version: head.version,
                body: body.collect().await.map_err(io::Error::other)?.to_bytes(),
                headers: head.headers,
                connection,
            };
            shared.seen.lock().unwrap().push(seen.clone());
            let handler = shared.handler.lock().unwrap().clone();
            let Reply { head, pieces, hang_up } = tokio::task::spawn_blocking(move || handler(&seen)).await?;
            if hang_up {
                return Err(io::Error::other("hung up"));
            }
            let frames = futures_util::stream::unfold(pieces, async |pieces| {
                tokio::task::spawn_blocking(move || Some((pieces.recv().ok()?, pieces))).await.ok()?
            });
            Ok(head.body(StreamBody::new(frames)).unwrap())
        }
    });
    hyper_util::server::conn::auto::Builder::new(TokioExecutor::new())
        .serve_connection(TokioIo::new(stream), service)
        .await
        .ok();
}
