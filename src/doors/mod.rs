//! The guest port. A door only translates: every rule lives behind it, in the one path.

mod authorization;
mod base_url;
mod body;
mod files;
mod git;
mod leash;
mod manual;
mod mcp;
mod names;
mod pour;
mod proxy;
mod relay;
mod respond;
mod search;
mod shim;
mod socket;
mod tunnel;

use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use bytes::BytesMut;
use http::Method;
use pingora_core::ErrorType;
use pingora_core::apps::{HttpPersistentSettings, HttpServerApp, HttpServerOptions, ReusedHttpStream, ServerApp};
use pingora_core::protocols::http::ServerSession;
use pingora_core::protocols::http::v2::server::{H2Options, default_h2_options};
use pingora_core::server::ShutdownWatch;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

pub use self::names::answer_names;
use self::socket::GuestSocket;
pub use self::socket::Link;
pub use self::tunnel::TLS_HANDSHAKE;
use self::tunnel::{Inside, Tunnel};
use crate::egress::WebSocket;
use crate::gateway::{Gateway, Reply, Visitor};
use crate::model::record::Door;
use crate::model::refusal::Refusal;
use crate::policy::Caller;
use crate::wire::Code;

/// For an idle connection to send the whole head of its next request.
const HEAD_TIMEOUT: Duration = Duration::from_secs(75);
/// For the rest of a refused request to arrive. Closing sooner could reset the connection under our answer.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);
/// At shutdown, for a request that is already on its way.
const LAST_REQUEST_TIMEOUT: Duration = Duration::from_secs(1);
/// Room for the longest token and the longest URL.
const LONGEST_HEAD: usize = 128 * 1024;
const UPLOAD_WINDOW: u32 = 1 << 20;

struct GuestPort {
    gateway: Arc<Gateway>,
    /// Present where the connection is the inside of a tunnel.
    inside: Option<Inside>,
    /// A tunnel is served once pingora has let go of the connection, and so of some 12 KB.
    opened: Mutex<Option<(Tunnel, Link, BytesMut)>>,
}

/// What becomes of a connection after a door has had its say.
enum Next {
    Finish,
    Tunnel(Tunnel),
    WebSocket(Box<(WebSocket, Box<Reply>, Arc<Caller>)>),
}

/// One connection to the guest port, to its end.
pub async fn serve(gateway: Arc<Gateway>, socket: Link, shutdown: &ShutdownWatch) {
    let port = GuestPort::new(gateway, None);
    port.process_new(Box::new(GuestSocket::new(socket, false)), shutdown).await;
    let opened = port.opened.lock().ok().and_then(|mut opened| opened.take());
    if let Some((tunnel, socket, early)) = opened {
        Box::pin(tunnel.serve(&port.gateway, (socket, early), shutdown)).await;
    }
}

/// One connection of a guest that dialled a host itself, and reached the gateway.
pub async fn serve_unawares(
    gateway: &Arc<Gateway>,
    caller: Arc<Caller>,
    socket: TcpStream,
    shutdown: &ShutdownWatch,
) -> Option<()> {
    let (_seat, port) = (gateway.seat(&caller).await.ok()?, socket.local_addr().ok()?.port());
    Tunnel { caller, host: None, port, _seat }.serve(gateway, (Link::Left(socket), Default::default()), shutdown).await
}

#[async_trait]
impl HttpServerApp for GuestPort {
    async fn process_new_http(
        self: &Arc<Self>,
        session: ServerSession,
        shutdown: &ShutdownWatch,
    ) -> Option<ReusedHttpStream> {
        if session.is_http2() {
            return Box::pin(self.gateway.welcome_stream().attend(self.serve_request(session, shutdown))).await?;
        }
        let reused = self.serve_request(session, shutdown).await;
        Visitor::end_request();
        reused
    }

    fn h2_options(&self) -> Option<H2Options> {
        let mut options = default_h2_options();
        options.initial_window_size(UPLOAD_WINDOW).initial_connection_window_size(4 * UPLOAD_WINDOW);
        Some(options)
    }

    fn server_options(&self) -> Option<&HttpServerOptions> {
        static OPTIONS: LazyLock<HttpServerOptions> = LazyLock::new(|| {
            let mut options = HttpServerOptions::default();
            options.h2_idle_timeout = Some(HEAD_TIMEOUT);
            options
        });
        Some(&OPTIONS)
    }
}

impl GuestPort {
    fn new(gateway: Arc<Gateway>, inside: Option<Inside>) -> Arc<Self> {
        Arc::new(Self { gateway, inside, opened: Mutex::default() })
    }

    async fn serve_request(&self, mut session: ServerSession, shutdown: &ShutdownWatch) -> Option<ReusedHttpStream> {
        let Some(head) = read_head(&mut session, shutdown).await? else {
            let message = format!("the request's head is larger than {} KiB", LONGEST_HEAD / 1024);
            let refusal = Refusal::new(Code::TooLarge, message, "Send fewer or shorter headers.");
            return Box::pin(self.refuse_and_close(session, refusal)).await;
        };
        let is_readable = match head {
            Ok(is_there) => is_there.then_some(true)?,
            Err(error) if error.etype != ErrorType::InvalidHTTPHeader => return None,
            // pingora compares the two byte by byte, and the proxy door by the host that they name.
            Err(error) => error.context.is_some_and(|why| why.as_str().starts_with("Host header differs")),
        };
        if !is_readable || !body::is_framed_clearly(&session) {
            return Box::pin(self.refuse_and_close(session, malformed(is_readable))).await;
        }
        // pingora would time each read apart, which a guest could stretch for ever. The door keeps its own time.
        let stays_open = session.get_keepalive().is_some() && !*shutdown.borrow();
        session.set_keepalive(stays_open.then_some(0));
        session.set_read_timeout(None);
        session.set_total_drain_timeout(Some(DRAIN_TIMEOUT));
        session.set_close_on_response_before_downstream_finish(body::expects_continue(&session));
        session.set_write_timeout(Some(self.gateway.current().snapshot.config.egress.timeouts.idle.0));

        match self.route(&mut session, shutdown).await? {
            Next::Finish => {}
            Next::Tunnel(tunnel) => return Box::pin(self.open(tunnel, session)).await.and(None),
            Next::WebSocket(upgraded) => {
                let (ServerSession::H1(session), (socket, _open_call, caller)) = (session, *upgraded) else {
                    return None;
                };
                let lapse = self.gateway.lapse(&caller.claims, |_| true);
                tokio::select! { () = Box::pin(socket.relay(session.into_inner())) => {}, () = lapse => {} }
                return None;
            }
        }
        if !session.is_body_done() {
            Box::pin(async { session.finish_body().await.and(session.drain_request_body().await) }).await.ok()?;
        }
        let settings = HttpPersistentSettings::for_session(&session);
        session.finish().await.ok()?.map(|stream| ReusedHttpStream::from_reusable_stream(stream, settings))
    }

    /// `None` means that the connection must be dropped.
    async fn route(&self, session: &mut ServerSession, shutdown: &ShutdownWatch) -> Option<Next> {
        let (gateway, head) = (&*self.gateway, session.req_header());
        // Boxed, so that no door's state is part of another's.
        match (&head.method, head.raw_path()) {
            (method, target) if self.inside.is_some() || method == Method::CONNECT || !target.starts_with(b"/") => {
                Box::pin(proxy::serve(gateway, self.inside.as_ref(), session, shutdown)).await
            }
            (&Method::POST, b"/connector") => shim::serve(gateway, session, shutdown).await,
            (_, target) if target.starts_with(base_url::PREFIX) => {
                Box::pin(base_url::serve(gateway, session, shutdown)).await
            }
            (_, b"/mcp" | b"/mcp/") => Box::pin(mcp::serve(gateway, session, shutdown)).await,
            (&Method::GET, b"/ca.pem") => Box::pin(files::ca(gateway, session)).await,
            (&Method::GET, b"/nh") => Box::pin(files::nh(session)).await,
            _ => {
                let hint = "Use `nh`, `/mcp`, a URL under `/to/CONNECTOR/`, or this address as a proxy.";
                let refusal = Refusal::new(Code::BadRequest, "there is no such door", hint);
                respond::refusal(session, Door::Shim, gateway.refuse(Door::Shim, None, refusal).await).await
            }
        }
    }

    async fn refuse_and_close(&self, mut session: ServerSession, refusal: Refusal) -> Option<ReusedHttpStream> {
        let claims = self.inside.as_ref().map(|inside| &inside.tunnel.caller.claims);
        let door = if claims.is_some() { Door::Proxy } else { Door::Shim };
        let refused = self.gateway.refuse(door, claims, refusal).await;
        session.set_keepalive(None);
        respond::refusal(&mut session, door, refused).await.and(None)
    }

    async fn open(&self, tunnel: Tunnel, mut session: ServerSession) -> Option<()> {
        // The one way to get back what the guest sent without waiting for our answer.
        session.set_keepalive(Some(0));
        session.set_pipelining_enabled(true);
        let (stream, early) = session.finish().await.ok()??.into_parts();
        let mut socket = stream.into_any().downcast::<GuestSocket<Link>>().ok()?.into_inner();
        socket.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await.ok()?;
        socket.flush().await.ok()?;
        *self.opened.lock().ok()? = Some((tunnel, socket, early.unwrap_or_default()));
        Some(())
    }
}

fn malformed(has_head: bool) -> Refusal {
    let message =
        if has_head { "it is not clear where the request ends" } else { "the request is not well-formed HTTP" };
    Refusal::new(Code::BadRequest, message, "Send one `Content-Length`, or else chunks.")
}

async fn stopping(shutdown: &ShutdownWatch) {
    shutdown.clone().wait_for(|stopping| *stopping).await.ok();
}

/// Ends when the guest has left, or the gateway is stopping.
async fn left_or_stopping(session: &mut ServerSession, shutdown: &ShutdownWatch) {
    tokio::select! {
        () = Box::pin(body::left(session)) => {}
        () = stopping(shutdown) => {}
    }
}

/// Gives `None` for a head that is too late, and `Some(None)` for one that is too long.
async fn read_head(
    session: &mut ServerSession,
    shutdown: &ShutdownWatch,
) -> Option<Option<pingora_core::Result<bool>>> {
    let too_late = async {
        stopping(shutdown).await;
        tokio::time::sleep(LAST_REQUEST_TIMEOUT).await;
    };
    tokio::select! {
        biased;
        read = tokio::time::timeout(HEAD_TIMEOUT, socket::within(LONGEST_HEAD, session.read_request())) => read.ok(),
        () = too_late => None,
    }
}
