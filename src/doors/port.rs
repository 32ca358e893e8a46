//! The guest port as a pingora application: one for each connection, and one for the inside of each intercepted tunnel.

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

use super::session::{Channel, Session};
use super::socket::{GuestSocket, Link};
use super::tunnel::{Inside, Tunnel};
use super::{HEAD_TIMEOUT, Next, Shutdown, request_head, respond, route, stopping};
use crate::gateway::{Gateway, Visitor};
use crate::model::record::Door;
use crate::model::refusal::Refusal;
use crate::protocol::{Adapter, Alarm, BodyReader, Http1Stream};

/// For the rest of a refused request to arrive. Closing sooner could reset the connection under our response.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);
/// At shutdown, for a request that is already on its way.
const LAST_REQUEST_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_HTTP2_HEAD_BYTES: u32 = 64 * 1024;
const MAX_STREAMS: u32 = 100;
pub(super) const UPLOAD_WINDOW: u32 = 1 << 20;
const MAX_SEND_BUFFER_BYTES: usize = 128 * 1024;

pub(super) struct Port {
    pub gateway: Arc<Gateway>,
    /// Present where the connection is the inside of a tunnel.
    pub inside: Option<Inside>,
    pub shutdown: Shutdown,
    /// How an HTTP/1.1 connection goes on once pingora has let go of it.
    last: Mutex<Option<Next>>,
    has_had_stream: AtomicBool,
}

impl Port {
    pub fn new(gateway: Arc<Gateway>, inside: Option<Inside>, shutdown: Shutdown) -> Arc<Self> {
        Arc::new(Self { gateway, inside, shutdown, last: None.into(), has_had_stream: false.into() })
    }

    /// Gives the tunnel that the guest has opened, if it has, and what it sent without waiting for our response.
    pub async fn serve_http1(self: &Arc<Self>, socket: GuestSocket) -> Option<(Tunnel, (Link, Bytes))> {
        let mut stream = Http1Stream::new(socket);
        self.process_new(Adapter::http1(stream.clone(), 0), &self.shutdown).await;
        let last = self.last.lock().ok()?.take()?;
        match last {
            Next::Finish => tokio::time::timeout(DRAIN_TIMEOUT, stream.shutdown()).await.ok().and(None),
            Next::Tunnel(tunnel) => {
                let (Either::Left(mut socket), early) = stream.into_parts()? else { return None };
                // pingora would add `Connection: close`, which some clients take at its word.
                socket.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await.ok()?;
                socket.flush().await.ok().map(|()| (tunnel, (socket, early)))
            }
            Next::WebSocket(upgraded) => {
                let (upstream, reply, caller) = *upgraded;
                let holds = |now: &_| reply.basis.as_ref().is_none_or(|basis| basis.holds(now, &caller.claims));
                tokio::select! {
                    () = Box::pin(upstream.relay(stream)) => None,
                    () = self.gateway.lapse(&caller.claims, holds) => None,
                }
            }
        }
    }

    pub async fn serve_http2(self: &Arc<Self>, socket: GuestSocket) {
        // pingora waits for a client's preface without end.
        let never_used = async {
            tokio::time::sleep(HEAD_TIMEOUT).await;
            if self.has_had_stream.load(Ordering::Relaxed) {
                std::future::pending().await
            }
        };
        tokio::select! { _ = self.process_new(Adapter::http2(socket), &self.shutdown) => {}, () = never_used => {} }
    }

    async fn serve_http1_request(&self, mut http1: v1::server::HttpSession) -> Option<ReusedHttpStream> {
        let stream = Adapter::<GuestSocket>::find_http1(http1.stream())?;
        // The session's own alarm keeps time, and it drains what a door leaves unread.
        http1.set_server_keepalive(Some(0));
        http1.set_read_timeout(None);
        http1.set_close_on_response_before_downstream_finish(false);
        let alarm = stream.swap_alarm(Alarm::default());
        let mut session = Session::new(Channel::Http1 { session: http1, stream, body: BodyReader::new(false) }, alarm);
        let next = self.serve_request(&mut session).await;
        Visitor::end_request();
        match (next?, session.channel) {
            (Next::Finish, Channel::Http1 { session: http1, stream, .. }) if session.stays_open => {
                stream.swap_alarm(session.alarm);
                Some(ReusedHttpStream::new(http1.into_inner(), None))
            }
            (last, _) => self.last.lock().ok()?.replace(last).and(None),
        }
    }

    /// `None` means that the connection or stream must be dropped.
    async fn serve_request(&self, session: &mut Session) -> Option<Next> {
        let too_late = async {
            stopping(&self.shutdown).await;
            tokio::time::sleep(LAST_REQUEST_TIMEOUT).await;
        };
        let admitted =
            tokio::select! { biased; read = request_head::read(session) => read?, () = too_late => return None };
        session.patience = self.gateway.current().snapshot.config.egress.timeouts.idle.0;
        if let Err(refusal) = admitted {
            return Box::pin(self.refuse_and_close(session, refusal)).await;
        }
        session.stays_open &= !*self.shutdown.borrow();
        let next = route(self, session).await?;
        if !matches!(next, Next::Tunnel(_)) {
            session.write(Bytes::new(), true).await?;
        }
        if !session.has_read_body() {
            session.drain(DRAIN_TIMEOUT).await?;
        }
        Some(next)
    }

    async fn refuse_and_close(&self, session: &mut Session, refusal: Refusal) -> Option<Next> {
        let claims = self.inside.as_ref().map(|inside| &inside.tunnel.caller.claims);
        let door = if claims.is_some() { Door::Proxy } else { Door::Shim };
        let refused = self.gateway.refuse(door, claims, refusal).await;
        session.stays_open = false;
        respond::refusal(session, door, refused).await
    }
}

#[async_trait]
impl HttpServerApp for Port {
    async fn process_new_http(self: &Arc<Self>, session: ServerSession, _: &Shutdown) -> Option<ReusedHttpStream> {
        match session {
            ServerSession::H1(http1) => self.serve_http1_request(http1).await,
            // Each stream has a task of its own, so its call is seen through and recorded even if the connection ends.
            ServerSession::H2(http2) => {
                self.has_had_stream.store(true, Ordering::Relaxed);
                let mut session = Session::new(Channel::Http2(http2), Alarm::default());
                Box::pin(self.gateway.welcome_stream().attend(self.serve_request(&mut session))).await.and(None)
            }
            _ => None,
        }
    }

    fn h2_options(&self) -> Option<H2Options> {
        let mut options = H2Options::new();
        options.max_header_list_size(MAX_HTTP2_HEAD_BYTES).max_concurrent_streams(MAX_STREAMS);
        options.initial_window_size(UPLOAD_WINDOW).initial_connection_window_size(4 * UPLOAD_WINDOW);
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
