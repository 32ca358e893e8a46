//! Outbound connections. Every request goes through [`Egress::send_once`], and every tunnel through [`Egress::tunnel`].

mod authenticator;
mod body_copy;
mod dial;
mod dial_path;
mod endpoint;
mod error;
mod exchange;
mod fd_limit;
mod forwarding;
mod guard;
mod http2;
mod pooled_connection;
mod redirect;
mod resolver;
mod response;
mod scrub;
mod trust;
mod upload;
mod websocket;

use std::borrow::Cow;
use std::net::SocketAddr;
use std::path::Path;

use anyhow::Result;
use rustls::pki_types::CertificateDer;
use tokio::net::TcpStream;

pub use self::authenticator::Authenticator;
pub use self::body_copy::BodyCopy;
use self::dial::Dialer;
pub use self::error::{SendError, too_many_redirects};
pub use self::fd_limit::fd_limit_share;
pub use self::response::{AfterBody, UpstreamBody, UpstreamResponse};
pub use self::scrub::Scrubber;
pub use self::trust::{install_crypto_provider, pem_bundle, preload_system_roots, trusted_roots};
pub use self::upload::{BodyUpload, MAX_REPLAY_BYTES};
pub use self::websocket::WebSocket;
use crate::config::Config;
use crate::model::refusal::Refusal;
use crate::model::request::Request;
use crate::policy::Permit;
use crate::wire::Code;

const MAX_FETCH_BYTES: usize = 8 << 20;
const FETCH_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(30);

pub struct FetchedResponse {
    pub status: http::StatusCode,
    pub headers: http::HeaderMap,
    pub body: bytes::Bytes,
}

#[expect(clippy::large_enum_variant, reason = "the large variant is the common one")]
pub enum SendOutcome {
    Response(UpstreamResponse),
    /// The request that the redirect leads to. It needs a permit of its own.
    Redirect(http::StatusCode, Box<Request>),
}

pub struct Egress {
    dialer: Dialer,
    max_redirects: u8,
    pub roots: Vec<CertificateDer<'static>>,
}

impl Egress {
    /// `own_ports` are never dialled. The root certificates are briefly written to a temporary file in `scratch`.
    pub fn new(config: &Config, own_ports: Vec<SocketAddr>, scratch: &Path) -> Result<Self> {
        let roots = trusted_roots(config)?;
        Ok(Self {
            dialer: Dialer::new(config, own_ports, trust::connectors(&roots, scratch)?)?,
            max_redirects: config.limits.max_redirects,
            roots,
        })
    }

    /// Sends one of the gateway's own requests and buffers the response, within a fixed size and time limit.
    /// The response is not scrubbed.
    pub async fn fetch(&self, permit: &Permit) -> Result<FetchedResponse, Refusal> {
        let whole = async {
            let UpstreamResponse { status, headers, mut body } =
                self.send(permit, None).await.map_err(|failure| failure.refusal)?;
            let body = body.read_ahead(MAX_FETCH_BYTES).await?.cloned();
            Ok(FetchedResponse {
                status,
                headers,
                body: body.ok_or_else(|| error::upstream_failed("the response is too large".into()))?,
            })
        };
        let timed_out = || {
            Refusal::new(
                Code::UpstreamTimeout,
                format!("{} did not respond in time", permit.request().origin),
                "Try again later.",
            )
        };
        tokio::time::timeout(FETCH_TIMEOUT, whole).await.map_err(|_| timed_out())?
    }

    /// Checks that the permit's origin resolves to addresses that may be dialled.
    pub async fn check_addresses(&self, permit: &Permit) -> Result<(), Refusal> {
        self.dialer.route(&permit.request().origin, permit).await.map(drop)
    }

    /// Opens a plain TCP connection to the permit's origin.
    pub async fn tunnel(&self, permit: &Permit) -> Result<TcpStream, Refusal> {
        self.dialer.connect(&permit.request().origin, permit, endpoint::Endpoint::open_tcp).await
    }

    /// Like [`Self::send_once`], but follows redirects. It is meant for the gateway's own requests.
    pub async fn send(
        &self,
        permit: &Permit,
        credential: Option<&dyn Authenticator>,
    ) -> Result<UpstreamResponse, SendError> {
        let mut redirected = None;
        for hop in 0..=self.max_redirects {
            let sent = self.send_once(redirected.as_ref().unwrap_or(permit), credential).await;
            match sent.map_err(|failure| SendError { sent: failure.sent || hop > 0, ..failure })? {
                SendOutcome::Response(response) => return Ok(response),
                SendOutcome::Redirect(_, next) => {
                    let refusal = redirect::outside_connector_hosts(&next.origin);
                    redirected = Some(permit.follow_internal_redirect(*next).ok_or(SendError { refusal, sent: true })?);
                }
            }
        }
        Err(too_many_redirects(self.max_redirects))
    }

    /// Sends the permitted request, and returns a response that is scrubbed as it is read.
    pub async fn send_once(
        &self,
        permit: &Permit,
        credential: Option<&dyn Authenticator>,
    ) -> Result<SendOutcome, SendError> {
        let mut outgoing = Cow::Borrowed(permit.request());
        if let Some(credential) = credential.filter(|_| permit.carries_credential()) {
            credential.apply(outgoing.to_mut())?;
        }
        let response = exchange::run(&self.dialer, permit, &outgoing).await?;
        let sent = |refusal| SendError { refusal, sent: true };
        match redirect::next_request(permit, &response, credential).map_err(sent)? {
            Some(next) => {
                Box::pin(response.body.discard()).await;
                Ok(SendOutcome::Redirect(response.status, next.into()))
            }
            None => UpstreamResponse::new(response, credential.map(Authenticator::scrubber), permit)
                .map(SendOutcome::Response)
                .map_err(sent),
        }
    }
}
