//! The guest port as a pingora application. Each connection and each intercepted tunnel has its own instance.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use pingora_core::apps::{HttpServerApp, HttpServerOptions, ReusedHttpStream, ServerApp};
use pingora_core::protocols::http::v2::server::H2Options;
use pingora_core::protocols::http::{ServerSession, v1};
use tokio::io::AsyncWriteExt;
use tokio_util::either::Either;

use super::request_head::HEAD_TIMEOUT;
use super::router::route;
use super::session::{GuestChannel, GuestSession};
use super::socket::{AcceptedSocket, GuestSocket};
use super::tunnel_state::{InterceptedTunnel, Tunnel};
use super::upload::UPLOAD_WINDOW_BYTES;
use super::{NextAction, Shutdown, head_reader, respond, wait_for_shutdown};
use crate::gateway::{Gateway, Trace, request_memory};
use crate::model::record::Door;
use crate::model::refusal::Refusal;
use crate::protocol::{BodyReader, Http1Stream, ReusableTimer, StreamAdapter};

/// How long to read the rest of a refused request. Closing sooner could send a TCP reset that discards our response.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);
/// How long to wait at shutdown for a request that the guest may already have sent.
const LAST_REQUEST_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_HTTP2_HEAD_BYTES: u32 = 64 * 1024;
const MAX_STREAMS: u32 = 100;
const MAX_SEND_BUFFER_BYTES: usize = 128 * 1024;

pub(super) struct GuestPort {
    pub gateway: Arc<Gateway>,
    /// Set if this serves the requests inside an intercepted tunnel.
    pub intercepted: Option<InterceptedTunnel>,
    pub shutdown: Shutdown,
    /// What to do with an HTTP/1.1 connection after its last request, when pingora has released it.
    final_action: Mutex<Option<NextAction>>,
    has_had_stream: AtomicBool,
}

impl GuestPort {
    pub fn new(gateway: Arc<Gateway>, intercepted: Option<InterceptedTunnel>, shutdown: Shutdown) -> Arc<Self> {
        Arc::new(Self { gateway, intercepted, shutdown, final_action: None.into(), has_had_stream: false.into() })
    }

    /// If the guest opens a tunnel, returns it with the socket and any bytes that the guest sent ahead of our response.
    pub async fn serve_http1(self: &Arc<Self>, socket: GuestSocket) -> Option<(Tunnel, (AcceptedSocket, Bytes))> {
        let mut stream = Http1Stream::new(socket);
        self.process_new(StreamAdapter::http1(stream.clone(), 0), &self.shutdown).await;
        let last = self.final_action.lock().ok()?.take()?;
        match last {
            NextAction::Finish => tokio::time::timeout(DRAIN_TIMEOUT, stream.shutdown()).await.ok().and(None),
            NextAction::Tunnel(tunnel) => {
                let (Either::Left(mut socket), buffered) = stream.into_parts()? else { return None };
                // This is written directly because pingora would add `Connection: close`, and some clients would close.
                socket.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await.ok()?;
                socket.flush().await.ok().map(|()| (tunnel, (socket, buffered)))
            }
            NextAction::WebSocket(upgraded) => {
                let (upstream, reply, caller) = *upgraded;
                let holds = |now: &_| reply.basis.is_still_granted(now, &caller.claims);
                tokio::select! {
                    () = Box::pin(upstream.relay(stream)) => None,
                    () = self.gateway.tokens.wait_until_revoked_or_expired(&caller.claims, holds) => None,
                }
            }
        }
    }

    pub async fn serve_http2(self: &Arc<Self>, socket: GuestSocket) {
        // pingora has no timeout for the client's connection preface.
        let never_used = async {
            tokio::time::sleep(HEAD_TIMEOUT).await;
            if self.has_had_stream.load(Ordering::Relaxed) {
                std::future::pending().await
            }
        };
        tokio::select! { _ = self.process_new(StreamAdapter::http2(socket), &self.shutdown) => {}, () = never_used => {} }
    }

    async fn serve_http1_request(&self, mut http1: v1::server::HttpSession) -> Option<ReusedHttpStream> {
        let stream = StreamAdapter::<GuestSocket>::find_http1(http1.stream())?;
        // Turn off pingora's timeouts and early close: our session has its own timer, and drains any unread body.
        http1.set_server_keepalive(Some(0));
        http1.set_read_timeout(None);
        http1.set_close_on_response_before_downstream_finish(false);
        let timer = stream.swap_timer(ReusableTimer::default());
        let mut session =
            GuestSession::new(GuestChannel::Http1 { session: http1, stream, body: BodyReader::new(false) }, timer);
        let next = self.serve_request(&mut session).await;
        request_memory::end_request();
        match (next?, session.channel) {
            (NextAction::Finish, GuestChannel::Http1 { session: http1, stream, .. }) if session.keep_alive => {
                stream.swap_timer(session.timer);
                Some(ReusedHttpStream::new(http1.into_inner(), None))
            }
            (last, _) => self.final_action.lock().ok()?.replace(last).and(None),
        }
    }

    /// `None` means that the connection or stream must be dropped.
    async fn serve_request(&self, session: &mut GuestSession) -> Option<NextAction> {
        let shutdown_deadline = async {
            wait_for_shutdown(&self.shutdown).await;
            tokio::time::sleep(LAST_REQUEST_TIMEOUT).await;
        };
        let head = tokio::select! { biased; read = head_reader::read(session) => read?, () = shutdown_deadline => return None };
        let generation = self.gateway.registry.current();
        session.write_timeout = generation.snapshot.config.egress.timeouts.idle(Duration::ZERO);
        if let Err(refusal) = head {
            return Box::pin(self.refuse_and_close(session, refusal)).await;
        }
        session.keep_alive &= !*self.shutdown.borrow();
        let trace = Trace::of(&session.head.headers);
        let next = {
            // Pinned, or `scope` would copy this large future.
            let routed = pin!(route(&self.gateway, generation, self.intercepted.as_ref(), session, &self.shutdown));
            trace.scope(routed).await?
        };
        if !matches!(next, NextAction::Tunnel(_)) {
            session.write(Bytes::new(), true).await?;
        }
        if !session.has_read_body() {
            session.drain(DRAIN_TIMEOUT).await?;
        }
        Some(next)
    }

    async fn refuse_and_close(&self, session: &mut GuestSession, refusal: Refusal) -> Option<NextAction> {
        let claims = self.intercepted.as_ref().map(|inside| &inside.tunnel.caller.claims);
        let door = if claims.is_some() { Door::Proxy } else { Door::Shim };
        let refused = self.gateway.refuse(door, claims, refusal).await;
        session.keep_alive = false;
        respond::refusal(session, door, refused).await
    }
}

#[async_trait]
impl HttpServerApp for GuestPort {
    async fn process_new_http(self: &Arc<Self>, session: ServerSession, _: &Shutdown) -> Option<ReusedHttpStream> {
        match session {
            ServerSession::H1(http1) => self.serve_http1_request(http1).await,
            // Each stream has its own task, so its call is completed and recorded even if the connection closes.
            ServerSession::H2(http2) => {
                self.has_had_stream.store(true, Ordering::Relaxed);
                let mut session = GuestSession::new(GuestChannel::Http2(http2), ReusableTimer::default());
                Box::pin(self.gateway.limiter.accept_stream().run(self.serve_request(&mut session))).await.and(None)
            }
            _ => None,
        }
    }

    fn h2_options(&self) -> Option<H2Options> {
        let mut options = H2Options::new();
        options.max_header_list_size(MAX_HTTP2_HEAD_BYTES).max_concurrent_streams(MAX_STREAMS);
        options.initial_window_size(UPLOAD_WINDOW_BYTES).initial_connection_window_size(4 * UPLOAD_WINDOW_BYTES);
        options.max_send_buffer_size(MAX_SEND_BUFFER_BYTES);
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
