//! A guest's connection, request after request.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::HOST;
use tokio::io::AsyncWriteExt;
use tokio::sync::watch;
use tokio_util::either::Either;

use super::session::{Channel, Session};
use super::socket::{GuestSocket, Link};
use super::tunnel::{Inside, Tunnel};
use super::{HEAD_TIMEOUT, Next, Shutdown, respond, route, stopping};
use crate::gateway::{Gateway, Visitor};
use crate::model::record::Door;
use crate::model::refusal::Refusal;
use crate::protocol::{Fault, Http1, RequestHead};
use crate::wire::Code;

/// For the rest of a refused request to arrive. Closing sooner could reset the connection under our answer.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);
/// At shutdown, for a request that is already on its way.
const LAST_REQUEST_TIMEOUT: Duration = Duration::from_secs(1);
/// Room for the longest token and the longest URL.
const LONGEST_HEAD: usize = 128 * 1024;
const LONGEST_HTTP2_HEAD: u32 = 64 * 1024;
const MOST_STREAMS: u32 = 100;
const UPLOAD_WINDOW: u32 = 1 << 20;

pub(super) struct Port {
    pub gateway: Arc<Gateway>,
    /// Present where the connection is the inside of a tunnel.
    pub inside: Option<Inside>,
    pub shutdown: Shutdown,
}

impl Port {
    /// Gives the tunnel that the guest has opened, if it has, and what it sent without waiting for our answer.
    pub async fn serve_http1(&self, socket: GuestSocket) -> Option<(Tunnel, (Link, Bytes))> {
        let mut session = Session::new(Channel::Http1(Http1::new(socket)));
        let mut too_late = pin!(async {
            stopping(&self.shutdown).await;
            tokio::time::sleep(LAST_REQUEST_TIMEOUT).await;
        });
        let last = loop {
            let Session { channel: Channel::Http1(connection), alarm, .. } = &mut session else { return None };
            let head = tokio::select! {
                biased;
                head = alarm.within(HEAD_TIMEOUT, connection.read_head(LONGEST_HEAD, RequestHead::take)) => head,
                () = &mut too_late => return None,
            };
            let next = self.serve_request(&mut session, head).await;
            Visitor::end_request();
            match next? {
                Next::Finish if session.stays_open => session.rest(),
                last => break last,
            }
        };
        let Session { channel: Channel::Http1(mut connection), mut alarm, .. } = session else { return None };
        match last {
            Next::Finish => alarm.within(DRAIN_TIMEOUT, connection.shut_down()).await.ok().and(None),
            Next::Tunnel(tunnel) => {
                let (Either::Left(mut socket), early) = connection.into_parts() else { return None };
                socket.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await.ok()?;
                socket.flush().await.ok().map(|()| (tunnel, (socket, early)))
            }
            Next::WebSocket(upgraded) => {
                let (upstream, _open_call, caller) = *upgraded;
                tokio::select! {
                    () = Box::pin(upstream.relay(connection.into_parts().0)) => None,
                    () = self.gateway.lapse(&caller.claims, |_| true) => None,
                }
            }
        }
    }

    pub async fn serve_http2(self: Arc<Self>, socket: GuestSocket) -> Option<()> {
        let mut settings = h2::server::Builder::new();
        settings.max_header_list_size(LONGEST_HTTP2_HEAD).max_concurrent_streams(MOST_STREAMS);
        settings.initial_window_size(UPLOAD_WINDOW).initial_connection_window_size(4 * UPLOAD_WINDOW);
        let mut connection = tokio::time::timeout(HEAD_TIMEOUT, settings.handshake(socket)).await.ok()?.ok()?;
        let (streams, mut is_stopping) = (watch::Sender::new(()), false);
        loop {
            let idle = async {
                streams.closed().await;
                tokio::time::sleep(HEAD_TIMEOUT).await;
            };
            let (request, respond) = tokio::select! {
                biased;
                () = stopping(&self.shutdown), if !is_stopping => {
                    is_stopping = true;
                    connection.graceful_shutdown();
                    continue;
                }
                accepted = connection.accept() => accepted?.ok()?,
                () = idle => return None,
            };
            let (port, under_way) = (self.clone(), streams.subscribe());
            // In a task of its own, so that its call is seen through and recorded even if the connection ends.
            tokio::spawn(async move {
                let (head, body) = request.into_parts();
                let mut session = Session::new(Channel::Http2 { body, respond, answer: None });
                port.gateway.welcome_stream().attend(port.serve_request(&mut session, Ok(head.into()))).await;
                drop(under_way);
            });
        }
    }

    /// `None` means that the connection or stream must be dropped.
    async fn serve_request(&self, session: &mut Session, head: Result<RequestHead, Fault>) -> Option<Next> {
        session.patience = self.gateway.current().snapshot.config.egress.timeouts.idle.0;
        let next = match admit(session, head)? {
            Ok(()) => {
                session.stays_open &= !*self.shutdown.borrow();
                route(self, session).await?
            }
            Err(refusal) => return Box::pin(self.refuse_and_close(session, refusal)).await,
        };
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

/// `None` if no request came.
fn admit(session: &mut Session, head: Result<RequestHead, Fault>) -> Option<Result<(), Refusal>> {
    let malformed = |message| Refusal::new(Code::BadRequest, message, "Send one `Content-Length`, or else chunks.");
    Some(match head.map(|head| session.begin(head)) {
        Ok(true) if session.head.headers.get_all(HOST).iter().nth(1).is_some() => {
            Err(Refusal::new(Code::BadRequest, "the request is not well-formed HTTP", "Send one `Host`."))
        }
        Ok(true) => Ok(()),
        Ok(false) => Err(malformed("it is not clear where the request ends")),
        Err(Fault::Malformed) => Err(malformed("the request is not well-formed HTTP")),
        Err(Fault::TooLarge) => {
            let message = format!("the request's head is larger than {} KiB", LONGEST_HEAD / 1024);
            Err(Refusal::new(Code::TooLarge, message, "Send fewer or shorter headers."))
        }
        Err(Fault::Closed | Fault::Late) => return None,
    })
}
