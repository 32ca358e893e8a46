//! The guest port. A door only translates: every rule lives behind it, in the one path.

mod manual;
mod respond;
mod shim;
mod socket;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use http::Method;
use pingora_core::apps::{HttpPersistentSettings, HttpServerApp, ReusedHttpStream};
use pingora_core::protocols::http::ServerSession;
use pingora_core::server::ShutdownWatch;

pub use self::socket::GuestSocket;
use crate::gateway::Gateway;
use crate::model::record::Door;
use crate::model::refusal::Refusal;
use crate::wire::Code;

/// For an idle connection to send the whole head of its next request.
const HEAD_TIMEOUT: Duration = Duration::from_secs(75);
/// For the rest of a refused request to arrive. Closing sooner could reset the connection under our answer.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);
/// At shutdown, for a request that is already on its way.
const LAST_REQUEST_TIMEOUT: Duration = Duration::from_millis(200);

pub struct GuestPort(pub Arc<Gateway>);

#[async_trait]
impl HttpServerApp for GuestPort {
    async fn process_new_http(
        self: &Arc<Self>,
        mut session: ServerSession,
        shutdown: &ShutdownWatch,
    ) -> Option<ReusedHttpStream> {
        match read_head(&mut session, shutdown.clone()).await {
            Some(Ok(true)) => {}
            Some(Err(error)) if error.etype == pingora_core::ErrorType::InvalidHTTPHeader => {
                let refusal = Refusal::new(Code::BadRequest, "the request is not well-formed HTTP", "Use `nh`.");
                session.set_keepalive(None);
                respond::refusal(&mut session, self.0.refuse(Door::Shim, None, refusal).await).await;
                return None;
            }
            _ => return None,
        }
        // pingora would time each read apart, which a guest could stretch for ever. The door keeps its own time.
        let stays_open = session.get_keepalive().is_some() && !*shutdown.borrow();
        session.set_keepalive(stays_open.then_some(0));
        session.set_read_timeout(None);
        session.set_total_drain_timeout(Some(DRAIN_TIMEOUT));
        session.set_close_on_response_before_downstream_finish(respond::expects_continue(&session));
        session.set_write_timeout(Some(self.0.current().snapshot.config.egress.timeouts.idle.0));

        self.route(&mut session, shutdown).await?;
        if !session.is_body_done() {
            Box::pin(session.drain_request_body()).await.ok()?;
        }
        let settings = HttpPersistentSettings::for_session(&session);
        session.finish().await.ok()?.map(|stream| ReusedHttpStream::from_reusable_stream(stream, settings))
    }
}

impl GuestPort {
    /// `None` means that the connection must be dropped.
    async fn route(&self, session: &mut ServerSession, shutdown: &ShutdownWatch) -> Option<()> {
        let head = session.req_header();
        let (door, refusal) = match (&head.method, head.raw_path()) {
            (&Method::POST, b"/connector") => return shim::serve(&self.0, session, shutdown).await,
            (method, target) if method == Method::CONNECT || !target.starts_with(b"/") => {
                let hint = "Use `nh`. `nh list` shows what is granted.";
                (Door::Proxy, Refusal::new(Code::HostNotAllowed, "this gateway does not act as a proxy", hint))
            }
            _ => (
                Door::Shim,
                Refusal::new(Code::BadRequest, "there is no such door", "Send `POST /connector`, or use `nh`."),
            ),
        };
        respond::refusal(session, self.0.refuse(door, None, refusal).await).await
    }
}

/// Ends when the guest has left, or the gateway is stopping.
async fn left_or_stopping(session: &mut ServerSession, shutdown: &ShutdownWatch) {
    let mut shutdown = shutdown.clone();
    tokio::select! {
        _ = Box::pin(session.read_body_or_idle(true)) => {}
        _ = shutdown.wait_for(|stopping| *stopping) => {}
    }
}

async fn read_head(session: &mut ServerSession, mut shutdown: ShutdownWatch) -> Option<pingora_core::Result<bool>> {
    let stopping = async {
        shutdown.wait_for(|stopping| *stopping).await.ok();
        tokio::time::sleep(LAST_REQUEST_TIMEOUT).await;
    };
    tokio::select! {
        biased;
        read = tokio::time::timeout(HEAD_TIMEOUT, session.read_request()) => read.ok(),
        () = stopping => None,
    }
}
